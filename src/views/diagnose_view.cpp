#include "views/diagnose_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "report/render.h"
#include "telemetry/summary.h"
#include "views/diagnosis_page.h"
#include "views/job_sections.h"
#include "views/ledger_view.h"
#include "views/loss_summary.h"
#include "views/straggler_data.h"
#include "views/summary_data.h"
#include "views/summary_text.h"

namespace gputriage::views {
namespace {

using diagnose::Diagnosis;

// The checks that compare a GPU with its peers, of which a lone GPU or node has too few.
std::string ComparisonsLeftOpen(const std::vector<Check>& checks) {
  constexpr auto kComparisons = std::to_array<std::pair<Kind, std::string_view>>({{Kind::kClockDeficit, "low clocks"},
                                                                                  {Kind::kHotGpu, "hot GPUs"},
                                                                                  {Kind::kHotNode, "hot nodes"},
                                                                                  {Kind::kMissingGpu, "missing GPUs"}});
  std::vector<std::string> not_run;
  std::vector<std::string> in_part;
  for (const auto& [kind, subject] : kComparisons) {
    const auto check = std::ranges::find(checks, Name(kind), &Check::name);
    if (check != checks.end() && !check->collect.empty())
      (check->status == CheckStatus::kNotChecked ? not_run : in_part).emplace_back(subject);
  }
  const auto sentence = [](std::string_view lead, const std::vector<std::string>& subjects) {
    return subjects.empty() ? "" : fmt::format(" {}: {}.", lead, ListSome(subjects, subjects.size()));
  };
  return sentence("Not checked", not_run) + sentence("Checked only in part", in_part);
}

std::string Headline(const Diagnosis& diagnosis, const std::string& scope, const diagnose::Evidence& evidence) {
  const auto count = [&](auto matches) {
    return static_cast<std::size_t>(std::ranges::count_if(diagnosis.findings, matches));
  };
  const std::size_t problems = count(&Finding::NeedsAction);
  const std::size_t critical =
      count([](const Finding& finding) { return finding.NeedsAction() && finding.severity == Severity::kCritical; });
  const std::size_t silenced = count(&Finding::IsSilenced);
  const std::size_t hints =
      count([](const Finding& finding) { return !finding.IsSilenced() && finding.severity == Severity::kInfo; });
  const std::size_t over = diagnosis.findings.size() - problems - hints - silenced;
  std::string history =
      over > 0 ? fmt::format(" {} {} over.", Count(over, "earlier problem"), over == 1 ? "is" : "are") : "";
  if (silenced > 0)
    history += fmt::format(" {} {} silenced.", Count(silenced, "known problem"), silenced == 1 ? "is" : "are");
  if (problems > 0) {
    return fmt::format("{} found in {}.{}{}", Count(problems, "problem"), scope,
                       critical > 0 ? fmt::format(" {} {} critical.", critical, critical == 1 ? "is" : "are") : "",
                       history);
  }
  const auto is_failure = [](const Finding& finding) { return std::holds_alternative<JobFailure>(finding.symptom); };
  if (const std::size_t failed = count(is_failure); failed > 0)
    return fmt::format("{} failed, as told below. Nothing in {} shows that a node is at fault now.",
                       Count(failed, "job"), scope);
  if (std::ranges::all_of(diagnosis.checks,
                          [](const Check& check) { return check.status == CheckStatus::kNotChecked; }))
    return evidence.records.outputs.empty()
               ? fmt::format("Cannot tell: there is too little in {} for any check.", scope)
               : fmt::format("Cannot tell whether there is a failure in {}.", scope);
  const std::string_view verdict = !evidence.is_complete ? "Cannot tell whether all is well. No active problem shows in"
                                   : silenced > 0        ? "No other problem in"
                                   : over > 0            ? "No active problem in"
                                                         : "Nothing wrong found in";
  return fmt::format("{} {}.{}{}{}", verdict, scope,
                     evidence.fleet.empty() ? "" : ComparisonsLeftOpen(diagnosis.checks), history,
                     hints > 0 ? fmt::format(" See {} below.", Count(hints, "hint")) : "");
}

std::string WholeScope(const diagnose::Evidence& evidence, const telemetry::RunSummary& summary) {
  std::vector<std::string> parts;
  if (!evidence.fleet.empty()) parts.push_back(Scope(summary));
  if (!evidence.traced_jobs.empty()) parts.push_back(Count(evidence.traced_jobs.size(), "traced job"));
  if (!evidence.records.log.hosts.empty())
    parts.push_back("the kernel logs of " + Count(evidence.records.log.hosts.size(), "host"));
  if (!evidence.records.outputs.empty())
    parts.push_back("the output of " + Count(evidence.records.outputs.size(), "job"));
  if (evidence.faults.jobs.count > 0)
    parts.push_back((evidence.records.outputs.empty() ? "" : "the records of ") +
                    Count(evidence.faults.jobs.count, "job"));
  return parts.empty() ? "these files" : ListSome(parts);
}

std::string JobsByState(const faults::JobStatistics& jobs) {
  std::vector<std::string> states;
  for (const auto& [state, count] : jobs.by_state)
    states.push_back(WithThousands(static_cast<double>(count)) + " " + state);
  return states.empty() ? "" : fmt::format("The jobs are {}.", ListSome(states, states.size()));
}

// "Nothing wrong" is worth only as much as the checks that ran.
std::string Limits(const Diagnosis& diagnosis) {
  if (report::OutputCheckIfAlone(diagnosis.checks) != nullptr) return "";
  std::size_t not_run = 0;
  std::size_t in_part = 0;
  for (const Check& check : diagnosis.checks) {
    if (check.status == CheckStatus::kNotChecked) {
      ++not_run;
    } else if (!check.collect.empty()) {
      ++in_part;
    }
  }
  std::vector<std::string> parts;
  if (not_run > 0) parts.push_back(fmt::format("{} could not run on these logs", not_run));
  if (in_part > 0) parts.push_back(fmt::format("{} ran only in part", in_part));
  return parts.empty() ? "" : fmt::format("Of {}, {}.", Count(diagnosis.checks.size(), "check"), Join(parts, " and "));
}

// The JSON's keys, with the lists as plain text.
report::Object FindingRow(const Finding& finding) {
  report::Object row = report::Describe(finding);
  for (report::Member& member : row) {
    if (member.key == "job_ids") member.value = Join(finding.job_ids, " ");
    if (member.key == "evidence") member.value = Join(report::WordsOf(finding).evidence, " ");
  }
  std::erase_if(row, [](const report::Member& member) { return member.key == "merged_ids"; });
  return row;
}

}  // namespace

report::Table FindingsTable(const std::vector<Finding>& findings) {
  std::vector<report::Object> rows;
  rows.reserve(findings.size());
  for (const Finding& finding : findings) rows.push_back(FindingRow(finding));
  return report::TableOfObjects(FindingRow({}), rows);
}

report::View DiagnoseView(const diagnose::Evidence& evidence, const Diagnosis& diagnosis, bool with_page) {
  const telemetry::RunSummary summary = telemetry::Summarize(evidence.fleet);
  report::View view;
  view.command = "diagnose";
  view.title = "GPU diagnosis";
  view.answer = {Headline(diagnosis, WholeScope(evidence, summary), evidence),
                 LedgerSentence(diagnosis.books, evidence.prices)};
  std::ranges::move(LossSentences(diagnosis), std::back_inserter(view.answer));
  view.answer.insert(
      view.answer.end(),
      {evidence.fleet.empty() ? JobsByState(evidence.faults.jobs) : PowerAndHeat(summary), Limits(diagnosis)});
  std::erase(view.answer, "");
  view.findings = diagnosis.findings;
  view.checks = diagnosis.checks;

  report::Object figures = RunFigures(summary);
  std::erase_if(figures, [](const report::Member& member) { return member.key == "name"; });
  view.data.push_back({"summary", std::move(figures)});
  report::Array traced_jobs;
  for (const stragglers::JobAnalysis& job : evidence.traced_jobs) traced_jobs.emplace_back(JobFigures(job));
  view.data.push_back({"traced_jobs", std::move(traced_jobs)});
  AddJobs(evidence, diagnosis.books, view);
  view.data.push_back({"ledger", LedgerFigures(diagnosis.books, evidence.prices)});
  view.data.push_back({"loss", LossFigures(diagnosis)});
  AddFirstActions(diagnosis.findings, view);
  if (!with_page) return view;
  AddFleetPage(evidence, diagnosis, summary, view);
  report::Overview& overview = view.overview.value();
  const std::string scope = WholeScope(evidence, summary);
  const std::size_t nodes = overview.fleet.nodes.size();
  // An all-clear keeps its whole scope, so that it never seems to cover a node that only a record names.
  const bool is_brief = evidence.fleet.size() > 1 && std::ranges::any_of(diagnosis.findings, &Finding::NeedsAction);
  overview.headline = Headline(diagnosis, is_brief ? Count(nodes, "node") : scope, evidence);
  overview.remarks = {is_brief ? fmt::format("The evidence: {}.", scope) : "", Limits(diagnosis)};
  std::erase(overview.remarks, "");
  return view;
}

}  // namespace gputriage::views
