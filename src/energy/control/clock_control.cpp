#include "energy/control/clock_control.h"

#include <algorithm>

namespace gputriage::control {
namespace {

constexpr double kRecentS = 1;
constexpr double kLastingS = 12;
constexpr double kUsualS = 300;
constexpr double kPaceMemoryS = 60;
// A rise is seen late, so it is taken to be this many times what has shown.
constexpr double kRiseExpected = 1.75;
// Recent over lasting traffic. Such a start says nothing of how high it will go, so every instance gets ready.
constexpr double kSurge = 7;
// Lasting over usual traffic. A burst may yet need all the time that first tokens have.
constexpr double kBurst = 1.5;
constexpr double kGapShareInBurst = 0.65;

// Shares of a target, with an empty budget and a full one. The rule for the gap counts the waiting prompts twice over,
// so its share can pass 1.
constexpr std::pair kBacklogShares = {0.3, 0.45};
constexpr std::pair kGapShares = {0.9, 2.0};
constexpr double kShareWhenMostCautious = 0.15;
// As this much of the token target's allowance is used, the least clock rises to the knee.
constexpr std::pair kFloorRises = {0.1, 0.3};
// Pacing trades first tokens for gaps, so it stops where the former have used this much more of their allowance.
constexpr double kMostLeadToPace = 0.1;
constexpr double kRequestsToRuleOutGaps = 250;

double Allowed(const LateBudget& budget, std::pair<double, double> shares, double target_s) {
  return std::lerp(shares.first, shares.second, budget.Boldness()) *
         std::lerp(1.0, kShareWhenMostCautious, budget.Caution()) * target_s;
}

}  // namespace

InstanceGovernor& ClockControl::GovernorOf(const InstanceObservation& instance) {
  if (governors_.size() <= static_cast<std::size_t>(instance.id)) governors_.resize(instance.id + 1);
  auto& [size, governor] = governors_[instance.id];
  if (governor && size == instance.gpus) return *governor;
  size = instance.gpus;
  if (!ladders_.contains(size)) ladders_[size] = MakeClockLadder(model_, size);
  return governor.emplace(ladders_.at(size), settings_);
}

Activity ClockControl::Step(double step_s, std::span<const InstanceObservation> instances,
                            std::vector<InstanceCommand>& commands) {
  commands.clear();
  if (instances.empty()) return {};
  Work work;
  double gpus = 0;
  for (const InstanceObservation& instance : instances) {
    GovernorOf(instance).Observe(instance, step_s, work);
    gpus += instance.gpus;
  }
  Remember(work, step_s);
  UpdateMood();
  if (settings_.parks) {
    gpus *= parking_.Arrange(instances, ladders_.at(instances.front().gpus), mood_, settings_.targets.tpot_p99_s,
                             step_s, standings_);
  } else {
    standings_.assign(instances.size(), Standing::kOpen);
  }
  for (std::size_t i = 0; i < instances.size(); ++i) {
    const double share = standings_[i] == Standing::kParked ? 0 : instances[i].gpus / gpus;
    commands.push_back(
        GovernorOf(instances[i]).Decide(mood_, standings_[i], share * mood_.prompt_tokens_per_s, step_s));
  }
  return work.activity;
}

void ClockControl::Remember(const Work& work, double step_s) {
  const Activity& activity = work.activity;
  const auto follow = [&](double& rate, double memory_s) {
    rate += (activity.offered_prompt_tokens / step_s - rate) * std::min(1.0, step_s / memory_s);
  };
  follow(recent_tokens_per_s_, kRecentS);
  follow(lasting_tokens_per_s_, kLastingS);
  follow(usual_tokens_per_s_, kUsualS);
  if (work.busy_s > 0) {
    const double kept = std::max(0.0, 1 - step_s / kPaceMemoryS);
    busy_s_ = kept * busy_s_ + work.busy_s;
    modelled_busy_s_ = kept * modelled_busy_s_ + work.modelled_busy_s;
  }
  first_tokens_.Add(activity.first_tokens, activity.late_first_tokens, step_s);
  gaps_.Add(activity.requests_with_gaps, activity.slow_requests, step_s);
  finished_ += activity.finished;
  has_seen_a_gap_ |= activity.requests_with_gaps > 0 || activity.output_tokens > activity.first_tokens;
}

// Scoring and classifying have no gaps between tokens, so the budget for those would never earn any trust.
bool ClockControl::ServesOnlySingleTokens() const { return !has_seen_a_gap_ && finished_ >= kRequestsToRuleOutGaps; }

void ClockControl::UpdateMood() {
  const serving::LatencyTargets& targets = settings_.targets;
  const bool in_burst = lasting_tokens_per_s_ > kBurst * usual_tokens_per_s_;
  const bool surges = recent_tokens_per_s_ > kSurge * lasting_tokens_per_s_ + 1;
  mood_.prompt_tokens_per_s =
      lasting_tokens_per_s_ + kRiseExpected * std::max(0.0, recent_tokens_per_s_ - lasting_tokens_per_s_);
  mood_.pace = std::clamp(busy_s_ / modelled_busy_s_, 0.5, 2.0);
  mood_.most_backlog_s = Allowed(first_tokens_, kBacklogShares, targets.ttft_p99_s);
  mood_.most_gap_s = Allowed(gaps_, kGapShares, targets.tpot_p99_s) * (in_burst ? kGapShareInBurst : 1);
  // A long prompt that finds a low clock has stalled its neighbours before the clock can rise.
  const double lateness =
      std::clamp((gaps_.Used() - kFloorRises.first) / (kFloorRises.second - kFloorRises.first), 0.0, 1.0);
  mood_.least_share_of_knee = (1 - gaps_.Boldness()) * lateness + 2 * gaps_.Caution();
  const bool has_gaps = !ServesOnlySingleTokens();
  // Where nobody is using the fleet, the first request will be a surge.
  if (usual_tokens_per_s_ < 1 || !has_gaps) {
    mood_.most_gap_s = targets.tpot_p99_s;
    mood_.least_share_of_knee = 0;
  }
  mood_.caution = std::max(first_tokens_.Caution(), has_gaps ? gaps_.Caution() : 0);
  mood_.at_full_speed = surges || HasFallenBack();
  mood_.may_pace = has_gaps && first_tokens_.Used() <= gaps_.Used() + kMostLeadToPace;
}

std::vector<double> ClockControl::Learnt() const {
  std::vector<double> learnt = {busy_s_, modelled_busy_s_};
  for (const LateBudget::Learnt& budget : {first_tokens_.Save(), gaps_.Save()})
    learnt.insert(learnt.end(), budget.begin(), budget.end());
  return learnt;
}

void ClockControl::Resume(const std::vector<double>& learnt) {
  if (learnt.size() != Learnt().size() || !(learnt[0] > 0 && learnt[1] > 0)) return;
  busy_s_ = learnt[0];
  modelled_busy_s_ = learnt[1];
  first_tokens_.Resume({learnt[2], learnt[3], learnt[4], learnt[5]});
  gaps_.Resume({learnt[6], learnt[7], learnt[8], learnt[9]});
}

}  // namespace gputriage::control
