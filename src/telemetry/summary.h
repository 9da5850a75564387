#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "telemetry/device_totals.h"
#include "telemetry/digest.h"

namespace gputriage::telemetry {

// The figures of one GPU or of many. A mean over GPUs weights each by the time for which it was observed.
struct GpuFigures {
  std::size_t gpu_count = 0;
  std::uint64_t samples = 0;
  std::optional<double> duration_s;  // first reading to last
  std::optional<double> mean_temp_c;
  std::optional<double> p95_temp_c;
  std::optional<double> max_temp_c;
  std::optional<double> max_mem_temp_c;
  std::optional<double> mean_power_w;   // per GPU
  std::optional<double> max_power_w;    // of any one GPU
  std::optional<double> total_power_w;  // of all together, over the time that any was logged
  std::optional<double> mean_util_pct;
  std::optional<double> mean_mem_used_mib;
  std::optional<double> max_mem_used_mib;
  std::optional<double> mean_sm_clock_mhz;
  std::optional<double> min_sm_clock_mhz;
  std::optional<double> mean_mem_clock_mhz;
  std::optional<Energy> energy;
  std::optional<double> energy_coverage;  // the share of the GPUs' time that `energy` accounts for
  std::array<std::optional<ThrottledTime>, kThrottleCount> throttled;

  const std::optional<ThrottledTime>& Throttled(Throttle why) const { return throttled[static_cast<std::size_t>(why)]; }
};

// Hottest minus coolest GPU of a host. For a run: the mean over its hosts, except for `max_c`.
struct Spread {
  std::optional<double> mean_c;  // of each round's spread
  std::optional<double> max_c;
  std::optional<double> of_means_c;
  std::optional<double> of_peaks_c;
};

// Whole machines, as their BMC or meter sees them.
struct NodeFigures {
  std::size_t metered_count = 0;
  std::uint64_t samples = 0;
  std::optional<double> mean_power_w;  // per machine
  std::optional<double> max_power_w;
  std::optional<double> mean_inlet_temp_c;
  std::optional<Energy> energy;
  std::optional<double> energy_coverage;
};

struct GpuSummary {
  GpuIdentity identity;
  GpuFigures figures;
  std::optional<double> tflops;
};

struct HostSummary {
  std::string host;
  GpuFigures figures;
  Spread spread;
  NodeFigures node;
  std::vector<GpuSummary> gpus;
};

// Where a run's figure comes from: the readings, a file's word for the whole run, or arithmetic on such words.
enum class Source : std::uint8_t { kSampled, kStated, kDerived };
std::string_view Name(Source source);

// `figures` is completed from `facts` where the samples lack a duration, a GPU count, an energy or a mean power.
struct RunSummary {
  std::string name;
  std::optional<TimeNs> start;  // known only where the logs give dates
  std::optional<TimeNs> end;
  GpuFigures figures;
  Spread spread;
  NodeFigures node;
  std::optional<double> tflops_per_gpu;
  std::vector<HostSummary> hosts;  // in the fleet's order; none where the files give only facts
  RunFacts facts;
  std::optional<double> samples_per_s;
  std::vector<GpuThroughput> unsampled_gpus;  // rates in `facts` that belong to no GPU of `hosts`
  Source duration_source = Source::kSampled;
  Source gpu_count_source = Source::kSampled;
  Source power_source = Source::kSampled;
  Source tflops_source = Source::kStated;
};

RunSummary Summarize(const Run& run);
RunSummary Summarize(const Fleet& fleet);  // without a name

}  // namespace gputriage::telemetry
