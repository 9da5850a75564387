#pragma once

#include <string_view>

#include "model/finding.h"

namespace gputriage::diagnose {

// A check that passed for `examined` of `total` GPUs or hosts, and says what it needs for the rest.
Check Covered(Kind kind, std::size_t examined, std::size_t total, std::string_view noun, std::string_view needs);

}  // namespace gputriage::diagnose
