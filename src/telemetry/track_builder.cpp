#include "telemetry/track_builder.h"

#include <algorithm>
#include <bit>

#include "telemetry/timeline.h"
#include "telemetry/track_merge.h"

namespace gputriage::telemetry {
namespace {

// Without a clock the steps between samples are made up, so nothing may be integrated over them.
void ForgetTime(Track& track) {
  for (DeviceDigest& device : track.devices) {
    ForEachSeries([](Series& series, bool) { series.intervals.clear(); }, device);
  }
  track.rounds.intervals.clear();
  track.spread_c.intervals.clear();
  track.longest_pauses.clear();
  for (Span& span : track.spans) span.duration_s = static_cast<float>(span.rounds);
}

// A pause early in a log is known to be a gap only once the log's usual pace is.
void DropGapsFromSpans(Track& track) {
  const double limit_s = track.rounds.GapLimitS();
  for (std::size_t i = 1; i < track.spans.size(); ++i) {
    Span& span = track.spans[i];
    if (ToSeconds(span.first_time - track.spans[i - 1].last_time) < limit_s) continue;
    span.duration_s = std::min(span.duration_s, static_cast<float>(ToSeconds(span.last_time - span.first_time)));
  }
}

}  // namespace

TrackBuilder::TrackBuilder(Clock clock, std::size_t max_spans, bool keeps_log)
    : track_{.clock = clock, .max_spans = max_spans} {
  if (keeps_log) log_.emplace();
}

std::size_t TrackBuilder::AddDevice() {
  members_.emplace_back();
  track_.devices.emplace_back().buckets.resize(track_.spans.size());
  return members_.size() - 1;
}

void TrackBuilder::EndRoundBefore(TimeNs next_time, std::size_t next_slot) {
  // A device that missed the last round joins it at the start of the next. Its time shows where it belongs.
  const TimeNs near_ns = std::min((next_time - round_time_) / 16, kLongestRoundNs);
  const auto belongs_to_next = [&](std::size_t slot) {
    return slot != next_slot && next_time - members_[slot].pending.Get().time <= near_ns;
  };
  std::size_t members = round_.size();
  while (members > 1 && belongs_to_next(round_[members - 1])) --members;
  FoldRound(members);
}

void TrackBuilder::FoldRound(std::size_t members) {
  AddRoundToSpan(members);
  if (log_) log_->StartRound(round_time_, members, members_.size());
  bool any_temp = false;
  for (std::size_t i = 0; i < members; ++i) {
    Member& member = members_[round_[i]];
    member.accumulator.Add(member.pending.Get(), track_.devices[round_[i]], sample_step_);
    if (log_) log_->Add(round_[i], member.pending.Get());
    member.in_round = false;
    if (member.pending.Get().Has(Metric::kTempC)) {
      member.temp_round = track_.rounds.count;
      member.temp_time = round_time_;
      member.temp_c = member.pending.Get().Get(Metric::kTempC);
      any_temp = true;
    }
  }
  if (any_temp) AddSpread();
  round_.erase(round_.begin(), round_.begin() + static_cast<std::ptrdiff_t>(members));
  if (!round_.empty()) round_time_ = members_[round_.front()].pending.Get().time;
}

void TrackBuilder::AddRoundToSpan(std::size_t members) {
  if (span_.rounds > 0 && round_time_ >> track_.span_shift != span_.first_time >> track_.span_shift) CloseSpan();
  if (span_.rounds++ == 0) span_.first_time = round_time_;
  span_.last_time = round_time_;

  const Interval pause{track_.rounds.Empty() ? round_time_ : track_.rounds.last_time, round_time_};
  AddReading(track_.rounds, SeriesKind::kGauge, round_time_, static_cast<double>(members), round_step_);
  if (pause.until == pause.from) return;
  NotePause(track_, pause);
  if (std::has_single_bit(track_.rounds.count) || round_step_.length_s >= gap_limit_s_) {
    gap_limit_s_ = track_.rounds.GapLimitS();
  }
  if (round_step_.length_s < gap_limit_s_) span_duration_s_ += round_step_.length_s;
}

void TrackBuilder::AddSpread() {
  double coolest_c = std::numeric_limits<double>::infinity();
  double hottest_c = -coolest_c;
  std::size_t count = 0;
  const TimeNs oldest_time = round_time_ - FromSeconds(gap_limit_s_);
  for (const Member& member : members_) {
    // The round before counts too, so that one lost row does not shrink the spread.
    if (member.temp_round == 0 || member.temp_round + 1 < track_.rounds.count || member.temp_time < oldest_time)
      continue;
    coolest_c = std::min(coolest_c, member.temp_c);
    hottest_c = std::max(hottest_c, member.temp_c);
    ++count;
  }
  if (count < 2) return;
  AddReading(track_.spread_c, SeriesKind::kGauge, round_time_, hottest_c - coolest_c, round_step_);
  span_spread_sum_c_ += hottest_c - coolest_c;
  ++span_spreads_;
}

void TrackBuilder::CloseSpan() {
  span_.duration_s = static_cast<float>(span_duration_s_);
  span_.spread_c = span_spreads_ > 0 ? static_cast<float>(span_spread_sum_c_ / span_spreads_) : kNoValue;
  const auto joins_last = [&] {
    return !track_.spans.empty() &&
           track_.spans.back().first_time >> track_.span_shift == span_.first_time >> track_.span_shift;
  };
  // Room is made first, so that no vector ever doubles past the limit.
  while (track_.spans.size() >= track_.max_spans && !joins_last()) {
    ++track_.span_shift;
    JoinSpans(track_);
  }
  if (joins_last()) {
    MergeSpan(track_.spans.back(), span_);
    for (std::size_t slot = 0; slot < members_.size(); ++slot) {
      MergeBucket(track_.devices[slot].buckets.back(), members_[slot].accumulator.TakeBucket());
    }
  } else {
    track_.spans.push_back(span_);
    for (std::size_t slot = 0; slot < members_.size(); ++slot) {
      track_.devices[slot].buckets.push_back(members_[slot].accumulator.TakeBucket());
    }
  }
  span_ = {};
  span_duration_s_ = span_spread_sum_c_ = 0;
  span_spreads_ = 0;
}

Track TrackBuilder::Finish(std::vector<GpuIdentity> identities) && {
  if (!round_.empty()) FoldRound(round_.size());
  if (span_.rounds > 0) CloseSpan();
  for (std::size_t slot = 0; slot < members_.size(); ++slot) {
    members_[slot].accumulator.Flush(track_.devices[slot]);
    track_.devices[slot].identity = std::move(identities[slot]);
    track_.devices[slot].buckets.shrink_to_fit();
    track_.devices[slot].temp_histogram.counts.shrink_to_fit();
  }
  members_ = std::vector<Member>();
  if (log_) track_.log = std::move(*log_).Finish();
  log_.reset();
  if (track_.clock == Clock::kNone) {
    ForgetTime(track_);
  } else {
    DropGapsFromSpans(track_);
  }
  SortDevices(track_);
  return std::move(track_);
}

}  // namespace gputriage::telemetry
