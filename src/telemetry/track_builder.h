#pragma once

#include <cstdint>
#include <vector>

#include "telemetry/device_accumulator.h"
#include "telemetry/digest.h"
#include "telemetry/sample_blend.h"

namespace gputriage::telemetry {

// Builds one track from samples in time order, grouping them into rounds and the rounds into spans.
class TrackBuilder {
 public:
  TrackBuilder(Clock clock, std::size_t max_spans, bool keeps_log = true);

  void SetMaxSpans(std::size_t max_spans) { track_.max_spans = max_spans; }
  // Returns the slot to give to Add.
  std::size_t AddDevice();

  // False, and nothing is added, for a sample that is earlier than the one before.
  bool Add(std::size_t slot, const Sample& sample) {
    if (sample.time < latest_time_) return false;
    latest_time_ = sample.time;
    Member& member = members_[slot];
    if (member.in_round && member.pending.Get().time == sample.time) {
      member.pending.Add(sample);
      return true;
    }
    if (member.in_round || (!round_.empty() && sample.time - round_time_ > kLongestRoundNs))
      EndRoundBefore(sample.time, slot);
    if (round_.empty()) round_time_ = sample.time;
    member.pending.Start(sample);
    member.in_round = true;
    round_.push_back(slot);
    return true;
  }

  // `identities` has an entry for each slot.
  Track Finish(std::vector<GpuIdentity> identities) &&;

 private:
  static constexpr TimeNs kLongestRoundNs = 30 * kNsPerSecond;

  struct Member {
    bool in_round = false;
    std::uint64_t temp_round = 0;  // the last round, counted from 1, in which it gave a temperature
    TimeNs temp_time = 0;
    double temp_c = 0;
    SampleBlend pending;
    DeviceAccumulator accumulator;
  };

  void EndRoundBefore(TimeNs next_time, std::size_t next_slot);
  void FoldRound(std::size_t members);
  void AddRoundToSpan(std::size_t members);
  void AddSpread();
  void CloseSpan();

  Track track_;
  std::optional<SampleLogWriter> log_;
  std::vector<Member> members_;
  std::vector<std::size_t> round_;  // slots, in time order
  TimeNs round_time_ = 0;
  TimeNs latest_time_ = std::numeric_limits<TimeNs>::min();
  Step sample_step_;
  Step round_step_;
  double gap_limit_s_ = 0;
  Span span_;
  double span_duration_s_ = 0;
  double span_spread_sum_c_ = 0;
  std::uint32_t span_spreads_ = 0;
};

}  // namespace gputriage::telemetry
