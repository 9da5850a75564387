#include "telemetry/sample_router.h"

#include <fmt/core.h>

#include <limits>

#include "base/text.h"
#include "model/metrics.h"
#include "telemetry/sample_blend.h"

namespace gputriage::telemetry {
namespace {

constexpr DeviceId kDropped = std::numeric_limits<DeviceId>::max();
// Any two times up to this size can be subtracted. It is reached in the year 2116.
constexpr TimeNs kLatestTime = std::numeric_limits<TimeNs>::max() / 2;

constexpr std::uint32_t KindBit(TimeKind kind) { return 1U << static_cast<unsigned>(kind); }

MetricSet OutOfRange(const Sample& sample) {
  MetricSet metrics = 0;
  ForEachBit(sample.present, [&](std::size_t i) {
    if (!(sample.values[i] >= kMetricInfo[i].lowest && sample.values[i] <= kMetricInfo[i].highest)) [[unlikely]]
      metrics |= MetricSet{1} << i;
  });
  return metrics;
}

}  // namespace

SampleRouter::SampleRouter(io::Input& input, DeviceTable& devices, PlaceHost place, SampleConsumer consume)
    : input_(input),
      devices_(devices),
      place_(std::move(place)),
      consume_(std::move(consume)),
      zone_(input.Options().zone.value_or(TimeZone())) {}

DeviceId SampleRouter::Register(std::string_view host, bool is_node, const GpuIdentity& gpu) {
  std::optional<Placement> placement = place_(host, is_node);
  if (!placement) return kDropped;
  const DeviceId id = devices_.Intern({std::move(placement->host), is_node, gpu});
  routes_.resize(devices_.Size());
  routes_[id].is_node = is_node;
  routes_[id].shift_ns = placement->shift_ns;
  return id;
}

HolderId SampleRouter::Use(DeviceId device, const SeriesUse& use) {
  if (device == kDropped) return 0;
  if (use.on_kubernetes) pod_hosts_.insert(devices_[device].host);
  is_selected_ = is_selected_ || use.is_selected;
  namespaces_.insert(use.holder.name_space);
  if (use.pod_is_exported) {
    for (const HolderId exporter : plain_pods_) devices_.Disown(exporter);
    plain_pods_.clear();
  }
  if (use.holder == Holder{}) return 0;
  const HolderId id = devices_.InternHolder(use.holder);
  if (!use.pod_is_exported && use.holder.job.empty()) plain_pods_.insert(id);
  return id;
}

LabelEvidence SampleRouter::EvidenceFor(const std::string& host) const {
  const bool is_one = namespaces_.size() == 1 && !namespaces_.contains("");
  return {pod_hosts_.contains(host), is_selected_, is_one ? labelled_ : std::nullopt};
}

void SampleRouter::Add(std::span<Sample> samples) {
  std::size_t kept = 0;
  for (Sample& sample : samples) {
    if (sample.device == kDropped) continue;
    Route& route = routes_[sample.device];
    if (!SettleTime(sample, route)) continue;
    if (const MetricSet metrics = OutOfRange(sample)) DropImplausible(sample, metrics, route.is_node);
    if (sample.row.holder != 0) {
      const Interval now{sample.time, sample.time};
      labelled_ = labelled_.value_or(now).Spanning(now);
    } else if (!sample.HasReadings()) {
      continue;
    }
    if (&sample != &samples[kept]) samples[kept] = sample;
    ++kept;
  }
  if (kept > 0) consume_(samples.first(kept));
}

[[gnu::always_inline]] inline bool SampleRouter::SettleTime(Sample& sample, Route& route) {
  const io::ReadOptions& options = input_.Options();
  time_kinds_seen_ |= KindBit(sample.time_kind);
  if (sample.time_kind <= TimeKind::kRound) {
    const TimeNs round = sample.time_kind == TimeKind::kRound ? sample.time : route.rounds++;
    if (__builtin_mul_overflow(round, FromSeconds(options.interval_s.value_or(1)), &sample.time))
      sample.time = kLatestTime;
    sample.time_kind = options.interval_s ? TimeKind::kElapsed : TimeKind::kRound;
  }
  if (sample.time >= kLatestTime || sample.time <= -kLatestTime) {
    input_.Skip("impossible time", 0, FormatIsoTime(sample.time));
    return false;
  }
  if (sample.time_kind == TimeKind::kLocal) {
    sample.time = zone_.ToUtc(sample.time, previous_time_);
    previous_time_ = sample.time;
    sample.time_kind = TimeKind::kUtc;
  }
  if (sample.time_kind != TimeKind::kUtc) {
    sample.time += route.shift_ns;
    return true;
  }
  if (options.window.Contains(sample.time)) return true;
  ++outside_window_;
  if (options.window.since > sample.time && sample.HasReadings()) {
    const Interval now{sample.time, sample.time};
    route.earlier = route.earlier.value_or(now).Spanning(now);
  }
  return false;
}

void SampleRouter::DropImplausible(Sample& sample, MetricSet metrics, bool is_node) {
  ForEachBit(metrics, [&](std::size_t i) {
    const double value = sample.values[i];
    if (is_node && i == Index(Metric::kPowerW) && value > 0 && value <= kHighestNodePowerW) return;
    sample.present &= ~(MetricSet{1} << i);
    if (value == 0) return;  // the usual spelling of "no such sensor"
    if (implausible_[i].count++ == 0) implausible_[i].example = value;
  });
}

void SampleRouter::Finish() {
  const io::ReadOptions& options = input_.Options();
  const auto seen = [&](TimeKind kind) { return (time_kinds_seen_ & KindBit(kind)) != 0; };
  const bool timeless = seen(TimeKind::kNone) || seen(TimeKind::kRound);
  if (seen(TimeKind::kLocal)) input_.NoteLocalTimes();
  if (timeless) {
    input_.Assume(options.interval_s ? fmt::format("Samples are {} s apart (--interval).", *options.interval_s)
                                     : "The log has no times, so its duration and energy are unknown (--interval).");
  }
  if ((timeless || seen(TimeKind::kElapsed)) && (options.window.since || options.window.until)) {
    input_.Warn("--since and --until cannot apply to a log without dates, so all of it is used.");
  }
  for (std::size_t i = 0; i < kMetricCount; ++i) {
    if (implausible_[i].count == 0) continue;
    input_.Warn(
        fmt::format("{} of {} cannot be real (such as {}) and counted as missing. Check the unit if this is not a "
                    "sensor's blank value.",
                    Count(implausible_[i].count, "reading"), kMetricInfo[i].name, implausible_[i].example));
  }
}

}  // namespace gputriage::telemetry
