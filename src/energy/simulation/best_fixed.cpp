#include "energy/simulation/best_fixed.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>
#include <numeric>

#include "base/parallel.h"
#include "energy/plant/steady.h"
#include "energy/serving/arrivals.h"

namespace gputriage::simulation {
namespace {

// A settled plant ranks fleets to within about this factor. The closest are then run on the real one.
constexpr double kRankingError = 1.02;

struct Priced {
  FixedFleet fleet;
  double facility_kwh = INFINITY;
  bool hopeless = false;  // it misses the targets at every clock, so it needs more instances
};

class FixedSearch {
 public:
  FixedSearch(const World& world, const Traffic& traffic, const Sizing& sizing)
      : world_(world), traffic_(traffic), targets_(sizing.relaxed.value_or(world.request->targets)) {}

  // Energy falls with the clock, so the lowest that passes is the best. `fleet` has the highest that is worth trying.
  // Nothing is found where it would cost more than `most_kwh`.
  Priced AtLowestClock(FixedFleet fleet, double most_kwh, double failing_mhz = 0) const {
    constexpr double kStepMhz = 15;
    constexpr std::uint64_t kHopelessOneIn = 12;
    const double highest_mhz = fleet.clock_mhz;
    Priced best{fleet};
    int passes = -1;  // steps below the highest
    int fails = static_cast<int>(
        std::ceil((highest_mhz - std::max(failing_mhz, world_.profile.lowest_mhz - kStepMhz)) / kStepMhz));
    while (fails - passes > 1) {
      const int middle = (passes + fails) / 2;
      fleet.clock_mhz = std::max(world_.profile.lowest_mhz, highest_mhz - middle * kStepMhz);
      const ServingOutcome outcome = Serve(world_, targets_, fleet, traffic_.requests / kHopelessOneIn);
      const double kwh = outcome.gpu_kwh > 0 ? FacilityKwh(fleet.Gpus(), outcome.gpu_kwh) : 0;
      if (outcome.meets_targets) {
        best = {fleet, kwh};
      } else if (kwh > most_kwh) {
        return best;
      }
      (outcome.meets_targets ? passes : fails) = middle;
    }
    best.hopeless = passes < 0;
    return best;
  }

  Priced Price(const FixedFleet& fleet) const {
    const ServingOutcome outcome = Serve(world_, targets_, fleet, traffic_.requests / 100);
    return {fleet, outcome.meets_targets ? FacilityKwh(fleet.Gpus(), outcome.gpu_kwh) : INFINITY};
  }

  // `fleet` is at the lowest clock, down to the knee, that passes without an idle clock. A request that finds the idle
  // clock is slower, which a higher clock may have to make up for.
  Priced WithBestClocks(FixedFleet fleet) const {
    constexpr double kNearKneeMhz = 30;
    const serving::Profile& profile = world_.profile;
    const double lowest_passing_mhz = fleet.clock_mhz;
    // Under the knee a token costs no less, but there are fewer iterations.
    const bool may_go_lower = fleet.clock_mhz < profile.KneeMhz() + kNearKneeMhz;
    Priced best{fleet};
    for (const double idle_mhz : {profile.lowest_mhz, profile.KneeMhz(),
                                  std::midpoint(profile.KneeMhz(), profile.highest_mhz), profile.highest_mhz}) {
      fleet.clock_mhz = lowest_passing_mhz;
      fleet.idle_clock_mhz = std::clamp(idle_mhz, profile.lowest_mhz, lowest_passing_mhz);
      Priced priced = may_go_lower ? AtLowestClock(fleet, INFINITY) : Price(fleet);
      const bool passes_as_it_is = std::isfinite(priced.facility_kwh);
      if (!passes_as_it_is) {
        fleet.clock_mhz = profile.highest_mhz;
        priced = AtLowestClock(fleet, best.facility_kwh, lowest_passing_mhz);
      }
      if (priced.facility_kwh < best.facility_kwh) best = priced;
      if (passes_as_it_is) break;
    }
    return best;
  }

  // Adds instances for as long as the lower clock that they allow pays for them.
  Priced Grow(FixedFleet fleet, int most_gpus, double most_kwh) const {
    Priced best{fleet};
    for (; fleet.Gpus() <= most_gpus && LeastKwh(fleet.Gpus()) < most_kwh;
         fleet.instances += std::max(1, fleet.instances / 12)) {
      const Priced priced = AtLowestClock(fleet, most_kwh);
      if (std::isinf(priced.facility_kwh) && priced.hopeless) continue;
      if (priced.facility_kwh >= most_kwh) break;
      best = priced;
      most_kwh = priced.facility_kwh;
      fleet.clock_mhz = priced.fleet.clock_mhz;
    }
    return best;
  }

