#include "report/wording.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"

namespace gputriage::report {
namespace {

struct CellFormatter {
  int decimals;

  std::string operator()(std::monostate /*null*/) const { return ""; }
  std::string operator()(bool yes) const { return yes ? "yes" : "no"; }
  std::string operator()(std::int64_t whole) const { return WithThousands(static_cast<double>(whole)); }
  std::string operator()(double real) const { return WithThousands(real, decimals); }
  std::string operator()(const std::string& text) const { return Printable(text); }
  std::string operator()(const Array& values) const {
    std::vector<std::string> parts;
    for (const Value& value : values) parts.push_back(CellText(value, decimals));
    return Join(parts, ", ");
  }
  std::string operator()(const Object& members) const {
    std::vector<std::string> parts;
    for (const auto& [key, value] : members) parts.push_back(Printable(key) + " " + CellText(value, decimals));
    return Join(parts, ", ");
  }
};

constexpr std::size_t kDateLength = 10;

std::string DateAndTime(TimeNs time) {
  std::string text = FormatIsoTime(time).substr(0, std::string_view("2026-03-01T12:00:00").size());
  text[kDateLength] = ' ';
  return text;
}

}  // namespace

std::string CellText(const Value& cell, int decimals) { return std::visit(CellFormatter{decimals}, cell.Get()); }

bool IsNumber(const Value& cell) {
  return std::holds_alternative<double>(cell.Get()) || std::holds_alternative<std::int64_t>(cell.Get());
}

std::vector<std::size_t> FilledColumns(const Table& table) {
  std::vector<std::size_t> filled;
  for (std::size_t column = 0; column < table.columns.size(); ++column) {
    const auto has_value = [column](const Array& row) {
      return column < row.size() && !std::holds_alternative<std::monostate>(row[column].Get());
    };
    if (std::any_of(table.rows.begin(), table.rows.end(), has_value)) filled.push_back(column);
  }
  return filled;
}

std::string Amount(double value) {
  if (value > 0 && value < 0.01) return "under 0.01";
  return WithThousands(value, value >= 100 || value == 0 ? 0 : value >= 1 ? 1 : 2);
}

std::string CostOf(const Finding& finding) {
  std::vector<std::string> losses;
  if (finding.gpu_hours_lost) losses.push_back(Amount(*finding.gpu_hours_lost) + " GPU-hours");
  if (finding.kwh_lost) losses.push_back(Amount(*finding.kwh_lost) + " kWh");
  if (finding.cost) losses.push_back(Amount(*finding.cost) + " at your prices");
  return losses.empty() ? "" : fmt::format("{} ({})", ListSome(losses), Spaced(Name(finding.basis)));
}

std::string JobTitle(std::string_view id) {
  constexpr std::size_t kPrefixLength = 4;
  const bool has_prefix = id.size() > kPrefixLength && (id.starts_with("job-") || id.starts_with("job_"));
  return "Job " + std::string(id.substr(has_prefix ? kPrefixLength : 0));
}

std::string UnexaminedSentence(const View& view) {
  if (view.provenance.unexamined.empty()) return "";
  const bool found = std::ranges::any_of(view.findings, &Finding::NeedsAction);
  return fmt::format("{}: {} could not be examined.", found ? "There may be more" : "This is not an all-clear",
                     ListSome(view.provenance.unexamined));
}

std::string PeriodOf(const Finding& finding) {
  const std::optional<TimeNs> start = finding.first_seen ? finding.first_seen : finding.last_seen;
  return start ? DescribePeriod({*start, finding.last_seen.value_or(*start)}) : "";
}

std::string DescribePeriod(const Interval& when) {
  const std::string first = DateAndTime(when.from);
  const std::string last = DateAndTime(when.until);
  if (first == last) return first + " UTC";
  const bool same_day = first.compare(0, kDateLength, last, 0, kDateLength) == 0;
  return fmt::format("{} to {} UTC", first, same_day ? last.substr(kDateLength + 1) : last);
}

std::vector<std::string> HostsOf(const Finding& finding) {
  if (!finding.host.empty()) return {finding.host};
  std::vector<std::string> hosts;
  for (const Finding& part : finding.parts) std::ranges::move(HostsOf(part), std::back_inserter(hosts));
  std::ranges::sort(hosts, NaturalLess);
  hosts.erase(std::unique(hosts.begin(), hosts.end()), hosts.end());
  return hosts;
}

bool IsCounted(const Finding& finding) {
  return (finding.severity != Severity::kInfo || finding.IsSilenced()) && finding.gpu_hours_lost;
}

std::string TallySeverities(const std::vector<Finding>& findings, std::size_t first) {
  std::vector<std::string> parts;
  for (const Severity severity : {Severity::kCritical, Severity::kWarning, Severity::kInfo}) {
    const auto count = std::count_if(findings.begin() + static_cast<std::ptrdiff_t>(first), findings.end(),
                                     [severity](const Finding& finding) { return finding.severity == severity; });
    const std::string_view plural = severity == Severity::kWarning ? "warnings" : Name(severity);
    if (count > 0) parts.push_back(Count(static_cast<std::size_t>(count), Name(severity), plural));
  }
  return Join(parts, ", ");
}

std::string Spaced(std::string_view name) {
  std::string spaced(name);
  std::replace(spaced.begin(), spaced.end(), '_', ' ');
  return spaced;
}

std::string KindInWords(Kind kind) {
  constexpr std::string_view kGpu = "gpu";
  std::string words = Spaced(Name(kind));
  if (const std::size_t at = words.find(kGpu); at != std::string::npos) words.replace(at, kGpu.size(), "GPU");
  return words;
}

std::vector<Step> ProseSteps(std::string_view prose) {
  std::vector<Step> steps;
  for (const std::string_view line : Split(prose, '\n')) {
    if (!Trim(line).empty()) steps.push_back({std::string(line)});
  }
  return steps;
}

std::string_view StandingOf(const Finding& finding) {
  return finding.Status() == State::kActive ? Name(finding.severity) : Name(finding.Status());
}

std::vector<Step> AnswerSteps(const View& view) {
  std::vector<Step> steps;
  for (std::size_t i = 1; i < view.answer.size(); ++i) steps.push_back({view.answer[i]});
  if (!view.do_first.empty()) steps.push_back({"Do first:"});
  steps.insert(steps.end(), view.do_first.begin(), view.do_first.end());
  return steps;
}

std::vector<Step> CollectSteps(std::string_view collect) {
  std::vector<Step> steps = ProseSteps(collect);
  for (Step& step : steps) step.is_command = true;
  return steps;
}

}  // namespace gputriage::report
