#pragma once

#include <cstdint>
#include <string_view>

#include "model/job_output.h"

namespace gputriage::sources {

// Who printed the line, as far as its prefixes say, and its text with tokens and passwords masked.
OutputLine DescribeLine(std::string_view line, std::uint64_t number);

}  // namespace gputriage::sources
