#include "energy/simulation/cluster.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/pool_trial.h"

namespace gputriage::simulation {
namespace {

// In a larger fleet the router looks at this many instances, in turn, which balances all but as well.
constexpr std::size_t kLanesCompared = 48;
// A host that has been idle for less than this is still up, so an engine only has to restart on it.
constexpr double kStaysUpS = 2;

}  // namespace

Cluster::Cluster(const serving::Profile& profile, serving::ServiceLog& log, const Settings& settings,
                 control::Pool pool, double clock_mhz)
    : profile_(profile),
      log_(log),
      settings_(settings),
      clock_mhz_(clock_mhz),
      free_since_s_(settings.gpus, -INFINITY) {
  for (int i = 0; i < pool.instances; ++i) Start(pool.gpus_per_instance, 0, 0);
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
  best->busy_until_s = engine.FreeAtS() + engine.BacklogTokens() * best->s_per_token;
  best->extra_s += serving::kRoutingCostPerSequenceS;
}

void Cluster::AdvanceTo(double time_s) {
  lanes_.clear();
  for (std::size_t i = 0; i < servers_.size(); ++i) {
    Server& server = servers_[i];
    serving::Instance& engine = server.engine;
    engine.AdvanceTo(time_s);
    if (server.draining || server.ready_at_s > time_s) continue;
    const double s_per_token = s_per_token_[engine.Gpus()];
    lanes_.push_back({i, engine.FreeAtS() + engine.BacklogTokens() * s_per_token,
                      server.routing_penalty_s +
                          serving::kRoutingCostPerSequenceS * static_cast<double>(engine.Running() + engine.Waiting()),
                      s_per_token});
  }
}

void Cluster::SetClock(Server& server, double wanted_mhz) const {
  server.wanted_mhz = wanted_mhz;
  server.engine.SetClockMhz(std::min(wanted_mhz, profile_.highest_mhz - server.throttle_mhz));
}

bool Cluster::Start(int gpus, double ready_at_s, double time_s) {
  for (int first = 0; first + gpus <= settings_.gpus; first += gpus) {
    const auto block = std::span(free_since_s_).subspan(first, gpus);
    if (std::ranges::any_of(block, [](double since_s) { return std::isnan(since_s); })) continue;
    if (time_s - std::ranges::min(block) < kStaysUpS) ready_at_s = time_s + settings_.restart_s;
    std::ranges::fill(block, NAN);
    servers_.push_back({serving::Instance(profile_, gpus, log_, time_s), first, ready_at_s});
    SetClock(servers_.back(), clock_mhz_);
    s_per_token_.resize(std::max<std::size_t>(s_per_token_.size(), gpus + 1));
    s_per_token_[gpus] = 1 / PrefillTokensPerS(profile_, gpus, profile_.highest_mhz);
    return true;
  }
  return false;
}

void Cluster::DrainHottest(int gpus, std::span<const double> gpu_temps_c) {
  std::ranges::max_element(servers_, std::less(), [&](const Server& server) {
    // One that is still starting goes before any that serves.
    return std::tuple(!server.draining && server.engine.Gpus() == gpus, server.ready_at_s > server.engine.FreeAtS(),
                      std::ranges::max(gpu_temps_c.subspan(server.first_gpu, server.engine.Gpus())));
  })->draining = true;
}

void Cluster::MoveTowards(control::Pool pool, double time_s, std::span<const double> gpu_temps_c) {
  std::erase_if(servers_, [&](const Server& server) {
    if (!server.draining || !server.engine.Idle() || server.engine.Counters().energy_j > server.metered_j) return false;
    std::fill_n(free_since_s_.begin() + server.first_gpu, server.engine.Gpus(), time_s);
    return true;
  });
  const auto is_wanted = [&](const Server& server) {
    return !server.draining && server.engine.Gpus() == pool.gpus_per_instance;
  };
  auto count = std::ranges::count_if(servers_, is_wanted);
  for (; count > pool.instances; --count) DrainHottest(pool.gpus_per_instance, gpu_temps_c);
  while (count < pool.instances && Start(pool.gpus_per_instance, time_s + settings_.boot_s, time_s)) ++count;
  const bool all_serve = std::ranges::all_of(
      servers_, [&](const Server& server) { return !is_wanted(server) || server.ready_at_s <= time_s; });
  for (Server& server : servers_) server.draining |= count > 0 && all_serve && !is_wanted(server);
  AdvanceTo(time_s);
}

void Cluster::Meter(std::vector<plant::GpuLoad>& load) {
  load.assign(settings_.gpus, {});
  for (Server& server : servers_) {
    const double energy_j = server.engine.Counters().energy_j;
    std::fill_n(load.begin() + server.first_gpu, server.engine.Gpus(),
                plant::GpuLoad{(energy_j - server.metered_j) / server.engine.Gpus(), true});
    server.metered_j = energy_j;
  }
}

bool Cluster::Idle() const {
  return std::ranges::all_of(servers_, [](const Server& server) { return server.engine.Idle(); });
}

}  // namespace gputriage::simulation
