// #Date      Time        gpu    pwr  gtemp  mtemp     sm    mem   mclk   pclk      (Date and Time with -o DT)
// #YYYYMMDD  HH:MM:SS    Idx      W      C      C      %      %    MHz    MHz
//  20260301  12:00:00      0    631     63     57    100     10   2619   1980
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "model/metrics.h"
#include "sources/dmon_rows.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

using Words = std::vector<std::string_view>;

struct DmonColumn {
  std::string_view name;
  std::optional<Metric> metric;
  std::uint16_t reason = 0;
};

// Null for one that is not read.
const DmonColumn* ColumnNamed(std::string_view name) {
  static const auto columns = [] {
    std::vector<DmonColumn> all = {{"pviol", std::nullopt, reason::kPowerCap},
                                   {"tviol", std::nullopt, reason::kSwThermal}};
    for (const MetricInfo& row : kMetricInfo) {
      for (const std::string_view word : SplitWords(row.nvidia_smi.dmon)) all.push_back({word, row.metric});
    }
    return all;
  }();
  const auto found = std::ranges::find(columns, name, &DmonColumn::name);
  return found == columns.end() ? nullptr : &*found;
}

struct DmonHeader {
  std::vector<const DmonColumn*> columns;  // null where one is not read
  std::size_t gpu = 0;
  std::optional<std::size_t> date;
  std::optional<std::size_t> time;
  bool thermal_in_percent = false;  // old drivers; later ones print a flag
};

// `--format csv` puts a comma after each cell.
Words SplitCells(std::string_view line) {
  Words cells;
  const auto is_separator = [](char c) { return IsBlank(c) || c == ','; };
  for (const auto* at = line.begin(); (at = std::find_if_not(at, line.end(), is_separator)) != line.end();) {
    const auto* const end = std::find_if(at, line.end(), is_separator);
    cells.emplace_back(at, end);
    at = end;
  }
  return cells;
}

// The words of a line that starts, but for a stamp, with #.
Words CommentWords(std::string_view line) {
  const std::size_t mark = line.find('#');
  return mark == std::string_view::npos ? Words() : SplitCells(line.substr(mark + 1));
}

std::optional<DmonHeader> ParseHeader(const Words& names) {
  DmonHeader header;
  bool has_gpu = false;
  for (const std::string_view word : names) {
    const std::string name = ToLower(word);
    const std::size_t position = header.columns.size();
    if (name == "pid") return std::nullopt;  // pmon, whose rows are processes
    if (name == "date") header.date = position;
    if (name == "time") header.time = position;
    if (name == "gpu") {
      header.gpu = position;
      has_gpu = true;
    }
    if (!has_gpu && name != "date" && name != "time") return std::nullopt;
    header.columns.push_back(ColumnNamed(name));
  }
  // "temp" and "mem" alone could as well be a comment, or the header of a home-made table.
  const auto is_telling = [](const DmonColumn* c) { return c != nullptr && c->name != "temp" && c->name != "mem"; };
  return std::ranges::any_of(header.columns, is_telling) ? std::optional(header) : std::nullopt;
}

struct GpuRow {
  std::string_view stamp;
  int index = 0;
  Words cells;
};

std::optional<GpuRow> ParseGpuRow(const DmonHeader& header, std::string_view line) {
  Words cells = SplitCells(line);
  if (header.columns.empty() || cells.size() < header.columns.size() || Contains(line, "#")) return std::nullopt;
  cells.erase(cells.begin(), cells.end() - static_cast<std::ptrdiff_t>(header.columns.size()));
  const auto index = ParseGpuIndex(cells[header.gpu]);
  if (!index) return std::nullopt;
  const std::string_view stamp = Trim({line.begin(), cells.front().begin()});
  return GpuRow{stamp, *index, std::move(cells)};
}

RoundClock::RowOf SubjectFinder() {
  return [header = DmonHeader()](std::string_view line) mutable -> std::optional<RoundClock::Row> {
    if (auto next = ParseHeader(CommentWords(line))) header = std::move(*next);
    const auto row = ParseGpuRow(header, line);
    return row ? std::optional(RoundClock::Row{std::to_string(row->index), row->stamp}) : std::nullopt;
  };
}

class DmonReader {
 public:
  DmonReader(io::Input& input, SampleSink& sink)
      : input_(input), sink_(sink), clock_(input, SubjectFinder()), rounds_(sink), lines_(input) {}

