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

bool Counts(const Finding& finding) {
  return (finding.severity != Severity::kInfo || finding.IsSilenced()) && finding.gpu_hours_lost;
}

struct Losses {
  Loss total;
  std::vector<std::pair<std::string, Loss>> by_cause;  // costliest first

  explicit Losses(const std::vector<Finding>& findings) {
    std::map<std::string, Loss> by_name;
    for (const Finding& finding : findings) {
      if (!Counts(finding)) continue;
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
    if (Counts(finding))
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

void AddFirstActions(const std::vector<Finding>& findings, report::View& view) {
  std::vector<const Finding*> active;
  for (const Finding& finding : findings) {
    if (finding.NeedsAction()) active.push_back(&finding);
  }
  std::ranges::stable_sort(active, std::greater(),
                           [](const Finding* finding) { return std::pair(finding->gpus_at_stake, finding->severity); });
  std::set<std::string> commands;
  report::Array data;
  for (const Finding* finding : active) {
    const std::vector<report::Step> steps = report::ActionOf(*finding);
    if (steps.empty() || data.size() == kActionsShown) continue;
    const bool is_new =
        steps.size() > 1 && commands.insert(steps[1].drains ? "drain " + finding->node : steps[1].text).second;
    data.emplace_back(Object{{"id", finding->Id()},
                             {"advice", steps[0].text},
                             {"command", is_new ? report::Value(steps[1].text) : report::Value()}});
    // With one problem, its finding follows at once and says the same.
    if (active.size() == 1) continue;
    const std::string place = finding->host.empty() ? finding->subject : report::PlaceOf(*finding);
    view.do_first.push_back({fmt::format("{}. {}{}", data.size(), place.empty() ? "" : place + ": ", steps[0].text)});
    if (is_new) view.do_first.push_back(steps[1]);
  }
  view.data.push_back({"do_first", std::move(data)});
}

}  // namespace gputriage::views
