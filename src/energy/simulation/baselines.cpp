#include "energy/simulation/baselines.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/error.h"
#include "base/parallel.h"
#include "energy/serving/arrivals.h"
#include "energy/serving/pool_trial.h"

namespace gputriage::simulation {
namespace {

constexpr int kMostGpus = 1 << 17;
constexpr double kClockStepMhz = 15;
constexpr std::uint64_t kNeverGiveUp = std::numeric_limits<std::uint64_t>::max();

// The latencies of requests that each have an instance to themselves, which no fleet can beat.
serving::ServiceLog ServeAlone(const World& world, int gpus) {
  constexpr std::size_t kSampled = 4000;
  const std::vector<serving::Request>& requests = world.request->workload.requests;
  serving::ServiceLog log(world.request->targets);
  serving::Instance instance(world.profile, gpus, log);
  for (std::size_t i = 0; i < requests.size(); i += requests.size() / kSampled + 1) {
    instance.Enqueue({instance.FreeAtS(), requests[i].prompt_tokens, requests[i].output_tokens});
    while (!instance.Idle()) instance.AdvanceTo(instance.FreeAtS() + 1);
  }
  return log;
}

// Sizes that could meet the targets, the middle one first. Where none could, the targets are relaxed.
std::vector<int> UsableSizes(const World& world, Sizing& sizing) {
  const serving::LatencyTargets& targets = world.request->targets;
  std::vector<int> sizes;
  for (const int gpus : world.profile.sizes) {
    if (ServeAlone(world, gpus).MeetsTargets()) sizes.push_back(gpus);
  }
  if (!sizes.empty()) {
    std::swap(sizes.front(), sizes[(sizes.size() - 1) / 2]);
    return sizes;
  }
  constexpr double kRoomToQueue = 1.5;
  const int largest = std::ranges::max(world.profile.sizes);
  const serving::ServiceLog alone = ServeAlone(world, largest);
  if (alone.completed == 0)
    throw InputError("no request fits the KV cache of an instance. Check the trace's lengths, and the profile.");
  sizing.relaxed = {std::fmax(targets.ttft_p99_s, kRoomToQueue * alone.ttft.Quantile(0.99)),
                    std::fmax(targets.tpot_p99_s, kRoomToQueue * alone.tpot.Quantile(0.99))};
  return {largest};
}

class FleetSearch {
 public:
  FleetSearch(const World& world, const Traffic& traffic, const serving::LatencyTargets& targets)
      : world_(world), traffic_(traffic), targets_(targets) {}

  ServingOutcome Try(const FixedFleet& fleet, bool to_the_end = false) const {
    return Serve(world_, targets_, fleet, to_the_end ? kNeverGiveUp : traffic_.requests / 100);
  }
  FixedFleet Fleet(int instances, int gpus) const { return {instances, gpus, world_.profile.highest_mhz}; }

  // The fewest instances that meet the targets, if they need no more than `most_gpus`.
  std::optional<FixedFleet> Fewest(int gpus, std::optional<int> most_gpus) const {
    int too_few = 0;
    const double busy = traffic_.work_tokens / std::max(1.0, DurationS(world_.request->workload)) /
                        PrefillTokensPerS(world_.profile, gpus, world_.profile.highest_mhz);
    int enough = most_gpus ? *most_gpus / gpus : static_cast<int>(std::min<double>(2 * busy + 1, kMostGpus));
    while (enough == 0 || enough * gpus > kMostGpus || !Try(Fleet(enough, gpus)).meets_targets) {
      if (most_gpus || enough * gpus > kMostGpus || static_cast<std::uint64_t>(enough) > traffic_.requests)
        return std::nullopt;
      too_few = enough;
      enough *= 2;
    }
    while (enough - too_few > 1) {
      const int middle = (enough + too_few) / 2;
      (Try(Fleet(middle, gpus)).meets_targets ? enough : too_few) = middle;
    }
    return Fleet(enough, gpus);
  }

