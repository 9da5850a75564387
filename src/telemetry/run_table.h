#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

struct RunRow {
  std::string name;
  std::map<std::string, std::string> labels;  // an empty cell is absent
  std::map<std::string, double> metrics;      // named as in `summary --csv`; an unknown one is absent
  std::optional<std::size_t> run;             // in RunTable::runs, for a row that has telemetry
};

// Distinct runs, with what the user says about each.
struct RunTable {
  std::vector<RunRow> rows;
  std::vector<Run> runs;
};

}  // namespace gputriage::telemetry
