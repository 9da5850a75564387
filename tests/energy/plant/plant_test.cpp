#include "energy/plant/plant.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <numeric>

#include "base/random.h"
#include "base/text.h"
#include "energy/plant/chiller.h"
#include "energy/plant/hall.h"
#include "energy/plant/steady.h"
#include "support/locations.h"

namespace gputriage::plant {
namespace {

using Loads = std::vector<GpuLoad>;

Loads Uniform(std::size_t gpus, double power_w) { return Loads(gpus, {power_w, true}); }
CoolingSetting Usual(const Site& site) { return {site.usual_supply_c, {}}; }
double Hottest(const Plant& plant) { return std::ranges::max(plant.GpuTempsC()); }

PowerFlows Advance(Plant& plant, int seconds, const Loads& load, const CoolingSetting& setting,
                   const Faults& faults = {}) {
  PowerFlows power;
  for (int second = 1; second <= seconds; ++second) power = plant.Step(second, load, setting, faults);
  return power;
}

// A measured GPU power holds its leakage already, and a node's meter is after the UPS.
SteadyPoint Node(Site site, double gpu_w) {
  site.gpu.leakage_w_per_c = 0;
  site.ups_efficiency = 1;
  return SteadyServer(site, {gpu_w}, {site.liquid ? 20.0 : 22.0, {}}, site.weather);
}
double NodeW(const SteadyPoint& node) { return node.power.FacilityW() - node.power.cooling_w; }

TEST(Presets, GiveTheIdleAndBurnFiguresOfCoolingMatters) {
  EXPECT_NEAR(NodeW(Node(AirSite(), 75)), 2170, 22);
  EXPECT_NEAR(NodeW(Node(LiquidSite(), 75)), 1780, 18);
  EXPECT_NEAR(NodeW(Node(AirSite(), 694)), 8160, 82);
  EXPECT_NEAR(NodeW(Node(LiquidSite(), 694)), 6990, 70);
  EXPECT_NEAR(Node(AirSite(), 694).max_gpu_c, 72, 0.5);
  EXPECT_NEAR(Node(LiquidSite(), 694).max_gpu_c, 50, 0.5);
}

struct TrainingRun {
  double gpu_w = 0;
  double node_w = 0;
};

// Every second run of one node: from the first are those that were fitted, from the second those held out.
std::vector<TrainingRun> TrainingRuns(const Site& site, int first) {
  std::ifstream file(test::SourcePath("examples/cooling-matters-training.csv"));
  std::vector<TrainingRun> runs;
  std::string line;
  for (int row = 0; std::getline(file, line);) {
    const auto cells = Split(line, ',');
    if (cells[0] != (site.liquid ? "liquid" : "air") || row++ % 2 != first) continue;
    runs.push_back({std::stod(std::string(cells[4])) / 8, std::stod(std::string(cells[3]))});
  }
  EXPECT_EQ(runs.size(), 4U);
  return runs;
}

TEST(Presets, BusyPowerLeavesNoMeanErrorOnTheFittedRuns) {
  for (const Site& site : {AirSite(), LiquidSite()}) {
    double error_w = 0;
    for (const TrainingRun& run : TrainingRuns(site, 0)) error_w += (NodeW(Node(site, run.gpu_w)) - run.node_w) / 4;
    EXPECT_NEAR(error_w, 0, 10);
  }
}

TEST(Presets, PredictTheHeldOutRunsAsDocumented) {
  for (const Site& site : {AirSite(), LiquidSite()}) {
    double error = 0;
    for (const TrainingRun& run : TrainingRuns(site, 1)) {
      error += std::abs(NodeW(Node(site, run.gpu_w)) / run.node_w - 1) / 4;
    }
    EXPECT_LT(error, site.liquid ? 0.06 : 0.03);
  }
}

TEST(Presets, ALowerClockSavesNoHostPowerAndMoreGpuPowerNeverSavesNodePower) {
  for (const Site& site : {AirSite(), LiquidSite()}) {
    EXPECT_DOUBLE_EQ(Node(site, 66).power.host_w, site.host_w);
    EXPECT_DOUBLE_EQ(Node(site, 110).power.host_w, site.host_w + site.host_busy_w);
    for (int gpu_w = 110; gpu_w < 750; gpu_w += 5) {
      EXPECT_GE(Node(site, gpu_w).power.host_w, Node(site, gpu_w + 5).power.host_w) << gpu_w;
      EXPECT_LT(NodeW(Node(site, gpu_w)), NodeW(Node(site, gpu_w + 5))) << gpu_w;
    }
  }
}

TEST(Chiller, GivesThePowerOfTheEnergyPlusCurves) {
  const auto power_kw = [](double load_kw, double chilled_c, double condenser_c) {
    return Chiller(1142.9, 6.57, chilled_c, condenser_c).PowerW(load_kw);
  };
  EXPECT_NEAR(power_kw(1142.9, 10, 26.67), 177.866, 0.01);
  EXPECT_NEAR(power_kw(600, 12, 24), 55.782, 0.01);
  EXPECT_NEAR(power_kw(600, 8, 24), 60.665, 0.01);
  EXPECT_NEAR(power_kw(600, 12, 15), 50.191, 0.01);
  EXPECT_EQ(power_kw(600, 19, 5), power_kw(600, 12.78, 12.78));
  EXPECT_NEAR(power_kw(50, 12, 24), power_kw(100, 12, 24) / 2, 1e-9);  // cycling
}

TEST(Steady, AgreesWithACaseWorkedByHand) {
  Site site;
  site.gpu.leakage_w_per_c = site.resistance_spread = site.host_busy_w = 0;
  site.recirculation_bottom = site.recirculation_top = 0.1;
  site.weather.wet_bulb_c = 0;  // all free cooling
  const SteadyPoint point = SteadyState(site, Uniform(8, 200), {20, 0.5}, site.weather);
  // Fans at 35%: 60.0 W. Wall: 3060.0 / 0.95 = 3221.1 W; with the UPS 3355.3 W. CRAH: 500.5 / 8 = 62.6 W.
  // Design load 8400 / 0.912 = 9210.5 W; pumps 110.5 x (1 + 0.371^2) = 125.7 W; tower 41.0 W.
  EXPECT_NEAR(point.power.FacilityW(), 3355.3 + 62.6 + 125.7 + 41.0, 0.2);
  // The air warms by 3221.1 / (1190 x 0.65 x 0.35) = 11.90 °C, and a tenth of the hot aisle returns.
  EXPECT_NEAR(point.max_inlet_c, 20 + 11.90 / 9, 0.01);
  EXPECT_NEAR(point.max_gpu_c, 21.32 + 200 * 0.0557 * (0.435 + 0.565 * 2.3160), 0.02);
}

TEST(Steady, TooLittleAirHeatsTheInlets) {
  const Site site;
  EXPECT_LT(SteadyServer(site, {650}, {22, {}}, site.weather).max_inlet_c, 25);
  EXPECT_GT(SteadyServer(site, {650}, {22, 0.3}, site.weather).max_inlet_c, 40);
}

TEST(Steady, CoolantStaysAboveTheDewPoint) {
  EXPECT_DOUBLE_EQ(SteadyServer(LiquidSite(), {400}, {18, {}}, {30, 26, 24}).supply_c, 26);
}

TEST(Steady, AnOverloadedChillerDeliversWarmerAir) {
  Site site;
  site.design_gpu_w = 100;
  site.weather.wet_bulb_c = 24;
  const Loads load = Uniform(32, 600);
  const SteadyPoint point = SteadyState(site, load, Usual(site), site.weather);
  EXPECT_GT(point.supply_c, 30);
  Plant plant(site, Uniform(32, 100), Usual(site));
  Advance(plant, 8000, load, Usual(site));
  EXPECT_NEAR(plant.SupplyC(), point.supply_c, 0.05);
}

TEST(Steady, ASmallChillerFallsShortOnlyOnAHotDay) {
  Site site;
  const Weather hot{35, 26, 22};
  EXPECT_DOUBLE_EQ(SteadyServer(site, {600}, Usual(site), hot).supply_c, 22);
  site.chiller_capacity = 0.5;
  EXPECT_GT(SteadyServer(site, {600}, Usual(site), hot).supply_c, 27);
  EXPECT_DOUBLE_EQ(SteadyServer(site, {600}, Usual(site), {10, 5, 0}).supply_c, 22);
}

TEST(Fleet, SpreadIsTenPercentAndFollowsTheSeed) {
  Site site;
  const std::vector<double> factors = DrawFleet(site, 8000).resistance_factors;
  double squares = 0;
  for (const double factor : factors) squares += (factor - 1) * (factor - 1);
  EXPECT_NEAR(std::sqrt(squares / 8000), 0.1, 0.002);
  EXPECT_EQ(factors, DrawFleet(site, 8000).resistance_factors);
  ++site.seed;
  EXPECT_NE(factors, DrawFleet(site, 8000).resistance_factors);
}

class BothSites : public testing::TestWithParam<bool> {
 protected:
  const Site site = GetParam() ? LiquidSite() : AirSite();  // NOLINT(readability-identifier-naming)
};
INSTANTIATE_TEST_SUITE_P(Liquid, BothSites, testing::Bool());

TEST_P(BothSites, StartsSteadyAndSettlesAtTheSteadyState) {
  const Loads before = Uniform(44, 150);
  Plant plant(site, before, Usual(site));
  const double start_c = Hottest(plant);
  Advance(plant, 300, before, Usual(site));
  EXPECT_NEAR(Hottest(plant), start_c, 0.02);

  Loads after = Uniform(44, 620);
  std::fill_n(after.begin(), 12, GpuLoad{});
  for (const CoolingSetting& setting : {CoolingSetting{19, {}}, {26, 0.9}, {22, 0.35}}) {
    const SteadyPoint point = SteadyState(site, after, setting, site.weather);
    EXPECT_NEAR(Advance(plant, 6000, after, setting).FacilityW() / point.power.FacilityW(), 1, 1e-3);
    EXPECT_NEAR(Hottest(plant), point.max_gpu_c, 0.05);
    EXPECT_NEAR(plant.Flow(), point.flow, 1e-3);
  }
}

TEST_P(BothSites, EnergyInIsRejectedOrStored) {
  Loads load = Uniform(20, 300);
  Plant plant(site, load, Usual(site));
  const double stored_before_j = plant.StoredJ();
  Random random(3);
  double kept_j = 0;
  for (int second = 1; second <= 2000; ++second) {
    for (GpuLoad& gpu : load) gpu = {random.Uniform(70, 700), random.Below(10) > 0};
    const Faults faults{1, second > 1500, second > 1000 ? 10.0 : 0.0};
    kept_j += plant.Step(second, load, {second < 700 ? 18.0 : 27.0, {}}, faults).FacilityW();
    kept_j -= plant.RejectedW();
  }
  EXPECT_GT(std::abs(kept_j), 1e5);
  EXPECT_NEAR(kept_j, plant.StoredJ() - stored_before_j, 1);
}

TEST_P(BothSites, OverheadsDoNotDependOnTheFleetsSize) {
  const double typical_w = SteadyServer(site, {550}, Usual(site), site.weather).power.FacilityW() / 8;
  for (const std::size_t gpus : {4U, 8U, 20U, 4096U}) {
    const double facility_w = SteadyState(site, Uniform(gpus, 550), Usual(site), site.weather).power.FacilityW();
    EXPECT_NEAR(facility_w / static_cast<double>(gpus) / typical_w, 1, 0.02) << gpus;
  }
  Loads half = Uniform(256, 550);
  std::fill_n(half.begin(), 128, GpuLoad{});
  EXPECT_NEAR(SteadyState(site, half, Usual(site), site.weather).power.FacilityW() / 32 /
                  SteadyServer(site, {550, 0.5}, Usual(site), site.weather).power.FacilityW(),
              1, 0.005);
}

TEST_P(BothSites, SupplyFollowsItsSettingWithTheLoopsLag) {
  const Loads load = Uniform(32, 400);
  Plant plant(site, load, {22, {}});
  Advance(plant, 420, load, {20, {}});
  EXPECT_NEAR(plant.SupplyC(), 20 + 2 * std::exp(-1), 0.01);
}

TEST_P(BothSites, AFailedFanHeatsItsOwnServer) {
  const Loads load = Uniform(32, 680);
  Plant plant(site, load, Usual(site));
  const std::vector<double> before_c(plant.GpuTempsC().begin(), plant.GpuTempsC().end());
  Advance(plant, 600, load, Usual(site), {.failed_fan_server = 1});
  EXPECT_GT(plant.GpuTempsC()[8], before_c[8] + 5);
  EXPECT_NEAR(plant.GpuTempsC()[0], before_c[0], 0.5);
}

TEST_P(BothSites, AChillerTripWarmsTheSupplyUntilItRestarts) {
  Site closed = site;
  closed.free_cooling = false;
  const Loads load = Uniform(32, 600);
  Plant plant(closed, load, Usual(site));
  Advance(plant, 600, load, Usual(site), {.chiller_tripped = true});
  EXPECT_GT(plant.SupplyC(), site.usual_supply_c + 5);
  EXPECT_TRUE(std::isfinite(Advance(plant, 20000, load, Usual(site), {.chiller_tripped = true}).FacilityW()));
  Advance(plant, 20000, load, Usual(site));
  EXPECT_NEAR(plant.SupplyC(), site.usual_supply_c, 0.01);
}

TEST_P(BothSites, AHeatWaveCostsCoolingPower) {
  const Loads load = Uniform(32, 500);
  Plant plant(site, load, Usual(site));
  const double usual_w = Advance(plant, 1, load, Usual(site)).cooling_w;
  EXPECT_GT(Advance(plant, 1, load, Usual(site), {.weather_offset_c = 12}).cooling_w, 1.1 * usual_w);
}

TEST_P(BothSites, AFleetThatIsOffDrawsOnlyStandbyPower) {
  const Loads off(16, {300, false});
  Plant plant(site, off, Usual(site));
  const PowerFlows power = Advance(plant, 10, off, Usual(site));
  EXPECT_EQ(power.gpu_w + power.server_fan_w, 0);
  EXPECT_EQ(power.host_w, 100);
  EXPECT_NEAR(Hottest(plant), site.usual_supply_c, 0.01);
  EXPECT_EQ(SteadyState(site, {}, Usual(site), site.weather).power.FacilityW(), 0);
}

TEST_P(BothSites, PerturbationsAreOfTheAskedSizeAndOfBothSigns) {
  int raised = 0;
  for (std::uint64_t seed = 0; seed < 40; ++seed) {
    const Site moved = Perturbed(site, 0.15, seed);
    for (const double ratio : {moved.host_w / site.host_w, moved.chiller_cop / site.chiller_cop,
                               moved.gpu.ResistanceCPerW() / site.gpu.ResistanceCPerW()}) {
      EXPECT_NEAR(std::abs(ratio - 1), 0.15, 0.0501);
    }
    raised += moved.host_w > site.host_w ? 1 : 0;
  }
  EXPECT_NEAR(raised, 20, 10);
}

TEST_P(BothSites, EveryVariationChangesTheFacilitysPower) {
  const auto facility_w = [](const Site& s) { return SteadyServer(s, {600}, Usual(s), s.weather).power.FacilityW(); };
  const auto variations = Variations(site);
  EXPECT_EQ(variations.size(), 12U);
  for (const auto& [name, varied] : variations) EXPECT_GT(std::abs(facility_w(varied) - facility_w(site)), 0.5) << name;
}

}  // namespace
}  // namespace gputriage::plant
