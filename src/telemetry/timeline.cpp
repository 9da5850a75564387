#include "telemetry/timeline.h"

#include <algorithm>
#include <cmath>

namespace gputriage::telemetry {
namespace {

constexpr std::size_t kPausesKept = 16;

float Blend(float a, double weight_a, float b, double weight_b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
  return static_cast<float>((a * weight_a + b * weight_b) / (weight_a + weight_b));
}

// Folds each item whose `joins_previous` is set into the one before it.
template <typename Item, typename Merge>
void Compact(std::vector<Item>& items, const std::vector<bool>& joins_previous, Merge merge) {
  std::size_t kept = 0;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (joins_previous[i]) {
      merge(items[kept - 1], items[i]);
    } else {
      items[kept++] = items[i];
    }
  }
  items.resize(kept);
}

}  // namespace

std::size_t MaxSpans(std::size_t sources) {
  return sources <= 8 ? 8192 : sources <= 32 ? 4096 : sources <= 128 ? 2048 : 1024;
}

void MergeBucket(Bucket& bucket, const Bucket& other) {
  const auto blend = [&](float a, float b) { return Blend(a, bucket.samples, b, other.samples); };
  for (const auto mean : {&Bucket::temp_c, &Bucket::power_w, &Bucket::util_pct, &Bucket::sm_clock_mhz}) {
    bucket.*mean = blend(bucket.*mean, other.*mean);
  }
  for (const auto share : {&Bucket::thermal_share, &Bucket::hardware_share, &Bucket::power_cap_share}) {
    bucket.*share = Packed<60000>(blend((bucket.*share).Get(), (other.*share).Get()));
  }
  bucket.max_temp_c = Packed<100>(std::fmax(bucket.max_temp_c.Get(), other.max_temp_c.Get()));
  bucket.max_power_w = Packed<2>(std::fmax(bucket.max_power_w.Get(), other.max_power_w.Get()));
  bucket.min_sm_clock_mhz = Packed<1>(std::fmin(bucket.min_sm_clock_mhz.Get(), other.min_sm_clock_mhz.Get()));
  bucket.samples += other.samples;
}

void MergeSpan(Span& span, const Span& later) {
  span.spread_c = Blend(span.spread_c, span.rounds, later.spread_c, later.rounds);
  span.last_time = later.last_time;
  span.rounds += later.rounds;
  span.duration_s += later.duration_s;
}

void JoinSpans(Track& track) {
  std::vector<bool> joins_previous(track.spans.size());
  bool any = false;
  for (std::size_t i = 1; i < track.spans.size(); ++i) {
    if (track.spans[i].first_time >> track.span_shift == track.spans[i - 1].first_time >> track.span_shift) {
      joins_previous[i] = any = true;
    }
  }
  if (!any) return;
  Compact(track.spans, joins_previous, MergeSpan);
  for (DeviceDigest& device : track.devices) Compact(device.buckets, joins_previous, MergeBucket);
}

void Coarsen(Track& track, std::size_t max_spans) {
  track.max_spans = max_spans;
  while (track.spans.size() > max_spans) {
    ++track.span_shift;
    JoinSpans(track);
  }
}

void NotePause(Track& track, Interval pause) {
  auto& pauses = track.longest_pauses;
  const auto longer = [](const Interval& a, const Interval& b) { return a.until - a.from > b.until - b.from; };
  if (pauses.size() == kPausesKept && !longer(pause, pauses.back())) return;
  pauses.insert(std::upper_bound(pauses.begin(), pauses.end(), pause, longer), pause);
  if (pauses.size() > kPausesKept) pauses.pop_back();
}

}  // namespace gputriage::telemetry
