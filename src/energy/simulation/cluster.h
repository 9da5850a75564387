#pragma once

#include <optional>
#include <span>
#include <vector>

#include "energy/control/engine_tracker.h"
#include "energy/control/planner.h"
#include "energy/plant/plant.h"
#include "energy/serving/instance.h"

namespace gputriage::simulation {

// An instance on its GPUs.
struct Server {
  serving::Instance engine;
  int first_gpu = 0;
  double ready_at_s = 0;
  bool draining = false;
  double wanted_mhz = 0;
  double throttle_mhz = 0;  // how far the hardware has pulled the clock down
  double routing_penalty_s = 0;
  serving::InstanceCounters metered;
  control::EngineTracker tracker;
};

// The simulated instances, their router, and their starts and stops.
class Cluster {
 public:
  struct Settings {
    int gpus = 0;
    double boot_s = 0;
    double restart_s = 0;                  // on a host that another instance keeps on
    std::optional<double> idle_clock_mhz;  // set and lifted at each AdvanceTo, as a script that polls would
  };

  Cluster(const serving::Profile& profile, serving::ServiceLog& log, const Settings& settings, control::Pool pool,
          double clock_mhz);

  void Route(const serving::Request& request);
  // Also gives the router a fresh look at the queues.
  void AdvanceTo(double time_s);
  void SetClock(Server& server, double wanted_mhz) const;

  // Starts instances, or drains the hottest, until that many are left.
  void MoveTowards(int instances, double time_s, std::span<const double> gpu_temps_c);
  // Each GPU's mean power since the last call, a second ago.
  void Meter(std::vector<plant::GpuLoad>& load);

  bool Idle() const;
  std::vector<Server>& Servers() { return servers_; }

 private:
  struct Lane {
    std::size_t server = 0;
    double busy_until_s = 0;
    double extra_s = 0;
  };

  bool Start(double time_s);
  void DrainHottest(std::span<const double> gpu_temps_c);

  const serving::Profile& profile_;
  serving::ServiceLog& log_;
  Settings settings_;
  int gpus_;  // of an instance
  double clock_mhz_;
  double s_per_token_;
  std::vector<Server> servers_;
  std::vector<bool> taken_;  // by place for an instance
  std::vector<Lane> lanes_;
  std::size_t next_lane_ = 0;
};

}  // namespace gputriage::simulation
