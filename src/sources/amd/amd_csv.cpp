// `rocm-smi --csv`, `amd-smi metric --csv` and `amd-smi monitor --csv`, once or appended.
#include <algorithm>

#include "base/text.h"
#include "io/number.h"
#include "io/table.h"
#include "sources/amd/amd_rows.h"
#include "sources/formats.h"
#include "sources/round_clock.h"
#include "sources/unused_columns.h"

namespace gputriage::sources {
namespace {

bool IsHeader(const std::vector<std::string>& names) {
  if (io::FindColumn(names, {"device"})) {
    return io::FindColumn(names, {"temperature_sensor_edge_c", "temperature_sensor_junction_c", "sclk_clock_speed",
                                  "average_graphics_package_power_w", "current_socket_graphics_package_power_w"})
        .has_value();
  }
  return io::FindColumn(names, {"gpu"}) &&
         io::FindColumn(names, {"hotspot", "hotspot_temperature", "gfx_activity", "gfx_0_clk", "gfx_voltage"});
}

class TableScanner {
 public:
  TableScanner(io::Input& input, SampleSink& sink, const io::TableLayout& layout)
      : input_(input), writer_(input, sink), dialect_(layout.dialect) {
    SetHeader(layout.header);
  }

  void Scan(std::uint64_t header_line) {
    RoundClock clock(input_, [&](std::string_view line) -> std::optional<RoundClock::Row> {
      io::RowScanner row(line, dialect_);
      if (!row.Next() || !GpuOf(row)) return std::nullopt;
      return RoundClock::Row{std::string(row.Cells()[gpu_column_]), time_column_ ? row.Cells()[*time_column_] : ""};
    });
    io::LineReader lines(input_);
    TornLineCheck torn;
    for (std::string_view line; lines.Next(line);) {
      const std::uint64_t number = lines.LineNumber();
      io::RowScanner row(line, dialect_);
      if (!row.Next()) continue;
      if (!GpuOf(row)) {
        if (!clock.TakeTimeLine(row.Cells().size() == 1 ? row.Cells()[0] : line, number) && number > header_line)
          TakeOtherLine(row, number);
        continue;
      }
      const auto time = clock.TimeOf(time_column_ ? row.Cells()[*time_column_] : "", number);
      if (torn.IsTorn(lines, row.Cells().back(), GpuOf(row).value_or(0))) {
        input_.Skip("cut-off last line", number, line);
      } else if (!time && (clock.Timed() || (time_column_ && !io::IsMissingCell(row.Cells()[*time_column_])))) {
        input_.Skip("unreadable time", number, line);
      } else {
        AddRow(row, time, number);
      }
    }
    writer_.Flush();
  }

 private:
  void SetHeader(const std::vector<std::string>& header) {
    gpu_column_ = io::FindColumn(header, {"device", "gpu"}).value_or(0);
    time_column_ = io::FindColumn(header, {"timestamp", "time"});
    // In `metric`, mem is a temperature. In `monitor` it is a utilisation. In rocm-smi, GFX Activity is a counter.
    const bool is_metric = io::FindColumn(header, {"hotspot", "edge"}).has_value();
    const bool is_rocm_smi = io::FindColumn(header, {"device"}).has_value();
    names_.clear();
    std::vector<std::string> unused;
    for (const std::string& title : header) {
      std::string name = io::NormalizeName(title);
      if (name == "mem" && !is_metric) name = "monitor_mem";
      if (name == "gfx_activity" && !is_rocm_smi) name = "usage_gfx_activity";
      if (!AmdRow::Uses(name) && names_.size() != gpu_column_ && names_.size() != time_column_) unused.push_back(title);
      names_.push_back(std::move(name));
    }
    NoteUnusedColumns(input_, std::move(unused));
  }

  std::optional<int> GpuOf(const io::RowScanner& row) const {
    return row.Cells().size() == names_.size() ? AmdGpuIndex(row.Cells()[gpu_column_]) : std::nullopt;
  }

  void TakeOtherLine(const io::RowScanner& row, std::uint64_t number) {
    const std::vector<std::string> cells(row.Cells().begin(), row.Cells().end());
    // A header that was appended to a row without a newline starts with that row's numbers.
    if (IsHeader(cells) && !AmdGpuIndex(cells[std::min(gpu_column_, cells.size() - 1)])) {
      SetHeader(cells);
    } else if (!io::IsCommentRow(row) && !cells[0].starts_with("WARNING") && cells[0] != "system") {
      input_.Skip("not a GPU's row", number, row.RowText());
    }
  }

  void AddRow(const io::RowScanner& cells, std::optional<ParsedTime> time, std::uint64_t line) {
    AmdRow row;
    row.gpu.index = GpuOf(cells);
    row.time = time;
    for (std::size_t i = 0; i < names_.size(); ++i) row.Put(names_[i], cells.Cells()[i], dialect_.decimal_comma);
    writer_.Add(std::move(row), line);
  }

  io::Input& input_;
  AmdRowWriter writer_;
  io::Dialect dialect_;
  std::vector<std::string> names_;
  std::size_t gpu_column_ = 0;
  std::optional<std::size_t> time_column_;
};

bool Detect(std::string_view head, const io::ReadOptions& options) {
  const std::string lower = ToLower(head);
  const auto mentions = [&](std::string_view word) { return Contains(lower, word); };
  return std::ranges::any_of(std::array{"sensor", "package", "sclk", "hotspot", "gfx"}, mentions) &&
         io::DetectTable(head, IsHeader, options.columns);
}

void Read(io::Input& input, SampleSink& sink) {
  const io::TableLayout layout =
      io::RequireTable(input, IsHeader, "Keep the header row of rocm-smi or amd-smi, or leave out --input-format.");
  if (!layout.number_warning.empty()) input.Warn(layout.number_warning);
  TableScanner(input, sink, layout).Scan(layout.header_line);
}

}  // namespace

const Format kAmdCsv{"amd-csv", Detect, Read};

}  // namespace gputriage::sources
