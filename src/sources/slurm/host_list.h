#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"

namespace gputriage::sources {

inline constexpr std::size_t kMostNamesInHostList = 1'000'000;

enum class HostListStatus : std::uint8_t { kExpanded, kMalformed, kTooLarge };

// Replaces `names` by those of a list such as "a1,gpu[01-03,07]" or "r[1-2]n[1-4]".
HostListStatus ExpandHostList(std::string_view list, std::vector<std::string>& names);

// The same for a cell of a file. False when it is malformed; fails when it is too large.
bool ReadHostList(const io::Input& input, std::uint64_t line, std::string_view list, std::vector<std::string>& names);

}  // namespace gputriage::sources
