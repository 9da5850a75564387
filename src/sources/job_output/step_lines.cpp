#include "sources/job_output/step_lines.h"

#include "base/text.h"
#include "base/time_parser.h"
#include "io/number.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostSteps = 200'000;
// A clock in whole seconds says little of a shorter time.
constexpr double kLeastClockedS = 20;

double ElapsedS(std::string_view text) {
  double elapsed_s = 0;
  for (const std::string_view part : Split(text, ':')) elapsed_s = 60 * elapsed_s + io::ParseNumber(part).value_or(0);
  return elapsed_s;
}

}  // namespace

bool StepFollower::Take(std::string_view line) {
  static const Pattern numbered(R"((?i:iteration|step)[ =:]+(\d+))");
  static const Pattern stated(R"(per iteration \(ms\): *([\d.]+)|train_step_timing in s[:=] *([\d.]+))");
  static const Pattern bar(R"(\| *(\d+)/(\d+) \[([\d:]+)<)");
  static const Pattern stamp(R"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)");
  const Groups progress = bar.Find(line);
  if (Contains(line, "validat") || Contains(line, "Validat") || (progress && progress.Number(2) < bar_total_))
    return false;
  // Evaluation and loading have shorter bars than training has.
  if (progress && progress.Number(2) > bar_total_ && !has_stated_times_) *this = {};
  if (progress) bar_total_ = progress.Number(2);
  const std::int64_t step = (progress ? progress : numbered.Find(line)).Whole(1);
  // Each rank may print the same step, and each epoch starts its bar again.
  if (step <= std::exchange(last_step_, step)) return false;
  if (const Groups own = stated.Find(line)) {
    has_stated_times_ = true;
    Keep({step, own.Number(1) / 1000 + own.Number(2)});
  } else if (const auto date = progress ? std::nullopt : ParseTime(stamp.Find(line)[0]);
             !has_stated_times_ && (progress || date)) {
    const double clock_s = date ? ToSeconds(date->ns) : ElapsedS(progress[3]);
    const auto [earlier_step, earlier_s] = last_clock_.value_or(std::pair(step, clock_s));
    const bool is_measurable = step > earlier_step && clock_s - earlier_s >= kLeastClockedS;
    if (is_measurable) Keep({step, (clock_s - earlier_s) / static_cast<double>(step - earlier_step)});
    if (is_measurable || step <= earlier_step || clock_s < earlier_s) last_clock_ = {step, clock_s};
  }
  return true;
}

void StepFollower::Keep(StepTime step) {
  if (!steps_.empty() && step.step <= steps_.back().step) steps_.clear();  // the job started again
  if (steps_.size() == kMostSteps) {
    for (std::size_t i = 0; i < kMostSteps / 2; ++i)
      steps_[i] = {steps_[2 * i + 1].step, (steps_[2 * i].duration_s + steps_[2 * i + 1].duration_s) / 2};
    steps_.resize(kMostSteps / 2);
  }
  if (step.duration_s > 0 && step.duration_s < kSecondsPerDay) steps_.push_back(step);
}

}  // namespace gputriage::sources
