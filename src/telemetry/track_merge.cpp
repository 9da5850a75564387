#include "telemetry/track_merge.h"

#include <algorithm>
#include <numeric>

#include "telemetry/labelled_uses.h"
#include "telemetry/series_update.h"
#include "telemetry/timeline.h"

namespace gputriage::telemetry {
namespace {

template <typename Devices>
auto FindDevice(Devices& devices, const GpuIdentity& identity) {
  return std::find_if(devices.begin(), devices.end(),
                      [&](const DeviceDigest& device) { return device.identity.SameGpu(identity); });
}

void AppendDevice(DeviceDigest& device, const DeviceDigest& later, std::size_t earlier_spans, bool timed) {
  device.identity.Complete(later.identity);
  device.samples += later.samples;
  device.temp_histogram.Add(later.temp_histogram);
  ForEachSeries(
      [&](Series& series, const Series& added, bool is_counter) {
        AppendSeries(series, is_counter ? SeriesKind::kCounter : SeriesKind::kGauge, added, timed);
      },
      device, later);
  device.buckets.resize(earlier_spans + later.buckets.size());
  for (std::size_t i = 0; i < later.buckets.size(); ++i)
    MergeBucket(device.buckets[earlier_spans + i], later.buckets[i]);
}

}  // namespace

TimeNs FirstTime(const Track& track) { return track.rounds.first_time; }

TimeNs LastTime(const Track& track) {
  TimeNs last = track.rounds.last_time;
  for (const DeviceDigest& device : track.devices) {
    ForEachSeries([&](const Series& series, bool) { last = series.Empty() ? last : std::max(last, series.last_time); },
                  device);
  }
  return last;
}

void AppendTrack(Track& track, Track later, std::size_t max_spans) {
  const bool timed = track.clock != Clock::kNone;
  const Interval between{track.rounds.last_time, later.rounds.first_time};
  AppendSeries(track.rounds, SeriesKind::kGauge, later.rounds, timed);
  AppendSeries(track.spread_c, SeriesKind::kGauge, later.spread_c, timed);
  if (timed) {
    NotePause(track, between);
    for (const Interval& pause : later.longest_pauses) NotePause(track, pause);
    const double between_s = ToSeconds(between.until - between.from);
    if (between_s < track.rounds.GapLimitS()) later.spans.front().duration_s += static_cast<float>(between_s);
  }

  std::vector<std::uint32_t> numbers;
  for (const DeviceDigest& added : later.devices) {
    numbers.push_back(static_cast<std::uint32_t>(FindDevice(track.devices, added.identity) - track.devices.begin()));
    if (numbers.back() == track.devices.size()) track.devices.emplace_back();
    AppendDevice(track.devices[numbers.back()], added, track.spans.size(), timed);
    AppendUses(track.devices[numbers.back()].labels, added.labels, LongestAbsenceNs(track));
  }
  later.log.Renumber(numbers);
  std::ranges::move(later.log.chunks, std::back_inserter(track.log.chunks));
  track.spans.insert(track.spans.end(), later.spans.begin(), later.spans.end());
  for (DeviceDigest& device : track.devices) device.buckets.resize(track.spans.size());
  SortDevices(track);

  track.span_shift = std::max(track.span_shift, later.span_shift);
  JoinSpans(track);
  Coarsen(track, max_spans);
  for (DeviceDigest& device : track.devices) {
    if (device.buckets.capacity() > max_spans) device.buckets.shrink_to_fit();
  }
}

void ShiftTrack(Track& track, TimeNs by_ns) {
  const auto shift = [&](Series& series, bool /*is_counter*/ = false) {
    series.first_time += by_ns;
    series.last_time += by_ns;
  };
  shift(track.rounds);
  shift(track.spread_c);
  for (DeviceDigest& device : track.devices) {
    ForEachSeries(shift, device);
    for (LabelledUse& use : device.labels) use.when = {use.when.from + by_ns, use.when.until + by_ns};
  }
  for (Interval& pause : track.longest_pauses) pause = {pause.from + by_ns, pause.until + by_ns};
  for (SampleChunk& chunk : track.log.chunks) chunk.shift_ns += by_ns;
  for (Span& span : track.spans) {
    span.first_time += by_ns;
    span.last_time += by_ns;
  }
}

bool ShareReadings(const Track& a, const Track& b) {
  bool shared = false;
  for (const DeviceDigest& device : a.devices) {
    const auto other = FindDevice(b.devices, device.identity);
    if (other == b.devices.end()) continue;
    ForEachSeries([&](const Series& x, const Series& y, bool) { shared = shared || (!x.Empty() && !y.Empty()); },
                  device, *other);
  }
  return shared;
}

void SortDevices(Track& track) {
  std::vector<std::uint32_t> order(track.devices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, [&](std::uint32_t a, std::uint32_t b) {
    return track.devices[a].identity.ListedBefore(track.devices[b].identity);
  });
  if (std::ranges::is_sorted(order)) return;
  std::vector<std::uint32_t> numbers(order.size());
  std::vector<DeviceDigest> sorted;
  for (const std::uint32_t device : order) {
    numbers[device] = static_cast<std::uint32_t>(sorted.size());
    sorted.push_back(std::move(track.devices[device]));
  }
  track.devices = std::move(sorted);
  track.log.Renumber(numbers);
}

}  // namespace gputriage::telemetry
