#pragma once

#include <optional>
#include <string_view>

#include "base/text.h"
#include "telemetry/csv/row_parser.h"

namespace gputriage::telemetry {

// Removes a plain decimal such as 213.07 from the front of `cell`, correctly rounded. False for anything else, which
// the general parser then handles. Nearly all of a log's time is spent here.
inline bool TakePlainDecimal(std::string_view& cell, double& value) {
  static constexpr std::array<double, 16> kPowersOfTen = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                          1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  std::uint64_t digits = 0;
  std::size_t at = 0;
  const auto take_digits = [&] {
    for (; at < cell.size() && IsDigit(cell[at]); ++at) digits = digits * 10 + static_cast<unsigned>(cell[at] - '0');
  };
  take_digits();
  if (at == 0) return false;
  const std::size_t whole_digits = at;
  if (at < cell.size() && cell[at] == '.') {
    ++at;
    take_digits();
  }
  if (at >= kPowersOfTen.size()) return false;
  value = static_cast<double>(static_cast<std::int64_t>(digits));
  if (at > whole_digits) value /= kPowersOfTen[at - whole_digits - 1];
  cell.remove_prefix(at);
  return true;
}

// "0x0000000000000004" or "4".
std::optional<std::uint16_t> ParseReasonMask(std::string_view cell);
// "Active", "Not Active", "true", "0" and the like.
std::optional<bool> ParseReasonFlag(std::string_view cell);
// "12:00:03.5" as the time since midnight.
std::optional<TimeNs> ParseTimeOfDay(std::string_view cell);
// Adds what a host, GPU, UUID, PCI or model cell says.
void ParseNameCell(Role role, std::string_view cell, RowName& name);

}  // namespace gputriage::telemetry
