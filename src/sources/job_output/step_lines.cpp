#include "sources/job_output/step_lines.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "io/number.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostSteps = 50'000;
constexpr std::size_t kMostSeries = 64;
// A clock in whole seconds says little of a shorter time.
constexpr double kLeastClockedS = 20;

// The number that follows the word, after blanks, a colon or an equals sign.
std::optional<double> NumberAfter(std::string_view line, std::string_view word) {
  for (std::size_t at = line.find(word); at != std::string_view::npos; at = line.find(word, at + 1)) {
    const std::string_view rest = line.substr(std::min(line.size(), line.find_first_not_of(" :=", at + word.size())));
    if (!rest.empty() && IsDigit(rest[0]))
      return io::ParseNumber(rest.substr(0, rest.find_first_not_of("0123456789.")));
  }
  return std::nullopt;
}

std::int64_t AsStep(std::optional<double> number) { return std::llround(std::clamp(number.value_or(0), 0.0, 1e15)); }

// By the words in front of the count.
Work WorkOf(std::string_view label, bool is_bar) {
  static const Pattern evaluation(R"((?i)(^|[\s\[(:])(eval(uat\w+)?|val(id(at\w+)?)?|test(ing)?)([\s\]):]|$))");
  static const Pattern training(R"((?i)train|tuning|epoch|step|iter|loss)");
  static const Pattern other(R"((?i)[a-z]{2}ing\b|\b(map|filter|processed|inference|predict|generat))");
  const std::optional<std::string_view> evaluates = evaluation.Locate(label);
  // A training bar may show the last validation loss.
  if (evaluates && !Contains(label.substr(0, static_cast<std::size_t>(evaluates->data() - label.data())), "oss"))
    return Work::kEvaluation;
  return is_bar && other.Locate(label) && !training.Locate(label) ? Work::kOther : Work::kTraining;
}

// "| 10/100 [00:10<01:30, 1.0it/s]".
std::optional<StepLine> ReadBar(std::string_view line, std::size_t bar_end, std::size_t opening, std::size_t closing) {
  const std::string_view rate = line.substr(closing);
  const std::string_view label = line.substr(0, std::min(line.rfind("%|", bar_end), bar_end));
  const auto is_in = [](std::string_view text) { return [text](const char* part) { return Contains(text, part); }; };
  if (std::ranges::none_of(std::array{"it/s", "s/it", "batch", "step"}, is_in(rate)) ||
      std::ranges::any_of(std::array{"oading", "Fetching", "Capturing", "Sanity"}, is_in(label)))
    return std::nullopt;
  const std::string_view counts = line.substr(bar_end, opening - bar_end);
  StepLine read{AsStep(NumberAfter(counts, "|")), AsStep(NumberAfter(counts, "/"))};
  read.work = WorkOf(label, true);
  for (std::size_t start = opening + 1; start < closing;) {
    const std::size_t end = std::min(closing, line.find(':', start));
    read.elapsed_s = 60 * read.elapsed_s + io::ParseNumber(line.substr(start, end - start)).value_or(0);
    start = end + 1;
  }
  return read;
}

}  // namespace

std::optional<StepLine> ReadStepLine(std::string_view line) {
  const std::size_t closing = line.rfind('<');
  const std::size_t opening = closing == std::string_view::npos ? closing : line.rfind('[', closing);
  const std::size_t bar_end = opening == std::string_view::npos ? opening : line.rfind('|', opening);
  if (bar_end != std::string_view::npos && IsDigit(line[opening + 1])) return ReadBar(line, bar_end, opening, closing);
  for (const std::string_view word : {"iteration", "tep", "iter"}) {
    if (const std::optional<double> step = NumberAfter(line, word)) {
      const std::string_view label = line.substr(0, line.find(word));
      // Most lines have none of these, which spares them the patterns.
      const bool may_evaluate = Contains(label, "al") || Contains(label, "est") || Contains(label, "AL");
      return StepLine{.step = AsStep(step), .work = may_evaluate ? WorkOf(label, false) : Work::kTraining};
    }
  }
  return std::nullopt;
}

