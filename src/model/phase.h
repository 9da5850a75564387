#pragma once

#include <cstdint>
#include <optional>

#include "model/claim.h"

namespace gputriage {

// A time in which one slot stayed on one line of the ledger, with one holder.
struct Phase {
  Interval when;
  LedgerLine line = LedgerLine::kUnobserved;
  std::optional<std::uint32_t> run;
};

}  // namespace gputriage
