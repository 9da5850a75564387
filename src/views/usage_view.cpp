#include "views/usage_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <span>
#include <utility>

#include "base/text.h"
#include "views/ledger_view.h"
#include "views/usage_text.h"

namespace gputriage::views {
namespace {

std::string GroupLabel(const UsageGroup& group, Grouping by) {
  return group.name.empty() ? fmt::format("(no {})", GroupingName(by)) : group.name;
}

double TotalMoney(const ledger::Tally& tally) { return std::accumulate(tally.money.begin(), tally.money.end(), 0.0); }

class UsageLayout {
 public:
  UsageLayout(const ledger::Books& books, const ledger::Prices& prices) : books_(books), prices_(prices) {
    // A line that is empty throughout would only widen the table and the key.
    for (const LedgerLine line : kLinesAsShown) {
      if (books.is_exact && books.total.Seconds(line) > 0) lines_.push_back(line);
    }
  }

  report::Object Figures(const UsageGroup& group) const {
    report::Object figures = {{"name", report::TextOrNull(group.name)}};
    std::ranges::move(TallyFigures(group.tally, books_, prices_), std::back_inserter(figures));
    return figures;
  }

  // The JSON's keys, joined as in gpu_hours_idle.
  report::Table Csv(const std::vector<UsageGroup>& groups) const {
    report::Table table{.columns = {{"name"}}};
    for (const report::Member& unit : TallyFigures({}, books_, prices_)) {
      for (const report::Member& line : std::get<report::Object>(unit.value.Get()))
        table.columns.push_back({unit.key + "_" + line.key});
    }
    for (const UsageGroup& group : groups) {
      report::Array& row = table.rows.emplace_back(1, report::TextOrNull(group.name));
      for (const report::Member& unit : TallyFigures(group.tally, books_, prices_)) {
        for (const report::Member& line : std::get<report::Object>(unit.value.Get())) row.push_back(line.value);
      }
    }
    return table;
  }

  report::Table LinesTable() const {
    const ledger::Tally& total = books_.total;
    report::Table table{.columns = {{"Line"}, {"GPU-hours"}, {"%"}, {"kWh"}, {"Cost", 2}}};
    const auto add = [&](std::string_view name, double seconds, double joules, double money) {
      table.rows.push_back(
          {name, seconds / kSecondsPerHour, 100 * seconds / total.TotalS(), Kwh(joules), Money(money)});
    };
    for (const LedgerLine line : lines_) {
      const auto at = static_cast<std::size_t>(line);
      add(Name(line), total.seconds.at(at), total.joules.at(at), total.money.at(at));
    }
    add("total", total.TotalS(), total.TotalJ(), TotalMoney(total));
    return table;
  }

  report::Table GroupsTable(const std::vector<UsageGroup>& groups, Grouping by) const {
    report::Table table{.columns = {{std::string(GroupingName(by))}, {"total"}}};
    if (by == Grouping::kDay) table.terminal_rows = groups.size();
    for (const LedgerLine line : lines_) table.columns.push_back({std::string(Name(line))});
    table.columns.insert(table.columns.end(), {{"kWh"}, {"cost", 2}});
    for (const UsageGroup& group : groups) {
      report::Array row = {GroupLabel(group, by), group.tally.TotalS() / kSecondsPerHour};
      for (const LedgerLine line : lines_) row.emplace_back(group.tally.Seconds(line) / kSecondsPerHour);
      row.insert(row.end(), {Kwh(group.tally.TotalJ()), Money(TotalMoney(group.tally))});
      table.rows.push_back(std::move(row));
    }
    return table;
  }

  // Nothing where the lines are unknown.
  void AddBars(std::string title, std::span<const UsageGroup> groups, Grouping by, report::Section& section) const {
    if (lines_.empty()) return;
    report::BarChart chart{.title = std::move(title), .unit = "GPU-hours", .upright = by == Grouping::kDay};
    for (const UsageGroup& group : groups) chart.names.push_back(GroupLabel(group, by));
    for (const LedgerLine line : lines_) {
      report::BarSeries series{.name = std::string(Name(line)), .colour = std::string(Name(line))};
      for (const UsageGroup& group : groups) series.values.push_back(group.tally.Seconds(line) / kSecondsPerHour);
      chart.series.push_back(std::move(series));
    }
    section.blocks.emplace_back(std::move(chart));
  }

 private:
  report::Value Kwh(double joules) const {
    return books_.is_exact && joules > 0 ? report::Value(joules / kJoulesPerKwh) : report::Value();
  }
  report::Value Money(double money) const {
    return books_.is_exact && !prices_.Empty() ? report::Value(money) : report::Value();
  }

  const ledger::Books& books_;
  const ledger::Prices& prices_;
  std::vector<LedgerLine> lines_;
};

bool IsWasteFinding(const Finding& finding) {
  return finding.kind >= Kind::kHungJob && finding.kind <= Kind::kForgottenDrain;
}

// A list of waste alone must not pass for an all-clear on the hardware.
std::string OtherProblemsSentence(const std::vector<Finding>& findings) {
  const auto count = static_cast<std::size_t>(std::ranges::count_if(
      findings, [](const Finding& finding) { return finding.NeedsAction() && !IsWasteFinding(finding); }));
  if (count == 0) return "";
  return fmt::format("Only waste is listed here. gputriage diagnose also finds {}.", Count(count, "other problem"));
}

}  // namespace

report::View UsageView(const UsageGroups& sums, const ledger::Books& books, const ledger::Prices& prices,
                       const std::vector<Finding>& findings) {
  const Grouping by = sums.Chosen();
  const std::vector<UsageGroup> groups = sums.By(by);
  const UsageLayout layout(books, prices);

  report::View view{.command = "usage", .title = "GPU usage", .answer = UsageSentences(sums, books, prices)};
  view.answer.push_back(OtherProblemsSentence(findings));
  std::erase(view.answer, "");
  std::ranges::copy_if(findings, std::back_inserter(view.findings), IsWasteFinding);
  view.csv = layout.Csv(groups);
  view.data.push_back({"ledger", LedgerFigures(books, prices)});
  view.data.push_back({"by", GroupingName(by)});
  view.data.push_back(
      {"groups", report::ArrayOf(groups, [&](const UsageGroup& group) { return layout.Figures(group); })});
  if (groups.empty()) return view;

  report::Section whole{.id = "ledger", .title = "The ledger", .leads = true};
  if (report::LedgerChart picture = LedgerPicture(books.total, books, prices); !picture.rows.empty())
    whole.blocks.emplace_back(std::move(picture));
  if (const auto days = sums.By(Grouping::kDay); by != Grouping::kDay && days.size() > 1)
    layout.AddBars("Each day, in UTC", days, Grouping::kDay, whole);
  whole.blocks.emplace_back(layout.LinesTable());

  report::Section grouped{.id = "groups", .title = fmt::format("GPU-hours by {}", GroupingName(by)), .leads = true};
  layout.AddBars(fmt::format("Each {}", GroupingName(by)), groups, by, grouped);
  grouped.blocks.emplace_back(layout.GroupsTable(groups, by));
  if (std::string text = NamelessGroupSentence(sums, books, by, groups.back()); !text.empty())
    grouped.blocks.emplace_back(report::Paragraph{std::move(text)});
  view.sections.push_back(std::move(whole));
  view.sections.push_back(std::move(grouped));
  return view;
}

}  // namespace gputriage::views
