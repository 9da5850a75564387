#include "telemetry/track_merge.h"

#include <algorithm>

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
  const Pause between{track.rounds.last_time, later.rounds.first_time};
  AppendSeries(track.rounds, SeriesKind::kGauge, later.rounds, timed);
  AppendSeries(track.spread_c, SeriesKind::kGauge, later.spread_c, timed);
  if (timed) {
    NotePause(track, between);
    for (const Pause& pause : later.longest_pauses) NotePause(track, pause);
    const double between_s = ToSeconds(between.until - between.from);
    if (between_s < track.rounds.GapLimitS()) later.spans.front().duration_s += static_cast<float>(between_s);
  }

  for (const DeviceDigest& added : later.devices) {
    const auto found = FindDevice(track.devices, added.identity);
    AppendDevice(found != track.devices.end() ? *found : track.devices.emplace_back(), added, track.spans.size(),
                 timed);
  }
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
  for (DeviceDigest& device : track.devices) ForEachSeries(shift, device);
  for (Pause& pause : track.longest_pauses) pause = {pause.from + by_ns, pause.until + by_ns};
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
  const auto before = [](const DeviceDigest& a, const DeviceDigest& b) { return a.identity.ListedBefore(b.identity); };
  if (!std::is_sorted(track.devices.begin(), track.devices.end(), before)) {
    std::sort(track.devices.begin(), track.devices.end(), before);
  }
}

}  // namespace gputriage::telemetry
