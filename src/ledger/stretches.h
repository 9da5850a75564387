#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "ledger/tally.h"
#include "ledger/tenancy.h"

namespace gputriage::ledger {

// A claim, and the number of the finding that makes it.
struct Claimant {
  const Claim* claim = nullptr;
  std::size_t finding = 0;
};

// What a reading says that a GPU was doing.
enum class Doing : std::uint8_t { kEmpty, kParked, kWork, kUnknown };
inline constexpr std::size_t kDoingCount = static_cast<std::size_t>(Doing::kUnknown) + 1;

// A part of one slot's time in which nothing changes but the readings.
struct Stretch {
  Interval when;
  std::optional<Tenancy> tenancy;
  std::vector<Tenancy> sharers;  // until the stretch is divided among them
  double share = 1;              // of the card
  double held_share = 1;         // that all its holders have together
  bool is_out_of_service = false;
  bool is_powered_down = false;
  std::array<const Claimant*, kLedgerLineCount> claimants{};  // the strongest for each line

  std::array<double, kDoingCount> seconds{};  // they add up to `when`, times `share`
  std::array<double, kDoingCount> joules{};
  GpuTime time;

  const Claimant* On(LedgerLine line) const { return claimants[static_cast<std::size_t>(line)]; }
};

// Cuts each slot's part of `whole` wherever its holder, its node's service or a claim changes, and at each of `cuts`.
// Then adds up every reading into its stretch.
std::vector<std::vector<Stretch>> MeasureStretches(const Machine& machine, const Interval& whole,
                                                   std::span<const TimeNs> cuts, std::span<const Claimant> claimants);

}  // namespace gputriage::ledger
