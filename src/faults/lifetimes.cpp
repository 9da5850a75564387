#include "faults/lifetimes.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::faults {
namespace {

constexpr double kSecondsPerYear = 365.25 * kSecondsPerDay;
constexpr std::size_t kMostValuesOfALabel = 12;
constexpr std::size_t kMostGroups = 256;

std::vector<std::size_t> LabelColumns(const LifetimeTable& table) {
  std::vector<std::size_t> labels;
  for (std::size_t column = 0; column < table.group_columns.size(); ++column) {
    std::set<std::string_view> values;
    for (const Lifetime& row : table.rows) {
      values.insert(row.groups[column]);
      if (values.size() > kMostValuesOfALabel) break;
    }
    const bool names_each_row = values.size() == table.rows.size();
    if (values.size() > 1 && values.size() <= kMostValuesOfALabel && !names_each_row) labels.push_back(column);
  }
  return labels;
}

// A name that is missing is only a warning, since it may be meant for the inventory.
std::vector<std::size_t> NamedColumns(const std::vector<std::string>& present, const std::vector<std::string>& names,
                                      std::vector<std::string>& warnings) {
  std::vector<std::size_t> columns;
  for (const std::string& name : names) {
    const auto found =
        std::ranges::find_if(present, [&](const std::string& column) { return EqualsIgnoreCase(column, name); });
    if (found != present.end()) {
      columns.push_back(static_cast<std::size_t>(found - present.begin()));
      continue;
    }
    const std::string nearest = NearestWord(name, present);
    warnings.push_back(fmt::format("The lifetimes have no column {}, so survival is not split by it.{}", Quoted(name),
                                   nearest.empty() ? "" : fmt::format(" Did you mean {}?", Quoted(nearest))));
  }
  return columns;
}

SurvivalGroup Describe(const std::vector<std::string>& values, const std::vector<stats::Spell>& spells) {
  SurvivalGroup group{.values = values, .units = spells.size(), .curve = stats::SurvivalCurve(spells)};
  for (const stats::Spell& spell : spells) {
    group.deaths += spell.ended ? 1 : 0;
    group.unit_years += spell.length;
  }
  return group;
}

void AddGroups(const LifetimeTable& table, const std::vector<std::size_t>& columns, SurvivalStudy& study) {
  std::map<std::vector<std::string>, std::vector<stats::Spell>> by_values;
  for (const Lifetime& row : table.rows) {
    std::vector<std::string> values;
    values.reserve(columns.size());
    for (const std::size_t column : columns) values.push_back(row.groups[column]);
    by_values[values].push_back({row.duration_s / kSecondsPerYear, row.died});
    if (by_values.size() > kMostGroups) {
      throw UsageError(
          fmt::format("--by {} splits the lifetimes into more than {} groups. Choose columns with fewer values.",
                      Printable(Join(study.columns, ",")), kMostGroups));
    }
  }
  for (const auto& [values, spells] : by_values) study.groups.push_back(Describe(values, spells));
  std::ranges::stable_sort(study.groups, [](const SurvivalGroup& a, const SurvivalGroup& b) {
    return std::ranges::lexicographical_compare(a.values, b.values, NaturalLess);
  });

  std::vector<std::vector<stats::Spell>> spells;
  spells.reserve(study.groups.size());
  for (const SurvivalGroup& group : study.groups) spells.push_back(std::move(by_values[group.values]));
  study.log_rank = stats::LogRankTest(spells);
  if (!study.log_rank) return;
  for (std::size_t i = 0; i < spells.size(); ++i) study.groups[i].expected_deaths = study.log_rank->expected[i];
}

}  // namespace

std::optional<SurvivalStudy> AnalyseLifetimes(const LifetimeTable& table, const FaultOptions& options) {
  if (table.rows.empty()) return std::nullopt;
  SurvivalStudy study;
  const std::vector<std::size_t> labels = LabelColumns(table);
  std::vector<std::size_t> columns = NamedColumns(table.group_columns, options.group_by, study.warnings);
  // Among many columns some record the outcome, and a split by one of those would look like a discovery.
  if (options.group_by.empty() && labels.size() <= 2) columns = labels;
  for (const std::size_t column : columns) study.columns.push_back(table.group_columns[column]);
  for (const std::size_t label : labels) {
    if (std::ranges::count(columns, label) == 0) study.other_columns.push_back(table.group_columns[label]);
  }
  AddGroups(table, columns, study);
  return study;
}

}  // namespace gputriage::faults
