#include "telemetry/round_reader.h"

#include <functional>
#include <utility>

#include "telemetry/sample_blend.h"

namespace gputriage::telemetry {
namespace {

constexpr MetricSet kCounters = ~(Bit(Metric::kEnergyJ) - 1);

// One lost row is bridged, and two are a gap. A busy machine delays a fast poller by seconds.
TimeNs OverdueNs(double pace_s) {
  constexpr double kShortestS = 16;
  constexpr double kLongestS = 4200;
  return FromSeconds(std::clamp(2.5 * pace_s, kShortestS, std::max(kLongestS, 1.5 * pace_s)));
}

}  // namespace

double PaceS(const Track& track) {
  double pace_s = std::max(track.log_resolution_s, track.clock == Clock::kNone ? 1 : track.rounds.PaceS());
  for (const DeviceDigest& device : track.devices) {
    // Its most frequent reading, since each GPU may be logged at its own moments.
    const Series* series = &device.metrics[0];
    for (std::size_t i = 1; i < kMetricCount; ++i)
      series = device.metrics[i].count > series->count ? &device.metrics[i] : series;
    if (series->count > kSteadyIntervals) pace_s = std::max(pace_s, series->PaceS());
  }
  return pace_s;
}

RoundReader::RoundReader(const Track& track, std::optional<TimeNs> from)
    : track_(track),
      ahead_(track.log, track.devices.size(), from),
      has_next_(ahead_.Next()),
      pace_ns_(FromSeconds(PaceS(track))),
      step_ns_(pace_ns_),
      readings_(track.devices.size()),
      histories_(track.devices.size()) {
  for (Reading& reading : readings_) reading.values.fill(kNoValue);
  overdue_ns_.fill(OverdueNs(ToSeconds(pace_ns_)));
  for (const DeviceDigest& device : track.devices) {
    for (std::size_t i = 0; i < kMetricCount; ++i) {
      if (device.metrics[i].count > kSteadyIntervals)
        overdue_ns_[i] = std::max(overdue_ns_[i], OverdueNs(device.metrics[i].PaceS()));
    }
  }
}

bool RoundReader::Next() {
  if (!has_next_) return false;
  const TimeNs time = when_.from = ahead_.Time();
  for (Reading& reading : readings_) reading.is_fresh = false;
  for (const std::uint32_t device : ahead_.Members()) Take(device);
  for (std::size_t device = 0; device < readings_.size(); ++device) {
    const History& history = histories_[device];
    if (!readings_[device].is_fresh || history.held != history.latest || !track_.devices[device].stale.empty())
      Expire(device);
  }
  has_next_ = ahead_.Next();
  next_time_ = has_next_ ? std::max(time, ahead_.Time()) : track_.cut_at.value_or(time);
  if (next_time_ - time < OverdueNs(ToSeconds(pace_ns_))) {
    step_ns_ = next_time_ - time;
    for (const std::uint32_t device : ahead_.Members()) LookAhead(device);
  }
  when_.until = time + step_ns_;
  duration_s_ = ToSeconds(step_ns_);
  return true;
}

inline void RoundReader::Take(std::size_t device) {
  const LoggedSample& sample = ahead_[device];
  Reading& reading = readings_[device];
  History& history = histories_[device];
  const TimeNs time = when_.from;
  ForEachBit(history.latest & ~sample.present & ~kCounters,
             [&](std::size_t i) { history.times[i] = history.latest_time; });
  ForEachBit(sample.present & ~kCounters,
             [&](std::size_t i) { reading.values[i] = static_cast<float>(sample.Value(i)); });
  // The growth up to now stands in where the next round does not show the growth from now on.
  ForEachBit(sample.present & kCounters, [&](std::size_t i) {
    const double growth = sample.Value(i) - std::exchange(history.counts[i], sample.Value(i));
    const TimeNs step_ns = time - std::exchange(history.times[i], time);
    const bool follows = (history.held >> i & 1U) != 0 && growth >= 0 && step_ns > 0 && step_ns < overdue_ns_[i];
    reading.values[i] = follows ? static_cast<float>(growth / ToSeconds(step_ns)) : kNoValue;
  });
  history.latest = sample.present;
  history.held |= sample.present;
  history.latest_time = time;
  reading.is_fresh = true;
  if (sample.reasons_known != 0) history.reasons_time = time;
  if (sample.reasons_known != 0 || time - history.reasons_time >= overdue_ns_[0]) {
    reading.reasons = sample.reasons;
    reading.reasons_known = sample.reasons_known;
  }
}

void RoundReader::Expire(std::size_t device) {
  Reading& reading = readings_[device];
  History& history = histories_[device];
  const std::vector<Interval>& stale = track_.devices[device].stale;
  while (history.next_stale < stale.size() && stale[history.next_stale].until < when_.from) ++history.next_stale;
  const bool is_dead = history.next_stale < stale.size() && stale[history.next_stale].from <= when_.from;
  ForEachBit(history.held, [&](std::size_t i) {
    const TimeNs read = (history.latest >> i & 1U) != 0 ? history.latest_time : history.times[i];
    if (!is_dead && when_.from - read < overdue_ns_[i]) return;
    reading.values[i] = kNoValue;
    history.held &= ~Bit(static_cast<Metric>(i));
  });
  if (history.held == 0 && !reading.is_fresh) reading.reasons = reading.reasons_known = 0;
}

inline void RoundReader::LookAhead(std::size_t device) {
  const LoggedSample& next = ahead_[device];
  const History& history = histories_[device];
  if (!readings_[device].is_fresh || step_ns_ == 0) return;
  ForEachBit(next.present & history.latest & kCounters, [&](std::size_t i) {
    const double growth = next.Value(i) - history.counts[i];
    readings_[device].values[i] = growth >= 0 ? static_cast<float>(growth / ToSeconds(step_ns_)) : kNoValue;
  });
}

}  // namespace gputriage::telemetry
