#pragma once

#include <cmath>
#include <memory>
#include <span>

#include "energy/control/engine_tracker.h"
#include "live/control/control_config.h"
#include "live/control/learnt_file.h"
#include "live/control/readings.h"

namespace gputriage::live {

struct InstanceAdvice {
  double clock_mhz = 0;
  std::uint32_t concurrency = 0;
  double weight_share = 1;
  bool hot = false;
};

// From the instances' readings to their settings. It reads no clock and touches no device.
class LocalLayer {
 public:
  LocalLayer(const ControlConfig& config, bool apply);

  void Step(double now_s, double step_s, std::span<const InstanceReading> readings, bool cooling_is_short = false);

  // For a place whose engine has come or gone.
  void Forget(std::size_t instance);

  // For a pool whose weights turn out not to be ours to set.
  void StopParking(std::size_t pool);
  bool Parks(std::size_t pool) const { return parks_[pool]; }
  // Its instances are handed back meanwhile, and still observed.
  bool HasFallenBack(std::size_t pool) const { return controllers_[pool]->HasFallenBack(); }
  Lessons Learnt(std::size_t pool) const { return controllers_[pool]->Learnt(); }
  void Resume(std::size_t pool, const Lessons& lessons) { controllers_[pool]->Resume(lessons); }

  // By instance. Empty for one that is to be handed back.
  const std::vector<std::optional<InstanceAdvice>>& Advice() const { return advice_; }
  // Which telemetry is stale, in a sentence; empty when none is.
  std::string Trouble(std::size_t instance) const;
  std::vector<std::string> Alerts() const;
  // Modelled, against the measured clocks, so it means something only while advising.
  double SavedJ() const { return saved_j_; }

 private:
  struct Watch {
    double since_s = 0;
    control::EngineTracker engine;
    double gpus_at_s = -HUGE_VAL;  // when all of them last had a temperature
    double hot_at_s = -HUGE_VAL;   // when one was last near its limit, unless all have been seen below it since
    double temp_c = 0;
    std::optional<double> clock_mhz;
    control::InstanceObservation observed;
  };

  bool Fresh(double at_s) const { return now_s_ - at_s <= config_.stale_after_s; }
  void Note(const InstanceReading& reading, Watch& watch) const;
  control::InstanceObservation Observe(std::size_t instance) const;
  InstanceAdvice Advise(std::size_t instance, const control::InstanceCommand& command) const;
  void LetGo(std::size_t instance, double step_s);
  void Govern(std::size_t pool, double step_s, std::span<const control::InstanceObservation> observations);

  const ControlConfig& config_;
  bool apply_;
  std::vector<bool> parks_;  // by pool
  std::vector<std::unique_ptr<control::Controller>> controllers_;
  std::vector<Watch> watches_;
  std::vector<std::optional<InstanceAdvice>> advice_;
  double now_s_ = 0;
  double saved_j_ = 0;
};

}  // namespace gputriage::live
