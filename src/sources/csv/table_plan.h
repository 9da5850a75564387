#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "io/input.h"
#include "io/table.h"
#include "sources/csv/column_roles.h"

namespace gputriage::sources {

enum class TimeStyle {
  kNone,
  kDated,
  kElapsed,         // a number of seconds, or of the header's unit
  kTimeOfDay,       // 12:00:03 without a date
  kSpreadsheetDay,  // days since 1899-12-30
};

// How to read the rows of one file.
struct TablePlan {
  io::TableLayout layout;
  ColumnRoles roles;
  std::size_t width = 0;
  TimeStyle time_style = TimeStyle::kNone;
  DateOrder date_order = DateOrder::kUnknown;
  io::RowEnding ending;
  bool has_several_rows = false;
  std::optional<std::pair<std::size_t, Metric>> last_metric;  // with its group, where the last column holds one
  std::vector<std::string> written_header;  // before --columns renamed any; empty when the file has none

  bool RepeatsHeader(const std::vector<std::string_view>& cells) const;
};

std::optional<io::TableLayout> DetectTelemetryTable(std::string_view head, const io::ReadOptions& options);
// Throws InputError when the file is no such table.
TablePlan PlanTable(io::Input& input, std::string_view head);

}  // namespace gputriage::sources
