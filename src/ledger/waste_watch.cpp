#include "ledger/waste_watch.h"

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace gputriage::ledger {
namespace {

// The lowest default limit of the cards that go by each name, or 0. The first that fits counts.
double RatedPowerW(const std::string& model) {
  constexpr auto kRatings = std::to_array<std::pair<std::string_view, double>>({{"b200", 1000},
                                                                                {"h200", 600},
                                                                                {"h100 80gb hbm3", 700},
                                                                                {"h100 sxm", 700},
                                                                                {"h100", 350},
                                                                                {"h800", 350},
                                                                                {"a100-sxm", 400},
                                                                                {"a800-sxm", 400},
                                                                                {"a100 ", 300},
                                                                                {"a100-", 250},
                                                                                {"v100", 250},
                                                                                {"l40", 300}});
  const std::string lower = ToLower(model);
  const auto* found = std::ranges::find_if(kRatings, [&](const auto& rating) { return Contains(lower, rating.first); });
  return found == kRatings.end() ? 0 : found->second;
}

// A waiting kernel draws 70 to 100 W on an A100 and 100 to 150 W on an H100. Memory-bound work draws more.
double SpinningBelowW(const telemetry::DeviceDigest& device) {
  // Real work comes near the limit, so its peak stands in where neither the log nor the model gives one.
  const double limit_w = device[Metric::kPowerLimitW].Max().value_or(
      std::max(RatedPowerW(device.identity.model), 1.1 * device[Metric::kPowerW].Max().value_or(0)));
  return std::min(0.3 * limit_w, std::max(170.0, 0.25 * limit_w));
}

}  // namespace

WasteWatch::WasteWatch(const telemetry::DeviceDigest& device) : spinning_below_w_(SpinningBelowW(device)) {}

void WasteWatch::FollowSpinning(const telemetry::RoundReader& round, const telemetry::Reading& reading) {
  constexpr double kSpinningUtilPct = 90;
  constexpr double kLeastTensorPct = 2;
  constexpr double kLeastDramPct = 5;
  const double power_w = reading[Metric::kPowerW];
  const float memory_mib = reading[Metric::kMemUsedMib];
  const bool computes =
      reading[Metric::kTensorActivePct] >= kLeastTensorPct || reading[Metric::kDramActivePct] >= kLeastDramPct;
  if (reading[Metric::kUtilPct] >= kSpinningUtilPct && power_w < spinning_below_w_ && !computes &&
      !(reading.ThermalShare() > 0) && !(reading.HardwareShare() > 0)) {
    if (spin_.readings == 0) {
      spin_util_sum_ = 0;
      spin_is_counted_ = reading[Metric::kTensorActivePct] >= 0 && reading[Metric::kDramActivePct] >= 0;
      // A hung process keeps its memory, and another job would not have the same.
      if (std::abs(memory_mib - work_memory_mib_) > 0.1 * work_memory_mib_) work_ = {};
    }
    spin_.Add(round, power_w);
    spin_util_sum_ += reading[Metric::kUtilPct] * round.DurationS();
    return;
  }
  const bool works = !reading.IsIdle() && (power_w >= spinning_below_w_ || computes);
  if (spin_.readings > 0) EndSpinning(works && !(std::abs(memory_mib - work_memory_mib_) > 0.1 * work_memory_mib_));
  if (!works) return;
  work_.Add(round, power_w);
  work_memory_mib_ = memory_mib;
}

void WasteWatch::EndSpinning(bool work_resumed) {
  constexpr double kFlatWithin = 0.06;
  constexpr double kLeastWorkS = 300;
  const Moments spin = std::exchange(spin_, {});
  if (spin.duration_s < kLeastSpellS || spin.readings < 3 || spin.Deviation() > kFlatWithin * spin.Mean()) return;
  const bool has_worked = work_.duration_s >= kLeastWorkS;
  if (has_worked && work_.Mean() < 1.8 * spin.Mean()) return;
  spells_.spinning.push_back({spin.when, spin.duration_s, spin_util_sum_ / spin.duration_s, spin.Mean(),
                              has_worked ? std::optional(work_.when.until) : std::nullopt,
                              has_worked ? work_.Mean() : 0, spin_is_counted_, work_resumed});
}

void WasteWatch::EndIdleness() {
  const Moments idle = std::exchange(idle_, {});
  if (idle.duration_s < kLeastSpellS) return;
  spells_.idle.push_back({idle.when, idle.duration_s});
  work_ = {};
}

void WasteWatch::EndBlock() {
  constexpr double kLowestMeanPct = 10;
  constexpr double kHighestMeanPct = 50;
  constexpr double kLeastDeviationPoints = 5;
  const Moments block = std::exchange(block_, {});
  if (block.Mean() < kLowestMeanPct || block.Mean() > kHighestMeanPct || block.Deviation() < kLeastDeviationPoints)
    return;
  if (spells_.ragged.empty() || spells_.ragged.back().when.until < block.when.from) {
    // A lone block is a job's start or end.
    if (!spells_.ragged.empty() && spells_.ragged.back().duration_s < 2 * kLeastSpellS) spells_.ragged.pop_back();
    spells_.ragged.push_back({block.when});
  }
  Spell& spell = spells_.ragged.back();
  spell.when.until = block.when.until;
  spell.duration_s += block.duration_s;
  spell.util_pct += (block.Mean() - spell.util_pct) * block.duration_s / spell.duration_s;
}

Spells WasteWatch::Finish() && {
  EndSpinning(/*work_resumed=*/false);
  EndIdleness();
  if (block_.readings >= kBlockReadings / 2) EndBlock();
  return std::move(spells_);
}

}  // namespace gputriage::ledger
