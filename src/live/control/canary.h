#pragma once

#include <array>
#include <cmath>
#include <span>

#include "live/control/control_config.h"
#include "live/control/readings.h"

namespace gputriage::live {

// What was measured on some instances of a pool. Nothing in it comes from a model.
struct CanaryGroup {
  double gpu_s = 0;
  double gpu_j = 0;
  double prompt_tokens = 0;
  double output_tokens = 0;
  double requests = 0;
  double late_first_tokens = 0;
  double gaps = 0;  // one for each request or for each token, as the engine counts them
  double slow_gaps = 0;
  LatencySums latency;

  // These are not finite before there is anything to divide by.
  double WattsPerGpu() const { return gpu_j / gpu_s; }
  double JoulesPerToken() const { return gpu_j / (prompt_tokens + output_tokens); }
  double LateShare() const { return late_first_tokens / requests; }
  double SlowShare() const { return slow_gaps / gaps; }
  double MeanFirstTokenS() const { return latency.first_token_s / latency.first_tokens; }
  double MeanGapS() const { return latency.gap_s / latency.gaps; }
};

struct CanaryComparison {
  std::size_t pool = 0;
  CanaryGroup canary;
  CanaryGroup others;

  // Why the energies cannot be compared, in a sentence; empty where they can.
  std::string Obstacle() const;
  // As shares, the smaller first. A group with less traffic draws less for each GPU and more for each token, so the
  // saving at equal traffic lies between those two.
  std::array<double, 2> Saving() const;
};

// Measures the controlled instances of each pool that has a canary, and the others over the same time.
class Canary {
 public:
  explicit Canary(const ControlConfig& config);

  void Step(double now_s, double step_s, std::span<const InstanceReading> readings);
  void Forget(std::size_t instance) { meters_[instance] = {}; }
  const std::vector<CanaryComparison>& Comparisons() const { return comparisons_; }

 private:
  struct Meter {
    std::optional<devices::EngineMetrics> engine;
    LatencySums latency;
    double engine_at_s = -HUGE_VAL;
    double power_w = 0;
    double power_at_s = -HUGE_VAL;
    double since_scrape_j = 0;  // NaN where the power was unknown for a part of the time
  };

  bool Fresh(double at_s) const { return now_s_ - at_s <= config_.stale_after_s; }
  bool HearsBothGroups(std::size_t pool) const;
  void Book(std::size_t instance, const devices::EngineMetrics& now, const LatencySums& latency);

  const ControlConfig& config_;
  std::vector<Meter> meters_;  // by instance
  std::vector<CanaryComparison> comparisons_;
  double now_s_ = 0;
};

// A few lines.
std::string DescribeCanary(const ControlConfig& config, const CanaryComparison& comparison, bool applies);

}  // namespace gputriage::live
