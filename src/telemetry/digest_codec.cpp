#include "telemetry/digest_codec.h"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <utility>

#include "base/text.h"
#include "io/binary_codec.h"
#include "model/metrics.h"
#include "telemetry/cleansing.h"

namespace gputriage::telemetry {
namespace {

// These are stored as they lie in memory.
static_assert(sizeof(Bucket) == 32 && sizeof(Interval) == 16 && reason::kCount == 9);

constexpr std::string_view kMetricsOfVersion1 =
    "temp_c,power_w,util_pct,sm_clock_mhz,mem_temp_c,mem_util_pct,mem_used_mib,mem_total_mib,mem_clock_mhz,"
    "max_sm_clock_mhz,power_limit_w,temp_margin_c,slowdown_temp_c,fan_pct,energy_j,power_cap_time_s,sw_thermal_time_s,"
    "hw_thermal_time_s,power_brake_time_s";

template <typename T>
constexpr bool kIsRaw =
    std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Bucket> || std::is_same_v<T, Interval>;

struct DigestLayout {
  static constexpr std::string_view kName = "digest";
  std::uint32_t version = kDigestVersion;
  std::vector<Metric> metrics;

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
      const auto entry = [&](auto& table, std::size_t i) {
        Series series = std::as_const(table)[i];
        codec(series);
        if constexpr (!std::is_const_v<T>) {
          if (!series.Empty()) table[i] = std::move(series);
        }
      };
      for (const Metric metric : codec.layout.metrics) entry(item.metrics, Index(metric));
      for (std::size_t i = 0; i < reason::kCount; ++i) entry(item.reasons, i);
      codec(item.thermal, item.hardware);
      if (codec.layout.version > 1) codec(item.identity.serial, item.stale, item.xid_changes, item.labels);
    } else if constexpr (std::is_same_v<Type, LabelledUse>) {
      double share = item.share.value_or(0);
      codec(item.holder.job, item.holder.name_space, item.holder.pod, item.holder.user, item.when, share);
      if constexpr (!std::is_const_v<T>) item.share = share == 0 ? std::nullopt : std::optional(share);
    } else if constexpr (std::is_same_v<Type, XidChange>) {
      codec(item.between, item.code);
    } else if constexpr (std::is_same_v<Type, SampleChunk>) {
      codec(item.devices, item.first_time, item.shift_ns);
    } else if constexpr (std::is_same_v<Type, Track>) {
      codec(item.clock, item.rounds, item.spread_c, item.longest_pauses, item.span_shift, item.spans, item.devices);
      if (codec.layout.version > 1) codec(item.log.chunks);
    } else if constexpr (std::is_same_v<Type, HostDigest>) {
      codec(item.host, item.gpus, item.node);
      if (codec.layout.version > 1) codec(item.full_name, item.runs_pods, item.is_filtered);
      if (codec.layout.version > 2) codec(item.vanished);
    } else if constexpr (std::is_same_v<Type, EarlierGpu>) {
      codec(item.identity, item.identity.serial, item.seen);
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
  sound = sound &&
          std::ranges::all_of(device.stale, [](const Interval& own) { return IsPeriod(own.from, own.until); }) &&
          std::ranges::all_of(device.xid_changes,
                              [](const XidChange& own) { return IsPeriod(own.between.from, own.between.until); });
  sound = sound && std::ranges::all_of(device.labels, [](const LabelledUse& use) {
            return IsPeriod(use.when.from, use.when.until) && use.share.value_or(1) > 0 && use.share.value_or(1) <= 1;
          });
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
  for (const Interval& pause : track.longest_pauses) sound = sound && IsPeriod(pause.from, pause.until);
  TimeNs earliest = track.rounds.first_time;
  for (const Span& span : track.spans) {
    sound = sound && span.first_time >= earliest && IsPeriod(span.first_time, span.last_time) && span.rounds > 0 &&
            span.last_time <= track.rounds.last_time && IsReadingOrNone(span.spread_c) && span.duration_s >= 0 &&
            span.duration_s <= kLongestS;
    earliest = span.first_time;
  }
  return sound;
}

bool HasSoundLog(const Track& track) {
  for (const SampleChunk& chunk : track.log.chunks) {
    const auto is_device = [&](std::uint32_t device) { return device < track.devices.size(); };
    if (!IsPeriod(chunk.shift_ns, chunk.shift_ns) || !IsPeriod(chunk.first_time, chunk.first_time) ||
        !std::ranges::all_of(chunk.devices, is_device))
      return false;
  }
  TimeNs earliest = track.rounds.first_time;
  for (SampleLogReader log(track.log, track.devices.size()); log.Next(); earliest = log.Time()) {
    if (log.Time() < earliest || log.Time() > track.rounds.last_time) return false;
  }
  return true;
}

std::vector<Metric> MetricsNamed(std::string_view names) {
  std::vector<Metric> metrics;
  for (const std::string_view name : Split(names, ',')) {
    const auto* info = std::ranges::find(kMetricInfo, name, &MetricInfo::name);
    if (info == kMetricInfo.end())
      throw InputError("the digest has the metric " + Quoted(name) + ". Upgrade gputriage");
    metrics.push_back(static_cast<Metric>(info - kMetricInfo.begin()));
  }
  if (metrics.size() > kMetricCount) Decoder::FailDamaged();
  return metrics;
}

}  // namespace

void EncodeDigest(const HostDigest& digest, const std::function<void(std::string_view)>& write_block) {
  std::vector<std::string> names;
  names.reserve(kMetricCount);
  for (const MetricInfo& info : kMetricInfo) names.emplace_back(info.name);
  Encoder encoder;
  encoder.layout.metrics = MetricsNamed(Join(names, ","));
  encoder(kDigestVersion, Join(names, ","), digest);
  write_block(encoder.Take());
  std::string bytes;
  for (const Track* track : {&digest.gpus, &digest.node}) {
    for (const SampleChunk& chunk : track->log.chunks) {
      chunk.bytes.ReadInto(bytes);
      write_block(bytes);
    }
  }
}

HostDigest DecodeDigest(const std::function<std::string()>& read_block) {
  const std::string bytes = read_block();
  Decoder decoder{bytes};
  const std::uint32_t version = decoder.layout.version = decoder.RequireVersion(kDigestVersion);
  std::string names;
  if (version > 1) decoder(names);
  decoder.layout.metrics = MetricsNamed(version > 1 ? names : kMetricsOfVersion1);
  HostDigest digest;
  decoder(digest);
  const auto has_period = [](const EarlierGpu& gpu) { return IsPeriod(gpu.seen.from, gpu.seen.until); };
  if (!decoder.AtEnd() || !std::ranges::all_of(digest.vanished, has_period)) Decoder::FailDamaged();
  for (Track* track : {&digest.gpus, &digest.node}) {
    for (SampleChunk& chunk : track->log.chunks) chunk.bytes = StoredBytes(read_block());
    track->log.fields = decoder.layout.metrics;
    if (!IsSound(*track) || !HasSoundLog(*track)) Decoder::FailDamaged();
    if (version == 1) LogBuckets(*track);
  }
  return digest;
}

}  // namespace gputriage::telemetry
