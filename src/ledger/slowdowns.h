#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "ledger/clock_norms.h"

namespace gputriage::ledger {

// Why a clock was low, the surest evidence first.
enum class Hindrance : std::uint8_t {
  kThermalFlag,
  kHardwareFlag,
  kClockSetting,
  kPowerLimit,
  kHeat,
  kUnknown,
  kPerhapsTheCap
};
inline constexpr std::size_t kHindranceCount = static_cast<std::size_t>(Hindrance::kPerhapsTheCap) + 1;

// An episode in which a busy GPU's clock was below its peers'.
struct Slowdown : Episode {
  // Up to an hour of it. The loss takes work to be proportional to the clock.
  struct Piece {
    Interval when;
    double at_work_s = 0;
    double lost_s = 0;
  };

  std::vector<Piece> pieces;
  std::array<double, kHindranceCount> hindered_s{};
  double weight_s = 0;  // of the sums that follow
  ClockAtPower own_sum;
  ClockAtPower peer_sum;
  double on_node_s = 0;  // compared with its own node, and not with the fleet
  float limit_w = telemetry::kNoValue;
  float usual_limit_w = telemetry::kNoValue;

  Hindrance Why() const;
};

struct ClockComparison {
  std::vector<Slowdown> slowdowns;
  double without_peers_s = 0;  // its clock was lower than others', and none of them was under a like load
};

// For each device of the machine's track. Each reading is compared with the node's other GPUs at that moment, and with
// what is usual for the model.
std::vector<ClockComparison> CompareClocks(const Machine& machine, const Survey& survey, const ClockNorms& norms);

}  // namespace gputriage::ledger
