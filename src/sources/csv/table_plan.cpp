#include "sources/csv/table_plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "io/number.h"
#include "sources/unused_columns.h"
#include "telemetry/tidy_csv.h"

namespace gputriage::sources {
namespace {

using Row = std::vector<std::string>;

std::vector<Row> FirstRows(std::string_view head, TablePlan& plan) {
  constexpr std::size_t kRowsExamined = 100;
  std::vector<Row> rows;
  io::RowScanner scanner(head, plan.layout.dialect);
  while (rows.size() < kRowsExamined && scanner.Next() && (rows.empty() || !scanner.Unterminated())) {
    if (scanner.LineNumber() == plan.layout.header_line) {
      plan.written_header.assign(scanner.Cells().begin(), scanner.Cells().end());
    } else if (scanner.LineNumber() > plan.layout.header_line && !plan.RepeatsHeader(scanner.Cells()) &&
               !io::IsCommentRow(scanner)) {
      rows.emplace_back(scanner.Cells().begin(), scanner.Cells().end());
    }
  }
  return rows;
}

// Wrapper scripts put their own time before each line, with or without a name for it in the header.
void NameLeadingTime(io::Input& input, TablePlan& plan, const std::vector<Row>& rows) {
  auto& header = plan.layout.header;
  if (ParseTime(header.front(), DateOrder::kDayFirst)) header.front() = "timestamp";
  const auto most_rows = [&](const auto& fit) {
    const auto is_wider_and_fits = [&](const Row& row) {
      return row.size() == header.size() + 1 && !row.back().empty() && fit(row);
    };
    return 2 * static_cast<std::size_t>(std::ranges::count_if(rows, is_wider_and_fits)) > rows.size();
  };
  if (!most_rows([](const Row& row) { return ParseTime(row[0], DateOrder::kDayFirst).has_value(); })) return;
  // Where the header's own time comes first, the cell too many may be anywhere, such as after a decimal comma.
  const auto own_time = AssignRoles(header).time;
  const auto has_two_times = [](const Row& row) {
    return ParseTime(row[1], DateOrder::kDayFirst) || Contains(row[1], ":");
  };
  if (own_time && own_time->position == 0 && !most_rows(has_two_times)) {
    if (!most_rows([](const Row& row) { return row[1].size() == 3 && AllDigits(row[1]); })) return;
    input.Warn(
        "The rows are one cell longer than the header. Their second cell is taken for milliseconds, and left out.");
  }
  header.insert(header.begin(), "timestamp");
}

// pdsh, srun -l and grep -H label every line, and the label would hide the first column.
void RefuseLabelledLines(const io::Input& input, const TablePlan& plan, const std::vector<Row>& rows) {
  const std::string& first = plan.layout.header.front();
  const std::size_t colon = first.find(':');
  if (colon == std::string::npos || rows.empty() || !Contains(rows.front().front(), ":")) return;
  if (AssignRoles({first}).unknown.empty() ||
      !AssignRoles({std::string(Trim(first.substr(colon + 1)))}).unknown.empty())
    return;
  input.Fail(plan.layout.header_line, "each line starts with the name of a host or a file", first,
             "Give each host a file of its own, without these labels.");
}

// Home-made loggers leave out a last column that they have no value for.
void FitHeaderToRows(io::Input& input, TablePlan& plan, const std::vector<Row>& rows) {
  auto& header = plan.layout.header;
  const auto with_width = [&](std::size_t width) {
    return static_cast<std::size_t>(
        std::count_if(rows.begin(), rows.end(), [&](const Row& row) { return row.size() == width; }));
  };
  const bool one_short = header.size() > 2 && with_width(header.size()) == 0 && with_width(header.size() - 1) > 1;
  if (!one_short || plan.layout.header_line == 0 || AssignRoles(header).from_nvidia_smi) return;
  input.Warn(
      fmt::format("The rows are one cell shorter than the header. The last column, {}, is taken to be the one "
                  "that is missing; if it is another, name the columns with --columns.",
                  Quoted(header.back())));
  header.pop_back();
}

// A data frame's "index" or a database's "id" numbers the rows, where nvidia-smi's names the GPU.
void DropRowNumbers(io::Input& input, TablePlan& plan, const std::vector<Row>& rows) {
  constexpr std::size_t kMoreThanANodeHas = 17;
  std::erase_if(plan.roles.names, [&](const PlannedColumn& column) {
    const std::string& name = plan.layout.header[column.position];
    if (column.meaning.role != Role::kGpu || Contains(ToLower(name), "gpu") || plan.roles.from_nvidia_smi) return false;
    std::set<std::string_view> distinct;
    for (const Row& row : rows)
      distinct.insert(AllDigits(row[column.position]) ? std::string_view(row[column.position]) : "");
    if (rows.size() < kMoreThanANodeHas || distinct.size() < rows.size()) return false;
    input.Assume(fmt::format("The column {} numbers the rows and does not name a GPU.", Quoted(name)));
    return true;
  });
}

TimeStyle StyleOfTimes(const PlannedColumn& column, const TablePlan& plan, const std::vector<Row>& rows) {
  std::vector<double> numbers;
  std::map<TimeStyle, int> votes;
  for (const Row& row : rows) {
    const std::string& cell = row[column.position];
    const auto number = io::ParseNumber(cell, plan.layout.dialect.decimal_comma);
    constexpr double kEarliestEpochS = 1e8;
    if (number && *number * column.meaning.conversion.scale < kEarliestEpochS) {
      numbers.push_back(*number);
      ++votes[TimeStyle::kElapsed];
    } else if (!io::IsMissingCell(cell)) {
      ++votes[cell.find(':') <= 2 ? TimeStyle::kTimeOfDay : TimeStyle::kDated];
    }
  }
  const auto most = std::max_element(votes.begin(), votes.end(), [](auto a, auto b) { return a.second < b.second; });
  if (most == votes.end()) return TimeStyle::kDated;
  if (most->first != TimeStyle::kElapsed || column.meaning.has_unit) return most->first;
  // From 2009 to 2064, and moving far too slowly for seconds.
  const auto [low, high] = std::minmax_element(numbers.begin(), numbers.end());
  const bool from_2020_to_2035 = *low > 43800 && *high < 49300;
  const double most_step = from_2020_to_2035 ? 0.05 : 0.005;
  const bool days = *low > 40000 && *high < 60000 && *high - *low < most_step * static_cast<double>(numbers.size());
  return days ? TimeStyle::kSpreadsheetDay : TimeStyle::kElapsed;
}

void PlanTime(io::Input& input, TablePlan& plan, const std::vector<Row>& rows) {
  ColumnRoles& roles = plan.roles;
  if (!roles.time) roles.time = std::exchange(roles.date, std::nullopt);
  if (!roles.time) return;
  plan.time_style = StyleOfTimes(*roles.time, plan, rows);
  const std::string& name = plan.layout.header[roles.time->position];
  if (plan.time_style == TimeStyle::kElapsed && EqualsIgnoreCase(name, "epoch")) {
    roles.time.reset();  // a training epoch
    plan.time_style = TimeStyle::kNone;
    return;
  }
  if (plan.time_style == TimeStyle::kTimeOfDay && roles.date) {
    plan.time_style = TimeStyle::kDated;
  } else {
    roles.date.reset();
  }
  if (plan.time_style == TimeStyle::kDated) {
    plan.date_order = io::ResolveDateOrder(input, plan.layout, roles.date.value_or(*roles.time).position);
  } else if (plan.time_style == TimeStyle::kSpreadsheetDay) {
    input.Assume(fmt::format("The column {} holds a spreadsheet's day numbers.", Quoted(name)));
  } else if (plan.time_style == TimeStyle::kElapsed && !roles.time->meaning.has_unit) {
    input.Assume(fmt::format("The column {} counts seconds from the start.", Quoted(name)));
  }
}

// AMD's junction sensor is the hottest point of the chip, so an edge above it is some other sensor.
void CheckEdgeAndJunction(io::Input& input, const TablePlan& plan, const std::vector<Row>& rows) {
  std::optional<std::size_t> edge;
  std::optional<std::size_t> junction;
  const auto& header = plan.layout.header;
  for (std::size_t i = header.size(); i-- > 0;) {
    const std::string name = ToLower(header[i]);
    if (!Contains(name, "temp")) continue;
    if (Contains(name, "edge")) edge = i;
    if (Contains(name, "junction") || Contains(name, "hotspot")) junction = i;
  }
  if (!edge || !junction) return;
  const auto edge_is_hotter = [&](const Row& row) {
    const auto edge_c = io::ParseNumber(row[*edge], plan.layout.dialect.decimal_comma);
    const auto junction_c = io::ParseNumber(row[*junction], plan.layout.dialect.decimal_comma);
    return edge_c && junction_c && *edge_c > *junction_c;
  };
  if (2 * static_cast<std::size_t>(std::ranges::count_if(rows, edge_is_hotter)) <= rows.size()) return;
  input.Warn(
      fmt::format("{} is hotter than {} in the first rows, which an edge never is: the columns may be mislabelled. "
                  "The junction column is used. To use the other, pass --columns {}.",
                  Quoted(header[*edge]), Quoted(header[*junction]), Printable(ShellQuote(header[*edge] + "=temp_c"))));
}

void CheckTidyVersion(io::Input& input, const TablePlan& plan, const std::vector<Row>& rows) {
  if (!plan.roles.tidy_version || rows.empty()) return;
  const std::string& version = rows.front()[plan.roles.tidy_version->position];
  if (io::ParseInteger(version).value_or(0) > telemetry::kTidyCsvVersion) {
    input.Fail(0, "written by a later gputriage, as tidy CSV version", version, "Upgrade gputriage.");
  }
}

void LearnEnding(TablePlan& plan, const std::vector<Row>& rows) {
  plan.has_several_rows = rows.size() > 1;
  for (std::size_t group = 0; group < plan.roles.groups.size(); ++group) {
    for (const PlannedColumn& column : plan.roles.groups[group].readings) {
      if (column.position + 1 == plan.width && column.meaning.role == Role::kMetric)
        plan.last_metric = {group, column.meaning.metric};
    }
  }
  for (const Row& row : rows) {
    // A reading's whole part may have any length, so only what follows it is learnt.
    const auto suffix = std::ranges::find_if_not(row.back(), IsDigit);
    plan.ending.Learn(plan.last_metric ? "0" + std::string(suffix, row.back().end()) : row.back());
  }
}

}  // namespace

bool TablePlan::RepeatsHeader(const std::vector<std::string_view>& cells) const {
  if (cells.size() != written_header.size()) return false;
  // The first cell may be a wrapper's time, or follow the byte-order mark of a file that was appended.
  return std::equal(cells.begin() + (cells.size() > 1 ? 1 : 0), cells.end(),
                    written_header.begin() + (cells.size() > 1 ? 1 : 0), EqualsIgnoreCase);
}

std::optional<io::TableLayout> DetectTelemetryTable(std::string_view head, const io::ReadOptions& options) {
  const auto is_header = [&](const std::vector<std::string>& names) {
    const ColumnRoles roles = AssignRoles(names);
    // A lone word such as "Power" is more likely a title.
    return roles.IsTelemetry() &&
           (names.size() - static_cast<std::size_t>(std::count(names.begin(), names.end(), "")) > 1 ||
            roles.from_nvidia_smi || !options.columns.empty());
  };
  return io::DetectTable(head, is_header, options.columns);
}

TablePlan PlanTable(io::Input& input, std::string_view head) {
  auto layout = DetectTelemetryTable(head, input.Options());
  if (!layout) {
    input.Fail(1, "no header names a GPU temperature, power, utilisation or clock", head.substr(0, head.find('\n')),
               "Name the columns with --columns, such as --columns timestamp,index,power.draw,temperature.gpu.");
  }
  TablePlan plan{.layout = std::move(*layout)};
  if (!plan.layout.number_warning.empty()) input.Warn(plan.layout.number_warning);
  std::vector<Row> rows = FirstRows(head, plan);
  RefuseLabelledLines(input, plan, rows);
  NameLeadingTime(input, plan, rows);
  FitHeaderToRows(input, plan, rows);
  plan.roles = AssignRoles(plan.layout.header);
  if (plan.roles.groups.empty()) {
    input.Fail(plan.layout.header_line, "the rows have no cell for any reading that the header names", "",
               "Name the columns that they do have with --columns.");
  }
  plan.width = plan.layout.header.size();
  std::erase_if(rows, [&](const Row& row) { return row.size() < plan.width; });

  CheckTidyVersion(input, plan, rows);
  CheckEdgeAndJunction(input, plan, rows);
  DropRowNumbers(input, plan, rows);
  PlanTime(input, plan, rows);
  LearnEnding(plan, rows);
  NoteUnusedColumns(input, plan.roles.unknown, plan.roles.from_nvidia_smi ? "" : kRenameColumn);
  return plan;
}

}  // namespace gputriage::sources
