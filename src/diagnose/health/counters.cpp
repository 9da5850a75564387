#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "diagnose/health/health.h"
#include "faults/analysis/xid_catalog.h"
#include "model/thresholds.h"
#include "telemetry/slowdown_point.h"

// The rules for ECC counts, remapped rows, link errors and the like. Thresholds are DCGM's where it has one.
namespace gputriage::diagnose {
namespace {

using telemetry::DeviceDigest;
using telemetry::LoggedSample;

// A counter that grows too fast.
struct StormRule {
  Metric metric;
  Ailment ailment;
  double least_per_s;
  double least_in_all;
};

constexpr auto kStormRules = std::to_array<StormRule>({
    {Metric::kEccUncorrected, Ailment::kNewUncorrectedErrors, 0, 1},
    {Metric::kEccCorrected, Ailment::kCorrectedStorm, 1, 1000},
    {Metric::kPcieReplays, Ailment::kPcieReplays, 31.0 / 60, 200},
    {Metric::kNvlinkRecoveries, Ailment::kNvlinkErrors, 0, 1},
    {Metric::kNvlinkReplays, Ailment::kNvlinkErrors, 1.0 / 60, 100},
    {Metric::kNvlinkCrcErrors, Ailment::kNvlinkErrors, 100, 10'000},
});

struct Storm {
  std::optional<std::pair<TimeNs, double>> latest;
  Interval when;
  double growth = 0;
  double duration_s = 0;

  void Add(const StormRule& rule, TimeNs time, double count) {
    const auto [before, earlier] = std::exchange(latest, {{time, count}}).value_or(std::pair(time, count));
    if (count - earlier <= rule.least_per_s * ToSeconds(time - before)) return;
    // What came a day or more ago is another storm, which counts only if it was one.
    if (growth == 0 || (growth < rule.least_in_all && before - when.until > kNsPerDay)) *this = {latest, {before}};
    when.until = time;
    growth += count - earlier;
    duration_s += ToSeconds(time - before);
  }
};

// What only the order of a GPU's readings shows.
struct CounterCourse {
  std::array<Storm, kStormRules.size()> storms;
  std::uint64_t hot_memory_readings = 0;
  TimeNs hot_memory_until = 0;

  std::array<double, 2> clock_sums_mhz{};  // with cool memory, and with hot
  std::array<double, 2> clock_readings{};

  void Add(TimeNs time, const LoggedSample& sample, double memory_limit_c, double hot_memory_c) {
    for (std::size_t i = 0; i < storms.size(); ++i) {
      if (sample.Has(kStormRules[i].metric)) storms[i].Add(kStormRules[i], time, sample.Get(kStormRules[i].metric));
    }
    if (sample.Has(Metric::kMemTempC) && sample.Get(Metric::kMemTempC) >= memory_limit_c) {
      ++hot_memory_readings;
      hot_memory_until = time;
    }
    if (!sample.Has(Metric::kUtilPct) || sample.Get(Metric::kUtilPct) < kBusyUtilPct) return;
    if (sample.Has(Metric::kMemTempC) && sample.Has(Metric::kSmClockMhz)) {
      const bool is_hot = sample.Get(Metric::kMemTempC) >= hot_memory_c;
      clock_sums_mhz[is_hot ? 1 : 0] += sample.Get(Metric::kSmClockMhz);
      ++clock_readings[is_hot ? 1 : 0];
      if (is_hot) hot_memory_until = time;
    }
  }
};

double MemoryLimitOf(const DeviceDigest& gpu) { return telemetry::MemorySlowdownC(gpu).value_or(INFINITY); }

bool NeedsItsCourse(const DeviceDigest& gpu) {
  return std::ranges::any_of(kStormRules,
                             [&](const StormRule& rule) { return gpu[rule.metric].max > gpu[rule.metric].min; }) ||
         gpu[Metric::kMemTempC].max >= telemetry::HotMemoryC(gpu);
}

class CounterJudge {
 public:
  explicit CounterJudge(const telemetry::HostDigest& host) : host_(host), courses_(host.gpus.devices.size()) {
    const std::vector<DeviceDigest>& gpus = host.gpus.devices;
    if (std::ranges::none_of(gpus, NeedsItsCourse)) return;
    std::vector<double> limits_c;
    std::vector<double> hot_c;
    std::ranges::transform(gpus, std::back_inserter(limits_c), MemoryLimitOf);
    std::ranges::transform(gpus, std::back_inserter(hot_c), telemetry::HotMemoryC);
    for (telemetry::SampleLogReader log(host.gpus.log, gpus.size()); log.Next();) {
      for (const std::uint32_t i : log.Members()) courses_[i].Add(log.Time(), log[i], limits_c[i], hot_c[i]);
    }
  }

  std::vector<Judged> Judge() && {
    for (std::size_t i = 0; i < courses_.size(); ++i) {
      gpu_ = &host_.gpus.devices[i];
      JudgeFlags();
      JudgeStorms(courses_[i]);
      JudgeMemoryHeat(courses_[i]);
      JudgeStandingXid();
    }
    return std::move(judged_);
  }

 private:
  double Last(Metric metric) const { return (*gpu_)[metric].Empty() ? 0 : (*gpu_)[metric].last_value; }
  TimeNs End() const { return host_.gpus.rounds.last_time; }

  Judged& Add(Ailment ailment, double figure = 0, double reference = 0, std::optional<Interval> when = {}) {
    Condition condition{
        .ailment = ailment, .host = host_.host, .gpu = gpu_->identity, .figure = figure, .reference = reference};
    if (host_.gpus.clock == telemetry::Clock::kUtc) condition.when = when.value_or(Interval{End(), End()});
    return judged_.emplace_back(Judged{condition});
  }

  void JudgeFlags() {
    constexpr double kMostRemappedRows = 512;
    constexpr double kMostRetiredPages = 63;
    constexpr double kRebootAction = 2;
    if (Last(Metric::kRemapFailed) > 0) Add(Ailment::kRemapFailed);
    if (Last(Metric::kBeyondRepair) > 0) Add(Ailment::kBeyondRepair);
    if (Last(Metric::kErrorState) > 0) Add(Ailment::kErrorState);
    if (Last(Metric::kRecoveryAction) > 0)
      Add(Last(Metric::kRecoveryAction) == kRebootAction ? Ailment::kRebootDemanded : Ailment::kResetDemanded);
    if (Last(Metric::kUncorrectedRemaps) >= kMostRemappedRows || Last(Metric::kRetiredPages) >= kMostRetiredPages)
      Add(Ailment::kMuchRetired, Last(Metric::kUncorrectedRemaps) + Last(Metric::kRetiredPages));
    if (Last(Metric::kRepairPending) > 0) Add(Ailment::kRepairPending);
    const telemetry::Series& uncorrected = (*gpu_)[Metric::kEccUncorrected];
    if (Last(Metric::kEccUncorrected) > 0 && uncorrected.min == uncorrected.max)
      Add(Ailment::kUncorrectedErrors, uncorrected.max);
    if (Last(Metric::kNvlinksDown) > 0) Add(Ailment::kNvlinkDown, Last(Metric::kNvlinksDown));
  }

  void JudgeStorms(const CounterCourse& course) {
    for (std::size_t i = 0; i < kStormRules.size(); ++i) {
      const StormRule& rule = kStormRules[i];
      const Storm& storm = course.storms[i];
      // Without a clock, only errors that must never happen can be judged.
      if (storm.growth < rule.least_in_all || (host_.gpus.clock == telemetry::Clock::kNone && rule.least_per_s > 0))
        continue;
      Judged& judged = Add(rule.ailment, storm.growth, storm.duration_s, storm.when);
      const bool is_quiet = End() - storm.when.until >= kNsPerDay;
      if (rule.metric != Metric::kEccUncorrected) {
        if (is_quiet) judged.resolution = Resolution::kWentQuiet;
      } else if (Last(rule.metric) == 0) {
        judged.resolution = Resolution::kRestarted;
      } else if (is_quiet) {
        judged.condition.ailment = Ailment::kUncorrectedErrors;
      }
    }
  }

  void JudgeMemoryHeat(const CounterCourse& course) {
    const telemetry::Series& temp = (*gpu_)[Metric::kMemTempC];
    const auto& [cool_readings, hot_readings] = course.clock_readings;
    const bool can_compare = std::min(cool_readings, hot_readings) >= kLeastJudgedReadings;
    const double deficit =
        can_compare ? 1 - course.clock_sums_mhz[1] / hot_readings / (course.clock_sums_mhz[0] / cool_readings) : 0;
    const bool is_slowed = deficit >= 2 * kLeastClockDeficit;
    if (temp.Empty() ||
        (!is_slowed && course.hot_memory_readings < std::min<std::uint64_t>(temp.count, kLeastJudgedReadings)))
      return;
    const Interval last{course.hot_memory_until, course.hot_memory_until};
    Judged& judged = is_slowed ? Add(Ailment::kSlowedByMemory, temp.max, std::round(100 * deficit), last)
                               : Add(Ailment::kHotMemory, temp.max, MemoryLimitOf(*gpu_), last);
    if (End() - course.hot_memory_until >= 3 * kNsPerDay) judged.resolution = Resolution::kWentQuiet;
  }

  // The gauge keeps its last code for good. A GPU that has since been at work for long is evidently usable.
  void JudgeStandingXid() {
    const telemetry::Series& gauge = (*gpu_)[Metric::kXid];
    if (Last(Metric::kXid) == 0 || gauge.min != gauge.max) return;
    const faults::XidFacts facts = faults::LookUpXid(static_cast<std::uint32_t>(gauge.max));
    const telemetry::Series& util = (*gpu_)[Metric::kUtilPct];
    if (facts.category > faults::Category::kInterconnect || facts.action <= faults::Action::kRestartApp ||
        util.Covered().integral / 100 >= kSecondsPerHour)
      return;
    Condition& condition = Add(Ailment::kStandingXid, gauge.max).condition;
    condition.part = facts.name;
    condition.when.reset();
  }

  const telemetry::HostDigest& host_;
  std::vector<CounterCourse> courses_;
  const DeviceDigest* gpu_ = nullptr;
  std::vector<Judged> judged_;
};

}  // namespace

bool HasHealthCounters(const telemetry::DeviceDigest& gpu) {
  for (std::size_t i = 0; i < kMetricCount; ++i) {
    if (IsHealth(static_cast<Metric>(i)) && !gpu.metrics[i].Empty()) return true;
  }
  return false;
}

std::vector<Judged> JudgeCounters(const telemetry::HostDigest& host) { return CounterJudge(host).Judge(); }

}  // namespace gputriage::diagnose
