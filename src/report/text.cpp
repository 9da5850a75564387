#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/render.h"
#include "report/terminal.h"
#include "report/wording.h"

namespace gputriage::report {
namespace {

constexpr std::size_t kFindingsShown = 10;

Ink InkOf(Severity severity) {
  return severity == Severity::kCritical ? Ink::kRed : severity == Severity::kWarning ? Ink::kYellow : Ink::kCyan;
}

void PrintSteps(std::string lead, const std::vector<Step>& steps, Terminal& terminal) {
  for (const Step& step : steps) {
    if (step.is_command) {
      terminal.Unbroken(lead + "$ ", step.text, Ink::kDim, Ink::kCyan);
    } else {
      terminal.Wrap(lead, step.text, Ink::kDim);
    }
    lead.assign(lead.size(), ' ');
  }
}

void PrintFinding(const Finding& finding, std::size_t rank, Terminal& terminal) {
  const std::string label = fmt::format("{:>2}. [{}{}] ", rank, StandingOf(finding),
                                        finding.change == Change::kNew        ? ", new"
                                        : finding.change == Change::kReturned ? ", returned"
                                                                              : "");
  const FindingWords words = WordsOf(finding);
  // A load test's verdict and a trace's are written without their host.
  const bool lacks_host = !finding.host.empty() &&
                          (finding.kind == Kind::kBurnFailed ||
                           (std::holds_alternative<SlowJob>(finding.symptom) && finding.remedy == Remedy::kStated));
  terminal.Gap();
  terminal.Wrap(label, lacks_host ? finding.host + ": " + words.message : words.message,
                finding.Status() != State::kActive ? Ink::kDim : InkOf(finding.severity), Ink::kBold);
  for (const std::string& evidence : words.evidence) terminal.Wrap("    - ", evidence, Ink::kDim);
  terminal.Wrap("    When:   ", PeriodOf(finding), Ink::kDim);
  terminal.Wrap("    Jobs:   ", ListSome(finding.job_ids, 8), Ink::kDim);
  terminal.Wrap("    Cost:   ", CostOf(finding), Ink::kDim);
  PrintSteps("    Action: ", ActionOf(finding), terminal);
}

void PrintFindings(const std::vector<Finding>& findings, Terminal& terminal) {
  const std::size_t shown = std::min(findings.size(), kFindingsShown);
  for (std::size_t i = 0; i < shown; ++i) PrintFinding(findings[i], i + 1, terminal);
  if (shown == findings.size()) return;
  terminal.Gap();
  terminal.Wrap("", fmt::format("... and {} ({}); see --json or --html.",
                                Count(findings.size() - shown, "more finding"), TallySeverities(findings, shown)));
}

bool IsForTerminal(const Block& block) {
  const auto* table = std::get_if<Table>(&block);
  return table != nullptr ? table->terminal_rows > 0 && !FilledColumns(*table).empty()
                          : std::holds_alternative<Paragraph>(block);
}

void PrintSection(const Section& section, Terminal& terminal) {
  bool first = true;
  for (const Block& block : section.blocks) {
    if (!IsForTerminal(block)) continue;
    terminal.Heading(first ? section.title : "");
    first = false;
    if (const auto* paragraph = std::get_if<Paragraph>(&block)) PrintSteps("  ", ProseSteps(paragraph->text), terminal);
    if (const auto* table = std::get_if<Table>(&block)) terminal.Print(*table);
  }
}

void PrintGaps(std::string_view heading, const std::vector<const Check*>& checks, Terminal& terminal) {
  if (!checks.empty()) terminal.Heading(heading);
  for (std::size_t i = 0; i < checks.size(); ++i) {
    const Check& check = *checks[i];
    terminal.Wrap("  - ", Spaced(check.name) + (check.detail.empty() ? "" : ": " + check.detail));
    const bool next_has_same_command = i + 1 < checks.size() && checks[i + 1]->collect == check.collect;
    if (!next_has_same_command) PrintSteps("    ", CollectSteps(check.collect), terminal);
  }
}

// Whoever brings only a job's output asks about that job, and needs no list of what a fleet's logs would show.
void PrintOutputCheck(const Check& check, Terminal& terminal) {
  terminal.Gap();
  if (!check.collect.empty() || check.status == CheckStatus::kPassed) terminal.Wrap("", check.detail);
  terminal.Wrap("", "No node was checked. To learn more, add the logs and records that gputriage collect gathers.");
}

void PrintChecks(const std::vector<Check>& checks, Terminal& terminal) {
  if (const Check* alone = OutputCheckIfAlone(checks)) return PrintOutputCheck(*alone, terminal);
  std::vector<std::string> passed;
  std::vector<const Check*> partial;
  std::vector<const Check*> unchecked;
  for (const Check& check : checks) {
    if (check.status == CheckStatus::kNotChecked) {
      unchecked.push_back(&check);
    } else if (!check.collect.empty()) {
      partial.push_back(&check);
    } else if (check.status == CheckStatus::kPassed) {
      passed.push_back(Spaced(check.name));
    }
  }
  if (!passed.empty()) terminal.Heading("Checked, nothing found");
  terminal.Wrap("  ", Join(passed, ", "));
  PrintGaps("Checked in part", partial, terminal);
  PrintGaps("Not checked", unchecked, terminal);
}

}  // namespace

const Check* OutputCheckIfAlone(const std::vector<Check>& checks) {
  const auto own = std::ranges::find(checks, "job_output", &Check::name);
  const auto ran_too = [&](const Check& check) { return &check != &*own && check.status != CheckStatus::kNotChecked; };
  return own == checks.end() || std::ranges::any_of(checks, ran_too) ? nullptr : &*own;
}

std::string RenderText(const View& view, const TerminalStyle& style) {
  Terminal terminal(style);
  if (!view.answer.empty()) terminal.Wrap("", view.answer.front(), Ink::kPlain, Ink::kBold);
  PrintSteps("", AnswerSteps(view), terminal);
  const auto print_sections = [&](bool leading) {
    for (const Section& section : view.sections) {
      if (!section.page_only && section.leads == leading) PrintSection(section, terminal);
    }
  };
  print_sections(true);
  PrintFindings(view.findings, terminal);
  print_sections(false);
  PrintChecks(view.checks, terminal);
  if (!view.provenance.assumptions.empty()) terminal.Heading("Assumed");
  for (const std::string& assumption : view.provenance.assumptions) terminal.Wrap("  - ", assumption);
  return terminal.Text();
}

}  // namespace gputriage::report
