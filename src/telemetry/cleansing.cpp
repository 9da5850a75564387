#include "telemetry/cleansing.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>

#include "stats/descriptive.h"
#include "telemetry/sample_blend.h"
#include "telemetry/stale_readings.h"
#include "telemetry/track_builder.h"

namespace gputriage::telemetry {
namespace {

// A few rows this far from the rest are stray. Whole rounds may be a later look at the host, so they must be far off
// or on the day to which a clock is reset.
constexpr TimeNs kStrayRowNs = 7 * kNsPerDay;
constexpr TimeNs kStrayRoundNs = 180 * kNsPerDay;
constexpr std::uint64_t kFewRounds = 3;

bool IsNewYearsDay(TimeNs time) { return FormatIsoTime(time).substr(4, 6) == "-01-01"; }

bool HasLongPause(const Track& track) {
  return track.clock == Clock::kUtc && !track.longest_pauses.empty() &&
         track.longest_pauses.front().until - track.longest_pauses.front().from >= kStrayRowNs;
}

// The part of the track that is left when stray dates are cut from its ends.
Interval TrueSpan(const Track& track) {
  struct Cluster {
    Interval when;
    std::uint64_t rounds = 0;
    std::uint64_t samples = 0;
  };
  std::vector<Cluster> clusters;
  for (SampleLogReader log(track.log, track.devices.size()); log.Next();) {
    if (clusters.empty() || log.Time() - clusters.back().when.until >= kStrayRowNs) clusters.push_back({{log.Time()}});
    clusters.back().when.until = log.Time();
    ++clusters.back().rounds;
    clusters.back().samples += log.Members().size();
  }
  const auto main = std::ranges::max_element(clusters, std::less(), &Cluster::rounds);
  const auto is_stray = [&](const Cluster& cluster, TimeNs distance_ns) {
    if (cluster.rounds > std::max(kFewRounds, main->rounds / 50) || 2 * cluster.rounds > main->rounds) return false;
    return distance_ns >= kStrayRoundNs || IsNewYearsDay(cluster.when.from) ||
           cluster.samples < main->samples / main->rounds;
  };
  Interval span = main->when;
  for (auto later = main + 1; later != clusters.end(); ++later) {
    if (!is_stray(*later, later->when.from - span.until)) span.until = later->when.until;
  }
  for (auto earlier = std::make_reverse_iterator(main); earlier != clusters.rend(); ++earlier) {
    if (!is_stray(*earlier, span.from - earlier->when.until)) span.from = earlier->when.from;
  }
  return span;
}

// Digests the log again. A dead GPU keeps its samples, emptied, since they show that its host still reports.
std::vector<TimeNs> Refold(Track& track, const Interval& kept) {
  TrackBuilder builder(track.clock, track.max_spans, /*keeps_log=*/true);
  std::vector<GpuIdentity> identities;
  for (const DeviceDigest& device : track.devices) {
    builder.AddDevice();
    identities.push_back(device.identity);
  }
  std::vector<TimeNs> stray;
  for (SampleLogReader log(track.log, track.devices.size()); log.Next();) {
    const Interval now{log.Time(), log.Time()};
    if (!kept.Touches(now)) {
      stray.push_back(now.from);
      continue;
    }
    for (const std::uint32_t device : log.Members()) {
      const std::vector<Interval>& stale = track.devices[device].stale;
      const auto next = std::ranges::lower_bound(stale, now.from, std::less(), &Interval::until);
      Sample sample{.time = now.from};
      if (next == stale.end() || !next->Touches(now)) {
        sample.present = log[device].present;
        sample.reasons = log[device].reasons;
        sample.reasons_known = log[device].reasons_known;
        ForEachBit(sample.present, [&](std::size_t i) {
          sample.values[i] = static_cast<double>(log[device].steps[i]) / kLoggedStepsPerUnit;
        });
      }
      builder.Add(device, sample);
    }
  }
  Track folded = std::move(builder).Finish(std::move(identities));
  for (std::size_t i = 0; i < folded.devices.size(); ++i) {
    folded.devices[i].stale = std::move(track.devices[i].stale);
    folded.devices[i].xid_changes = std::move(track.devices[i].xid_changes);
    for (LabelledUse& use : track.devices[i].labels) {
      if (!use.when.Touches(kept)) continue;
      if (!stray.empty()) use.when = use.when.Within(kept);
      folded.devices[i].labels.push_back(std::move(use));
    }
  }
  track = std::move(folded);
  return stray;
}

}  // namespace

bool NeedsCleansing(const Track& track) { return HasLongPause(track) || MayHaveDied(track); }

std::vector<TimeNs> Cleanse(Track& track) {
  std::vector<TimeNs> stray;
  if (HasLongPause(track)) {
    if (const Interval span = TrueSpan(track); span != track.Whole()) stray = Refold(track, span);
  }
  if (MayHaveDied(track)) FindStaleReadings(track);
  if (std::ranges::any_of(track.devices, [](const DeviceDigest& gpu) { return !gpu.stale.empty(); }))
    Refold(track, track.Whole());
  return stray;
}

std::vector<std::string> DropStrayTracks(Fleet& fleet) {
  std::optional<Interval> usual;
  for (const HostDigest& host : fleet) {
    if (host.gpus.clock == Clock::kUtc && host.gpus.rounds.count > kFewRounds)
      usual = usual.value_or(host.gpus.Whole()).Spanning(host.gpus.Whole());
  }
  std::vector<double> starts_s;
  for (const HostDigest& host : fleet) {
    if (!usual && host.gpus.clock == Clock::kUtc) starts_s.push_back(ToSeconds(host.gpus.rounds.first_time));
  }
  if (starts_s.size() > kFewRounds)
    usual = Interval{FromSeconds(stats::Median(starts_s)), FromSeconds(stats::Median(starts_s))};
  std::vector<std::string> dropped;
  std::erase_if(fleet, [&](const HostDigest& host) {
    const bool is_stray =
        usual && host.gpus.clock == Clock::kUtc && !usual->Widened(2 * kStrayRoundNs).Touches(host.gpus.Whole());
    if (is_stray) dropped.push_back(host.host);
    return is_stray;
  });
  return dropped;
}

void LogBuckets(Track& track) {
  SampleLogWriter writer;
  for (std::size_t span = 0; span < track.spans.size(); ++span) {
    const auto is_there = [&](const DeviceDigest& gpu) { return gpu.buckets[span].samples > 0; };
    writer.StartRound(track.spans[span].first_time,
                      static_cast<std::size_t>(std::ranges::count_if(track.devices, is_there)), track.devices.size());
    for (std::size_t i = 0; i < track.devices.size(); ++i) {
      const DeviceDigest& gpu = track.devices[i];
      if (!is_there(gpu)) continue;
      const Bucket& bucket = gpu.buckets[span];
      Sample sample;
      for (const auto& [metric, value] : {std::pair(Metric::kTempC, bucket.temp_c),
                                          {Metric::kPowerW, bucket.power_w},
                                          {Metric::kUtilPct, bucket.util_pct},
                                          {Metric::kSmClockMhz, bucket.sm_clock_mhz}}) {
        if (!std::isnan(value)) sample.Set(metric, value);
      }
      for (const Metric metric : {Metric::kPowerLimitW, Metric::kMemUsedMib}) {
        if (const auto mean = gpu[metric].Mean()) sample.Set(metric, *mean);
      }
      for (const auto& [flag, share] : {std::pair(reason::kSwThermal, bucket.thermal_share.Get()),
                                        {reason::kPowerBrake, bucket.hardware_share.Get()},
                                        {reason::kPowerCap, bucket.power_cap_share.Get()}}) {
        if (share >= 0) sample.reasons_known |= flag;
        if (share >= 0.5) sample.reasons |= flag;
      }
      writer.Add(i, sample);
    }
  }
  track.log = std::move(writer).Finish();
  if (track.spans.size() < track.rounds.count) track.log_resolution_s = std::ldexp(1e-9, track.span_shift);
}

}  // namespace gputriage::telemetry
