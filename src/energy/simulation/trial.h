#pragma once

#include <functional>

#include "energy/control/controller.h"
#include "energy/serving/instance.h"
#include "energy/simulation/study.h"

namespace gputriage::simulation {

// What is really there, which the controller never sees.
struct World {
  const StudyRequest* request = nullptr;
  serving::Profile profile;
  plant::Site site;
  Scenario scenario = Scenario::kNone;
};

// When the load doubles, if it does.
std::optional<double> DoubledFromS(const World& world);

// The plant is settled at this load when a run begins.
std::vector<plant::GpuLoad> StartingLoad(const World& world, const FixedFleet& fleet);

struct Setup {
  Policy policy = Policy::kStatic;
  FixedFleet fleet;
  std::optional<control::ControllerSettings> controller;
  serving::Profile model;  // the controller's
};

// The requests alone, on a fixed fleet with no heat: quick, for searches. It gives up once `most_misses` requests have
// missed one target.
struct ServingOutcome {
  serving::ServiceLog log;
  double gpu_kwh = 0;
  bool meets_targets = false;
};
using EachSecond = std::function<void(double time_s, std::span<const plant::GpuLoad> load)>;
ServingOutcome Serve(const World& world, const serving::LatencyTargets& targets, const FixedFleet& fleet,
                     std::uint64_t most_misses, const EachSecond& each_second = {});

// Requests, heat, plant and controller together.
struct TrialOutcome {
  PolicyResult result;
  serving::Batch largest;
  double lowest_busy_mhz = 0;
};
TrialOutcome Simulate(const World& world, const Setup& setup);

}  // namespace gputriage::simulation
