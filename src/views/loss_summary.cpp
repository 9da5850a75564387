#include "views/loss_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <variant>

#include "base/text.h"
#include "report/wording.h"
#include "views/ledger_view.h"

namespace gputriage::views {
namespace {

using report::Amount;
using report::Object;

constexpr std::size_t kActionsShown = 3;
constexpr double kLeastToldH = 0.05;

struct Loss {
  std::optional<double> gpu_hours;
  std::optional<double> kwh;
  std::optional<double> cost;
  double outside_h = 0;
  double at_most_h = 0;  // the part that is only an upper bound

  void Add(const Finding& finding) {
    for (const auto& [sum, part] :
         {std::pair(&gpu_hours, finding.gpu_hours_lost), {&kwh, finding.kwh_lost}, {&cost, finding.cost}}) {
      if (part) *sum = sum->value_or(0) + *part;
    }
    outside_h += finding.gpu_hours_outside_period;
    at_most_h += finding.basis == Basis::kUpperBound ? finding.gpu_hours_lost.value_or(0) : 0;
  }
  double InsideH() const { return gpu_hours.value_or(0) - outside_h; }

  Object Figures(Object object) const {
    object.insert(object.end(), {{"gpu_hours", gpu_hours}, {"kwh", kwh}, {"cost", cost}});
    return object;
  }
};

struct Losses {
  Loss total;
  std::vector<std::pair<std::string, Loss>> by_cause;  // costliest first

  explicit Losses(const std::vector<Finding>& findings) {
    std::map<std::string, Loss> by_name;
    for (const Finding& finding : findings) {
      if (!report::IsCounted(finding)) continue;
      total.Add(finding);
      const std::string cause = report::CauseOf(finding);
      by_name[cause.empty() ? "unknown" : cause].Add(finding);
    }
    by_cause.assign(by_name.begin(), by_name.end());
    std::ranges::stable_sort(by_cause, std::greater(), [](const auto& cause) { return cause.second.gpu_hours; });
  }

