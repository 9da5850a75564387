#include "demo/simulation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "base/random.h"
#include "model/sample.h"

namespace gputriage::demo {
namespace {

// Round figures for an air-cooled H100 board: believable, but fitted to nothing.
constexpr double kIdleW = 70;
constexpr double kLeakageWPerC = 0.45;
constexpr double kLeakageFromC = 30;
constexpr double kDynamicW = 612;
constexpr double kPowerExponent = 2.4;  // voltage rises with the clock
constexpr double kPreheatCPerW = 0.011;
constexpr double kDieShare = 0.45;  // of the thermal resistance; the die settles within a step, the heat sink lags
constexpr double kSinkLagS = 80;
constexpr double kCheckpointS = 60;
constexpr double kSpinningIntensity = 0.087;  // about 125 W in all
constexpr int kIdleClockMhz = 345;
constexpr int kClockStepMhz = 15;

struct Load {
  double intensity = 0;
  double util_pct = 0;
  double memory_mib = 0;
};

double Wave(double time_s, double period_s) { return std::sin(2 * std::numbers::pi * time_s / period_s); }

Load LoadOf(const Job& job, double time_s) {
  if (job.hangs_at_s && time_s >= *job.hangs_at_s) return {kSpinningIntensity, 100, job.memory_mib};
  if (job.is_starved) {
    const double fed = Random(static_cast<std::uint64_t>(time_s)).Uniform(0.10, 0.45);
    return {job.intensity * fed, job.util_pct * fed, job.memory_mib};
  }
  const double elapsed_s = time_s - job.period.start_s;
  const bool saving = job.checkpoint_every_s > 0 &&
                      std::fmod(elapsed_s, job.checkpoint_every_s) >= job.checkpoint_every_s - kCheckpointS;
  if (saving) return {.intensity = 0.08, .util_pct = 4, .memory_mib = job.memory_mib};
  const double demand = 1 - job.demand_swing * (0.5 + 0.35 * Wave(elapsed_s, 7000) + 0.15 * Wave(elapsed_s, 1100));
  const double batch_mix = 1 + 0.015 * Wave(elapsed_s, 410);
  return {job.intensity * demand * batch_mix, job.util_pct * demand, job.memory_mib};
}

Load LoadOn(const Job* job, const Gpu& gpu, double time_s) {
  return job != nullptr && gpu.index < job->first_gpu + job->used_gpus_per_node ? LoadOf(*job, time_s) : Load();
}

int Whole(double value) { return static_cast<int>(std::lround(value)); }

class GpuModel {
 public:
  GpuModel(const Node& node, const Gpu& gpu, std::uint64_t seed)
      : gpu_(gpu),
        power_limit_w_(node.power_limit_w),
        random_(seed),
        sink_c_(node.inlet_c + kIdleW * gpu.resistance_c_per_w),
        die_c_(sink_c_),
        energy_j_(random_.Uniform(1e8, 9e8)) {}

  double PowerW() const { return power_w_; }

  Reading Step(double time_s, const Load& load, double air_c) {
    const double static_w = kIdleW + kLeakageWPerC * (die_c_ - kLeakageFromC);
    const double full_clock_w = kDynamicW * load.intensity * gpu_.power_per_work * random_.Normal(1, 0.012);
    const Clock clock =
        load.intensity > 0 ? Govern(time_s, static_w, full_clock_w) : Clock{kIdleClockMhz, reason::kIdle};
    const double previous_w = power_w_;
    power_w_ = static_w + full_clock_w * std::pow(static_cast<double>(clock.mhz) / kMaxSmClockMhz, kPowerExponent);
    energy_j_ += (previous_w + power_w_) / 2 * kStepS;

    const double settled_c = air_c + (1 - kDieShare) * gpu_.resistance_c_per_w * power_w_;
    sink_c_ += (settled_c - sink_c_) * -std::expm1(-kStepS / kSinkLagS);
    die_c_ = sink_c_ + kDieShare * gpu_.resistance_c_per_w * power_w_;
    return Sense(time_s, load, clock);
  }

