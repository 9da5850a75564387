#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "energy/plant/site.h"
#include "energy/serving/profile.h"
#include "energy/serving/workload.h"

namespace gputriage::simulation {

enum class Policy {
  kStatic,
  kBestClock,
  kBestFixed,
  kAutoscale,
  kComputeOnly,
  kCoolingOnly,
  kUncoordinated,
  kJoint,
  kJointUnpaced,
  kJointPowerOff,
  kCurrent
};
enum class Scenario { kNone, kFailedFan, kChillerTrip, kStuckSensor, kHeatWave, kDoubledLoad };
enum class Objective { kEnergy, kCarbon, kCost };

// In the order of the enumerations.
inline const std::vector<std::string> kPolicyNames = {"static",        "best_clock",      "best_fixed",    "autoscale",
                                                      "compute_only",  "cooling_only",    "uncoordinated", "joint",
                                                      "joint_unpaced", "joint_power_off", "current"};
inline const std::vector<std::string> kScenarioNames = {"none",         "failed_fan", "chiller_trip",
                                                        "stuck_sensor", "heat_wave",  "doubled_load"};
inline const std::vector<std::string> kObjectiveNames = {"energy", "carbon", "cost"};

// A fleet at fixed settings.
struct FixedFleet {
  int instances = 0;
  int gpus_per_instance = 0;
  double clock_mhz = 0;
  std::optional<double> supply_c;  // unset: the site's usual one
  std::optional<double> idle_clock_mhz;

  int Gpus() const { return instances * gpus_per_instance; }
};

struct StudyRequest {
  serving::Workload workload;
  serving::LatencyTargets targets;
  serving::Profile profile;
  plant::Site site;  // the controller's model; the simulated plant differs from it by `model_error`
  double model_error = 0.15;
  double boot_s = 600;
  double restart_s = 120;
  std::optional<serving::Workload> past;  // the traffic that came just before, which only joint_power_off is told of
  std::vector<Policy> policies;           // empty: all, with `current` only where it is described
  std::optional<int> servers;             // unset: the smallest fleet that meets the targets
  std::optional<FixedFleet> current;
  Scenario scenario = Scenario::kNone;
  Objective objective = Objective::kEnergy;
  bool sensitivity = false;
  std::uint64_t seed = 1;
};

// Means over a stretch of the run; at most 1,000 of them.
struct Moment {
  double time_s = 0;
  float requests_per_s = 0;
  float gpus_on = 0;
  float clock_mhz = 0;
  float supply_c = 0;
  float flow = 0;
  float max_gpu_temp_c = 0;
  float facility_kw = 0;
  float ttft_p99_s = 0;  // NaN where no request finished
  float tpot_p99_s = 0;
};

struct PolicyResult {
  Policy policy = Policy::kStatic;
  std::string setting;  // what was chosen or tuned, in words: "6 x 4 GPUs at 1530 MHz"
  int peak_gpus = 0;
  double mean_gpus = 0;
  // The parts add up to the facility's.
  double facility_kwh = 0;
  double gpu_kwh = 0;
  double host_kwh = 0;
  double server_fan_kwh = 0;
  double cooling_kwh = 0;
  double loss_kwh = 0;
  double co2_kg = 0;
  double cost = 0;
  std::optional<double> saving_pct;                       // of facility energy, against static
  std::optional<double> saving_low_pct, saving_high_pct;  // with `sensitivity`
  bool slo_met = false;                                   // both targets, with every request finished
  double attainment = 0;                                  // the share of requests inside both
  double ttft_p50_s = 0, ttft_p99_s = 0, tpot_p50_s = 0, tpot_p99_s = 0, itl_p99_s = 0;
  std::uint64_t completed = 0;
  std::uint64_t rejected = 0;
  double max_gpu_temp_c = 0;
  double throttled_s = 0;  // summed over GPUs
  double over_limit_s =
      0;  // the minutes in which the site's power or, where cooling is short, its inlets were too high
  // Where the site has a limit: the most traffic that stays inside it and the targets, as a multiple of that given.
  std::optional<double> traffic_served;
  std::vector<Moment> course;

  double Spent(Objective objective) const {
    return objective == Objective::kCarbon ? co2_kg : objective == Objective::kCost ? cost : facility_kwh;
  }
  bool Complies() const { return slo_met && over_limit_s == 0; }
};

// The next smaller fleet of one instance size, which shows that static's cannot shrink.
struct SmallerFleet {
  FixedFleet fleet;
  double ttft_p99_s = 0;
  double tpot_p99_s = 0;
};

struct SensitivityCase {
  std::string change;                             // "host power +30%"
  std::vector<std::optional<double>> saving_pct;  // one for each of the study's policies
};

struct Study {
  std::uint64_t requests = 0;
  std::uint64_t prompt_tokens = 0;
  std::uint64_t output_tokens = 0;
  double duration_s = 0;
  double gpu_lower_bound_kwh = 0;
  // Today's fleet on the site as it is described, without the planted `model_error`: what a meter should show.
  std::optional<double> described_current_kwh;
  FixedFleet fleet;  // static's
  std::vector<SmallerFleet> smaller_fleets;
  std::vector<PolicyResult> policies;  // those asked for, in the order of Policy
  std::vector<SensitivityCase> sensitivity;
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
};

Study RunStudy(const StudyRequest& request);

}  // namespace gputriage::simulation
