// dcgm-exporter's series as a table, in three layouts:
//   timestamp,metric_name,gpu_id,Hostname,value         a row for each series and time
//   Time,"DCGM_FI_DEV_GPU_TEMP{gpu=""0"",...}",...      a column for each series, as Grafana exports them
//   timestamp,Hostname,gpu,DCGM_FI_DEV_GPU_TEMP,...     a column for each field
#include <algorithm>
#include <array>
#include <set>

#include "base/text.h"
#include "io/exposition.h"
#include "io/number.h"
#include "io/table.h"
#include "sources/csv/column_roles.h"
#include "sources/cut_number.h"
#include "sources/dcgm/dcgm_labels.h"
#include "sources/dcgm/dcgm_series.h"
#include "sources/formats.h"
#include "sources/unused_columns.h"

namespace gputriage::sources {
namespace {

// NAME{labels}, either part of which may be missing.
struct Selector {
  std::string_view name;
  std::string_view labels;
};

Selector SplitSelector(std::string_view text) {
  const std::size_t brace = std::min(text.find('{'), text.size());
  return {Trim(text.substr(0, brace)), text.substr(brace, text.rfind('}') - brace + 1)};
}

struct Columns {
  std::optional<std::size_t> time;
  bool time_is_utc = false;
  std::optional<std::size_t> name;  // with `values` of one column; otherwise their headings name the series
  std::optional<std::size_t> label_set;
  std::vector<std::size_t> labels;
  std::vector<std::size_t> values;
};

Columns FindColumns(const std::vector<std::string>& header) {
  Columns columns{.label_set = io::FindColumn(header, {"labels_raw", "labels", "tags"})};
  const bool names_gpu = std::ranges::any_of(header, IsGpuLabel);
  for (std::size_t column = 0; column < header.size(); ++column) {
    const auto [name, labels] = SplitSelector(header[column]);
    const bool has_labels = Contains(labels, "=") && labels.ends_with('}');
    if (IsOriginLabel(header[column]) || IsUseLabel(header[column])) columns.labels.push_back(column);
    if (has_labels ? name.empty() || IsDcgmName(name) : names_gpu && FindDcgmField(name) != nullptr) {
      columns.values.push_back(column);
    }
  }
  const auto name =
      io::FindColumn(header, {"metric_name", "metricname", "metric", "name", "series", "field", "measurement"});
  const auto value = io::FindColumn(header, {"value", "metric_value", "val"});
  if (name && value) {
    columns.name = name;
    std::erase(columns.labels, *name);
    columns.values = {*value};
  }
  return columns;
}

// With the time, which takes longer to find and which detection does not need.
Columns FindAllColumns(const std::vector<std::string>& header) {
  Columns columns = FindColumns(header);
  const ColumnRoles roles = AssignRoles(header);
  if (const auto time = roles.time ? roles.time : roles.date) {
    columns.time = time->position;
    columns.time_is_utc = time->meaning.says_utc;
  }
  return columns;
}

// The columns of one metric's series are named once.
std::vector<std::string> UnusedColumns(const std::vector<std::string>& header, const Columns& columns) {
  std::set<std::optional<std::size_t>> used = {columns.time, columns.name, columns.label_set};
  used.insert(columns.labels.begin(), columns.labels.end());
  for (const std::size_t column : columns.values) {
    const std::string_view metric = SplitSelector(header[column]).name;
    if (columns.name || metric.empty() || FindDcgmField(metric) != nullptr) used.insert(column);
  }
  std::vector<std::string> unused;
  std::set<std::string_view> named;
  for (std::size_t column = 0; column < header.size(); ++column) {
    const std::string_view name = SplitSelector(header[column]).name;
    if (!used.contains(column) && named.insert(name).second) unused.emplace_back(name);
  }
  return unused;
}

std::optional<io::TableLayout> FindLayout(std::string_view head, const io::ReadOptions& options) {
  // A lone DCGM name in --columns names the series, not a column.
  const bool names_series =
      options.columns.size() == 1 && IsDcgmName(options.columns.front()) && !Contains(options.columns.front(), "=");
  const auto is_header = [](const std::vector<std::string>& names) {
    // A data row of the first layout can hold a selector too, but then it also holds a number.
    const auto is_number = [](const std::string& name) { return io::ParseNumber(name) || io::ParseNumber(name, true); };
    return names.size() > 1 && !FindColumns(names).values.empty() && std::ranges::none_of(names, is_number);
  };
  return io::DetectTable(head, is_header, names_series ? std::vector<std::string>() : options.columns);
}

// In the field's own unit. Grafana's formatted export writes "65 °C" and "1.41 GHz".
std::optional<double> ParseValue(std::string_view cell, const DcgmField& field, bool decimal_comma) {
  struct Conversion {
    std::string_view from;
    std::string_view to;
    double factor;
  };
  constexpr auto kConversions = std::to_array<Conversion>({{"°C", "C", 1},
                                                           {"kW", "W", 1e3},
                                                           {"GHz", "MHz", 1e3},
                                                           {"GiB", "MiB", 1024},
                                                           {"GHz", "Hz", 1e9},
                                                           {"MHz", "Hz", 1e6},
                                                           {"GiB", "B", 0x1p30},
                                                           {"MiB", "B", 0x1p20},
                                                           {"%", "ratio", 0.01}});

  const auto quantity = io::ParseQuantity(cell, decimal_comma);
  if (!quantity) return std::nullopt;
  if (quantity->unit.empty() || quantity->unit == field.unit) return quantity->value;
  for (const auto& [from, to, factor] : kConversions) {
    if (quantity->unit == from && field.unit == to) return quantity->value * factor;
  }
  return std::nullopt;
}

class TableScanner {
 public:
  TableScanner(io::Input& input, const io::TableLayout& layout, DcgmSeriesReader& series)
      : input_(input),
        layout_(layout),
        series_(series),
        columns_(FindAllColumns(layout.header)),
        order_(columns_.time ? io::ResolveDateOrder(input, layout, *columns_.time) : DateOrder::kUnknown),
        rows_(input, layout) {}

