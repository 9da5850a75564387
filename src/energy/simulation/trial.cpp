#include "energy/simulation/trial.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/arrivals.h"
#include "energy/simulation/ledger.h"
#include "energy/simulation/sensors.h"

namespace gputriage::simulation {
namespace {

// The controller looks five times a second, and its commands land half a step later.
constexpr int kStepsPerS = 5;
constexpr double kStepS = 1.0 / kStepsPerS;
// Requests that are still waiting this long after the last arrival count as unfinished.
constexpr double kLongestDrainS = 3600;
constexpr double kThrottleStepMhz = 15;
constexpr double kThrottleRecoveryC = 3;
constexpr double kChillerTripS = 600;
// The router uses an instance without weight only when all the others would make a request wait this much longer.
constexpr double kOverflowShareOfTtft = 0.07;
constexpr double kHeatWaveC = 15;

Cluster MakeCluster(const World& world, serving::ServiceLog& log, const FixedFleet& fleet) {
  return {world.profile,
          log,
          {fleet.Gpus(), world.request->boot_s, world.request->restart_s, fleet.idle_clock_mhz},
          {fleet.instances, fleet.gpus_per_instance},
          fleet.clock_mhz};
}

class Loop {
 public:
  Loop(const World& world, const Setup& setup)
      : world_(world),
        duration_s_(DurationS(world.request->workload)),
        arrivals_(world.request->workload, world.request->seed, DoubledFromS(world)),
        ledger_(world.site, world.request->targets, duration_s_),
        cluster_(MakeCluster(world, ledger_.Log(), setup.fleet)),
        load_(StartingLoad(world, setup.fleet)),
        setting_{setup.fleet.supply_c.value_or(world.site.usual_supply_c)},
        plant_(world.site, load_, setting_),
        sensors_(world.request->seed + 1, plant_),
        lowest_busy_mhz_(setup.fleet.clock_mhz) {
    if (!setup.controller) return;
    controller_.emplace(setup.model, world.request->site, *setup.controller);
    if (!setup.controller->sets_clocks || !world.site.HasLimit()) return;
    // The GPUs' fixed share is taken from the true site, as a commissioning test would give it.
    limits_.emplace(world.site, setup.fleet.Gpus(), setup.controller->coordinated);
  }

  TrialOutcome Run() {
    const double stored_before_j = plant_.StoredJ();
    for (double second = 0;
         !arrivals_.Done() || second < duration_s_ || (!cluster_.Idle() && second < duration_s_ + kLongestDrainS);
         ++second) {
      for (int step = 1; step <= kStepsPerS; ++step) Step(second + step * kStepS);
      EndSecond(second + 1);
    }
    PolicyResult result = ledger_.Finish(plant_.StoredJ() - stored_before_j);
    return {std::move(result), ledger_.Total().largest, lowest_busy_mhz_};
  }

 private:
  void RouteUntil(double time_s) {
    for (; !arrivals_.Done() && arrivals_.Peek().arrival_s < time_s; arrivals_.Advance()) {
      cluster_.Route(arrivals_.Peek());
      ledger_.CountArrival();
    }
  }

  void Step(double until_s) {
    if (!commands_.empty()) {
      RouteUntil(until_s - kStepS / 2);
      Apply(until_s - kStepS / 2);
    }
    RouteUntil(until_s);
    cluster_.AdvanceTo(until_s);
    if (!controller_) return;
    sensors_.ObserveInstances(cluster_.Servers(), until_s, observations_);
    controller_->Govern(kStepS, observations_, commands_);
  }

  void Apply(double time_s) {
    std::size_t i = 0;
    for (Server& server : cluster_.Servers()) {
      // Both lists are in the same order, but an instance may have come or gone.
      std::size_t at = i;
      while (at < observations_.size() && observations_[at].id != server.first_gpu) ++at;
      if (at == observations_.size()) continue;
      i = at + 1;
      const control::InstanceCommand& command = commands_[at];
      server.routing_penalty_s =
          std::pow(1 - command.weight_share, 2) * kOverflowShareOfTtft * world_.request->targets.ttft_p99_s;
      server.engine.SetConcurrency(command.concurrency);
      if (observations_[at].running > 1) lowest_busy_mhz_ = std::min(lowest_busy_mhz_, command.clock_mhz);
      if (command.clock_mhz == server.wanted_mhz) continue;
      server.engine.AdvanceTo(time_s);
      cluster_.SetClock(server, command.clock_mhz);
    }
  }

  // A scenario strikes in the middle third of the run.
  bool Strikes(Scenario scenario, double time_s) const {
    const double length_s =
        scenario == Scenario::kChillerTrip ? std::min(kChillerTripS, duration_s_ / 3) : duration_s_ / 3;
    return world_.scenario == scenario && time_s >= duration_s_ / 3 && time_s < duration_s_ / 3 + length_s;
  }

