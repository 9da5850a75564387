#include "thermal/factor_study.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::thermal {
namespace {

using Rows = std::vector<const telemetry::RunRow*>;

constexpr std::size_t kMostCells = 400;
// Beyond this ratio of two cells' standard deviations, a pooled variance misleads when the cells differ in size.
constexpr double kUnequalScatter = 3;

// As the table spells it.
std::string LabelNamed(const telemetry::RunTable& table, const std::string& factor) {
  std::set<std::string> known;
  for (const telemetry::RunRow& row : table.rows) {
    for (const auto& label : row.labels) known.insert(label.first);
  }
  if (known.contains(factor)) return factor;
  if (known.empty())
    throw UsageError("--factors needs labelled runs. Give label columns in --runs, or --label-pattern.");
  for (const std::string& label : known) {
    if (EqualsIgnoreCase(label, factor)) return label;
  }
  throw UsageError(fmt::format("--factors names {}, which is no label of these runs. They have: {}.", Quoted(factor),
                               Printable(ListSome({known.begin(), known.end()}, 12))));
}

Rows UsableRows(const telemetry::RunTable& table, FactorStudy& study) {
  Rows rows;
  std::map<std::string, std::vector<std::string>> lacking;
  for (const telemetry::RunRow& row : table.rows) {
    const auto absent =
        std::ranges::find_if(study.factors, [&](const Factor& f) { return !row.labels.contains(f.name); });
    const auto spread = row.metrics.find(kSpreadMetrics[0]);
    if (absent != study.factors.end()) {
      lacking[absent->name].push_back(row.name);
    } else if (spread == row.metrics.end()) {
      lacking[kSpreadMetrics[0]].push_back(row.name);
    } else if (spread->second < 0 || spread->second > 1000) {
      throw InputError(fmt::format("{}: {} cannot be {}. It is the hottest GPU minus the coolest, in °C.",
                                   Printable(row.name), spread->first, spread->second));
    } else {
      rows.push_back(&row);
    }
  }
  if (rows.empty()) {
    throw InputError(
        "no run has both the factors and a spread. Each needs a log with the temperatures of two or more GPUs of a "
        "node, or a mean_spread_c column.");
  }
  for (const auto& [what, names] : lacking) {
    study.warnings.push_back(
        fmt::format("The study leaves out {} without {}: {}.", Count(names.size(), "run"), what, ListSome(names)));
  }
  return rows;
}

void FindLevels(const Rows& rows, Factor& factor, std::vector<std::string>& warnings) {
  std::set<std::string> levels;
  for (const telemetry::RunRow* row : rows) levels.insert(row->labels.at(factor.name));
  factor.levels.assign(levels.begin(), levels.end());
  std::ranges::stable_sort(factor.levels, NaturalLess);
  if (levels.size() < 2) {
    throw InputError(
        fmt::format("every usable run has {} = {}, so its effect cannot be studied. Take it out of --factors.",
                    Printable(factor.name), Quoted(factor.levels[0])));
  }
  std::map<std::string, std::string> by_lower_case;
  for (const std::string& level : factor.levels) {
    if (const auto [other, is_new] = by_lower_case.try_emplace(ToLower(level), level); !is_new)
      warnings.push_back(
          fmt::format("{} and {} count as two levels of {}.", Quoted(other->second), Quoted(level), factor.name));
  }
}

std::size_t LevelOf(const telemetry::RunRow& row, const Factor& factor) {
  return static_cast<std::size_t>(std::ranges::find(factor.levels, row.labels.at(factor.name)) - factor.levels.begin());
}

SpreadAnalysis Analyse(const Rows& rows, const std::vector<Factor>& factors, const std::string& metric) {
  std::map<std::pair<std::size_t, std::size_t>, std::vector<double>> by_cell;
  for (const telemetry::RunRow* row : rows)
    by_cell[{LevelOf(*row, factors[0]), factors.size() > 1 ? LevelOf(*row, factors[1]) : 0}].push_back(
        row->metrics.at(metric));
  SpreadAnalysis analysis{.metric = metric};
  for (auto& [levels, values] : by_cell) {
    std::ranges::sort(values);  // so that the order of the rows does not change the permutations
    analysis.mean_c += stats::Mean(values) * static_cast<double>(values.size()) / static_cast<double>(rows.size());
    analysis.cells.push_back({levels.first, levels.second, std::move(values)});
  }
  analysis.anova = stats::AnalyseVariance(analysis.cells);
  return analysis;
}

void WarnOfDesign(FactorStudy& study) {
  if (const std::size_t empty = study.response.anova.empty_cells; empty > 0) {
    study.warnings.push_back(fmt::format("No run covers {} of the factors, so the study speaks only of the others.",
                                         Count(empty, "combination")));
  }
  std::vector<double> deviations;
  for (const stats::AnovaCell& cell : study.response.cells) {
    if (cell.values.size() >= 5) deviations.push_back(stats::StandardDeviation(cell.values));
  }
  if (deviations.empty()) return;
  const auto [least, most] = std::ranges::minmax(deviations);
  if (most > kUnequalScatter * least && most >= 0.01) {
    study.warnings.push_back(
        fmt::format("The runs' standard deviation goes from {:.2f} °C in one cell to {:.2f} °C in another. The tests "
                    "take it to be equal, so distrust a p near 0.05.",
                    least, most));
  }
}

}  // namespace

FactorStudy StudyFactors(const telemetry::RunTable& table, const std::vector<std::string>& factors) {
  FactorStudy study;
  for (const std::string& factor : factors) study.factors.push_back({.name = LabelNamed(table, factor)});
  if (factors.empty() || factors.size() > 2 || (factors.size() == 2 && study.factors[0].name == study.factors[1].name))
    throw UsageError("--factors takes one label or two different ones, such as hardware,workload.");
  const Rows rows = UsableRows(table, study);
  study.run_count = rows.size();
  std::size_t cell_count = 1;
  for (Factor& factor : study.factors) {
    FindLevels(rows, factor, study.warnings);
    cell_count *= factor.levels.size();
  }
  if (cell_count > kMostCells) {
    throw InputError(
        fmt::format("the factors have {} combinations, and the limit is {}. Choose labels that runs share.", cell_count,
                    kMostCells));
  }
  study.response = Analyse(rows, study.factors, kSpreadMetrics[0]);
  for (const std::string metric : std::span(kSpreadMetrics).subspan(1)) {
    if (std::ranges::all_of(rows, [&](const telemetry::RunRow* row) { return row->metrics.contains(metric); }))
      study.sensitivity.push_back(Analyse(rows, study.factors, metric));
  }
  WarnOfDesign(study);
  return study;
}

}  // namespace gputriage::thermal
