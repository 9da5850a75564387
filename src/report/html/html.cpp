#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <set>

#include "base/text.h"
#include "report/html/blocks.h"
#include "report/html/overview_data.h"
#include "report/html/page_data.h"
#include "report/html/page_template.h"
#include "report/html/sections.h"
#include "report/render.h"

namespace gputriage::report {
namespace html {
namespace {

// The sections get what these leave, up to their own limit: a smaller page is easier to send.
constexpr std::size_t kPageBytes = 9'800'000;
constexpr std::size_t kSectionsBytes = 4'500'000;
constexpr std::size_t kFindingsBytes = 1'500'000;
constexpr std::size_t kFleetBytes = 3'000'000;
constexpr std::size_t kListBytes = 100'000;
constexpr std::size_t kPlainTextBytes = 30'000;

std::string Escaped(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped += c == '<' ? "&lt;" : c == '&' ? "&amp;" : std::string(1, c);
  return escaped;
}

Array Sentences(const std::vector<std::string>& sentences, std::size_t bytes = kListBytes) {
  Array kept = TakeWhatFits(sentences.size(), bytes, [&](std::size_t i) { return Prose(sentences[i]); });
  if (kept.size() < sentences.size()) {
    kept.emplace_back(Count(sentences.size() - kept.size(), "more line") + " did not fit on this page.");
  }
  return kept;
}

Array EncodeAnswer(const View& view) {
  std::vector<Step> steps = AnswerSteps(view);
  if (!view.answer.empty()) steps.insert(steps.begin(), {view.answer.front()});
  return EncodeSteps(steps);
}

Array SomeLabels(const std::vector<std::string>& names) {
  constexpr std::size_t kMostNames = 50;
  Array labels;
  for (std::size_t i = 0; i < std::min(names.size(), kMostNames); ++i) labels.emplace_back(Label(names[i]));
  if (names.size() > kMostNames) labels.emplace_back(fmt::format("and {} more", names.size() - kMostNames));
  return labels;
}

Array ClaimedLines(const Finding& finding) {
  std::set<LedgerLine> lines;
  for (const Claim& claim : finding.claims) lines.insert(claim.line);
  return ArrayOf(lines, [](LedgerLine line) { return Name(line); });
}

// Money has its cents here, so that the cards add up to the table of costs.
std::string CardCost(const Finding& finding) {
  std::vector<std::string> amounts;
  if (finding.gpu_hours_lost) amounts.push_back(Amount(*finding.gpu_hours_lost) + " GPU-hours");
  if (finding.kwh_lost) amounts.push_back(Amount(*finding.kwh_lost) + " kWh");
  if (amounts.empty()) return "";
  return fmt::format("{}{} ({}{})", ListSome(amounts), finding.cost ? ", worth " + WithThousands(*finding.cost, 2) : "",
                     Spaced(Name(finding.basis)), IsCounted(finding) ? "" : "; a hint, so not in the total");
}

Object EncodeFinding(const Finding& finding) {
  const FindingWords words = WordsOf(finding);
  return {{"severity", StandingOf(finding)},
          {"kind", Label(KindInWords(finding.kind))},
          {"place", Label(PlaceOf(finding))},
          {"hosts", SomeLabels(HostsOf(finding))},
          {"message", Prose(words.message)},
          {"evidence", Sentences(words.evidence, kListBytes / 4)},
          {"period", PeriodOf(finding)},
          {"jobs", SomeLabels(finding.job_ids)},
          {"cost", CardCost(finding)},
          {"lines", ClaimedLines(finding)},
          {"action", EncodeSteps(ActionOf(finding))}};
}

Object EncodeCheck(const Check& check) {
  return {{"name", Label(Spaced(check.name))},
          {"status", Name(check.status)},
          {"detail", Prose(check.detail)},
          {"collect", EncodeSteps(CollectSteps(check.collect))}};
}

template <typename Item>
Array EncodeList(const std::vector<Item>& items, Object (*encode)(const Item&), std::size_t bytes,
                 std::string_view noun, Array& notes) {
  Array kept = TakeWhatFits(items.size(), bytes, [&](std::size_t i) { return encode(items[i]); });
  if (kept.size() < items.size()) {
    notes.emplace_back(fmt::format("Only the first {} of {} fit on this page; --json has them all.",
                                   WithThousands(static_cast<double>(kept.size())), Count(items.size(), noun)));
  }
  return kept;
}

Object CountBySeverity(const std::vector<Finding>& findings) {
  Object counts;
  for (const Severity severity : {Severity::kCritical, Severity::kWarning, Severity::kInfo}) {
    const auto matches = [severity](const Finding& finding) {
      return finding.severity == severity && finding.Status() == State::kActive;
    };
    counts.push_back({std::string(Name(severity)), std::count_if(findings.begin(), findings.end(), matches)});
  }
  return counts;
}

// Files with trouble come first, so that a long list never hides them.
Table InputsTable(std::vector<InputRecord> inputs) {
  std::stable_partition(inputs.begin(), inputs.end(),
                        [](const InputRecord& input) { return input.skipped > 0 || !input.left_out.empty(); });
  Table table{.columns = {{"File"}, {"Format"}, {"Records"}, {"Skipped"}, {"Why"}}};
  for (const InputRecord& input : inputs) {
    std::vector<std::string> reasons;
    if (!input.left_out.empty()) reasons.push_back("left out: " + input.left_out);
    for (const auto& [reason, count] : input.skipped_by_reason) reasons.push_back(fmt::format("{}: {}", reason, count));
    table.rows.push_back(
        {input.path, TextOrNull(input.format), input.records, input.skipped, TextOrNull(Join(reasons, "; "))});
  }
  return table;
}

std::string PageData(const View& view, std::size_t bytes) {
  Array notes;
  Object data = {{"command", Label(view.command)},
                 {"title", Label(view.title)},
                 {"answer", EncodeAnswer(view)},
                 {"counts", CountBySeverity(view.findings)},
                 {"findings", EncodeList(view.findings, EncodeFinding, kFindingsBytes, "finding", notes)},
                 {"checks", EncodeList(view.checks, EncodeCheck, kListBytes, "check", notes)},
                 {"warnings", Sentences(view.provenance.warnings)},
                 {"assumptions", Sentences(view.provenance.assumptions)},
                 {"inputs", Encode(InputsTable(view.provenance.inputs), kListBytes)}};
  if (view.overview) {
    data.push_back({"overview", EncodeOverview(*view.overview, UnexaminedSentence(view))});
    data.push_back({"fleet", EncodeFleet(view.overview->fleet, kFleetBytes, notes)});
  }
  const EncodedSections sections =
      EncodeSections(view.sections, std::min(kSectionsBytes, bytes - PageJson(data).size()));
  if (!sections.left_out.empty()) {
    notes.emplace_back(
        fmt::format("To stay small, this page leaves out {}: {}. Run the command on fewer inputs to see them.",
                    Count(sections.left_out.size(), "section"), ListSome(sections.left_out)));
  }
  data.push_back({"notes", std::move(notes)});
  std::string json = PageJson(data);
  json.pop_back();
  return json + ",\"sections\":" + sections.json + "}";
}

// For mail and file previews, which run no scripts.
std::string PlainText(const View& view) {
  const std::string text = RenderText(view, {});
  if (text.size() <= kPlainTextBytes) return Escaped(text);
  return Escaped(text.substr(0, text.rfind('\n', kPlainTextBytes) + 1)) + "... (cut short)\n";
}

}  // namespace
}  // namespace html

std::string RenderHtml(const View& view) {
  std::string page;
  // Only the template is searched, so a placeholder in the user's text stays as it is.
  std::string_view rest = html::PageTemplate();
  const auto fill = [&](std::string_view placeholder, const std::string& text) {
    const std::size_t at = rest.find(placeholder);
    page.append(rest.substr(0, at)).append(text);
    rest.remove_prefix(at + placeholder.size());
  };
  fill("{{title}}", html::Escaped(html::Label(view.title)));
  fill("{{text}}", html::PlainText(view));
  fill("{{data}}", html::PageData(view, html::kPageBytes - page.size() - rest.size()));
  return page.append(rest);
}

}  // namespace gputriage::report
