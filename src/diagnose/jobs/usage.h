#pragma once

#include <optional>
#include <vector>

#include "model/records.h"
#include "telemetry/digest.h"

namespace gputriage::diagnose {

inline constexpr double kIdleUtilPct = 5;

// Sums over GPUs and time. Each amount goes with the GPU-seconds in which it was known.
struct GpuTime {
  double seen_s = 0;
  double energy_j = 0;
  double energy_known_s = 0;
  double idle_s = 0;
  double idle_known_s = 0;
  double throttled_s = 0;  // by heat or the hardware, while not idle
  double throttled_known_s = 0;

  void Add(const telemetry::Bucket& bucket, double duration_s);
  void Add(const GpuTime& other, double times = 1);

  std::optional<double> EnergyKwh() const;
  std::optional<double> IdleHours() const;
  std::optional<double> ThrottledHours() const;
};

// What the telemetry shows of one run of a job. Nothing is scaled up to the time that it does not cover.
struct JobUsage {
  GpuTime time;
  std::optional<double> gpu_hours;  // allocated
  bool apportioned = false;         // it held only part of a node, whose GPUs cannot be told apart
  double resolution_s = 0;          // the longest span that it was read from

  bool Seen() const { return time.seen_s > 0; }
  std::optional<double> Coverage() const;
};

// One for each of the table's runs.
std::vector<JobUsage> MeasureJobs(const telemetry::Fleet& fleet, const JobTable& table);

// The runs that the telemetry saw, by idle and throttled hours and then by energy.
std::vector<std::size_t> WorstJobs(const std::vector<JobUsage>& usage);

}  // namespace gputriage::diagnose
