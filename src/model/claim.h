#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "model/interval.h"

namespace gputriage {

// The lines of the ledger. A GPU-second goes to the first that fits.
enum class LedgerLine : std::uint8_t { kDown, kUnallocated, kHung, kIdle, kLost, kSlowed, kWorking, kUnobserved };
inline constexpr std::size_t kLedgerLineCount = static_cast<std::size_t>(LedgerLine::kUnobserved) + 1;

std::string_view Name(LedgerLine line);

// Time that a finding asks to have booked to it: of one slot, of all of a machine's, or of all that a run held. Where
// claims overlap, only one gets each second.
struct Claim {
  LedgerLine line = LedgerLine::kSlowed;
  Interval when;
  double share = 1;
  std::optional<std::uint32_t> machine;
  std::optional<std::uint32_t> slot;
  std::optional<std::uint32_t> run;
  bool is_traced = false;  // a trace measured it, which outranks what clocks suggest
};

}  // namespace gputriage