  void Read() {
    for (std::string_view line; lines_.Next(line);) {
      std::string_view problem;
      if (const auto row = ParseGpuRow(header_, line)) {
        problem = ReadRow(*row);
      } else if (!clock_.TakeTimeLine(line, lines_.LineNumber())) {
        problem = ReadOtherLine(line);
      }
      if (!problem.empty()) input_.Skip(problem, lines_.LineNumber(), line);
    }
    if (header_.columns.empty()) {
      input_.Fail(0, "the header of nvidia-smi dmon was not found", "", "Keep the line that starts with \"# gpu\".");
    }
  }

 private:
  // These return why the line must be skipped, or nothing.
  std::string_view ReadOtherLine(std::string_view line) {
    if (!Contains(line, "#")) return Trim(line).empty() ? "" : "not a dmon row";
    const Words words = CommentWords(line);
    if (auto header = ParseHeader(words)) {
      header_ = std::move(*header);
    } else if (words.size() == header_.columns.size()) {
      for (std::size_t at = 0; at < words.size(); ++at) {
        const DmonColumn* column = header_.columns[at];
        if (column != nullptr && column->reason == reason::kSwThermal) header_.thermal_in_percent = words[at] == "%";
      }
    }
    return {};
  }

  std::string_view ReadRow(const GpuRow& row) {
    const auto stamped_time = clock_.TimeOf(row.stamp, lines_.LineNumber());
    if (!row.stamp.empty() && !(stamped_time && clock_.Stamped())) return "wrong number of cells";
    if (torn_.IsTorn(lines_, row.cells.back(), row.index)) return "cut short";
    Sample sample = rounds_.Begin(row.index);
    SetTime(sample, stamped_time, sample.time);
    const bool own_time = header_.time && (header_.date || !clock_.Timed());
    if (own_time ? !ReadOwnTime(row, sample) : clock_.Timed() && !stamped_time) return "unreadable time";

    for (std::size_t at = 0; at < row.cells.size(); ++at) {
      const DmonColumn* column = header_.columns[at];
      if (column == nullptr) continue;
      const auto value = io::ParseNumber(row.cells[at]);
      if (!value && !io::IsMissingCell(row.cells[at])) return "not a number";
      if (value && column->metric) sample.Set(*column->metric, *value);
      if (value && !column->metric) SetViolation(column->reason, *value, sample);
    }
    input_.CountRecords();
    sink_.Add({&sample, 1});
    return {};
  }

  bool ReadOwnTime(const GpuRow& row, Sample& sample) {
    std::string date(header_.date ? row.cells[*header_.date] : "20000101");
    if (date.size() == 8 && AllDigits(date)) date.insert(6, "-").insert(4, "-");
    const auto time =
        ParseTime(fmt::format("{} {}", date, row.cells[header_.time.value_or(0)]), input_.Options().date_order);
    if (!time) return false;
    SetTime(sample, time, 0);
    if (header_.date) return true;

    // With -o T there is only the time of day, which starts again at midnight.
    const TimeNs time_of_day = time->ns % kNsPerDay;
    if (time_of_day < last_time_of_day_ - kNsPerDay / 2) ++days_;
    last_time_of_day_ = time_of_day;
    sample.time = days_ * kNsPerDay + time_of_day;
    sample.time_kind = TimeKind::kElapsed;
    return true;
  }

  // A sample holds a reason as on or off, but dmon gives the share of the interval. The rounding error is carried to
  // the GPU's next row, so that the total time comes out right.
  void SetViolation(std::uint16_t bit, double value, Sample& sample) {
    const bool in_percent = bit == reason::kPowerCap || header_.thermal_in_percent;
    double& owed = violation_owed_[{sample.device, bit}];
    owed += std::clamp(in_percent ? value / 100 : value, 0.0, 1.0);
    sample.reasons_known |= bit;
    if (owed < 0.5) return;
    owed -= 1;
    sample.reasons |= bit;
  }

  io::Input& input_;
  SampleSink& sink_;
  RoundClock clock_;
  DmonRounds rounds_;
  io::LineReader lines_;
  TornLineCheck torn_;
  DmonHeader header_;
  TimeNs days_ = 0;
  TimeNs last_time_of_day_ = 0;
  std::map<std::pair<DeviceId, std::uint16_t>, double> violation_owed_;
};

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return std::ranges::any_of(Split(head, '\n'),
                             [](std::string_view line) { return ParseHeader(CommentWords(line)).has_value(); });
}

void Read(io::Input& input, SampleSink& sink) { DmonReader(input, sink).Read(); }

}  // namespace

const Format kNvidiaSmiDmon{"nvidia-smi-dmon", Detect, Read};

}  // namespace gputriage::sources