  std::string Describe(double (*hours_of)(const Loss&)) const {
    std::vector<std::string> parts;
    for (const auto& [cause, loss] : by_cause) {
      if (hours_of(loss) >= 0.005) parts.push_back(report::Spaced(cause) + " " + Amount(hours_of(loss)));
    }
    return fmt::format("{} GPU-hours, by cause: {}.", Amount(hours_of(total)), Join(parts, ", "));
  }
};

}  // namespace

std::vector<std::string> LossSentences(const diagnose::Diagnosis& diagnosis) {
  const Losses losses(diagnosis.findings);
  const ledger::Books& books = diagnosis.books;
  std::vector<std::string> sentences;
  if (losses.total.InsideH() >= kLeastToldH)
    sentences.push_back("In that time the findings cost " +
                        losses.Describe([](const Loss& loss) { return loss.InsideH(); }));
  if (losses.total.outside_h >= kLeastToldH) {
    const std::string when =
        books.outside_losses ? fmt::format(", from {},", report::DescribePeriod(*books.outside_losses)) : "";
    sentences.push_back((books.Empty() ? "The findings cost " : "Outside that ledger" + when + " they cost ") +
                        losses.Describe([](const Loss& loss) { return loss.outside_h; }));
  }
  if (!sentences.empty() && losses.total.at_most_h >= kLeastToldH)
    sentences.back() += fmt::format(" Of all these hours, {} are an upper bound.", Amount(losses.total.at_most_h));
  if (!sentences.empty() && losses.total.cost)
    sentences.back() += fmt::format(" At your prices the findings cost {} in all.", Amount(*losses.total.cost));
  return sentences;
}

Object LossFigures(const diagnose::Diagnosis& diagnosis) {
  const Losses losses(diagnosis.findings);
  report::Array by_finding;
  report::Array by_trace;
  for (const Finding& finding : diagnosis.findings) {
    if (report::IsCounted(finding))
      by_finding.emplace_back(
          Loss{finding.gpu_hours_lost, finding.kwh_lost, finding.cost}.Figures({{"id", finding.Id()}}));
    const auto* slow = std::get_if<SlowJob>(&finding.symptom);
    if (slow == nullptr) continue;
    const double beyond_h = std::max(0.0, finding.gpu_hours_lost.value_or(0) - slow->traced_gpu_hours.value_or(0));
    by_trace.emplace_back(
        Object{{"job", finding.subject},
               {"traced_gpu_hours", slow->traced_gpu_hours},
               {"extrapolated_gpu_hours", slow->extrapolated_s ? report::Value(beyond_h) : report::Value()}});
  }
  const std::optional<Interval>& outside = diagnosis.books.outside_losses;
  Object figures = losses.total.Figures({});
  figures.insert(figures.end(),
                 {{"outside_period", Object{{"gpu_hours", losses.total.outside_h},
                                            {"since", outside ? report::TimeOrNull(outside->from) : report::Value()},
                                            {"until", outside ? report::TimeOrNull(outside->until) : report::Value()}}},
                  {"by_cause", report::ArrayOf(losses.by_cause,
                                               [](const auto& cause) {
                                                 return cause.second.Figures({{"cause", cause.first}});
                                               })},
                  {"by_finding", std::move(by_finding)},
                  {"by_trace", std::move(by_trace)}});
  return figures;
}

std::optional<report::Section> CostSection(const diagnose::Diagnosis& diagnosis, const ledger::Prices& prices) {
  const Losses losses(diagnosis.findings);
  if (losses.total.gpu_hours.value_or(0) < kLeastToldH) return std::nullopt;
  const bool has_outside = losses.total.outside_h >= kLeastToldH && !diagnosis.books.Empty();
  const auto row = [&](std::string name, const Loss& loss) {
    const auto if_split = [&](double hours) {
      return has_outside ? report::Value(std::max(0.0, hours)) : report::Value();
    };
    return report::Array{std::move(name), loss.cost, loss.gpu_hours, if_split(loss.InsideH()),
                         if_split(loss.outside_h)};
  };
  report::Table by_cause{.columns = {{"Cause"}, {"Cost", 2}, {"GPU-hours"}, {"In the period"}, {"Outside it"}},
                         .total = row("All findings", losses.total)};
  report::Table by_finding = by_cause;
  by_finding.columns.front().title = "Finding";
  for (const auto& [cause, loss] : losses.by_cause) by_cause.rows.push_back(row(report::Spaced(cause), loss));
  for (std::size_t i = 0; i < diagnosis.findings.size(); ++i) {
    const Finding& finding = diagnosis.findings[i];
    if (!report::IsCounted(finding)) continue;
    Loss loss;
    loss.Add(finding);
    by_finding.rows.push_back(row(fmt::format("{}. {}", i + 1, Caption(finding)), loss));
  }
  std::string text = prices.Empty() ? "Give --price-per-gpu-hour to see these hours as money."
                                    : fmt::format("Cost is the lost time at {}.", DescribePrices(prices));
  if (has_outside && diagnosis.books.outside_losses)
    text += fmt::format(" The hours outside the ledger's period are from {}, and are not in the ledger.",
                        report::DescribePeriod(*diagnosis.books.outside_losses));
  if (losses.total.at_most_h >= kLeastToldH)
    text += fmt::format(" Of all the hours, {} are an upper bound.", Amount(losses.total.at_most_h));
  return report::Section{.id = "costs",
                         .title = "What the findings cost",
                         .blocks = {report::Paragraph{std::move(text)}, std::move(by_cause), std::move(by_finding)},
                         .page_only = true};
}

std::string CostSentence(const diagnose::Diagnosis& diagnosis) {
  const Loss total = Losses(diagnosis.findings).total;
  if (total.gpu_hours.value_or(0) < kLeastToldH) return "";
  const bool has_outside = total.outside_h >= kLeastToldH && !diagnosis.books.Empty();
  return fmt::format("The findings cost {}{} GPU-hours{}.{}", total.at_most_h >= kLeastToldH ? "up to " : "",
                     Amount(total.gpu_hours.value_or(0)), total.cost ? ", worth " + WithThousands(*total.cost, 2) : "",
                     !has_outside ? ""
                     : total.InsideH() < kLeastToldH
                         ? " Those hours lie outside this period."
                         : fmt::format(" Of those hours, {} lie outside this period.", Amount(total.outside_h)));
}

std::string Caption(const Finding& finding) {
  std::string place = report::PlaceOf(finding);
  if (place.empty()) place = finding.job_ids.size() == 1 ? report::JobTitle(finding.job_ids.front()) : finding.subject;
  return fmt::format("{}{}{}", place, place.empty() ? "" : ": ", report::KindInWords(finding.kind));
}

std::vector<report::Pointer> FirstActions(const std::vector<Finding>& findings) {
  std::vector<std::size_t> active;
  for (std::size_t i = 0; i < findings.size(); ++i) {
    if (findings[i].NeedsAction()) active.push_back(i);
  }
  std::ranges::stable_sort(active, std::greater(),
                           [&](std::size_t i) { return std::pair(findings[i].gpus_at_stake, findings[i].severity); });
  std::set<std::string> commands;
  std::vector<report::Pointer> actions;
  for (const std::size_t i : active) {
    if (actions.size() == kActionsShown) break;
    const std::vector<report::Step> steps = report::ActionOf(findings[i]);
    if (steps.empty()) continue;
    const bool is_new =
        steps.size() > 1 && commands.insert(steps[1].drains ? "drain " + findings[i].node : steps[1].text).second;
    actions.push_back({i, Caption(findings[i]), steps[0].text, is_new ? steps[1].text : ""});
  }
  return actions;
}

void AddFirstActions(const std::vector<Finding>& findings, report::View& view) {
  // With one problem, its finding follows at once and says the same.
  const bool is_told = std::ranges::count_if(findings, &Finding::NeedsAction) > 1;
  report::Array data;
  for (const report::Pointer& action : FirstActions(findings)) {
    const Finding& finding = findings[action.finding];
    data.emplace_back(
        Object{{"id", finding.Id()}, {"advice", action.text}, {"command", report::TextOrNull(action.command)}});
    if (!is_told) continue;
    const std::string place = finding.host.empty() ? finding.subject : report::PlaceOf(finding);
    view.do_first.push_back({fmt::format("{}. {}{}", data.size(), place.empty() ? "" : place + ": ", action.text)});
    if (!action.command.empty()) view.do_first.push_back(report::ActionOf(finding).at(1));
  }
  view.data.push_back({"do_first", std::move(data)});
}

}  // namespace gputriage::views
