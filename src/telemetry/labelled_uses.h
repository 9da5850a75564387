#pragma once

#include <array>
#include <map>
#include <vector>

#include "telemetry/device_table.h"
#include "telemetry/digest.h"

namespace gputriage::telemetry {

// A label that is absent from the track for longer than this has ended.
TimeNs LongestAbsenceNs(const Track& track);

// Turns one GPU's labelled samples, in time order, into stretches. It follows the labels' own pace, since another
// source may read the same GPU far more often.
class UseRecorder {
 public:
  void Add(TimeNs time, const CardRow& row);
  // `absence_ns` serves where there were too few labelled readings to show a pace.
  std::vector<LabelledUse> Finish(const DeviceTable& holders, TimeNs absence_ns) &&;

 private:
  static constexpr std::size_t kFewestSteps = 4;

  struct Key {
    HolderId holder = 0;
    std::uint16_t slice = 0;
    std::uint8_t size = 0;

    friend auto operator<=>(const Key&, const Key&) = default;  // NOLINT(modernize-use-nullptr): a false alarm
  };

  void NoteStep(TimeNs step_ns);
  void Bridge();

  std::map<Key, std::vector<Interval>> stretches_;
  TimeNs latest_time_ = 0;
  std::array<TimeNs, 8> recent_steps_ns_{};
  std::size_t steps_ = 0;
  TimeNs absence_ns_ = 0;
};

// Adds those of a later track, and joins the stretches that run from one track into the other.
void AppendUses(std::vector<LabelledUse>& uses, const std::vector<LabelledUse>& later, TimeNs absence_ns);

// Whether some GPU is absent for part of `period`, and none falls silent while its holder is seen again.
bool GpusComeAndGoWithHolders(const Track& track, const Interval& period);

}  // namespace gputriage::telemetry
