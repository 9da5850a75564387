#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "model/records.h"
#include "stats/survival.h"

namespace gputriage::faults {

inline constexpr std::array<int, 4> kSurvivalYears = {1, 2, 3, 5};

struct SurvivalGroup {
  std::vector<std::string> values;  // one for each of SurvivalStudy::columns
  std::size_t units = 0;
  std::size_t deaths = 0;
  double unit_years = 0;
  std::optional<double> expected_deaths;  // if all groups were alike
  stats::SurvivalCurve curve;             // in years
};

struct SurvivalStudy {
  std::vector<std::string> columns;        // what the groups are told apart by
  std::vector<std::string> other_columns;  // unused ones with few enough values to group by
  std::vector<SurvivalGroup> groups;
  std::optional<stats::LogRank> log_rank;
  std::vector<std::string> warnings;
};

// Nothing for an empty table. Throws UsageError when the columns make too many groups.
std::optional<SurvivalStudy> AnalyseLifetimes(const LifetimeTable& table, const FaultOptions& options);

}  // namespace gputriage::faults