 private:
  double FacilityKwh(int gpus, double gpu_kwh) const {
    const double hours = std::max(1.0, DurationS(world_.request->workload)) / kSecondsPerHour;
    const plant::SteadyPoint server = plant::SteadyServer(world_.site, {1000 * gpu_kwh / hours / gpus},
                                                          {world_.site.usual_supply_c}, world_.site.WeatherAt(0));
    return server.power.FacilityW() * gpus / plant::kGpusPerServer * hours / 1000;
  }

  // The work at its cheapest, on top of GPUs that are idle for the rest of the time.
  double LeastKwh(int gpus) const {
    const double idle_kwh = world_.profile.IdlePowerW(gpus, world_.profile.lowest_mhz) *
                            DurationS(world_.request->workload) / kJoulesPerKwh;
    return FacilityKwh(gpus, idle_kwh + world_.profile.token_j * traffic_.work_tokens / kJoulesPerKwh);
  }

  const World& world_;
  const Traffic& traffic_;
  serving::LatencyTargets targets_;
};

// One plant for each supply temperature, all under the same load.
Priced AtBestSupply(const World& world, FixedFleet fleet) {
  struct Hall {
    Hall(const plant::Site& site, std::span<const plant::GpuLoad> load, double supply_c)
        : setting{supply_c}, plant(site, load, setting), stored_j(plant.StoredJ()) {}
    plant::CoolingSetting setting;
    plant::Plant plant;
    double stored_j;
    double energy_j = 0;
    double too_hot_s = 0;
  };
  constexpr int kSteps = 9;
  constexpr double kToleratedShare = 0.01;
  const plant::Site& site = world.site;
  const std::vector<plant::GpuLoad> starting = StartingLoad(world, fleet);
  std::deque<Hall> halls;
  halls.emplace_back(site, starting, site.usual_supply_c);
  for (int step = 0; step <= kSteps; ++step)
    halls.emplace_back(site, starting,
                       std::lerp(site.min_supply_c, site.max_supply_c, static_cast<double>(step) / kSteps));
  const auto step_all = [&](double time_s, std::span<const plant::GpuLoad> load) {
    for (Hall& hall : halls) {
      hall.energy_j += hall.plant.Step(time_s, load, hall.setting, {}).FacilityW();
      if (std::ranges::max(hall.plant.InletTempsC()) > site.max_inlet_c) ++hall.too_hot_s;
      if (std::ranges::max(hall.plant.GpuTempsC()) > site.slowdown_c) hall.energy_j = INFINITY;
    }
  };
  Serve(world, world.request->targets, fleet, std::numeric_limits<std::uint64_t>::max(), step_all);
  const double tolerated_s = std::max(halls.front().too_hot_s, kToleratedShare * DurationS(world.request->workload));
  const auto rank = [&](const Hall& hall) {
    return std::pair(hall.too_hot_s > tolerated_s,
                     hall.energy_j + (hall.plant.StoredJ() - hall.stored_j) / site.chiller_cop);
  };
  const Hall& best = *std::ranges::min_element(halls, std::less(), rank);
  fleet.supply_c = best.setting.supply_c;
  return {fleet, rank(best).second / kJoulesPerKwh};
}

}  // namespace

FixedFleet BestFixed(const World& world, const Traffic& traffic, const Sizing& sizing, double best_clock_mhz) {
  const FixedSearch search(world, traffic, sizing);
  const serving::Profile& profile = world.profile;
  FixedFleet smallest = sizing.fleet;
  smallest.clock_mhz = best_clock_mhz;
  const Priced first = search.WithBestClocks(smallest);
  if (!std::isfinite(first.facility_kwh)) return AtBestSupply(world, smallest).fleet;

  std::vector<Priced> finalists(sizing.sizes.size() + 1);
  ParallelFor(finalists.size(), [&](std::size_t i) {
    Priced found = first;
    if (i < sizing.sizes.size()) {
      const int gpus = sizing.sizes[i];
      const bool is_statics = gpus == smallest.gpus_per_instance;
      const FixedFleet fleet{is_statics ? smallest.instances + 1 : (smallest.Gpus() + gpus - 1) / gpus,
                             gpus,
                             is_statics ? first.fleet.clock_mhz : profile.highest_mhz,
                             {},
                             profile.lowest_mhz};
      found =
          search.Grow(fleet, (world.request->servers ? 1 : 2) * smallest.Gpus(), kRankingError * first.facility_kwh);
    }
    finalists[i] = std::isfinite(found.facility_kwh) ? AtBestSupply(world, found.fleet) : found;
  });
  const Priced best = std::ranges::min(finalists, std::less(), &Priced::facility_kwh);
  return std::isfinite(best.facility_kwh) ? best.fleet : finalists.back().fleet;
}

}  // namespace gputriage::simulation
