#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "telemetry/track_builder.h"

namespace gputriage::live {

// The recent past of some devices, in fixed memory. It is kept in slices that are forgotten whole, so it reaches back
// up to a twelfth further than asked. Not thread-safe.
class TrackWindow {
 public:
  TrackWindow(std::vector<GpuIdentity> devices, double window_s);

  // `sample.device` is a position among the devices. A clock that was set back starts the window afresh.
  void Add(const Sample& sample);
  telemetry::Track Digest(TimeNs now) const;

 private:
  std::vector<GpuIdentity> devices_;
  TimeNs window_ns_;
  std::deque<telemetry::Track> slices_;
  std::optional<telemetry::TrackBuilder> open_;
  TimeNs opened_ = 0;
  TimeNs latest_ = 0;
};

}  // namespace gputriage::live
