#include "sources/job_output/error_keeper.h"

#include <algorithm>
#include <utility>

namespace gputriage::sources {
namespace {

constexpr int kStepsThatSuggestSurvival = 3;
// Python writes an error at once, and may keep this much of its printed lines until it exits.
constexpr std::size_t kPrintBufferBytes = 8192;
// A job's script and the site's epilogue print lines of their own after a crash.
constexpr int kShortEpilogueLines = 10;
constexpr int kLongEpilogueLines = 100;

}  // namespace

bool ErrorKeeper::Kept::IsDoubtful() const {
  const bool has_steps = after.steps >= kStepsThatSuggestSurvival;
  if (origin == Origin::kFatal) return has_steps && after.restarts;
  const int lines = origin == Origin::kCaught     ? 2
                    : origin == Origin::kUntraced ? kShortEpilogueLines
                                                  : 2 * kShortEpilogueLines;
  return has_steps || after.goes_on || after.succeeds || after.working_lines >= 2 || after.ordinary_lines >= lines;
}

bool ErrorKeeper::Kept::IsSurvived() const {
  // A job may go on stepping between the scheduler's signal and its kill.
  constexpr int kMostStepsOfGrace = 1000;
  if (Weighs() == Weight::kEnding && !after.restarts) return after.steps > kMostStepsOfGrace;
  if (after.steps >= kStepsThatSuggestSurvival && (origin <= Origin::kWarned || after.step_bytes > kPrintBufferBytes))
    return true;
  if (origin == Origin::kFatal) return false;
  const int lines = after.ordinary_lines + after.steps;
  if (origin <= Origin::kCaught)
    return after.succeeds || (after.goes_on && lines > 0) || after.ordinary_lines >= kLongEpilogueLines / 2;
  // A script may well say "Done" after its program has crashed, so that alone is not enough.
  return (after.goes_on && (after.succeeds || lines >= 3)) ||
         (origin == Origin::kUntraced && after.ordinary_lines >= kLongEpilogueLines);
}

void ErrorKeeper::Judge() {
  std::erase_if(kept_, [](const Kept& kept) { return kept.IsSurvived(); });
  for (Kept& kept : kept_) kept.error.may_be_survived = kept.error.may_be_survived || kept.IsDoubtful();
}

OutputError& ErrorKeeper::Add(std::size_t signature, Origin origin, bool is_chained, std::optional<int> rank) {
  const Weight weight = OutputSignatures()[signature].weight;
  const bool is_sure = origin > Origin::kWarned;
  const bool explains = is_sure && weight < Weight::kDeath;
  std::erase_if(kept_, [&](const Kept& kept) {
    if (kept.error.may_be_survived) return explains || kept.error.signature == signature;
    if (!explains || kept.Weighs() != Weight::kException) return false;
    // An exception that was handled gives way to the one that it led to, or that the program lived to raise.
    const bool lived_on = kept.after.ordinary_lines + kept.after.steps > 0;
    const bool is_outdone =
        origin >= Origin::kTopLevel && (weight == Weight::kCause || kept.error.signature == signature);
    return (is_chained && kept.error.first.rank == rank) || (kept.origin == Origin::kCaught && is_outdone) ||
           (kept.origin < Origin::kTopLevel && lived_on && weight != Weight::kTimeout);
  });
  // Errors that come together, such as a wrapper and what it wraps, share their fate.
  for (Kept& kept : kept_) {
    const bool is_fresh = !kept.error.may_be_survived && kept.after.ordinary_lines + kept.after.steps == 0;
    if (is_sure && is_fresh) origin = std::max(origin, std::min(kept.origin, Origin::kTopLevel));
    if (is_fresh || origin == Origin::kFatal) kept.origin = std::max(kept.origin, origin);
  }
  const auto same = std::ranges::find(kept_, signature, [](const Kept& kept) { return kept.error.signature; });
  if (same == kept_.end())
    return kept_.emplace_back(Kept{{.signature = signature, .may_be_survived = !is_sure}, origin}).error;
  if (is_sure) *same = {std::move(same->error), std::max(same->origin, origin)};
  return same->error;
}

void ErrorKeeper::Take(Sequel sequel) {
  constexpr int kMostLinesToReact = 3;
  if (sequel == Sequel::kNothing) return;
  for (Kept& kept : kept_) {
    Aftermath& after = kept.after;
    if (sequel == Sequel::kFails) {
      if (!kept.error.may_be_survived) kept.origin = Origin::kFatal;
    } else if (sequel == Sequel::kGoesOn && !after.goes_on && after.ordinary_lines <= kMostLinesToReact) {
      after.goes_on = true;
      after.ordinary_lines = 0;
    } else {
      ++after.ordinary_lines;
      after.working_lines += sequel == Sequel::kWorks ? 1 : 0;
      after.goes_on = after.goes_on || sequel == Sequel::kServes;
      after.succeeds = after.succeeds || sequel == Sequel::kServes || sequel == Sequel::kSucceeds;
    }
  }
  Judge();
}

void ErrorKeeper::TakeStep(const StepLine& step, std::size_t line_bytes, bool is_progress) {
  constexpr int kLeastStartUpLines = 5;
  const StepLine last = std::exchange(last_step_, step);
  // Another rank's line may come a step late.
  const bool goes_back = step.bar_total == last.bar_total && step.step + 1 < last.step;
  for (Kept& kept : kept_) {
    Aftermath& after = kept.after;
    after.restarts = after.restarts || goes_back || (after.steps == 0 && after.ordinary_lines >= kLeastStartUpLines);
    if (!is_progress && !after.restarts) continue;
    ++after.steps;
    after.step_bytes += step.bar_total > 0 ? kPrintBufferBytes : line_bytes;  // bars are not kept back
  }
  Judge();
}

bool ErrorKeeper::StandsBy(Weight weight) const {
  return std::ranges::any_of(kept_,
                             [&](const Kept& kept) { return kept.Weighs() == weight && !kept.error.may_be_survived; });
}

bool ErrorKeeper::WantsSequels() const {
  return std::ranges::any_of(kept_, [](const Kept& kept) { return kept.after.ordinary_lines <= kLongEpilogueLines; });
}

std::vector<OutputError> ErrorKeeper::Finish() && {
  std::vector<OutputError> errors;
  errors.reserve(kept_.size());
  for (Kept& kept : kept_) errors.push_back(std::move(kept.error));
  return errors;
}

}  // namespace gputriage::sources
