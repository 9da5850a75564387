#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sources/csv/column_meaning.h"

namespace gputriage::sources {

struct PlannedColumn {
  std::size_t position = 0;
  ColumnMeaning meaning;
};

// The columns that make one sample of each row.
struct ColumnGroup {
  bool of_node = false;
  std::optional<int> gpu;  // in a wide table; otherwise the row names its GPU
  std::vector<PlannedColumn> readings;
};

// Which column holds what, as far as a header can tell.
struct ColumnRoles {
  std::vector<ColumnGroup> groups;
  std::vector<PlannedColumn> names;  // host, GPU, UUID, PCI address, serial, model
  std::optional<PlannedColumn> time, date, elapsed, round, gpu_count, tidy_version;
  std::vector<std::string> unknown;  // or passed over for a better column
  bool from_nvidia_smi = false;

  bool NamesGpu() const;
  // True when there is something to analyse: a temperature, power, utilisation or clock.
  bool IsTelemetry() const;
};

ColumnRoles AssignRoles(const std::vector<std::string>& header);

}  // namespace gputriage::sources
