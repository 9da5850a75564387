#pragma once

#include <optional>
#include <span>
#include <vector>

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
  double metered_j = 0;
};

// The simulated instances, their router, and their starts and stops.
class Cluster {
 public:
  struct Settings {
    int gpus = 0;
    double boot_s = 0;
    double restart_s = 0;
  };

  Cluster(const serving::Profile& profile, serving::ServiceLog& log, const Settings& settings, control::Pool pool,
          double clock_mhz);

  void Route(const serving::Request& request);
  // Also gives the router a fresh look at the queues.
  void AdvanceTo(double time_s);
  void SetClock(Server& server, double wanted_mhz) const;

  // Starts and drains instances on the way to `pool`, the hottest first. No old one drains before the new ones serve.
  void MoveTowards(control::Pool pool, double time_s, std::span<const double> gpu_temps_c);
  // Each GPU's mean power since the last call, a second ago.
  void Meter(std::vector<plant::GpuLoad>& load);

  bool Idle() const;
  std::vector<Server>& Servers() { return servers_; }

 private:
  struct Lane {
    std::size_t server = 0;
    double busy_until_s = 0;
    double extra_s = 0;
    double s_per_token = 0;
  };

  bool Start(int gpus, double ready_at_s, double time_s);
  void DrainHottest(int gpus, std::span<const double> gpu_temps_c);

  const serving::Profile& profile_;
  serving::ServiceLog& log_;
  Settings settings_;
  double clock_mhz_;
  std::vector<Server> servers_;
  std::vector<double> free_since_s_;  // by GPU; NaN while it is taken
  std::vector<Lane> lanes_;
  std::vector<double> s_per_token_;  // by an instance's GPUs
  std::size_t next_lane_ = 0;
};

}  // namespace gputriage::simulation
