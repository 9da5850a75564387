#include "ledger/freeze_watch.h"

#include <algorithm>
#include <utility>

namespace gputriage::ledger {
namespace {

constexpr double kStaleS = 600;
constexpr double kUtilSwingPoints = 50;
constexpr double kPowerSwingW = 100;
constexpr double kPowerSwingShare = 0.3;
constexpr double kTempRiseC = 10;
constexpr double kCloseToLimit = 0.9;
constexpr std::uint64_t kLivelyChanges = 20;
constexpr std::uint64_t kLeastHeldReadings = 3;
constexpr double kLeastHeldS = 10;

}  // namespace

void FreezeWatch::Follow(const telemetry::RoundReader& round, const telemetry::Reading& reading) {
  if (++readings_ == 2) seen_ = {.duration_s = when_.DurationS()};
  when_.until = round.When().until;
  seen_.duration_s += round.DurationS();
  const float level = reading[sensor_ == Metric::kPowerW ? Metric::kUtilPct : Metric::kPowerW];
  if (seen_.block_readings++ == 0) seen_.block = {level, level};
  seen_.block = {std::min(seen_.block.low, level), std::max(seen_.block.high, level)};
  seen_.block_s += round.DurationS();
  if (seen_.block_readings >= kLeastHeldReadings && seen_.block_s >= kLeastHeldS) {
    seen_.held = {std::fmin(seen_.held.low, seen_.block.high), std::fmax(seen_.held.high, seen_.block.low)};
    seen_.block_readings = 0;
    seen_.block_s = 0;
  }
  if (sensor_ != Metric::kPowerW) return;
  const float temp_c = reading[Metric::kTempC];
  seen_.coolest_c = std::fmin(seen_.coolest_c, temp_c);
  if (temp_c - seen_.coolest_c > seen_.rise_c.high - seen_.rise_c.low) seen_.rise_c = {seen_.coolest_c, temp_c};
  seen_.is_busy = seen_.is_busy && reading.IsBusy();
  seen_.is_near_limit = seen_.is_near_limit || value_ >= kCloseToLimit * reading[Metric::kPowerLimitW];
}

void FreezeWatch::End(bool has_moved) {
  using enum FrozenReading::Witness;
  if (seen_.duration_s < kLeastFrozenS) return;
  const bool of_power = sensor_ == Metric::kPowerW;
  const auto note = [&](FrozenReading::Witness witness, Range range) {
    freezes_.push_back({when_, {of_power, value_, seen_.duration_s, witness, range.low, range.high}, has_moved});
  };
  const double swing = seen_.held.high - seen_.held.low;
  if (swing >= (of_power ? kUtilSwingPoints : std::max(kPowerSwingW, kPowerSwingShare * seen_.held.high)))
    return note(of_power ? kLoadMoved : kPowerMoved, seen_.held);
  // A GPU at its cap can show the same whole number of watts for as long as it warms up.
  if (!of_power || value_ == std::round(value_)) return;
  if (seen_.rise_c.high - seen_.rise_c.low >= kTempRiseC && !seen_.is_near_limit) return note(kTempRose, seen_.rise_c);
  if (seen_.is_busy && seen_.duration_s >= kStaleS) note(kUsuallyVaries, {});
}

std::vector<Freeze> FreezeWatch::Finish() && {
  if (readings_ >= kLeastFrozenReadings) End(/*has_moved=*/false);
  if (changes_ < kLivelyChanges)
    std::erase_if(freezes_,
                  [](const Freeze& own) { return own.facts.witness == FrozenReading::Witness::kUsuallyVaries; });
  return std::move(freezes_);
}

}  // namespace gputriage::ledger
