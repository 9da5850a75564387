#pragma once

#include <optional>
#include <vector>

#include "telemetry/digest.h"

namespace gputriage::diagnose {

// Some of a track's spans.
struct Stretch {
  double duration_s = 0;
  double readings = 0;
  TimeNs first_time = 0;
  TimeNs last_time = 0;

  bool Empty() const { return readings == 0; }
  void Add(const telemetry::Span& span, double readings_in_span);  // in time order
};

// Whether the power limit is what sets a GPU's clock. If so, a heavier job alone lowers the clock.
enum class Capped { kNo, kPerhaps, kYes };

// A GPU's time under load, in the spans that have its clock and power.
struct Load {
  Stretch stretch;
  double clock_mhz = 0;
  double power_w = 0;
  Capped capped = Capped::kNo;
};

// A GPU's clock beside that of its peers.
struct ClockComparison {
  Stretch compared;
  Stretch slow;  // the means below are over this part
  double longest_slow_s = 0;
  double lost_s = 0;  // if work is proportional to the clock
  double clock_mhz = 0;
  double power_w = 0;
  double peer_clock_mhz = 0;
  double peer_power_w = 0;
  std::optional<double> peer_limit_w;
  bool across_fleet = false;
  bool doubtful = false;  // a heavier job or another model would look the same
};

// What several checks need to know of one GPU. It points into the fleet.
struct GpuFacts {
  const telemetry::HostDigest* host = nullptr;
  const telemetry::DeviceDigest* device = nullptr;
  Load load;
  ClockComparison clock;

  const telemetry::Track& Track() const { return host->gpus; }
  const telemetry::Series& operator[](Metric metric) const { return (*device)[metric]; }
};

// For each host, the facts of each of its GPUs.
using FleetFacts = std::vector<std::vector<GpuFacts>>;
FleetFacts GatherFacts(const telemetry::Fleet& fleet);

// Working throughout the bucket, by utilisation or else by power.
bool IsBusy(const telemetry::Bucket& bucket, std::optional<double> power_limit_w);

// The time that a span counts for. A lone reading has no duration, but must still weigh something.
double WeightOf(const telemetry::Span& span);

}  // namespace gputriage::diagnose
