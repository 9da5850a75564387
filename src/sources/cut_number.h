#pragma once

#include <string_view>

#include "base/text.h"

namespace gputriage::sources {

// A unit, a quote or a delimiter after a number shows that it is whole.
inline bool EndsInDigits(std::string_view row) { return !row.empty() && (IsDigit(row.back()) || row.back() == '.'); }

// For a number that ends a file with no newline, as both an editor and a running logger leave it. A lost digit leaves a
// tenth at most, so it is in doubt when it is that far below the recent readings of its sensor. Nothing extends a zero.
inline bool MayHaveLostDigits(double value, double recent_highest) {
  constexpr double kLeastDrop = 5;  // allows for a reading that was twice those before it
  return value != 0 && recent_highest > 0 && kLeastDrop * value <= recent_highest;
}

inline constexpr std::string_view kLastNumberLeftOut =
    "The file ends without a newline, in a number so low that it may have been cut short. That number is left out.";

}  // namespace gputriage::sources