  void EndSecond(double time_s) {
    const plant::Faults faults{Strikes(Scenario::kFailedFan, time_s) ? std::optional(0) : std::nullopt,
                               Strikes(Scenario::kChillerTrip, time_s),
                               Strikes(Scenario::kHeatWave, time_s) ? kHeatWaveC : 0};
    cluster_.Meter(load_);
    const plant::PowerFlows power = plant_.Step(time_s, load_, setting_, faults);
    ledger_.AddSecond(time_s, power, plant_, cluster_.Servers());
    for (Server& server : cluster_.Servers()) Throttle(server);
    if (!controller_) return;
    sensors_.Sample(plant_, load_, power, Strikes(Scenario::kStuckSensor, time_s));
    if (limits_) {
      limits_->Add(sensors_.ObserveBuilding(time_s));
      controller_->SetCeiling(limits_->Ceiling());
    }
    if (std::fmod(time_s, control::Controller::kCoolingPeriodS) == 0) Cool(time_s, faults.weather_offset_c);
    cluster_.MoveTowards(controller_->WantedPool().instances, time_s, sensors_.GpuTempsC());
  }

  void Cool(double time_s, double weather_offset_c) {
    plant::Weather weather = world_.site.WeatherAt(time_s);
    weather.dry_bulb_c += weather_offset_c;
    weather.wet_bulb_c += weather_offset_c;
    setting_ = controller_->Cool(sensors_.ObserveCooling(time_s, weather)).value_or(setting_);
  }

  // An instance runs at the clock of its hottest GPU.
  void Throttle(Server& server) {
    const auto temps_c = plant_.GpuTempsC().subspan(server.first_gpu, server.engine.Gpus());
    const double over_c = std::ranges::max(temps_c) - world_.site.slowdown_c;
    if (over_c <= 0 && server.throttle_mhz == 0) return;
    const double highest_mhz = world_.profile.highest_mhz;
    if (over_c > 0)
      server.throttle_mhz = std::min(highest_mhz - server.engine.ClockMhz() + kThrottleStepMhz,
                                     highest_mhz - world_.profile.lowest_mhz / 2);
    if (over_c < -kThrottleRecoveryC) server.throttle_mhz = std::max(0.0, server.throttle_mhz - kThrottleStepMhz);
    cluster_.SetClock(server, server.wanted_mhz);
    if (server.engine.ClockMhz() < server.wanted_mhz) ledger_.CountThrottled(server.engine.Gpus());
  }

  const World& world_;
  double duration_s_;
  serving::Arrivals arrivals_;
  Ledger ledger_;
  Cluster cluster_;
  std::vector<plant::GpuLoad> load_;
  plant::CoolingSetting setting_;
  plant::Plant plant_;
  Sensors sensors_;
  std::optional<control::Controller> controller_;
  std::optional<control::LimitKeeper> limits_;
  std::vector<control::InstanceObservation> observations_;
  std::vector<control::InstanceCommand> commands_;
  double lowest_busy_mhz_;
};

}  // namespace

std::optional<double> DoubledFromS(const World& world) {
  return world.scenario == Scenario::kDoubledLoad ? std::optional(DurationS(world.request->workload) / 3)
                                                  : std::nullopt;
}

std::vector<plant::GpuLoad> StartingLoad(const World& world, const FixedFleet& fleet) {
  constexpr double kShareOfPowerLimit = 0.6;
  // A hall that cannot carry that load would begin outside its limits, whatever the policy.
  const double power_w = world.site.HasLimit() ? world.profile.IdlePowerW(1, world.profile.highest_mhz)
                                               : kShareOfPowerLimit * world.profile.power_limit_w;
  return std::vector<plant::GpuLoad>(static_cast<std::size_t>(fleet.instances) * fleet.gpus_per_instance,
                                     {power_w, true});
}

ServingOutcome Serve(const World& world, const serving::LatencyTargets& targets, const FixedFleet& fleet,
                     std::uint64_t most_misses, const EachSecond& each_second) {
  ServingOutcome outcome{serving::ServiceLog(targets)};
  const serving::ServiceLog& log = outcome.log;
  Cluster cluster = MakeCluster(world, outcome.log, fleet);
  serving::Arrivals arrivals(world.request->workload, world.request->seed);
  const double duration_s = DurationS(world.request->workload);
  std::vector<plant::GpuLoad> load;
  for (double second = 0; !arrivals.Done() || (!cluster.Idle() && second < duration_s + kLongestDrainS); ++second) {
    for (int step = 1; step <= kStepsPerS; ++step) {
      for (; !arrivals.Done() && arrivals.Peek().arrival_s < second + step * kStepS; arrivals.Advance())
        cluster.Route(arrivals.Peek());
      cluster.AdvanceTo(second + step * kStepS);
    }
    if (each_second) {
      cluster.Meter(load);
      each_second(second + 1, load);
    }
    if (std::max(log.ttft.AboveTarget(), log.tpot.AboveTarget()) > most_misses) return outcome;
  }
  for (const Server& server : cluster.Servers()) outcome.gpu_kwh += server.engine.Counters().energy_j / kJoulesPerKwh;
  outcome.meets_targets = cluster.Idle() && 100 * log.ttft.AboveTarget() <= log.ttft.Count() &&
                          100 * log.tpot.AboveTarget() <= log.tpot.Count();
  return outcome;
}

TrialOutcome Simulate(const World& world, const Setup& setup) {
  TrialOutcome outcome = Loop(world, setup).Run();
  outcome.result.policy = setup.policy;
  return outcome;
}

}  // namespace gputriage::simulation
