#pragma once

#include <deque>
#include <map>

#include "energy/control/engine_tracker.h"
#include "live/control/control_config.h"
#include "live/control/learnt_file.h"
#include "live/control/readings.h"

namespace gputriage::live {

// From each pool's traffic to the replicas that it needs. It reads no clock and touches no device.
class ReplicaLayer {
 public:
  explicit ReplicaLayer(const ControlConfig& config);

  void Note(std::size_t pool, const std::string& replica, const devices::EngineMetrics& metrics, double now_s);
  void Step(double now_s, double step_s);

  // By pool. Empty for one of which no replica is heard.
  std::vector<std::optional<int>> Advice() const;
  // Why, in a sentence; empty for a pool that is heard.
  std::string Trouble(std::size_t pool) const;
  Lessons Learnt(std::size_t pool) const { return watches_[pool].controller.Learnt(); }
  void Resume(std::size_t pool, const Lessons& lessons) { watches_[pool].controller.Resume(lessons); }

 private:
  struct Replica {
    control::EngineTracker engine;
    double at_s = 0;
  };
  struct Watch {
    Watch(const ControlConfig& config, const PoolConfig& pool);

    control::Controller controller;
    std::map<std::string, Replica> replicas;
    control::InstanceObservation all_replicas;  // its counters outlive the replicas, which come and go
  };

  const ControlConfig& config_;
  std::deque<Watch> watches_;
};

}  // namespace gputriage::live
