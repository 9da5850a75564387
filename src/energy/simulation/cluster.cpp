#include "energy/simulation/cluster.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "energy/serving/pool_trial.h"

namespace gputriage::simulation {
namespace {

// In a larger fleet the router looks at this many instances, in turn, which balances all but as well.
constexpr std::size_t kLanesCompared = 48;

}  // namespace

Cluster::Cluster(const serving::Profile& profile, serving::ServiceLog& log, const Settings& settings,
                 control::Pool pool, double clock_mhz)
    : profile_(profile),
      log_(log),
      settings_(settings),
      gpus_(pool.gpus_per_instance),
      clock_mhz_(clock_mhz),
      s_per_token_(1 / PrefillTokensPerS(profile, gpus_, profile.highest_mhz)),
      taken_(settings.gpus / pool.gpus_per_instance) {
  for (int i = 0; i < pool.instances; ++i) Start(0);
  AdvanceTo(0);
}

void Cluster::Route(const serving::Request& request) {
  const std::size_t count = std::min(kLanesCompared, lanes_.size());
  if (next_lane_ + count > lanes_.size()) next_lane_ = lanes_.size() - count;
  Lane* best = &lanes_[next_lane_];
  double least_s = INFINITY;
  for (Lane& lane : std::span(lanes_).subspan(next_lane_, count)) {
    const double wait_s = std::max(lane.busy_until_s, request.arrival_s) + lane.extra_s;
    if (wait_s < least_s) {
      least_s = wait_s;
      best = &lane;
    }
  }
  next_lane_ = (next_lane_ + count) % lanes_.size();
  serving::Instance& engine = servers_[best->server].engine;
  engine.Enqueue(request);
  best->busy_until_s = engine.FreeAtS() + engine.BacklogTokens() * s_per_token_;
  best->extra_s += serving::kRoutingCostPerSequenceS;
}

void Cluster::AdvanceTo(double time_s) {
  lanes_.clear();
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    Server& server = servers_[i];
    serving::Instance& engine = server.engine;
    engine.AdvanceTo(time_s);
    if (settings_.idle_clock_mhz)
      SetClock(server, engine.Idle() && engine.FreeAtS() <= time_s ? *settings_.idle_clock_mhz : clock_mhz_);
    if (server.draining || server.ready_at_s > time_s) continue;
    lanes_.push_back({i, engine.FreeAtS() + engine.BacklogTokens() * s_per_token_,
                      server.routing_penalty_s + serving::kRoutingCostPerSequenceS *
                                                     static_cast<double>(engine.Running() + engine.Waiting())});
  }
}

void Cluster::SetClock(Server& server, double wanted_mhz) const {
  server.wanted_mhz = wanted_mhz;
  server.engine.SetClockMhz(std::min(wanted_mhz, profile_.highest_mhz - server.throttle_mhz));
}

bool Cluster::Start(double time_s) {
  const auto free = std::ranges::find(taken_, false);
  if (free == taken_.end()) return false;
  *free = true;
  const int first_gpu = gpus_ * static_cast<int>(free - taken_.begin());
  const bool host_is_on = time_s > 0 && std::ranges::any_of(servers_, [&](const Server& other) {
                            return other.first_gpu / plant::kGpusPerServer == first_gpu / plant::kGpusPerServer &&
                                   other.ready_at_s <= time_s;
                          });
  // Those of the first moment are running already.
  const double delay_s = time_s == 0 ? 0 : host_is_on ? settings_.restart_s : settings_.boot_s;
  servers_.push_back({serving::Instance(profile_, gpus_, log_, time_s), first_gpu, time_s + delay_s});
  SetClock(servers_.back(), clock_mhz_);
  return true;
}

void Cluster::DrainHottest(std::span<const double> gpu_temps_c) {
  std::ranges::max_element(servers_, std::less(), [&](const Server& server) {
    // One that is still starting goes before any that serves.
    return std::tuple(!server.draining, server.ready_at_s > server.engine.FreeAtS(),
                      std::ranges::max(gpu_temps_c.subspan(server.first_gpu, gpus_)));
  })->draining = true;
}

void Cluster::MoveTowards(int instances, double time_s, std::span<const double> gpu_temps_c) {
  std::erase_if(servers_, [&](const Server& server) {
    if (!server.draining || !server.engine.Idle() || server.engine.Counters().energy_j > server.metered.energy_j)
      return false;
    taken_[server.first_gpu / gpus_] = false;
    return true;
  });
  auto count = std::ranges::count(servers_, false, &Server::draining);
  for (; count > instances; --count) DrainHottest(gpu_temps_c);
  for (Server& server : servers_) {
    if (count < instances && std::exchange(server.draining, false)) ++count;
  }
  while (count < instances && Start(time_s)) ++count;
  AdvanceTo(time_s);
}

void Cluster::Meter(std::vector<plant::GpuLoad>& load) {
  load.assign(settings_.gpus, {});
  for (Server& server : servers_) {
    const serving::InstanceCounters& now = server.engine.Counters();
    std::fill_n(load.begin() + server.first_gpu, server.engine.Gpus(),
                plant::GpuLoad{(now.energy_j - server.metered.energy_j) / server.engine.Gpus(), true,
                               now.busy_s - server.metered.busy_s});
    server.metered = now;
  }
}

bool Cluster::Idle() const {
  return std::ranges::all_of(servers_, [](const Server& server) { return server.engine.Idle(); });
}

}  // namespace gputriage::simulation
