#include "telemetry/digest_codec.h"

#include <algorithm>
#include <cmath>
#include <type_traits>

#include "io/binary_codec.h"

namespace gputriage::telemetry {
namespace {

// Version 1 stores these as they lie in memory, and this many series for each device.
static_assert(sizeof(Bucket) == 32 && sizeof(Pause) == 16 && kMetricCount == 20 && reason::kCount == 9);

template <typename T>
constexpr bool kIsRaw =
    std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Bucket> || std::is_same_v<T, Pause>;

struct DigestLayout {
  static constexpr std::string_view kName = "digest";

  template <typename Codec, typename T>
  static void Fields(Codec& codec, T& item) {
    using Type = std::remove_const_t<T>;
    if constexpr (kIsRaw<Type>) {
      codec.Raw(item);
    } else if constexpr (std::is_same_v<Type, std::optional<int>>) {
      int value = item.value_or(-1);
      codec(value);
      if constexpr (!std::is_const_v<T>) item = value < 0 ? std::nullopt : std::optional(value);
    } else if constexpr (std::is_same_v<Type, GpuIdentity>) {
      codec(item.index, item.uuid, item.pci, item.model);
    } else if constexpr (std::is_same_v<Type, IntervalTotals>) {
      codec(item.size_class, item.steady, item.count, item.duration_s, item.integral);
    } else if constexpr (std::is_same_v<Type, Series>) {
      codec(item.count);
      if (item.Empty()) return;
      codec(item.sum, item.min, item.max, item.first_time, item.last_time, item.first_value, item.last_value,
            item.resets, item.last_class, item.intervals);
    } else if constexpr (std::is_same_v<Type, Span>) {
      codec(item.first_time, item.last_time, item.rounds, item.spread_c, item.duration_s);
    } else if constexpr (std::is_same_v<Type, DeviceDigest>) {
      codec(item.identity, item.samples, item.temp_histogram.first_step, item.temp_histogram.counts, item.buckets);
      ForEachSeries(
[&](auto& series, bool) {
if (&series != &item.metrics[Index(Metric::kXid)]) codec(series);
},
item);
    } else if constexpr (std::is_same_v<Type, Track>) {
      codec(item.clock, item.rounds, item.spread_c, item.longest_pauses, item.span_shift, item.spans, item.devices);
    } else if constexpr (std::is_same_v<Type, HostDigest>) {
      codec(item.host, item.gpus, item.node);
    } else {
      codec.List(item);
    }
  }
};

using Encoder = io::BinaryEncoder<DigestLayout>;
using Decoder = io::BinaryDecoder<DigestLayout>;

// The analyses rely on what the checks below say, since a track that a reader built always meets them.

constexpr std::uint64_t kMostReadings = std::uint64_t{1} << 48;
constexpr double kLargestReading = 1e15;
constexpr double kLongestS = 1e10;

bool IsPeriod(TimeNs from, TimeNs until) {
  constexpr TimeNs kFarthest = std::numeric_limits<TimeNs>::max() / 2;
  return from > -kFarthest && from <= until && until < kFarthest;
}

bool IsReadingOrNone(float value) { return std::isnan(value) || std::abs(value) <= kLargestReading; }

bool IsSound(const Series& series) {
  if (series.Empty()) return true;
  const auto is_reading = [&](double value) { return value >= series.min && value <= series.max; };
  const auto is_sound = [](const IntervalTotals& totals) {
    return totals.size_class >= -1 && totals.size_class < 64 && totals.count <= kMostReadings &&
           totals.duration_s <= kLongestS && totals.duration_s >= 1e-10 * static_cast<double>(totals.count) &&
           std::abs(totals.integral) <= kLargestReading * kLongestS;
  };
  return series.count <= kMostReadings && series.min >= -kLargestReading && series.max <= kLargestReading &&
         is_reading(series.first_value) && is_reading(series.last_value) && std::isfinite(series.sum) &&
         IsPeriod(series.first_time, series.last_time) && std::ranges::all_of(series.intervals, is_sound);
}

bool IsSound(const DeviceDigest& device, std::size_t spans) {
  constexpr std::int64_t kMostSteps = 1000;
  const TempHistogram& histogram = device.temp_histogram;
  bool sound = device.buckets.size() == spans && device.samples <= kMostReadings &&
               std::abs(std::int64_t{histogram.first_step}) < kMostSteps && std::ssize(histogram.counts) < kMostSteps;
  ForEachSeries([&](const Series& series, bool) { sound = sound && IsSound(series); }, device);
  return sound && std::ranges::all_of(device.buckets, [](const Bucket& bucket) {
           return std::ranges::all_of(std::array{bucket.temp_c, bucket.power_w, bucket.util_pct, bucket.sm_clock_mhz},
                                      IsReadingOrNone);
         });
}

bool IsSound(const Track& track) {
  constexpr int kTimeBits = 63;
  bool sound = track.clock <= Clock::kUtc && track.span_shift >= 0 && track.span_shift < kTimeBits &&
               track.spans.empty() == track.devices.empty() && track.spans.empty() == track.rounds.Empty() &&
               IsSound(track.rounds) && IsSound(track.spread_c);
  for (const DeviceDigest& device : track.devices) sound = sound && IsSound(device, track.spans.size());
  for (const Pause& pause : track.longest_pauses) sound = sound && IsPeriod(pause.from, pause.until);
  TimeNs earliest = track.rounds.first_time;
  for (const Span& span : track.spans) {
    sound = sound && span.first_time >= earliest && IsPeriod(span.first_time, span.last_time) && span.rounds > 0 &&
            span.last_time <= track.rounds.last_time && IsReadingOrNone(span.spread_c) && span.duration_s >= 0 &&
            span.duration_s <= kLongestS;
    earliest = span.first_time;
  }
  return sound;
}

}  // namespace

std::string EncodeDigest(const HostDigest& digest) {
  Encoder encoder;
  encoder(kDigestVersion, digest);
  return encoder.Take();
}

HostDigest DecodeDigest(std::string_view bytes) {
  Decoder decoder{bytes};
  decoder.RequireVersion(kDigestVersion);
  HostDigest digest;
  decoder(digest);
  if (!decoder.AtEnd() || !IsSound(digest.gpus) || !IsSound(digest.node)) Decoder::FailDamaged();
  return digest;
}

}  // namespace gputriage::telemetry
