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
    case Cause::kWorkload:
      return "The fault is the program's.";
    case Cause::kHardware:
      return "The fault is the hardware's.";
    case Cause::kHost:
      return "The fault is the node's.";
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
  constexpr std::array kDeeds = {"", "did not time out", "never entered the collective",
                                 "waited in an earlier collective", "called another collective"};
  std::vector<std::string> ranks;
  for (const int rank : failure.suspects) ranks.push_back(std::to_string(rank));
  if (failure.suspicion == JobFailure::Suspicion::kElsewhere && ranks.size() == failure.waiting_ranks)
    return fmt::format("Ranks {} called different collectives.", ListSome(ranks, 8));
  return fmt::format(
      "{} {}{} {}, unlike the others.", ranks.size() == 1 ? "Rank" : "Ranks", ListSome(ranks, 8),
      failure.seat.host.empty()
          ? ""
          : ", on " +
                PlaceOf(Printable(failure.seat.host), finding.coinciding.empty() ? finding.gpu : failure.seat.gpu) +
                ",",
      kDeeds.at(static_cast<std::size_t>(failure.suspicion)));
}

std::string DescribeEnd(const Finding& finding, const JobFailure& failure) {
  const OutputSignature& signature = OutputSignatures()[failure.signature];
  const std::string who = failure.jobs > 1      ? Count(failure.jobs, "job")
                          : failure.job.empty() ? "The job of " + Printable(failure.line.file)
                                                : "Job " + Printable(failure.job);
  const bool is_ending = signature.weight == Weight::kEnding;
  if (is_ending && failure.waited_s > 0)
    return fmt::format("{} logged no step for {}, and then ended at {}.", who, FormatDuration(failure.waited_s),
                       signature.name);
  const std::string place =
      finding.host.empty() && finding.cause == Cause::kNetwork ? Printable(failure.seat.host) : PlaceOf(finding);
  return fmt::format("{} {} {}{}.", who, is_ending ? "ended at" : "died of", signature.name,
                     place.empty() || !failure.suspects.empty() || !finding.coinciding.empty() ? "" : " on " + place);
}

}  // namespace

std::string_view RetryAdvice(const Finding& finding, const JobFailure& failure) {
  // In the order of Retry.
  constexpr std::array kRetries = {"A retry can help.", "A retry can help on other nodes.",
                                   "A retry will fail the same way.", "Whether a retry can help is unknown."};
  Retry retry = OutputSignatures()[failure.signature].retry;
  if (failure.suspicion == JobFailure::Suspicion::kElsewhere) retry = Retry::kFailsAgain;
  if (finding.cause == Cause::kUnknown) retry = Retry::kMayHelp;
  if ((failure.is_killed_by_fault || !finding.coinciding.empty()) && finding.cause != Cause::kProgram &&
      finding.cause != Cause::kWorkload)
    retry = Retry::kHelpsElsewhere;
  return kRetries.at(static_cast<std::size_t>(retry));
}

FindingWords Tell(const Finding& finding, const JobFailure& failure) {
  std::vector<std::string> sentences = {DescribeEnd(finding, failure)};
  if (!failure.suspects.empty()) sentences.push_back(DescribeSuspects(finding, failure));
  sentences.emplace_back(WhoseFault(finding.cause));
  FindingWords words{Join(sentences, " "),
                     {fmt::format("Line {} of {} says {}", failure.line.number, Printable(failure.line.file),
                                  Quotation(failure.line.text))}};
  std::vector<std::string>& evidence = words.evidence;
  if (failure.line.rank && failure.jobs == 1 && OutputSignatures()[failure.signature].weight != Weight::kTimeout &&
      OutputSignatures()[failure.signature].weight < Weight::kEcho)
    evidence.push_back(
        fmt::format("The line is of rank {}{}.", *failure.line.rank,
                    failure.seat.host.empty() || failure.is_seated_by_node_list || finding.cause == Cause::kNetwork
                        ? ""
                        : ", on " + PlaceOf(Printable(failure.seat.host), failure.seat.gpu)));
  if (failure.is_killed_by_fault && finding.coinciding.empty())
    evidence.emplace_back("The kernel log has a fault on its node at that time, which explains the line.");
  if (failure.waiting_ranks > 0)
    evidence.push_back(fmt::format("{} timed out, after waiting for {}.", Count(failure.waiting_ranks, "rank"),
                                   FormatDuration(failure.waited_s)));
  if (failure.is_seated_by_node_list && !finding.host.empty() && finding.coinciding.empty())
    evidence.emplace_back("The node comes from the job's node list, with its ranks dealt out in order.");
  if (failure.hosts.size() > 1)
    evidence.push_back(fmt::format("Such lines name {}.", Printable(ListSome(failure.hosts, 8))));
  if (finding.host.empty() && finding.cause == Cause::kHardware)
    evidence.emplace_back("The output does not say on which node. sacct's output, or NCCL_DEBUG=INFO, would.");
  if (failure.checkpoint_step)
    evidence.push_back(fmt::format("Its last checkpoint was at step {}, {} before it stopped.",
                                   WithThousands(static_cast<double>(*failure.checkpoint_step)),
                                   FormatDuration(failure.unsaved_s)));
  evidence.emplace_back(RetryAdvice(finding, failure));
  return words;
}

FindingWords Tell(const Finding& finding, const SlowerSteps& slower) {
  const double times = slower.after_s / slower.before_s;
  const std::string step = WithThousands(static_cast<double>(slower.step));
  FindingWords words{
      slower.recovered_step
          ? fmt::format("The steps of job {} took {:.2f} times as long from step {} to {}.", Printable(slower.job),
                        times, step, WithThousands(static_cast<double>(*slower.recovered_step)))
          : fmt::format("The steps of job {} have taken {:.2f} times as long since step {}.", Printable(slower.job),
                        times, step),
      {fmt::format("A step took {:.3g} s before, and then {:.3g} s for {}.", slower.before_s, slower.after_s,
                   FormatDuration(slower.duration_s))}};
  if (finding.coinciding.empty())
    words.evidence.emplace_back("Longer sequences, or a change in the program, would look the same.");
  return words;
}

FindingWords Tell(const Finding& /*finding*/, const PeriodicStalls& stalls) {
  return {fmt::format("Job {} stalls for {} every {} steps{}, which is {} of its time.", Printable(stalls.job),
                      FormatDuration(stalls.stall_s), WithThousands(stalls.every_steps),
                      stalls.are_checkpoints ? " to write a checkpoint" : "", Percent(stalls.share)),
          {fmt::format("Its output shows {}.", Count(stalls.count, "such stall"))}};
}

FindingWords Tell(const Finding& finding, const FailingJobs& failing) {
  return {fmt::format("{} of {} failed on {}, far more than chance allows.", failing.failed,
                      Count(failing.ended, "job"), finding.host),
          {fmt::format("They were of {}. On other nodes, {} of such jobs fail.", Count(failing.users, "user"),
                       Percent(failing.usual_share)),
           "No log that was given says why."}};
}

}  // namespace gputriage::report