  // Of those that meet the targets, the smallest and then the thriftiest; else the one that misses least.
  FixedFleet Best(const std::vector<FixedFleet>& fleets) const {
    if (fleets.size() == 1) return fleets.front();
    std::vector<std::tuple<bool, double, double, std::size_t>> ranks(fleets.size());
    ParallelFor(fleets.size(), [&](std::size_t i) {
      const ServingOutcome outcome = Try(fleets[i], true);
      const double size_or_misses = outcome.meets_targets ? fleets[i].instances * fleets[i].gpus_per_instance
                                                          : -static_cast<double>(outcome.log.inside_targets);
      ranks[i] = {!outcome.meets_targets, size_or_misses, outcome.gpu_kwh, i};
    });
    return fleets[std::get<3>(std::ranges::min(ranks))];
  }

 private:
  const World& world_;
  const Traffic& traffic_;
  serving::LatencyTargets targets_;
};

}  // namespace

Sizing SizeFleet(const World& world, const Traffic& traffic) {
  Sizing sizing;
  const std::vector<int>& sizes = sizing.sizes = UsableSizes(world, sizing);
  const FleetSearch search(world, traffic, sizing.relaxed.value_or(world.request->targets));
  std::vector<FixedFleet> fleets;
  std::optional<int> least_gpus;
  for (const int gpus : sizes) {
    const std::optional<int> servers = world.request->servers;
    const auto fleet =
        servers ? search.Fleet(*servers * plant::kGpusPerServer / gpus, gpus) : search.Fewest(gpus, least_gpus);
    if (!fleet || fleet->instances == 0) continue;
    fleets.push_back(*fleet);
    least_gpus = fleet->instances * gpus;
  }
  if (fleets.empty())
    throw UsageError(
        "no fleet that can be simulated serves this traffic inside the targets. Relax them, lower --scale, or give "
        "enough --servers.");
  std::erase_if(fleets, [&](const FixedFleet& fleet) {
    return !world.request->servers && fleet.instances * fleet.gpus_per_instance > *least_gpus;
  });
  sizing.fleet = search.Best(fleets);
  if (world.request->servers) return sizing;

  for (const int gpus : sizes) {
    if (*least_gpus > gpus) sizing.smaller.push_back({search.Fleet((*least_gpus - 1) / gpus, gpus)});
  }
  ParallelFor(sizing.smaller.size(), [&](std::size_t i) {
    const ServingOutcome outcome = search.Try(sizing.smaller[i].fleet, true);
    sizing.smaller[i].ttft_p99_s = outcome.log.ttft.Quantile(0.99);
    sizing.smaller[i].tpot_p99_s = outcome.log.tpot.Quantile(0.99);
  });
  return sizing;
}

// Energy rises with the clock above the knee, so the lowest one that passes is the best.
double BestClockMhz(const World& world, const Traffic& traffic, const Sizing& sizing) {
  const FleetSearch search(world, traffic, sizing.relaxed.value_or(world.request->targets));
  const serving::Profile& profile = world.profile;
  FixedFleet fleet = sizing.fleet;
  int passes = 0;  // steps below the highest clock
  int fails =
      static_cast<int>((profile.highest_mhz - std::max(profile.KneeMhz(), profile.lowest_mhz)) / kClockStepMhz) + 1;
  while (fails - passes > 1) {
    const int middle = (passes + fails) / 2;
    fleet.clock_mhz = profile.highest_mhz - middle * kClockStepMhz;
    (search.Try(fleet).meets_targets ? passes : fails) = middle;
  }
  // Near the limit, passing is partly luck, and the baseline gets the benefit of it.
  constexpr int kLuckySteps = 4;
  for (int step = fails + kLuckySteps; step > fails && profile.highest_mhz - fails * kClockStepMhz > profile.KneeMhz();
       --step) {
    fleet.clock_mhz = profile.highest_mhz - step * kClockStepMhz;
    if (fleet.clock_mhz >= profile.KneeMhz() && search.Try(fleet).meets_targets) return fleet.clock_mhz;
  }
  return profile.highest_mhz - passes * kClockStepMhz;
}

}  // namespace gputriage::simulation
