#include "energy/control/cooling_mpc.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/random.h"

namespace gputriage::control {
namespace {

constexpr int kGpus = 32;

struct Trial {
  plant::Site model = plant::AirSite();
  std::uint64_t error_seed = 1;
  std::function<double(int)> power_w = [](int time_s) { return 400 + 60 * std::sin(time_s / 500.0); };
  plant::Faults faults;  // in the second hour
  std::function<void(CoolingObservation&)> tamper = [](CoolingObservation&) {};
};

struct Course {
  double energy_j = 0;
  double max_gpu_c = 0;
  double max_inlet_c = 0;
  std::vector<CoolingDecision> decisions;
};

// Two hours of a plant that is 10 to 20% off the model, seen through noise.
Course Drive(const Trial& trial, bool controlled) {
  std::vector<plant::GpuLoad> load(kGpus, {trial.power_w(0), true});
  plant::CoolingSetting setting{trial.model.usual_supply_c, std::nullopt};
  plant::Plant real(plant::Perturbed(trial.model, 0.15, trial.error_seed), load, setting);
  CoolingMpc mpc(trial.model, kGpus);
  Random noise(7);
  const auto sense = [&](std::span<const double> temps_c) {
    std::vector<double> readings_c;
    for (const double temp_c : temps_c) readings_c.push_back(noise.Normal(temp_c, 0.3));
    return readings_c;
  };
  Course course;
  const double stored_j = real.StoredJ();
  for (int time_s = 1; time_s <= 7200; ++time_s) {
    std::ranges::fill(load, plant::GpuLoad{trial.power_w(time_s), true});
    const double facility_w =
        real.Step(time_s, load, setting, time_s > 3600 ? trial.faults : plant::Faults()).FacilityW();
    course.energy_j += facility_w;
    course.max_gpu_c = std::max(course.max_gpu_c, std::ranges::max(real.GpuTempsC()));
    course.max_inlet_c = std::max(course.max_inlet_c, std::ranges::max(real.InletTempsC()));
    if (!controlled || time_s % 60 != 0) continue;
    CoolingObservation seen{
        static_cast<double>(time_s), load,      sense(real.GpuTempsC()), sense(real.InletTempsC()), real.SupplyC(),
        trial.model.weather,         facility_w};
    trial.tamper(seen);
    setting = course.decisions.emplace_back(mpc.Decide(seen)).setting;
  }
  // Heat left in the loops is no saving.
  course.energy_j += (real.StoredJ() - stored_j) / trial.model.chiller_cop;
  return course;
}

TEST(CoolingMpc, SavesWithinTheLimitsThoughItsModelIsWrong) {
  for (const plant::Site& site : {plant::AirSite(), plant::LiquidSite()}) {
    double total_saving = 0;
    for (std::uint64_t seed = 1; seed <= 6; ++seed) {
      for (const double level_w : {150, 300, 450, 600}) {
        SCOPED_TRACE(testing::Message() << "liquid " << site.liquid << ", seed " << seed << ", " << level_w << " W");
        const Trial trial{site, seed, [=](int time_s) { return level_w * (1 + 0.1 * std::sin(time_s / 500.0)); }};
        const Course fixed = Drive(trial, false);
        const Course controlled = Drive(trial, true);
        const double saving = 1 - controlled.energy_j / fixed.energy_j;
        total_saving += saving;
        // Where the usual setting runs near a limit, safety may cost energy.
        if (fixed.max_gpu_c < site.slowdown_c - 8 && fixed.max_inlet_c < site.max_inlet_c - 1) {
          EXPECT_GT(saving, -0.001) << "more than one trial of a setting costs";
        }
        EXPECT_LT(controlled.max_gpu_c, std::max(site.slowdown_c - 4, fixed.max_gpu_c + 0.1));
        EXPECT_LT(controlled.max_inlet_c, std::max(site.max_inlet_c + 0.5, fixed.max_inlet_c + 0.1));
      }
    }
    EXPECT_GT(total_saving, 0);
  }
}

TEST(CoolingMpc, WarmsByHalfADegreeAMinuteAndStaysAboveTheDewPoint) {
  Trial trial{.model = plant::LiquidSite(), .power_w = [](int time_s) { return time_s < 3000 ? 700 : 150; }};
  trial.model.weather = {32, 28, 27};
  trial.tamper = [](CoolingObservation& seen) { seen.gpu_temps_c[3] += seen.time_s == 600 ? 40 : 0; };
  const Course course = Drive(trial, true);
  EXPECT_EQ(course.decisions[9].setting.supply_c, 29);
  for (std::size_t i = 1; i < course.decisions.size(); ++i) {
    EXPECT_GE(course.decisions[i].setting.supply_c, 29);
    EXPECT_LE(course.decisions[i].setting.supply_c - course.decisions[i - 1].setting.supply_c, 0.5001);
  }
}

TEST(CoolingMpc, AFailedFanBringsFullCoolingAndThenACallForLowerClocks) {
  const Trial trial{.power_w = [](int) { return 650; }, .faults = {.failed_fan_server = 1}};
  const Course course = Drive(trial, true);
  EXPECT_TRUE(course.decisions[58].feasible);
  EXPECT_EQ(course.decisions[63].setting.supply_c, trial.model.min_supply_c);
  EXPECT_EQ(course.decisions[63].setting.flow, trial.model.max_flow);
  EXPECT_FALSE(course.decisions.back().feasible);
}

TEST(CoolingMpc, RidesOutDoubledLoadWithStuckAndMissingSensors) {
  for (const plant::Site& site : {plant::AirSite(), plant::LiquidSite()}) {
    Trial trial{.model = site, .power_w = [](int time_s) { return time_s < 3600 ? 280 : 560; }};
    trial.tamper = [](CoolingObservation& seen) {
      if (seen.time_s < 600) return;
      std::fill_n(seen.gpu_temps_c.end() - 8, 8, 40);
      seen.inlet_temps_c.back() = 20;
      seen.gpu_temps_c[0] = seen.load[1].power_w = seen.supply_c = seen.weather.wet_bulb_c = NAN;
    };
    EXPECT_LT(Drive(trial, true).max_gpu_c, site.slowdown_c);
  }
}

TEST(CoolingMpc, ReturnsToTheUsualSettingWhenBlind) {
  Trial trial{.model = plant::LiquidSite()};
  trial.tamper = [](CoolingObservation& seen) {
    if (seen.time_s > 3600) std::ranges::fill(seen.gpu_temps_c, NAN);
  };
  const plant::CoolingSetting last = Drive(trial, true).decisions.back().setting;
  EXPECT_EQ(last.supply_c, trial.model.usual_supply_c);
  EXPECT_EQ(last.flow, std::nullopt);
}

TEST(CoolingMpc, GoesBackWhenTheMeterShowsNoGain) {
  Trial trial{.power_w = [](int) { return 150; }};
  const auto minutes_away = [&] {
    return std::ranges::count_if(Drive(trial, true).decisions, [&](const CoolingDecision& decision) {
      return decision.setting.supply_c != trial.model.usual_supply_c || decision.setting.flow;
    });
  };
  trial.tamper = [](CoolingObservation& seen) { seen.facility_w = NAN; };
  ASSERT_GT(minutes_away(), 110);
  // Whatever the model expects, this meter rises with the supply.
  trial.tamper = [](CoolingObservation& seen) { seen.facility_w = 1000 * seen.supply_c; };
  EXPECT_LT(minutes_away(), 65);
}

}  // namespace
}  // namespace gputriage::control
