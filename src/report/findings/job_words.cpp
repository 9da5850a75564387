#include <fmt/core.h>

#include <string>

#include "base/text.h"
#include "report/findings/symptom_words.h"
#include "report/wording.h"

namespace gputriage::report {
namespace {

std::string DescribePlacing(const Finding& finding, const SlowJob& slow) {
  if (slow.placed == SlowJob::Placed::kByNodeList)
    return fmt::format("By the job's node list, with its ranks dealt out in order, rank {} ran on {}.",
                       slow.rank.value_or(0), finding.host);
  return fmt::format("By the {}, rank {} ran on {}.",
                     slow.placed == SlowJob::Placed::kByTable ? "table of ranks" : "trace", slow.rank.value_or(0),
                     PlaceOf(finding));
}

std::string DescribeTracedCost(const SlowJob& slow, double traced_gpu_hours) {
  if (slow.extrapolated_s) {
    return fmt::format(
        "The {} traced lost {:.2g} GPU-hours; the rest is extrapolated over {}, if those steps are typical.",
        FormatDuration(slow.traced_s), traced_gpu_hours, FormatDuration(*slow.extrapolated_s));
  }
  return fmt::format("The cost covers the {} traced. If they are typical, each day of this job loses {} GPU-hours.",
                     FormatDuration(slow.traced_s), WithThousands(traced_gpu_hours * kSecondsPerDay / slow.traced_s));
}

}  // namespace

FindingWords Tell(const Finding& finding, const SlowJob& slow) {
  const std::string verdict = slow.verdict.empty() ? "No single cause explains it." : slow.verdict;
  std::string why;
  if (slow.clock)
    why = fmt::format("{} ran at {:.0f} MHz, against {:.0f} MHz on the rest of its node.", PlaceOf(finding),
                      slow.clock->clock_mhz, slow.clock->node_clock_mhz);
  if (!finding.parts.empty()) why = TellSymptom(finding.parts.front()).message;

  FindingWords words{
      why.empty() ? verdict : (slow.is_lined_up ? "The slow worker: " : "This is consistent with: ") + why,
      slow.grounds};
  if (!why.empty()) words.evidence.insert(words.evidence.begin(), verdict);
  if (slow.slowdown)
    words.message =
        fmt::format("{} takes {:.2f} times as long as it could. {}", JobTitle(slow.job), *slow.slowdown, words.message);
  if (slow.placed != SlowJob::Placed::kNowhere) words.evidence.push_back(DescribePlacing(finding, slow));
  for (const std::string& other : slow.other_verdicts) words.evidence.push_back("Also: " + other);
  if (slow.traced_gpu_hours) words.evidence.push_back(DescribeTracedCost(slow, *slow.traced_gpu_hours));
  return words;
}

}  // namespace gputriage::report
