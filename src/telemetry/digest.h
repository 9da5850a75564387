#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu_identity.h"
#include "model/holder.h"
#include "model/interval.h"
#include "model/run_facts.h"
#include "model/sample.h"
#include "telemetry/sample_log.h"
#include "telemetry/series.h"

namespace gputriage::telemetry {

inline constexpr float kNoValue = std::numeric_limits<float>::quiet_NaN();

// A value of 0 to 65534 / Steps in two bytes. Buckets are most of a fleet's memory.
template <int Steps>
class Packed {
 public:
  Packed() = default;
  explicit Packed(double value)
      : steps_(value >= 0 ? static_cast<std::uint16_t>(value * Steps < kAbsent - 1 ? value * Steps + 0.5 : kAbsent - 1)
                          : kAbsent) {}
  float Get() const { return steps_ == kAbsent ? kNoValue : static_cast<float>(steps_) / Steps; }  // NaN if absent

 private:
  static constexpr std::uint16_t kAbsent = 0xffff;
  std::uint16_t steps_ = kAbsent;
};

// One device during one Span: means of its samples, NaN where it had none.
struct Bucket {
  std::uint32_t samples = 0;
  float temp_c = kNoValue;
  float power_w = kNoValue;
  float util_pct = kNoValue;
  float sm_clock_mhz = kNoValue;
  Packed<100> max_temp_c;
  Packed<2> max_power_w;
  Packed<1> min_sm_clock_mhz;
  // Shares of the time, from the reasons or the counters.
  Packed<60000> thermal_share;
  Packed<60000> hardware_share;  // power brake, or hardware slowdown without a thermal reason
  Packed<60000> power_cap_share;
};

// One or more consecutive rounds. A round is one reading of each device, as near to simultaneous as the source allows.
struct Span {
  TimeNs first_time = 0;  // of the first round
  TimeNs last_time = 0;   // of the last round
  std::uint32_t rounds = 0;
  float spread_c = kNoValue;  // mean of hottest minus coolest
  float duration_s = 0;       // the time that these rounds stand for, gaps left out; one per round without a clock
};

// Sample counts in steps of a quarter of a degree.
struct TempHistogram {
  std::int32_t first_step = 0;
  std::vector<std::uint64_t> counts;

  static constexpr double kStepsPerDegree = 4;

  void Add(double temp_c) {
    const auto step = static_cast<std::int32_t>(temp_c * kStepsPerDegree + (temp_c < 0 ? -0.5 : 0.5));
    const auto at = static_cast<std::size_t>(step - first_step);
    ++(at < counts.size() ? counts[at] : Widen(step));
  }
  void Add(const TempHistogram& other);
  std::optional<double> Quantile(double share) const;

 private:
  std::uint64_t& Widen(std::int32_t step);
};

// The Xid gauge showed a new error, which came between two readings.
struct XidChange {
  Interval between;
  std::uint32_t code = 0;
};

struct DeviceDigest {
  GpuIdentity identity;
  std::uint64_t samples = 0;
  SeriesTable<kMetricCount> metrics;
  // 1 while the reason of that bit is active, else 0, so the mean is its share of the time. Empty where unreported.
  SeriesTable<reason::kCount> reasons;
  Series thermal;   // the same for either thermal reason
  Series hardware;  // and for the reasons of Bucket::hardware_share
  TempHistogram temp_histogram;
  std::vector<Bucket> buckets;  // one for each of the track's spans
  std::vector<Interval> stale;  // from its first reading as a dead GPU to its last; they are in none of the figures
  std::vector<XidChange> xid_changes;
  std::vector<LabelledUse> labels;  // by start

  const Series& operator[](Metric metric) const { return metrics[Index(metric)]; }
};

// What a track's times mean, worst first.
enum class Clock : std::uint8_t {
  kNone,     // they number the rounds, a second apart; durations and energy are unknown
  kElapsed,  // they count from an unknown start
  kUtc,
};

// Calls visit(series..., is_counter) for each series that one device has, or any of several side by side.
template <typename Visit, typename... Devices>
void ForEachSeries(Visit visit, Devices&... devices) {
  for (std::size_t i = 0; i < kMetricCount; ++i) {
    if ((devices.metrics.Has(i) || ...)) visit(devices.metrics[i]..., IsCounter(static_cast<Metric>(i)));
  }
  for (std::size_t i = 0; i < reason::kCount; ++i) {
    if ((devices.reasons.Has(i) || ...)) visit(devices.reasons[i]..., false);
  }
  visit(devices.thermal..., false);
  visit(devices.hardware..., false);
}

// What a reading keeps beside the totals.
struct Detail {
  bool samples = true;
  bool charts = true;
};

// Devices that are sampled together.
struct Track {
  Clock clock = Clock::kNone;
  std::vector<DeviceDigest> devices;     // in GpuIdentity::ListedBefore order
  Series rounds;                         // the number of devices in each round; gives the log's span, pace and gaps
  Series spread_c;                       // hottest minus coolest in each round with two or more temperatures
  std::vector<Interval> longest_pauses;  // longest first; those of rounds.GapLimitS() or more are gaps
  // In time order, and only where there is data. Rounds whose times agree after a right shift by `span_shift` share a
  // span; the shift grows as needed to bound their number.
  std::vector<Span> spans;
  std::int32_t span_shift = 0;

  std::size_t max_spans = 0;
  SampleLog log;                 // empty where only the totals were asked for
  std::optional<TimeNs> cut_at;  // by --until, while its last reading still stood
  double log_resolution_s = 0;   // not 0 where the log holds means over this long, from a version 1 shard

  bool Empty() const { return devices.empty(); }
  Interval Whole() const { return {rounds.first_time, rounds.last_time}; }
};

// A GPU's readings before --since.
struct EarlierGpu {
  GpuIdentity identity;
  Interval seen;
};

// All that the analyses know of one host's telemetry. It can be merged and stored.
struct HostDigest {
  std::string host;
  Track gpus;
  Track node;             // at most one device, the machine itself
  std::string full_name;  // the longest name by which the data knows the host
  bool runs_pods = false;
  bool is_filtered = false;          // only some holders' series were asked for, so a silent GPU is not a missing one
  std::vector<EarlierGpu> vanished;  // before --since, while the others went on
};

// In natural order of host name.
using Fleet = std::vector<HostDigest>;

// One path given to a command.
struct Run {
  std::string name;
  Fleet hosts;
  RunFacts facts;

  bool Empty() const { return hosts.empty() && facts.Empty(); }
};

}  // namespace gputriage::telemetry
