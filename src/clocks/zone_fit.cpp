#include "clocks/zone_fit.h"

#include <algorithm>

#include "clocks/agreement.h"
#include "clocks/zones.h"

namespace gputriage::clocks {
namespace {

constexpr double kFalseConfirmation = 0.01;
constexpr double kLeastShareOfBestOffset = 0.75;

struct Trial {
  TimeZone zone;
  std::vector<int> steps_east;  // at each witness
  Tally tally;
};

void AddWitness(Tally& tally, const Witness& witness, int steps_east) {
  tally.Add(*witness.mark, witness.own ? -steps_east : steps_east);
}

Trial TryZone(std::span<const Witness> witnesses, const TimeZone& zone) {
  Trial trial{.zone = zone};
  const auto offset_ns = [&](TimeNs local) { return local - trial.zone.ToUtc(local); };
  for (const Witness& witness : witnesses) {
    const TimeNs time = witness.mark->time;
    trial.steps_east.push_back(static_cast<int>(offset_ns(witness.own ? time : time + offset_ns(time)) / kStepNs));
    AddWitness(trial.tally, witness, trial.steps_east.back());
  }
  return trial;
}

Tally TryConstant(std::span<const Witness> witnesses, int steps_east) {
  Tally tally;
  for (const Witness& witness : witnesses) AddWitness(tally, witness, steps_east);
  return tally;
}

// Two zones are compared only where they differ.
bool Rivals(const Trial& other, const Trial& best, std::span<const Witness> witnesses) {
  Tally of_other;
  Tally of_best;
  std::optional<Interval> differing;
  std::size_t count = 0;
  for (std::size_t i = 0; i < witnesses.size(); ++i) {
    if (other.steps_east[i] == best.steps_east[i]) continue;
    AddWitness(of_other, witnesses[i], other.steps_east[i]);
    AddWitness(of_best, witnesses[i], best.steps_east[i]);
    const Interval moment{witnesses[i].mark->time, witnesses[i].mark->time};
    differing = moment.Spanning(differing.value_or(moment));
    ++count;
  }
  // Neighbours change their clocks some hours apart.
  if (!differing || (differing->DurationS() < kSecondsPerDay && 4 * count < witnesses.size())) return false;
  return of_other.Excess() >= 1 && 2 * of_other.Excess() > of_best.Excess();
}

ZoneFit Describe(const Trial& trial) {
  ZoneFit fit{.zone = trial.zone, .hits = trial.tally.hits};
  for (const int steps : trial.steps_east) {
    const double offset_h = static_cast<double>(steps) / kStepsPerHour;
    if (std::ranges::count(fit.offsets_h, offset_h) == 0) fit.offsets_h.push_back(offset_h);
  }
  return fit;
}

}  // namespace

std::optional<ZoneFit> FitZone(std::span<const Witness> witnesses) {
  if (witnesses.empty()) return std::nullopt;
  const auto [first, last] = std::ranges::minmax(witnesses, {}, [](const Witness& one) { return one.mark->time; });
  std::vector<Trial> trials;
  for (const TimeZone& zone : ZonesDuring(Interval{first.mark->time, last.mark->time}.Widened(kMostSteps * kStepNs)))
    trials.push_back(TryZone(witnesses, zone));
  if (trials.empty()) return std::nullopt;
  const Trial& best = *std::ranges::max_element(trials, {}, [](const Trial& trial) { return trial.tally.hits; });
  if (best.tally.Excess() <= 0 || std::ranges::all_of(best.steps_east, [](int steps) { return steps == 0; }) ||
      std::ranges::any_of(trials, [&](const Trial& other) { return Rivals(other, best, witnesses); }))
    return std::nullopt;
  for (int steps = -kMostSteps; steps <= kMostSteps; ++steps) {
    if (best.tally.Excess() < kLeastShareOfBestOffset * TryConstant(witnesses, steps).Excess()) return std::nullopt;
  }
  return Describe(best);
}

std::optional<ZoneFit> ConfirmZone(std::span<const Witness> witnesses, const TimeZone& zone) {
  const Trial trial = TryZone(witnesses, zone);
  if (trial.tally.Probability() > kFalseConfirmation || trial.tally.hits <= TryConstant(witnesses, 0).hits)
    return std::nullopt;
  for (int steps = -kMostSteps; steps <= kMostSteps; ++steps) {
    if (TryConstant(witnesses, steps).Excess() > 2 * trial.tally.Excess()) return std::nullopt;
  }
  return Describe(trial);
}

}  // namespace gputriage::clocks
