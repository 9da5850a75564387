#include "stats/anova.h"

#include <gtest/gtest.h>

#include <cmath>

// The data are synthetic. The expected values are those of statsmodels 0.13.5, with `cells` as in each test:
//
//   d = pandas.DataFrame([(a, b, y) for a, b, ys in cells for y in ys], columns=["a", "b", "y"])
//   model = statsmodels.formula.api.ols("y ~ C(a, Sum) * C(b, Sum)", d).fit()
//   for typ in 2, 3: print(statsmodels.api.stats.anova_lm(model, typ=typ).to_string(float_format="%.10g"))
//   model = statsmodels.formula.api.ols("y ~ a * b", d).fit()
//   print(model.params["a:b"], model.conf_int().loc["a:b"])
namespace gputriage::stats {
namespace {

void ExpectDigits(std::optional<double> value, double expected) {
  EXPECT_NEAR(value.value_or(NAN), expected, 1e-8 * std::abs(expected));
}

void ExpectTest(const std::optional<FTest>& found, std::size_t degrees, double sum_of_squares, double f, double p) {
  const FTest test = found.value_or(FTest());
  EXPECT_EQ(test.degrees, degrees);
  ExpectDigits(test.sum_of_squares, sum_of_squares);
  ExpectDigits(test.f, f);
  ExpectDigits(test.p, p);
}

std::vector<AnovaCell> SevenNineSevenNine() {
  return {{0, 0, {9.8, 12.4, 7.1, 11.9, 14.2, 8.6, 10.5}},
          {0, 1, {11.2, 9.4, 13.8, 12.1, 7.7, 10.9, 14.6, 8.8, 12.5}},
          {1, 0, {10.1, 13.3, 8.2, 12.7, 9.5, 15.0, 11.4}},
          {1, 1, {17.9, 14.2, 19.6, 13.1, 16.4, 21.0, 15.3, 12.8, 18.7}}};
}

std::vector<AnovaCell> TwoByThree() {
  return {{0, 0, {4.1, 5.3}}, {0, 1, {6.2, 7.9, 5.5, 6.8}}, {0, 2, {9.4}}, {1, 0, {5.0, 6.6, 4.4, 7.1, 5.9}},
          {1, 1, {6.1, 8.3}}, {1, 2, {7.2, 6.0, 8.8}}};
}

TEST(Anova, AgreesWithStatsmodelsOnThePapersDesign) {
  const Anova anova = AnalyseVariance(SevenNineSevenNine());
  ASSERT_EQ(anova.terms.size(), 3);
  EXPECT_EQ(anova.residual_degrees, 28);
  ExpectDigits(anova.residual_sum_of_squares, 179.3320635);
  ExpectTest(anova.terms[0].type2, 1, 90.1153125, 14.07014842, 0.0008158078287);
  ExpectTest(anova.terms[0].type3, 1, 74.40540179, 11.61728254, 0.001998667044);
  ExpectTest(anova.terms[1].type2, 1, 63.46690972, 9.909401797, 0.003883400661);
  ExpectTest(anova.terms[2].type2, 1, 40.20540179, 6.277467777, 0.01831857857);
  ExpectDigits(anova.terms[2].partial_eta_squared, 40.20540179 / (40.20540179 + 179.3320635));
  ExpectDigits(anova.terms[2].partial_omega_squared,
               (40.20540179 - 179.3320635 / 28) / (40.20540179 + 31 * 179.3320635 / 28));
  const auto interaction = anova.interaction.value_or(DifferenceOfDifferences());
  ExpectDigits(interaction.value, 4.519047619);
  ExpectDigits(interaction.interval.value_or(Interval()).low, 0.8244176137);
  ExpectDigits(interaction.interval.value_or(Interval()).high, 8.213677624);
}

// 7/9/7/9 is proportional, so it cannot tell Type II from sums taken in sequence. This design can.
TEST(Anova, AgreesWithStatsmodelsOnCellsOutOfProportion) {
  const Anova anova = AnalyseVariance(TwoByThree());
  ExpectTest(anova.terms.at(0).type2, 1, 0.1921307506, 0.1397160593, 0.715667727);
  ExpectTest(anova.terms.at(1).type2, 2, 15.19470218, 5.52473746, 0.02182576042);
  ExpectTest(anova.terms.at(2).type2, 2, 5.219774011, 1.897890507, 0.1958399757);
  ExpectTest(anova.terms.at(0).type3, 1, 0.04830339321, 0.0351258699, 0.8547444216);
  ExpectTest(anova.terms.at(1).type3, 2, 20.21041808, 7.348433193, 0.009404134966);
  EXPECT_FALSE(anova.interaction);
}

TEST(Anova, AgreesWithStatsmodelsOnOneFactor) {
  const Anova anova = AnalyseVariance({{0, 0, {4.1, 5.3, 5.0, 6.6, 4.4, 7.1, 5.9}},
                                       {1, 0, {6.2, 7.9, 5.5, 6.8, 6.1, 8.3}},
                                       {2, 0, {9.4, 7.2, 6.0, 8.8}}});
  ASSERT_EQ(anova.terms.size(), 1);
  ExpectTest(anova.terms[0].type2, 2, 15.03084034, 5.122843267, 0.02140202406);
}

// The differences are between the residual sums (`ssr`) of "y ~ C(a)", "C(b)", "C(a) + C(b)" and "C(a) * C(b)".
TEST(Anova, AnEmptyCellCostsADegreeOfTheInteraction) {
  auto cells = TwoByThree();
  cells.pop_back();
  const Anova anova = AnalyseVariance(cells);
  EXPECT_EQ(anova.empty_cells, 1);
  EXPECT_EQ(anova.residual_degrees, 9);
  EXPECT_NEAR(anova.terms.at(0).type2.sum_of_squares, 13.38857143 - 11.35241379, 1e-7);
  EXPECT_NEAR(anova.terms.at(1).type2.sum_of_squares, 28.89714286 - 11.35241379, 1e-7);
  EXPECT_NEAR(anova.terms.at(2).type2.sum_of_squares, 11.35241379 - 11.18, 1e-7);
  EXPECT_EQ(anova.terms.at(2).type2.degrees, 1);
  EXPECT_FALSE(anova.terms.at(0).type3);
}

TEST(Anova, TestsNothingWithoutScatterOrWithConfoundedFactors) {
  const std::vector<std::vector<AnovaCell>> designs = {
      {{0, 0, {1, 2}}, {1, 1, {8, 9}}},
      {{0, 0, {1}}, {0, 1, {2}}, {1, 0, {4}}, {1, 1, {9}}},
      {{0, 0, {0.1, 0.1, 0.1}}, {0, 1, {0.7, 0.7, 0.7}}, {1, 0, {0.3, 0.3}}, {1, 1, {9.1, 9.1, 9.1}}}};
  for (const auto& cells : designs) {
    const Anova anova = AnalyseVariance(cells);
    EXPECT_EQ(anova.terms.size(), 3);
    for (const AnovaTerm& term : anova.terms) EXPECT_FALSE(term.type2.f || term.type2.p || term.permutation_p);
    EXPECT_FALSE(anova.interaction.value_or(DifferenceOfDifferences()).interval);
  }
}

TEST(Anova, PermutationsApproachTheExactShare) {
  // Of the 20 ways to halve six values, two are as extreme.
  EXPECT_NEAR(AnalyseVariance({{0, 0, {1, 2, 3}}, {1, 0, {4, 5, 6}}}).terms.at(0).permutation_p.value_or(1), 0.1, 0.01);
  // From NumPy, with `add` the hat matrix of the additive model and F(v) the interaction's statistic:
  //   mean([F(add @ y + array(r)) >= F(y) * (1 - 1e-9) for r in itertools.permutations(y - add @ y)])
  const std::vector<AnovaCell> cells = {{0, 0, {1.0, 2.2}}, {0, 1, {11.5, 10.1}}, {1, 0, {21.3, 22.9}}, {1, 1, {35.0}}};
  const auto p = AnalyseVariance(cells).terms.at(2).permutation_p;
  EXPECT_NEAR(p.value_or(1), 0.0921, 0.01);
  EXPECT_EQ(AnalyseVariance(cells).terms.at(2).permutation_p, p);
}

}  // namespace
}  // namespace gputriage::stats
