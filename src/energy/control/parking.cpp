#include "energy/control/parking.h"

#include <algorithm>

namespace gputriage::control {
namespace {

// Of what the governors allow, and of the target: the open instances should seldom need more than the knee's clock.
constexpr double kPackedShareOfGap = 0.8;
constexpr double kMostPackedShareOfTpot = 0.75;
constexpr double kClosingS = 5;
// For each instance that prompts keep busy, this many idle ones must cover the time that the others take to wake.
constexpr double kReadyPerBusy = 4;

// The fewest that carry the traffic at the knee's clock. Fewer would pay in voltage, and more in half-empty batches.
double InstancesNeeded(std::span<const InstanceObservation> instances, const Rung& knee, const FleetMood& mood,
                       double tpot_target_s) {
  const double most_gap_s =
      std::min(kMostPackedShareOfTpot * tpot_target_s, kPackedShareOfGap * mood.most_gap_s) / mood.pace;
  if (most_gap_s <= knee.decode_s) return INFINITY;
  double batches_s = 0;
  for (const InstanceObservation& instance : instances)
    batches_s += knee.DecodeS(instance.running, instance.context_tokens) - knee.decode_s;
  // The governor's rule for the gap, solved for the number of instances.
  return (mood.pace * mood.prompt_tokens_per_s * knee.prefill_s_per_token + batches_s / most_gap_s) /
         (1 - knee.decode_s / most_gap_s);
}

}  // namespace

double Parking::Arrange(std::span<const InstanceObservation> instances, const ClockLadder& ladder,
                        const FleetMood& mood, double tpot_target_s, double step_s, std::vector<Standing>& standings) {
  const auto all = static_cast<double>(instances.size());
  standings.assign(instances.size(), Standing::kOpen);
  if (mood.at_full_speed) {
    unparked_ = all;
    return 1;
  }
  // Instances open at once, and close slowly.
  const double needed = std::min(all, InstancesNeeded(instances, ladder.rungs[ladder.knee], mood, tpot_target_s));
  unparked_ = std::max(needed, std::lerp(std::min(unparked_, all), needed, std::min(1.0, step_s / kClosingS)));
  const double unparked = std::max(1.0, std::ceil(unparked_ - 0.01));
  double ready =
      1 + mood.caution + kReadyPerBusy * mood.prompt_tokens_per_s * ladder.rungs[kTopRung].prefill_s_per_token;
  for (std::size_t i = 0; i < instances.size(); ++i) {
    if (static_cast<double>(i) >= unparked) {
      standings[i] = Standing::kParked;
    } else if (instances[i].running + instances[i].waiting == 0 && --ready < 0) {
      standings[i] = Standing::kResting;
    }
  }
  return unparked / all;
}

}  // namespace gputriage::control
