#include <gtest/gtest.h>

#include <cmath>

#include "stats/counts.h"
#include "stats/survival.h"

namespace gputriage::stats {
namespace {

void ExpectInterval(Interval interval, double low, double high, double tolerance) {
  EXPECT_NEAR(interval.low, low, tolerance);
  EXPECT_NEAR(interval.high, high, tolerance);
}

TEST(Counts, PoissonLimitsMatchTheTables) {
  ExpectInterval(PoissonInterval(0), 0, -std::log(0.025), 1e-9);
  ExpectInterval(PoissonInterval(10), 4.7954, 18.3904, 1e-4);
  EXPECT_NEAR(PoissonUpperBound(0), -std::log(0.05), 1e-9);
}

TEST(Counts, ProportionLimitsMatchTheTables) {
  ExpectInterval(ProportionInterval(5, 20), 0.0866, 0.4910, 1e-4);
  ExpectInterval(ProportionInterval(10, 10), std::pow(0.025, 0.1), 1, 1e-9);
  ExpectInterval(ProportionInterval(0, 0), 0, 1, 0);
}

TEST(Counts, RateRatioMatchesTheExampleOfRsPoissonTest) {
  const RateRatio rates = CompareRates(11, 800, 21, 3011);
  EXPECT_NEAR(rates.ratio.value_or(0), 1.971488, 1e-6);
  ExpectInterval(rates.interval, 0.8584, 4.2773, 1e-4);
}

TEST(Counts, RateRatioIsUnboundedWithoutEventsOrExposure) {
  const RateRatio rates = CompareRates(10, 1, 0, 1);
  EXPECT_FALSE(rates.ratio);
  EXPECT_GT(rates.interval.low, 1);
  EXPECT_TRUE(std::isinf(rates.interval.high));
  EXPECT_FALSE(CompareRates(1, 0, 1, 1).ratio);
}

TEST(Counts, BinomialTailCountsCoinTosses) {
  EXPECT_NEAR(BinomialTail(8, 10, 0.5), 56.0 / 1024, 1e-12);
  EXPECT_EQ(BinomialTail(0, 10, 0), 1);
  EXPECT_EQ(BinomialTail(11, 10, 1), 0);
}

// A negative length stands for a censored spell.
std::vector<Spell> Spells(std::initializer_list<double> lengths) {
  std::vector<Spell> spells;
  for (const double length : lengths) spells.push_back({std::abs(length), length > 0});
  return spells;
}

// Weeks of remission in the 6-MP trial (Freireich and others, 1963), the usual textbook example.
std::vector<Spell> Treated() {
  return Spells({6, 6, 6, -6, 7, -9, 10, -10, -11, 13, 16, -17, -19, -20, 22, 23, -25, -32, -32, -34, -35});
}
std::vector<Spell> Placebo() { return Spells({1, 1, 2, 2, 3, 4, 4, 5, 5, 8, 8, 8, 8, 11, 11, 12, 12, 15, 17, 22, 23}); }

TEST(Survival, KaplanMeierMatchesTheTextbook) {
  const SurvivalCurve curve(Treated());
  ASSERT_EQ(curve.Steps().size(), 7U);
  EXPECT_NEAR(curve.Steps().front().survival, 0.857, 1e-3);
  ExpectInterval(curve.Steps().front().interval, 0.620, 0.952, 1e-3);
  EXPECT_NEAR(curve.Steps().back().survival, 0.448, 1e-3);
  ExpectInterval(curve.Steps().back().interval, 0.188, 0.680, 1e-3);
  EXPECT_EQ(curve.Quantile(0.5), 23);
  ExpectInterval(SurvivalCurve(Placebo()).QuantileInterval(0.5).value_or(Interval{}), 4, 11, 0);
}

TEST(Survival, ClaimsNoMoreThanWasSeen) {
  const SurvivalCurve curve(Treated());
  EXPECT_FALSE(curve.At(36));
  EXPECT_FALSE(curve.Quantile(0.9));
  EXPECT_NEAR(curve.At(1).value_or(SurvivalPoint{}).interval.low, std::pow(0.025, 1.0 / 21), 1e-9);
  EXPECT_EQ(SurvivalCurve(Placebo()).At(36).value_or(SurvivalPoint{}).survival, 0);
}

TEST(Survival, LogRankMatchesTheTextbookAndIgnoresAGroupNeverAtRisk) {
  const LogRank test = LogRankTest({Spells({-0.5}), Treated(), Placebo()}).value_or(LogRank{});
  ASSERT_EQ(test.degrees, 1);
  EXPECT_NEAR(test.chi_squared, 16.79, 0.01);
  EXPECT_NEAR(test.p, 4.17e-5, 1e-7);
  EXPECT_NEAR(test.expected[1], 19.25, 0.01);
  EXPECT_FALSE(LogRankTest({Treated()}));
}

// One death among three: the statistic is that of a single multinomial draw, (1 - 1/3) / (1/3).
TEST(Survival, LogRankOfThreeGroups) {
  const LogRank test = LogRankTest({Spells({1}), Spells({-2}), Spells({-2})}).value_or(LogRank{});
  EXPECT_EQ(test.degrees, 2);
  EXPECT_NEAR(test.chi_squared, 2, 1e-9);
}

}  // namespace
}  // namespace gputriage::stats
