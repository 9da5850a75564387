#pragma once

#include <optional>
#include <string_view>

#include "base/text.h"
#include "sources/csv/row_parser.h"

namespace gputriage::sources {

// "0x0000000000000004" or "4".
std::optional<std::uint16_t> ParseReasonMask(std::string_view cell);
// "Active", "Not Active", "true", "0" and the like.
std::optional<bool> ParseReasonFlag(std::string_view cell);
// "Yes", "No", or a recovery action such as "Reset".
std::optional<double> ParseHealthWord(std::string_view cell);
// "12:00:03.5" as the time since midnight.
std::optional<TimeNs> ParseTimeOfDay(std::string_view cell);
// Adds what a host, GPU, UUID, PCI, serial or model cell says.
void ParseNameCell(Role role, std::string_view cell, RowName& name);

}  // namespace gputriage::sources