  void Scan() {
    NoteUnusedColumns(input_, UnusedColumns(layout_.header, columns_), kRenameColumn);
    while (rows_.Next()) {
      const std::string_view problem = ReadRow();
      if (problem.empty()) {
        input_.CountRecords();
      } else {
        rows_.Skip(problem);
      }
    }
  }

 private:
  // Returns why the row, or a cell of it, was skipped, or nothing.
  std::string_view ReadRow() {
    auto time = columns_.time ? ParseTime(rows_.Cell(*columns_.time), order_) : std::nullopt;
    if (columns_.time && !time) return "unreadable time";
    if (time && columns_.time_is_utc) time->is_local = false;
    std::string_view problem;
    for (const std::size_t column : columns_.values) {
      const Selector selector = SplitSelector(columns_.name ? rows_.Cell(*columns_.name) : layout_.header[column]);
      const std::string_view cell_problem = ReadCell(selector, column, time);
      if (problem.empty()) problem = cell_problem;
    }
    return problem;
  }

  std::string_view ReadCell(const Selector& selector, std::size_t column, std::optional<ParsedTime> time) {
    const std::string_view cell = rows_.Cell(column);
    if (!selector.name.empty() && FindDcgmField(selector.name) == nullptr) return {};
    const DcgmSeriesReader::Source& source = SourceOf(selector.labels);
    if (source.damaged) return "damaged labels";
    const DcgmField* field = series_.FieldOf(selector.name.empty() ? source.metric_name : selector.name);
    if (field == nullptr || io::IsMissingCell(cell) || cell.ends_with("Inf")) return {};
    const auto value = ParseValue(cell, *field, layout_.dialect.decimal_comma);
    if (!value) return "unreadable value or unit";
    if (rows_.EndsFile(column) && EndsInDigits(rows_.RowText()) && series_.MayBeCutShort(*field, source, *value))
      return {};
    return series_.Add(*field, source, *value, time);
  }

  const DcgmSeriesReader::Source& SourceOf(std::string_view selector_labels) {
    const std::string_view label_set = columns_.label_set ? rows_.Cell(*columns_.label_set) : std::string_view();
    key_.assign(selector_labels).append(1, '\0').append(label_set);
    for (const std::size_t column : columns_.labels) key_.append(1, '\0').append(rows_.Cell(column));
    return series_.SourceOf(key_, [&](io::Labels& labels) {
      if (!io::ParseLabels(selector_labels, labels)) return false;
      for (const std::size_t column : columns_.labels) {
        labels.push_back({layout_.header[column], std::string(rows_.Cell(column))});
      }
      return io::IsMissingCell(label_set) || io::ParseLabels(label_set, labels);
    });
  }

  io::Input& input_;
  const io::TableLayout& layout_;
  DcgmSeriesReader& series_;
  Columns columns_;
  DateOrder order_;
  io::TableReader rows_;
  std::string key_;
};

bool Detect(std::string_view head, const io::ReadOptions& options) {
  const bool is_dcgm =
      MentionsDcgm(head) || Contains(head, "modelName=") || std::ranges::any_of(options.columns, MentionsDcgm);
  return is_dcgm && FindLayout(head, options).has_value();
}

void Read(io::Input& input, SampleSink& sink) {
  // A header with a column for each series of a fleet is far longer than the text that detection sees.
  constexpr std::size_t kHeadBytes = std::size_t{4} << 20;
  auto layout = FindLayout(io::ReadUpTo(*input.OpenText(), kHeadBytes), input.Options());
  if (!layout) {
    input.Fail(0, "no header of a table of series was found", "",
               "It needs metric_name and value columns, or a NAME{labels} column for each series.");
  }
  DcgmSeriesReader::Read(
      input, sink, [&](io::Input& file, DcgmSeriesReader& series) { TableScanner(file, *layout, series).Scan(); });
}

}  // namespace

const Format kSeriesCsv{"series-csv", Detect, Read};

}  // namespace gputriage::sources
