#pragma once

#include <string_view>
#include <vector>

#include "energy/serving/workload.h"

namespace gputriage::serving {

inline constexpr std::string_view kSyntheticLengthsNote =
    "Request lengths are synthetic, like conversation: log-normal, with medians of 900 prompt and 150 output tokens. "
    "Give a request trace beside the rate series to use its lengths.";

// The same on every call. They arrive one a second.
std::vector<Request> SyntheticLengths();

}  // namespace gputriage::serving
