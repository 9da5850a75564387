#pragma once

#include <optional>
#include <string>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

// The temperature at which a GPU starts to lower its clocks.
struct SlowdownPoint {
  enum class Source { kReported, kMargin, kModel, kGeneric };
  double temp_c = 0;
  Source source = Source::kGeneric;

  bool IsAssumed() const { return source == Source::kModel || source == Source::kGeneric; }
  std::string Describe() const;  // a sentence
};

// Nothing for AMD GPUs that do not report it: their logs may hold either of two sensors, which differ by much.
std::optional<SlowdownPoint> SlowdownPointOf(const DeviceDigest& gpu);

// A GPU with this margin or less is close to slowdown.
inline constexpr double kThinMarginC = 5;

}  // namespace gputriage::telemetry
