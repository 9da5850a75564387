#include "energy/control/clock_control.h"

#include <algorithm>

namespace gputriage::control {
namespace {

constexpr double kRecentS = 1;
constexpr double kLastingS = 10;
constexpr double kMissMemoryS = 60;
constexpr double kMissesForNoBoldness = 0.01;  // all that the targets allow
constexpr double kLateMemoryS = 3600;
constexpr double kLateForNoSlack = 0.005;
// The start of a burst says nothing of how high it will go, so every instance gets ready.
constexpr double kSurge = 3;

}  // namespace

Activity ClockControl::Step(double step_s, std::span<const InstanceObservation> instances,
                            std::vector<InstanceCommand>& commands) {
  Activity activity;
  double gpus = 0;
  for (const InstanceObservation& instance : instances) {
    if (governors_.size() <= static_cast<std::size_t>(instance.id)) governors_.resize(instance.id + 1);
    auto& [size, governor] = governors_[instance.id];
    if (size != instance.gpus) {
      size = instance.gpus;
      if (!ladders_.contains(size)) ladders_[size] = MakeClockLadder(model_, size);
      governor.emplace(ladders_.at(size), settings_);
    }
    activity.Add(governor->Observe(instance, step_s));
    gpus += instance.gpus;
  }
  UpdateMood(activity, std::max(1.0, gpus), step_s);
  commands.clear();
  for (const InstanceObservation& instance : instances)
    commands.push_back(governors_[instance.id].second->Decide(mood_, step_s));
  return activity;
}

void ClockControl::UpdateMood(const Activity& activity, double gpus, double step_s) {
  const auto follow = [&](double& rate, double memory_s) {
    rate += (activity.prompt_tokens / step_s - rate) * std::min(1.0, step_s / memory_s);
  };
  follow(recent_tokens_per_s_, kRecentS);
  follow(lasting_tokens_per_s_, kLastingS);
  mood_.prompt_tokens_per_s_per_gpu = std::max(recent_tokens_per_s_, lasting_tokens_per_s_) / gpus;

  const double kept = std::max(0.0, 1 - step_s / kMissMemoryS);
  for (const auto count : {&Activity::finished, &Activity::late_first_tokens, &Activity::slow_requests}) {
    remembered_.*count = kept * (remembered_.*count) + activity.*count;
  }
  constexpr double kLeastRequests = 200;
  const double miss_share = std::max(remembered_.late_first_tokens, remembered_.slow_requests) /
                            std::max(kLeastRequests, remembered_.finished);
  // Traffic that once made first tokens late will again, so this is remembered for longer.
  const double long_kept = std::max(0.0, 1 - step_s / kLateMemoryS);
  long_late_ = long_kept * long_late_ + activity.late_first_tokens;
  long_finished_ = long_kept * long_finished_ + activity.finished;
  mood_.first_token_slack = std::max(0.0, 1 - long_late_ / std::max(kLeastRequests, long_finished_) / kLateForNoSlack);
  mood_.boldness = recent_tokens_per_s_ > kSurge * lasting_tokens_per_s_ + 1
                       ? 0
                       : std::max(0.0, 1 - miss_share / kMissesForNoBoldness);
}

}  // namespace gputriage::control
