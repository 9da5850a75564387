#include "ingest/run_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "ingest/file_search.h"
#include "ingest/read_account.h"
#include "io/joined_tables.h"
#include "io/number.h"
#include "io/saving_mishaps.h"
#include "io/table.h"
#include "model/figures.h"

namespace gputriage::ingest {
namespace {

namespace fs = std::filesystem;

enum class Role : std::uint8_t { kIgnored, kPath, kName, kMetric, kLabel };

struct RunColumn {
  Role role = Role::kIgnored;
  std::string name;
};

RunColumn ColumnOf(const std::string& title, const std::vector<std::string>& metric_names) {
  const std::string name = io::NormalizeName(title);
  if (name == "path") return {Role::kPath, name};
  if (name == "name") return {Role::kName, name};
  if (title.empty() || name == "start" || name == "end") return {};
  const bool is_known = std::ranges::find(metric_names, name) != metric_names.end();
  if (is_known && name.ends_with("_method")) return {};
  if (is_known) return {Role::kMetric, name};
  return {Role::kLabel, title};
}

std::vector<RunColumn> PlanColumns(io::Input& input, const io::TableLayout& layout,
                                   const std::vector<std::string>& metric_names) {
  std::vector<RunColumn> columns;
  std::set<std::string> seen;
  for (const std::string& title : layout.header) {
    const RunColumn& column = columns.emplace_back(ColumnOf(title, metric_names));
    if (column.role != Role::kIgnored && !seen.insert(ToLower(column.name)).second)
      input.Fail(layout.header_line, "two columns have the same name", title, "Rename or remove one.");
    if (column.role != Role::kLabel) continue;
    if (const std::string meant = NearestWord(io::NormalizeName(title), metric_names); !meant.empty())
      input.Warn(
          fmt::format("The column {} is taken as a label. If it is a figure, name it {}.", Quoted(title), meant));
  }
  return columns;
}

std::string ResolvePath(const io::Input& input, const io::TableReader& rows, std::string cell) {
  const fs::path folder = fs::path(input.Name()).parent_path();
  std::error_code error;
  if (!fs::exists(folder / cell, error)) std::ranges::replace(cell, '\\', '/');  // a table written on Windows
  if (!fs::exists(folder / cell, error))
    input.Fail(rows.LineNumber(), "no such file or folder", cell, "A path is relative to the table's own folder.");
  return cell == "-" && folder.empty() ? "./-" : (folder / cell).string();
}

ListedRun ReadRow(const io::Input& input, const io::TableReader& rows, const std::vector<RunColumn>& columns) {
  ListedRun run{.origin = fmt::format("{}:{}", input.Name(), rows.LineNumber())};
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto& [role, name] = columns[i];
    const std::string cell(rows.Cell(i));
    if (cell.empty()) continue;
    if (role == Role::kPath) run.path = ResolvePath(input, rows, cell);
    if (role == Role::kName) run.row.name = cell;
    // "none" is a level like any other.
    if (role == Role::kLabel && (!io::IsMissingCell(cell) || EqualsIgnoreCase(cell, "none")))
      run.row.labels[name] = cell;
    if (role != Role::kMetric || io::IsMissingCell(cell)) continue;
    const auto number = rows.Number(i);
    if (!number)
      input.Fail(rows.LineNumber(), name + " is not a number", cell, "Write it without a unit, or leave it empty.");
    if (!IsRealFigure(*number))
      input.Fail(rows.LineNumber(), name + " is too large or too small to be real", cell, "Check its exponent.");
    run.row.metrics[name] = *number;
  }
  if (run.row.name.empty()) run.row.name = run.path.empty() ? run.origin : run.path;
  return run;
}

io::TableLayout FindLayout(const io::Input& input, const std::vector<std::string>& metric_names) {
  const std::string head = input.Head();
  const auto layout = io::DetectTable(head, [&](const std::vector<std::string>& titles) {
    return std::ranges::any_of(titles, [&](const std::string& title) {
      const Role role = ColumnOf(title, metric_names).role;
      return role == Role::kPath || role == Role::kMetric;
    });
  });
  if (!layout) {
    input.Fail(1, "not a run table", Trim(std::string_view(head).substr(0, head.find('\n'))),
               "It needs a column named path, or columns named as in summary --csv, such as mean_spread_c.");
  }
  return *layout;
}

std::vector<ListedRun> ReadRows(io::Input& input, const std::vector<std::string>& metric_names) {
  io::RequirePlainText(input);
  const io::TableLayout layout = FindLayout(input, metric_names);
  const auto columns = PlanColumns(input, layout, metric_names);
  std::vector<ListedRun> runs;
  io::WarnOfOverlap(input, layout);
  for (io::TableReader rows(input, layout); rows.Next();) {
    ListedRun run = ReadRow(input, rows, columns);
    if (run.path.empty() && run.row.metrics.empty()) {
      rows.Skip("neither a path nor a figure");
    } else {
      input.CountRecords();
      runs.push_back(std::move(run));
    }
  }
  if (runs.empty()) input.Fail(0, "the table lists no run", "", "Give each run a row, with a path or figures.");
  return runs;
}

}  // namespace

std::vector<ListedRun> ReadRunList(const std::string& table_path, bool strict,
                                   const std::vector<std::string>& metric_names, Provenance& provenance) {
  std::error_code error;
  if (fs::is_directory(table_path, error))
    throw UsageError(fmt::format("--runs needs a CSV file, and {} is a folder.", Printable(table_path)));
  static const KnownFormat kRunTable{.name = "run-table"};
  std::vector<InputFile> files = SearchPaths({table_path}, provenance);
  files.at(0).format = &kRunTable;
  files.at(0).options.strict = strict;
  std::vector<ListedRun> runs;
  ReadAccount account;
  account.ReadAll(files, [&](std::size_t, io::Input& input) { runs = ReadRows(input, metric_names); });
  std::move(account).WriteTo(provenance);
  return runs;
}

}  // namespace gputriage::ingest