 private:
  struct Clock {
    int mhz = 0;
    std::uint16_t reasons = 0;
  };

  // The highest clock that keeps within both the power limit and the temperature limit.
  Clock Govern(double time_s, double static_w, double full_clock_w) const {
    if (gpu_.power_brake.Contains(time_s)) return {kMaxSmClockMhz / 4, reason::kHwSlowdown | reason::kPowerBrake};
    const double thermal_limit_w = (kMaxOperatingTempC - sink_c_) / (kDieShare * gpu_.resistance_c_per_w);
    const double allowed_w = std::min(power_limit_w_, thermal_limit_w) - static_w;
    if (full_clock_w <= allowed_w) return {kMaxSmClockMhz, 0};
    const double mhz = kMaxSmClockMhz * std::pow(std::max(allowed_w, 0.0) / full_clock_w, 1 / kPowerExponent);
    return {std::max(kIdleClockMhz, static_cast<int>(mhz / kClockStepMhz) * kClockStepMhz),
            thermal_limit_w < power_limit_w_ ? reason::kSwThermal : reason::kPowerCap};
  }

  Reading Sense(double time_s, const Load& load, Clock clock) {
    if (!gpu_.frozen_power_sensor.Contains(time_s)) sensed_power_w_ = power_w_ * random_.Normal(1, 0.004);
    return {.temp_c = Whole(random_.Normal(die_c_, 0.25)),
            .mem_temp_c = Whole(random_.Normal(sink_c_ + 3 + 0.017 * power_w_, 0.25)),
            .power_w = sensed_power_w_,
            .util_pct = std::min(100, Whole(load.util_pct * random_.Normal(1, 0.012))),
            .sm_clock_mhz = clock.mhz,
            .mem_used_mib = Whole(load.memory_mib),
            .energy_mj = std::llround(energy_j_ * 1000),
            .reasons = clock.reasons};
  }

  const Gpu& gpu_;
  double power_limit_w_;
  Random random_;
  double sink_c_;
  double die_c_;
  double energy_j_;
  double power_w_ = kIdleW;
  double sensed_power_w_ = kIdleW;
};

NodeLog SimulateNode(const Scenario& scenario, const Node& node, Random& seeds) {
  std::vector<GpuModel> models;
  models.reserve(node.gpus.size());
  for (const Gpu& gpu : node.gpus) models.emplace_back(node, gpu, seeds.Next());

  NodeLog log{.node = &node};
  for (int time_s = 0; time_s < scenario.duration_s; time_s += kStepS) {
    const double inlet_c = node.inlet_c + 0.5 * Wave(time_s, 2300);  // the room's cooling hunts
    Round round{.time = scenario.TimeAt(time_s)};
    for (std::size_t i = 0; i < models.size(); ++i) {
      const Gpu& gpu = node.gpus[i];
      const double preheat_c = gpu.upstream ? kPreheatCPerW * models.at(*gpu.upstream).PowerW() : 0;
      const Job* holder = scenario.HolderOf(node, gpu, time_s);
      round.gpus.push_back(models[i].Step(time_s, LoadOn(holder, gpu, time_s), inlet_c + preheat_c));
      if (node.in_kubernetes) round.gpus.back().pod = holder;
    }
    if (!node.collector_down.Contains(time_s)) log.rounds.push_back(std::move(round));
  }
  return log;
}

}  // namespace

std::vector<NodeLog> Simulate(const Scenario& scenario) {
  Random seeds(~scenario.seed);  // not the stream that built the scenario
  std::vector<NodeLog> logs;
  logs.reserve(scenario.nodes.size());
  for (const Node& node : scenario.nodes) logs.push_back(SimulateNode(scenario, node, seeds));
  return logs;
}

}  // namespace gputriage::demo
