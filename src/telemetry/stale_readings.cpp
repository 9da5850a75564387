#include "telemetry/stale_readings.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "model/thresholds.h"
#include "telemetry/sample_blend.h"

namespace gputriage::telemetry {
namespace {

constexpr MetricSet kServedStale = Bit(Metric::kTempC) | Bit(Metric::kPowerW) | Bit(Metric::kUtilPct) |
                                   Bit(Metric::kSmClockMhz) | Bit(Metric::kMemTempC);
// These need a GPU that answers.
constexpr MetricSet kVanishing = Bit(Metric::kMemUsedMib) | Bit(Metric::kEnergyJ);
constexpr std::uint64_t kLeastStaleReadings = 3;
// An idle GPU repeats itself for hours, and one at work for a few readings.
constexpr std::uint64_t kLeastStaleReadingsAtWork = 12;

// Follows one GPU from each stretch of unchanged readings to the next.
class StillnessWatch {
 public:
  explicit StillnessWatch(DeviceDigest& device) : device_(&device) {}

  void Add(TimeNs time, const LoggedSample& sample, bool others_answer) {
    const bool just_fell = NoteXid(time, sample);
    bool moved = false;
    ForEachBit(sample.present & (kServedStale | kVanishing),
               [&](std::size_t i) { moved |= std::exchange(steps_[i], sample.steps[i]) != sample.steps[i]; });
    const bool answers = (sample.present & kVanishing) != 0;
    const bool returned = answers && readings_without_answer_ >= kLeastStaleReadings;
    const bool just_vanished = !answers && answered_ && readings_without_answer_ == 0;
    if (moved || returned || just_fell || just_vanished || (answers && xid_ != kOffTheBusXid)) {
      End(/*by_moving=*/moved && !answers);
      // The last true reading may come just after the error.
      const bool follows_first = still_.readings == 1 && !still_.is_second;
      still_ = {.when = {time, time},
                .fell = just_fell || (follows_first && still_.fell),
                .vanished = just_vanished || (follows_first && still_.vanished && !answers),
                .is_second = !just_fell && !just_vanished};
    }
    if ((sample.present & kServedStale) != 0) ++still_.readings;
    still_.when.until = time;
    still_.alone = still_.alone && others_answer;
    still_.off_the_bus = xid_ == kOffTheBusXid;
    still_.at_work = static_cast<double>(steps_[Index(Metric::kUtilPct)]) >= kIdleUtilPct * kLoggedStepsPerUnit;
    readings_without_answer_ = answers ? 0 : readings_without_answer_ + 1;
    answered_ |= answers;
  }

  void End(bool by_moving) {
    if (still_.readings < kLeastStaleReadings || (*device_)[Metric::kPowerW].Empty()) return;
    const bool lasts_at_work = still_.at_work && still_.readings >= kLeastStaleReadingsAtWork;
    const bool lacks = readings_without_answer_ >= still_.readings;
    // The gauge may stay set after a recovery, and fields also vanish when one of two loggers stops.
    const bool is_dead = still_.off_the_bus ? still_.fell || lasts_at_work || (lacks && (answered_ || still_.alone))
                                            : still_.vanished && !by_moving && (still_.alone || lasts_at_work);
    if (is_dead) device_->stale.push_back(still_.when);
  }

 private:
  struct Stillness {
    Interval when;
    std::uint64_t readings = 0;
    bool fell = false;      // it began as the gauge changed to "fallen off the bus"
    bool vanished = false;  // it began as fields vanished
    bool is_second = true;
    bool alone = true;  // other GPUs of the host kept those fields
    bool off_the_bus = false;
    bool at_work = false;
  };

  // The first reading is no change: the error behind it may be months old.
  bool NoteXid(TimeNs time, const LoggedSample& sample) {
    if (!sample.Has(Metric::kXid)) return false;
    const auto code = static_cast<std::uint32_t>(std::lround(sample.Get(Metric::kXid)));
    // Some exporters have no series until there is an error.
    const std::optional<TimeNs> before = xid_time_             ? xid_time_
                                         : still_.readings > 0 ? std::optional(still_.when.until)
                                                               : std::nullopt;
    const bool changed = before && code != 0 && code != xid_;
    if (changed) device_->xid_changes.push_back({{*before, time}, code});
    xid_ = code;
    xid_time_ = time;
    return changed && code == kOffTheBusXid;
  }

  DeviceDigest* device_;
  Stillness still_;
  std::array<std::int64_t, kMetricCount> steps_{};
  std::uint32_t xid_ = 0;
  std::optional<TimeNs> xid_time_;
  bool answered_ = false;
  std::uint64_t readings_without_answer_ = 0;
};

}  // namespace

bool MayHaveDied(const Track& track) {
  return track.clock != Clock::kNone && std::ranges::any_of(track.devices, [](const DeviceDigest& gpu) {
           const std::uint64_t answers = std::max(gpu[Metric::kMemUsedMib].count, gpu[Metric::kEnergyJ].count);
           return gpu[Metric::kXid].max > 0 ||
                  (answers > 0 && answers + kLeastStaleReadings <= gpu[Metric::kPowerW].count);
         });
}

void FindStaleReadings(Track& track) {
  std::vector<StillnessWatch> watches(track.devices.begin(), track.devices.end());
  for (SampleLogReader log(track.log, track.devices.size()); log.Next();) {
    const bool any_answers =
        std::ranges::any_of(log.Members(), [&](std::uint32_t i) { return (log[i].present & kVanishing) != 0; });
    for (const std::uint32_t i : log.Members()) watches[i].Add(log.Time(), log[i], any_answers);
  }
  for (StillnessWatch& watch : watches) watch.End(/*by_moving=*/false);
}

}  // namespace gputriage::telemetry
