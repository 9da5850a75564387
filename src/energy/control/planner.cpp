#include "energy/control/planner.h"

#include <algorithm>
#include <cmath>

namespace gputriage::control {
namespace {

constexpr std::size_t kQuietWindows = 3;
// Of the week's peak. A spike comes faster than a server boots, so this much stays on however quiet it is.
constexpr double kShareOfPeakKept = 0.5;
// Real lengths vary more than the capacity's trial assumes, and the model may flatter the engine.
constexpr double kDistrust = 1.25;

}  // namespace

Planner::Planner(serving::Profile model, const PlannerSettings& settings, Pool initial)
    : model_(std::move(model)),
      settings_(settings),
      forecast_(settings.boot_s),
      pool_(initial),
      most_instances_(settings.most_gpus / std::max(1, initial.gpus_per_instance)) {}

int Planner::Whole(double instances) const {
  return static_cast<int>(std::ceil(std::max(1.0, std::min<double>(instances, most_instances_))));
}

void Planner::Grow(double instances) {
  if (Whole(instances) <= pool_.instances) return;
  recent_wishes_.assign(1, pool_.instances = Whole(instances));
}

void Planner::Step(const Activity& activity, bool targets_are_missed, double step_s) {
  if (forecast_.Add(activity, step_s)) Plan();
  if (settings_.fixed_margin || !capacity_) return;
  // A boot is slow enough without waiting for the window's end.
  Grow(targets_are_missed ? most_instances_ : margin_ * kDistrust * capacity_->InstancesFor(forecast_.Now()));
}

void Planner::Plan() {
  const double prompt_tokens = forecast_.MeanPromptTokens();
  const double output_tokens = forecast_.MeanOutputTokens();
  if (!capacity_ || !capacity_->SuitsLengths(prompt_tokens, output_tokens))
    capacity_.emplace(model_, settings_.targets, pool_.gpus_per_instance, prompt_tokens, output_tokens);
  margin_ = settings_.fixed_margin ? *settings_.fixed_margin : forecast_.Margin();
  const Demand expected = forecast_.Peaks().back().Times(margin_);
  double instances = capacity_->InstancesFor(expected);
  if (!settings_.fixed_margin) {
    Demand week;
    for (const Demand& peak : forecast_.Peaks()) week = week.AtLeast(peak);
    instances = kDistrust * capacity_->InstancesFor(
                                expected.AtLeast(forecast_.OnEarlierDays()).AtLeast(week.Times(kShareOfPeakKept)));
    // Until a day is known, the fleet's size is the only word on its peak.
    if (!forecast_.KnowsADay()) instances = std::max(instances, kShareOfPeakKept * most_instances_);
  }
  // Up at once, and down only after some quiet windows.
  recent_wishes_.push_back(Whole(instances));
  if (recent_wishes_.size() > kQuietWindows) recent_wishes_.pop_front();
  const int highest = std::ranges::max(recent_wishes_);
  if (highest > pool_.instances || recent_wishes_.size() == kQuietWindows) pool_.instances = highest;
}

void Planner::Recall(const std::vector<Demand>& past) {
  for (const Demand& peak : past) forecast_.AddWindow(peak);
}

std::vector<double> Planner::Learnt() const {
  std::vector<double> learnt;
  learnt.reserve(2 * forecast_.Peaks().size());
  for (const Demand& peak : forecast_.Peaks())
    learnt.insert(learnt.end(), {peak.prompt_tokens_per_s, peak.output_tokens_per_s});
  return learnt;
}

void Planner::Resume(const std::vector<double>& learnt) {
  for (std::size_t i = 0; i + 1 < learnt.size(); i += 2) forecast_.AddWindow({learnt[i], learnt[i + 1]});
}

}  // namespace gputriage::control