bool StepFollower::Take(const StepLine& read, std::string_view line, LineClock& clock) {
  if (read.work == Work::kEvaluation) TakeEvaluation("");
  const std::pair key(read.bar_total, read.work);
  if (series_.size() == kMostSeries && !series_.contains(key))
    series_.erase(std::ranges::min_element(series_, {}, [](const auto& entry) { return entry.second.total_s; }));
  Series& series = series_[key];
  const std::optional<StepMark> last = series.progress.last;
  if (last && read.step == series.step_in_epoch) return false;
  const std::optional<TimeNs> time = clock.TimeOf(line);
  if (last && read.step < series.step_in_epoch) {
    // Another rank's line came late, unless this is a new epoch or a restart.
    if (2 * read.step > series.step_in_epoch && !(time && last->time && ToSeconds(*time - *last->time) > 60))
      return false;
    series.clocked.reset();
    const bool is_new_epoch = read.bar_total > 0 ? 10 * series.step_in_epoch >= 9 * read.bar_total
                                                 : Contains(line, "poch") && 10 * read.step <= series.step_in_epoch;
    if (is_new_epoch)
      series.earlier_steps =
          AsStep(static_cast<double>(series.earlier_steps + std::max(read.bar_total, series.step_in_epoch)));
  }
  const bool is_progress = !last || read.step > series.step_in_epoch;
  series.step_in_epoch = read.step;
  const std::int64_t step = series.earlier_steps + read.step;
  series.progress.last = {step, time};
  if (read.work != Work::kTraining) return is_progress;
  // A larger batch takes longer for a reason.
  const double batch_size =
      NumberAfter(line, "global batch size").value_or(NumberAfter(line, "global_batch_size").value_or(0));
  if (std::exchange(series.batch_size, batch_size) != batch_size) series.progress.steps.clear();

  const std::optional<double> clock_s = read.bar_total > 0 ? std::optional(read.elapsed_s)
                                        : time             ? std::optional(ToSeconds(*time))
                                                           : std::nullopt;
  const std::optional<double> stated_ms = NumberAfter(line, "per iteration (ms)");
  const std::optional<double> stated_s = stated_ms ? *stated_ms / 1000 : NumberAfter(line, "train_step_timing in s");
  const double clocked_s = clock_s && series.clocked ? *clock_s - series.clocked->second : 0;
  if (stated_s) {
    const std::int64_t count = last ? std::max<std::int64_t>(1, step - last->step) : 1;
    const double pause_s = clocked_s - static_cast<double>(count) * *stated_s;
    series.Keep({step, count, *stated_s, pause_s > 2 ? pause_s : 0, time});
  } else if (clocked_s >= kLeastClockedS && step > series.clocked->first) {
    const std::int64_t count = step - series.clocked->first;
    series.Keep({step, count, clocked_s / static_cast<double>(count), 0, time});
  }
  if (clock_s && (stated_s || !series.clocked || clocked_s >= kLeastClockedS || clocked_s < 0))
    series.clocked = {step, *clock_s};
  return is_progress;
}

void StepFollower::TakeEvaluation(std::string_view line) {
  static const Pattern length(R"('eval_runtime': '?([\d.]+)|evaluate \.+: \([\d.]+, ([\d.]+))");
  const Groups stated = line.empty() ? Groups() : length.Find(line);
  for (auto& [key, series] : series_)
    series.evaluated_s = series.evaluated_s.value_or(0) + stated.Number(1) + stated.Number(2) / 1000;
}

void StepFollower::TakeCheckpoint(std::string_view line, LineClock& clock) {
  const std::optional<TimeNs> time = clock.TimeOf(line);
  for (auto& [key, series] : series_) {
    if (!series.progress.last) continue;
    series.saving = {series.progress.last->step, time ? time : series.progress.last->time};
    if (Contains(line, "uccessfully") || Contains(line, "Finished")) {
      series.progress.checkpoint = series.saving;
      series.progress.unsaved_s = 0;
    }
  }
}

Progress StepFollower::Finish() && {
  // Evaluation has bars too, but takes less of the time.
  const auto longest = std::ranges::max_element(series_, {}, [](const auto& entry) {
    return std::pair(entry.first.second == Work::kTraining, entry.second.total_s);
  });
  return longest == series_.end() ? Progress() : std::move(longest->second.progress);
}

void StepFollower::Series::Halve() {
  std::vector<StepTime>& steps = progress.steps;
  // Merged with steps, an evaluation would look like a stall.
  std::erase_if(steps, [](const StepTime& step) { return step.count == 0; });
  for (std::size_t i = 0; i < steps.size() / 2; ++i) {
    const StepTime earlier = steps[2 * i];
    StepTime both = steps[2 * i + 1];
    const double both_s = earlier.TotalS() + both.TotalS();
    both.count += earlier.count;
    both.pause_s += earlier.pause_s;
    both.duration_s = std::max(1e-9, (both_s - both.pause_s) / static_cast<double>(both.count));
    both.has_checkpoint = both.has_checkpoint || earlier.has_checkpoint;
    steps[i] = both;
  }
  steps.resize(steps.size() / 2);
}

// Takes out of the stretch what it took longer than the last, unless a checkpoint may explain the rest.
void StepFollower::Series::KeepEvaluationOf(StepTime& step) {
  const double stated_s = std::exchange(evaluated_s, std::nullopt).value_or(0);
  const double usual_s = progress.steps.empty() ? step.duration_s : progress.steps.back().duration_s;
  const auto count = static_cast<double>(step.count);
  const double excess_s = step.pause_s > 0 ? step.pause_s : count * (step.duration_s - usual_s);
  const double evaluation_s = saving && stated_s > 0 ? std::min(stated_s, excess_s) : excess_s;
  if (evaluation_s <= 0) return;
  if (step.pause_s > 0) {
    step.pause_s -= evaluation_s;
  } else {
    step.duration_s -= evaluation_s / count;
  }
  progress.steps.push_back({step.step, 0, usual_s, evaluation_s, step.time});
}

void StepFollower::Series::Keep(StepTime step) {
  if (step.duration_s <= 0 || step.TotalS() > 30 * kSecondsPerDay) return;
  if (progress.steps.size() >= kMostSteps) Halve();
  if (evaluated_s) KeepEvaluationOf(step);
  if (saving) {
    step.has_checkpoint = true;
    progress.checkpoint = std::exchange(saving, std::nullopt);
    progress.unsaved_s = 0;
  }
  progress.unsaved_s += step.TotalS() - step.pause_s;
  total_s += step.TotalS();
  progress.steps.push_back(step);
}

}  // namespace gputriage::sources
