#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "views/availability_view.h"
#include "views/interval_value.h"

namespace gputriage::views {
namespace {

using faults::SurvivalGroup;
using faults::SurvivalStudy;
using report::Array;
using report::Object;
using report::Value;

constexpr int kChartSteps = 400;
constexpr std::size_t kMostLines = 12;
constexpr double kFewestExpectedDeaths = 5;

std::string NameOf(const SurvivalStudy& study, const SurvivalGroup& group) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < study.columns.size(); ++i) parts.push_back(study.columns[i] + "=" + group.values[i]);
  return parts.empty() ? "all" : Join(parts, " ");
}

// With few deaths in a group, the statistic is far from chi-squared and its p is too small.
bool HasSparseGroup(const SurvivalStudy& study) {
  return std::ranges::any_of(study.groups, [](const SurvivalGroup& group) {
    return group.expected_deaths.value_or(0) < kFewestExpectedDeaths;
  });
}

bool Differs(const SurvivalStudy& study) {
  return study.log_rank && study.log_rank->p < (HasSparseGroup(study) ? 0.001 : 0.05);
}

Object GroupData(const SurvivalStudy& study, const SurvivalGroup& group) {
  Object labels;
  for (std::size_t i = 0; i < study.columns.size(); ++i) labels.push_back({study.columns[i], group.values[i]});
  Array at;
  for (const int years : faults::kSurvivalYears) {
    const auto point = group.curve.At(years);
    at.emplace_back(Object{{"years", years},
                           {"survival", point ? Value(point->survival) : Value()},
                           {"survival_ci95", point ? IntervalValue(point->interval) : Value()},
                           {"at_risk", point ? point->at_risk : 0}});
  }
  return {{"name", NameOf(study, group)},
          {"labels", std::move(labels)},
          {"units", group.units},
          {"deaths", group.deaths},
          {"expected_deaths", group.expected_deaths},
          {"unit_years", group.unit_years},
          {"median_years", group.curve.Quantile(0.5)},
          {"median_years_ci95", IntervalValue(group.curve.QuantileInterval(0.5))},
          {"at", std::move(at)}};
}

Object StudyData(const SurvivalStudy& study) {
  Array groups;
  for (const SurvivalGroup& group : study.groups) groups.emplace_back(GroupData(study, group));
  const auto& test = study.log_rank;
  return {{"by", study.columns},
          {"groups", std::move(groups)},
          {"log_rank",
           test ? Value(Object{{"chi_squared", test->chi_squared}, {"df", test->degrees}, {"p", test->p}}) : Value()}};
}

std::string Verdict(const SurvivalStudy& study) {
  if (!study.log_rank) return "There are too few deaths to compare the groups.";
  const double p = study.log_rank->p;
  const std::string test = p < 0.0001 ? "log-rank p < 0.0001" : fmt::format("log-rank p = {:.2g}", p);
  const std::string columns = Join(study.columns, " and ");
  if (!Differs(study))
    return fmt::format("The data cannot tell whether survival differs by {} ({}{}).", columns, test,
                       HasSparseGroup(study) ? ", on few deaths" : "");
  // Discounted by their noise, so that a tiny group does not lead by chance.
  const SurvivalGroup& worst = *std::ranges::max_element(study.groups, {}, [](const SurvivalGroup& group) {
    return static_cast<double>(group.deaths) / (group.expected_deaths.value_or(0) + kFewestExpectedDeaths);
  });
  return fmt::format(
      "Survival differs by {} ({}). It is worst for {}: {} where {} would be expected if the groups were alike.",
      columns, test, NameOf(study, worst), Count(worst.deaths, "death"),
      WithThousands(worst.expected_deaths.value_or(0), 1));
}

std::string Answer(const SurvivalStudy& study) {
  std::size_t units = 0;
  std::size_t deaths = 0;
  for (const SurvivalGroup& group : study.groups) {
    units += group.units;
    deaths += group.deaths;
  }
  std::string totals =
      fmt::format("The table of lifetimes has {} among {}.", Count(deaths, "death"), Count(units, "unit"));
  if (study.groups.size() > 1) return totals + " " + Verdict(study);
  if (study.other_columns.empty()) return totals;
  return fmt::format("{} To compare groups, give --by with one or more of {}.", totals,
                     ListSome(study.other_columns, 20));
}

report::Table GroupTable(const SurvivalStudy& study) {
  report::Table table{.columns = {{"Group"}, {"Units", 0}, {"Deaths", 0}, {"Expected", 1}}};
  for (const int years : faults::kSurvivalYears) table.columns.push_back({Count(years, "year"), 3});
  table.columns.push_back({"Median years", 2});
  for (const SurvivalGroup& group : study.groups) {
    Array row{NameOf(study, group), group.units, group.deaths, group.expected_deaths};
    for (const int years : faults::kSurvivalYears) {
      const auto point = group.curve.At(years);
      row.push_back(point ? Value(point->survival) : Value());
    }
    row.emplace_back(group.curve.Quantile(0.5));
    table.rows.push_back(std::move(row));
  }
  return table;
}

report::LineChart Curves(const SurvivalStudy& study) {
  std::vector<const SurvivalGroup*> shown;
  double longest = 0;
  for (const SurvivalGroup& group : study.groups) {
    shown.push_back(&group);
    longest = std::max(longest, group.curve.Longest());
  }
  report::LineChart chart{
      .title = "Share still working, with 95% limits", .y_title = "share", .x_title = "years in service"};
  if (shown.size() > kMostLines) {
    std::ranges::stable_sort(shown, std::greater(), &SurvivalGroup::deaths);
    shown.resize(kMostLines);
    chart.title += fmt::format(": the {} groups with the most deaths", kMostLines);
  }
  for (const SurvivalGroup* group : shown) {
    report::Line line{.name = NameOf(study, *group)};
    for (int step = 0; step <= kChartSteps; ++step) {
      const auto point = group->curve.At(longest * step / kChartSteps);
      if (!point) break;
      line.x.push_back(point->time);
      line.y.push_back(static_cast<float>(point->survival));
      line.low.push_back(static_cast<float>(point->interval.low));
      line.high.push_back(static_cast<float>(point->interval.high));
    }
    chart.lines.push_back(std::move(line));
  }
  return chart;
}

}  // namespace

void AddSurvival(const std::optional<SurvivalStudy>& study, report::View& view) {
  view.data.push_back({"survival", study ? Value(StudyData(*study)) : Value()});
  if (!study) {
    view.checks.push_back({"survival", CheckStatus::kNotChecked, "no table of lifetimes"});
    return;
  }
  view.answer.push_back(Answer(*study));
  if (study->log_rank) {
    view.checks.push_back({"survival", Differs(*study) ? CheckStatus::kFound : CheckStatus::kPassed,
                           Count(study->groups.size(), "group") + " compared"});
  } else {
    view.checks.push_back({"survival", CheckStatus::kNotChecked, "no two groups to compare"});
  }
  for (const std::string& warning : study->warnings) view.provenance.warnings.push_back(warning);
  view.sections.push_back({.id = "survival", .title = "Survival", .blocks = {GroupTable(*study), Curves(*study)}});
}

}  // namespace gputriage::views
