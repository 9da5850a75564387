#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/thresholds.h"
#include "telemetry/digest.h"

namespace gputriage::telemetry {

// What is known of one device during a round. A reading stands until the next, or until that is overdue.
struct Reading {
  bool is_fresh = false;  // the device gave a sample in this round
  std::uint16_t reasons = 0;
  std::uint16_t reasons_known = 0;
  std::array<float, kMetricCount> values;  // NaN where unknown; for a counter, its growth in a second

  float operator[](Metric metric) const { return values[Index(metric)]; }

  // A lost GPU may still have its rows, full of errors.
  bool IsLive() const {
    const Reading& own = *this;
    return own[Metric::kPowerW] >= 0 || own[Metric::kUtilPct] >= 0 || !std::isnan(own[Metric::kTempC]) ||
           own[Metric::kSmClockMhz] >= 0;
  }
  bool IsIdle() const { return (*this)[Metric::kUtilPct] < kIdleUtilPct; }
  bool IsAtWork() const { return Reaches(kIdleUtilPct); }
  bool IsBusy() const { return Reaches(kBusyUtilPct); }

  // Shares of the time, NaN where unknown. A counter sees what happens between samples, so it is preferred to the flag.
  float ThermalShare() const {
    return Share(std::fmax((*this)[Metric::kSwThermalS], (*this)[Metric::kHwThermalS]), reason::kThermal);
  }
  float PowerCapShare() const { return Share((*this)[Metric::kPowerCapS], reason::kPowerCap); }
  // The brake's counter misses the other causes of hardware slowdown.
  float HardwareShare() const {
    if (IsHardwareThrottled(reasons)) return 1;
    const float counted = (*this)[Metric::kPowerBrakeS];
    return counted >= 0                                                         ? std::min(1.0F, counted)
           : (reasons_known & (reason::kPowerBrake | reason::kHwSlowdown)) != 0 ? 0
                                                                                : kNoValue;
  }

 private:
  bool Reaches(double util_pct) const {
    const Reading& own = *this;
    if (!std::isnan(own[Metric::kUtilPct])) return own[Metric::kUtilPct] >= util_pct;
    return own[Metric::kPowerW] >=
           (own[Metric::kPowerLimitW] > 0 ? kBusyShareOfLimit * own[Metric::kPowerLimitW] : kBusyPowerW);
  }
  float Share(float counted, std::uint16_t flags) const {
    return counted >= 0                   ? std::min(1.0F, counted)
           : (reasons_known & flags) == 0 ? kNoValue
           : (reasons & flags) != 0       ? 1
                                          : 0;
  }
};

// The usual time between a GPU's readings.
double PaceS(const Track& track);

// Walks through every sample of a track, in bounded memory.
class RoundReader {
 public:
  // Starts at some round before `from`, or at the first.
  explicit RoundReader(const Track& track, std::optional<TimeNs> from = {});

  bool Next();

  // The time that the round stands for: up to the next round, or one step if a gap follows. The last stands for none,
  // unless --until cut the log.
  const Interval& When() const { return when_; }
  double DurationS() const { return duration_s_; }
  // When the round after a gap comes. It equals When().until where no gap follows.
  TimeNs NextTime() const { return next_time_; }
  const Reading& operator[](std::size_t device) const { return readings_[device]; }

 private:
  struct History {
    MetricSet latest = 0;  // the metrics of its latest sample
    MetricSet held = 0;    // those that are not NaN
    TimeNs latest_time = 0;
    TimeNs reasons_time = 0;
    std::size_t next_stale = 0;
    std::array<TimeNs, kMetricCount> times{};  // of the counters, and of the gauges that are held and not in `latest`
    std::array<double, kMetricCount> counts{};
  };

  void Take(std::size_t device);
  void Expire(std::size_t device);
  void LookAhead(std::size_t device);

  const Track& track_;
  SampleLogReader ahead_;
  bool has_next_;
  TimeNs pace_ns_;
  TimeNs step_ns_;
  std::array<TimeNs, kMetricCount> overdue_ns_{};
  Interval when_;
  double duration_s_ = 0;
  TimeNs next_time_ = 0;
  std::vector<Reading> readings_;
  std::vector<History> histories_;
};

}  // namespace gputriage::telemetry
