#include "views/job_ticket.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "base/text.h"
#include "model/output_signatures.h"
#include "report/findings/symptom_words.h"
#include "report/findings/words.h"
#include "report/wording.h"

namespace gputriage::views {
namespace {

// The job's own failure, or else its costliest problem.
const Finding* Foremost(const std::vector<Finding>& findings, const std::string& job) {
  const auto foremost = std::ranges::max_element(findings, {}, [&](const Finding& finding) {
    return std::tuple(std::holds_alternative<JobFailure>(finding.symptom), finding.severity != Severity::kInfo,
                      std::ranges::count(finding.job_ids, job) > 0, finding.gpu_hours_lost.value_or(0));
  });
  const bool counts =
      foremost != findings.end() && (foremost->severity != Severity::kInfo || foremost->kind == Kind::kJobFailed);
  return counts ? &*foremost : nullptr;
}

std::string Blame(const Finding& finding) {
  switch (finding.cause) {
    case Cause::kNone:
    case Cause::kUnknown:
      return "The evidence cannot tell whose fault that is.";
    case Cause::kWorkload:
    case Cause::kProgram:
      return "That lies with the job, not with its nodes.";
    default:
      return "That lies with the node, not with the job.";
  }
}

std::string TicketCost(const std::vector<Finding>& findings) {
  std::optional<double> gpu_hours;
  double money = 0;
  bool is_upper_bound = false;
  for (const Finding& finding : findings) {
    if (!finding.gpu_hours_lost) continue;
    gpu_hours = gpu_hours.value_or(0) + *finding.gpu_hours_lost;
    money += finding.cost.value_or(0);
    is_upper_bound = is_upper_bound || finding.basis == Basis::kUpperBound;
  }
  if (!gpu_hours) return "";
  return fmt::format("It lost {}{} GPU-hours{}.", is_upper_bound ? "at most " : "", report::Amount(*gpu_hours),
                     money > 0 ? fmt::format(", which cost {} at your prices", report::Amount(money)) : "");
}

}  // namespace

std::string JobTicket(std::string opening, const diagnose::Diagnosis& diagnosis, const diagnose::JobStory& story) {
  const Finding* finding = Foremost(diagnosis.findings, story.id);
  if (finding == nullptr)
    return opening + (diagnosis.conclusive ? " Nothing in the evidence shows a problem with it."
                                           : " The evidence is too little to tell whether all was well.");
  std::vector<std::string> sentences = {std::move(opening), report::WordsOf(*finding).message};
  for (const Finding& other : finding->coinciding)
    sentences.push_back(fmt::format("At that time, on {}: {}", other.host, report::WordsOf(other).message));
  const auto* failure = std::get_if<JobFailure>(&finding->symptom);
  sentences.push_back(failure == nullptr ? Blame(*finding) : "");
  // "An exception" alone tells the reader nothing.
  if (failure != nullptr && OutputSignatures()[failure->signature].weight == Weight::kException)
    sentences.push_back(report::TellSymptom(*finding).evidence.front() + ".");
  const std::string cost = TicketCost(diagnosis.findings);
  const double held_h = diagnosis.books.total.TotalS() / kSecondsPerHour;
  sentences.push_back(!cost.empty() ? cost
                      : held_h > 0  ? fmt::format("It had held {} GPU-hours.", report::Amount(held_h))
                                    : "Its cost is unknown without its record from sacct.");
  if (failure != nullptr) sentences.emplace_back(report::RetryAdvice(*finding, *failure));
  if (const std::vector<report::Step> action = report::ActionOf(*finding); !action.empty())
    sentences.push_back(action.front().text);
  std::erase(sentences, "");
  return Join(sentences, " ");
}

}  // namespace gputriage::views
