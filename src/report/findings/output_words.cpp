#include <fmt/core.h>

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "model/output_signatures.h"
#include "report/findings/symptom_words.h"

namespace gputriage::report {
namespace {

std::string_view WhoseFault(Cause cause) {
  switch (cause) {
    case Cause::kProgram:
      return "The fault is the program's.";
    case Cause::kHardware:
      return "The fault is the hardware's.";
    case Cause::kNetwork:
      return "The fault is the network's.";
    case Cause::kSoftware:
      return "The fault is in the node's software or settings.";
    case Cause::kScheduler:
      return "The scheduler ended it.";
    default:
      return "The output cannot tell whose fault it was.";
  }
}

std::string DescribeSuspects(const Finding& finding, const JobFailure& failure) {
  constexpr std::array kDeeds = {"", "did not time out", "waited in an earlier collective",
                                 "called another collective"};
  std::vector<std::string> ranks;
  for (const int rank : failure.suspects) ranks.push_back(std::to_string(rank));
  return fmt::format("{} {}{} {}, unlike the others.", ranks.size() == 1 ? "Rank" : "Ranks", ListSome(ranks, 8),
                     finding.host.empty() ? "" : ", on " + PlaceOf(finding) + ",",
                     kDeeds.at(static_cast<std::size_t>(failure.suspicion)));
}

}  // namespace

FindingWords Tell(const Finding& finding, const JobFailure& failure) {
  // In the order of Retry.
  constexpr std::array kRetries = {"A retry can help.", "A retry can help on other nodes.",
                                   "A retry will fail the same way.", "Whether a retry can help is unknown."};
  const OutputSignature& signature = OutputSignatures()[failure.signature];
  const std::string who = failure.jobs > 1      ? Count(failure.jobs, "job")
                          : failure.job.empty() ? "The job of " + Printable(failure.file)
                                                : "Job " + failure.job;
  const bool has_suspects = !failure.suspects.empty();
  FindingWords words{
      fmt::format("{} {} {}{}. {}", who, signature.weight == Weight::kEnding ? "ended at" : "died of", signature.name,
                  finding.host.empty() || has_suspects ? "" : " on " + PlaceOf(finding),
                  has_suspects ? DescribeSuspects(finding, failure) : std::string(WhoseFault(finding.cause))),
      {fmt::format("Line {} of {} says {}", failure.line.number, Printable(failure.file),
                   Quotation(failure.line.text))}};
  std::vector<std::string>& evidence = words.evidence;
  if (failure.is_killed_by_fault)
    evidence.emplace_back("The kernel log has a fault on its node at that time, which explains the line.");
  if (failure.waiting_ranks > 0)
    evidence.push_back(fmt::format("{} timed out, after waiting for {}.", Count(failure.waiting_ranks, "rank"),
                                   FormatDuration(failure.waited_s)));
  if (failure.hosts.size() > 1)
    evidence.push_back(fmt::format("Such lines name {}.", Printable(ListSome(failure.hosts, 8))));
  if (finding.host.empty() && finding.cause == Cause::kHardware)
    evidence.emplace_back("The output does not say on which node. sacct's output, or NCCL_DEBUG=INFO, would.");
  evidence.emplace_back(
      kRetries.at(static_cast<std::size_t>(failure.is_killed_by_fault ? Retry::kHelpsElsewhere : signature.retry)));
  return words;
}

FindingWords Tell(const Finding& /*finding*/, const SlowerSteps& slower) {
  return {fmt::format("The steps of job {} have taken {:.2f} times as long since step {}.", Printable(slower.job),
                      slower.after_s / slower.before_s, WithThousands(static_cast<double>(slower.step))),
          {fmt::format("A step took {:.3g} s before, and {:.3g} s for the {} since.", slower.before_s, slower.after_s,
                       FormatDuration(slower.duration_s)),
           "A larger batch or longer sequences would look the same."}};
}

}  // namespace gputriage::report
