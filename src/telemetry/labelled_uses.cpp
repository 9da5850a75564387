#include "telemetry/labelled_uses.h"

#include <algorithm>
#include <functional>
#include <tuple>

namespace gputriage::telemetry {
namespace {

// Two readings may be lost, and the third may be late.
TimeNs AbsenceAtPace(double pace_s) {
  constexpr double kLongestPaceS = 1e6;
  return FromSeconds(3.5 * std::clamp(pace_s, 1.0, kLongestPaceS));
}

}  // namespace

TimeNs LongestAbsenceNs(const Track& track) { return AbsenceAtPace(track.rounds.PaceS()); }

void UseRecorder::Add(TimeNs time, const CardRow& row) {
  if (!stretches_.empty() && time > latest_time_) NoteStep(time - latest_time_);
  latest_time_ = time;
  std::vector<Interval>& own = stretches_[{row.holder, row.slice, row.size}];
  if (own.empty() || time - own.back().until > absence_ns_) own.push_back({time, time});
  own.back().until = time;
}

// The pace is the third longest recent step: the two longest may be gaps, and the short ones lie between two scrapers.
void UseRecorder::NoteStep(TimeNs step_ns) {
  recent_steps_ns_[steps_++ % recent_steps_ns_.size()] = step_ns;
  if (steps_ < kFewestSteps) return;
  auto steps_ns = recent_steps_ns_;
  std::ranges::nth_element(steps_ns, steps_ns.begin() + 2, std::greater());
  absence_ns_ = AbsenceAtPace(ToSeconds(steps_ns[2]));
  if (steps_ == kFewestSteps || steps_ == steps_ns.size()) Bridge();
}

void UseRecorder::Bridge() {
  for (auto& [key, own] : stretches_) own = Unite(std::move(own), absence_ns_);
}

std::vector<LabelledUse> UseRecorder::Finish(const DeviceTable& holders, TimeNs absence_ns) && {
  if (steps_ < kFewestSteps) {
    absence_ns_ = absence_ns;
    Bridge();
  }
  std::vector<LabelledUse> uses;
  for (const auto& [key, own] : stretches_) {
    const Holder* holder = holders.FindHolder(key.holder);
    if (holder == nullptr) continue;
    std::optional<double> share;
    if (key.size != 0) share = static_cast<double>(key.size) / CardRow::kWholeCard;
    for (const Interval& when : own) uses.push_back({*holder, when, share});
  }
  std::ranges::sort(uses, {}, [](const LabelledUse& use) { return std::tie(use.when, use.holder, use.share); });
  return uses;
}

void AppendUses(std::vector<LabelledUse>& uses, const std::vector<LabelledUse>& later, TimeNs absence_ns) {
  if (later.empty()) return;
  std::vector<std::size_t> open;
  for (std::size_t i = 0; i < uses.size(); ++i) {
    if (later.front().when.from - uses[i].when.until <= absence_ns) open.push_back(i);
  }
  for (const LabelledUse& use : later) {
    const auto earlier = std::ranges::find_if(open, [&](std::size_t i) {
      return use.when.from - uses[i].when.until <= absence_ns && uses[i].holder == use.holder &&
             uses[i].share == use.share;
    });
    if (earlier == open.end()) {
      uses.push_back(use);
    } else {
      uses[*earlier].when = uses[*earlier].when.Spanning(use.when);
      open.erase(earlier);
    }
  }
}

bool GpusComeAndGoWithHolders(const Track& track, const Interval& period) {
  const TimeNs absence_ns = LongestAbsenceNs(track);
  std::map<Holder, TimeNs> last_seen;
  for (const DeviceDigest& gpu : track.devices) {
    for (const LabelledUse& use : gpu.labels) {
      TimeNs& last = last_seen.try_emplace(use.holder, use.when.until).first->second;
      last = std::max(last, use.when.until);
    }
  }
  bool any_absent = false;
  for (const DeviceDigest& gpu : track.devices) {
    std::vector<Interval> seen;
    seen.reserve(gpu.labels.size());
    for (const LabelledUse& use : gpu.labels) seen.push_back(use.when);
    seen = Unite(std::move(seen), absence_ns);
    for (const LabelledUse& use : gpu.labels) {
      if (std::ranges::binary_search(seen, use.when.until, {}, &Interval::until) &&
          last_seen.at(use.holder) - use.when.until > absence_ns)
        return false;
    }
    any_absent = any_absent || seen.size() != 1 || period.Within(seen.front().Widened(absence_ns)) != period;
  }
  return any_absent;
}

}  // namespace gputriage::telemetry
