#pragma once

#include <array>
#include <string>
#include <vector>

#include "stats/anova.h"
#include "telemetry/run_table.h"

namespace gputriage::thermal {

// The first is the study's response. The others show whether its result depends on how spread is defined.
inline constexpr std::array kSpreadMetrics = {"mean_spread_c", "spread_of_means_c", "spread_of_peaks_c"};

struct Factor {
  std::string name;
  std::vector<std::string> levels;  // two or more, in natural order
};

struct SpreadAnalysis {
  std::string metric;
  double mean_c = 0;                    // over the runs
  std::vector<stats::AnovaCell> cells;  // a value for each run
  stats::Anova anova;
};

// How the temperature spread of runs depends on one or two of their labels.
struct FactorStudy {
  std::vector<Factor> factors;
  std::size_t run_count = 0;
  SpreadAnalysis response;
  std::vector<SpreadAnalysis> sensitivity;  // for each other definition that all of those runs have
  std::vector<std::string> warnings;
};

// Throws UsageError for factors that the table lacks, and InputError when its runs do not vary them.
FactorStudy StudyFactors(const telemetry::RunTable& table, const std::vector<std::string>& factors);

}  // namespace gputriage::thermal
