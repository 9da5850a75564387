// Weights & Biases: wandb-events.jsonl, with keys such as system.gpu.0.powerWatts, and a chart's CSV export, with
// columns such as "RUN - system/gpu.0.powerWatts".
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "io/json.h"
#include "io/number.h"
#include "io/python_json.h"
#include "io/table.h"
#include "sources/formats.h"
#include "sources/round_clock.h"
#include "sources/unused_columns.h"

namespace gputriage::sources {
namespace {

constexpr const char* kWindowMeans = "Weights & Biases keeps means over windows of time, so true peaks were higher.";
constexpr double kLatestS = 9e9;

struct Series {
  std::string run;
  int gpu = 0;
  Metric metric = Metric::kTempC;
  double scale = 1;
};

// Nothing for the __MIN and __MAX companions, and for gpu.process.N, which repeats gpu.N.
std::optional<Series> SeriesNamed(std::string_view name) {
  static const std::map<std::string_view, Metric> metrics = {{"temp", Metric::kTempC},
                                                             {"powerwatts", Metric::kPowerW},
                                                             {"gpu", Metric::kUtilPct},
                                                             {"memory", Metric::kMemUtilPct},
                                                             {"smclock", Metric::kSmClockMhz},
                                                             {"memoryclock", Metric::kMemClockMhz},
                                                             {"memoryallocatedbytes", Metric::kMemUsedMib},
                                                             {"enforcedpowerlimitwatts", Metric::kPowerLimitW}};
  const std::size_t dash = name.rfind(" - ");
  const bool names_run = dash != std::string_view::npos;
  const std::string key = ToLower(Trim(names_run ? name.substr(dash + 3) : name));
  if (!key.starts_with("system.gpu.") && !key.starts_with("system/gpu.")) return std::nullopt;
  const auto parts = Split(std::string_view(key).substr(std::string_view("system.gpu.").size()), '.');
  if (parts.size() != 2 || !AllDigits(parts[0]) || parts[0].size() > 3 || !metrics.contains(parts[1]))
    return std::nullopt;
  const Metric metric = metrics.at(parts[1]);
  return Series{std::string(names_run ? Trim(name.substr(0, dash)) : ""), std::stoi(std::string(parts[0])), metric,
                metric == Metric::kMemUsedMib ? 1.0 / (1 << 20) : 1};
}

// Gathers the readings of one moment into a sample for each GPU.
class Moment {
 public:
  explicit Moment(SampleSink& sink) : sink_(sink) {}

  void Put(const Series& series, std::optional<double> value) {
    if (value) samples_[{series.run, series.gpu}].Set(series.metric, *value * series.scale);
  }
  void Send(TimeKind kind, TimeNs time) {
    for (auto& [key, sample] : samples_) {
      GpuIdentity gpu;
      gpu.index = key.second;
      sample.device = sink_.Gpu(key.first, gpu);
      sample.time_kind = kind;
      sample.time = time;
      sink_.AddOne(sample);
    }
    samples_.clear();
  }

 private:
  SampleSink& sink_;
  std::map<std::pair<std::string, int>, Sample> samples_;
};

std::optional<TimeNs> Nanoseconds(std::optional<double> seconds) {
  return seconds && *seconds >= 0 && *seconds < kLatestS ? std::optional(FromSeconds(*seconds)) : std::nullopt;
}

void ReadEvents(io::Input& input, SampleSink& sink) {
  input.Assume(kWindowMeans);
  io::LineReader lines(input);
  io::JsonParser parser;
  Moment moment(sink);
  for (std::string_view line; lines.Next(line);) {
    if (Trim(line).empty()) continue;
    const io::JsonValue event = parser.Parse(io::WithoutPythonNumbers(std::string(line)));
    const bool dated = event.Member("_timestamp").Exists();
    const auto time = Nanoseconds(event.Member(dated ? "_timestamp" : "_runtime").Number());
    if (!time) {
      input.Skip(event.Exists() ? "unreadable time" : "damaged JSON", lines.LineNumber(), line);
      continue;
    }
    event.ForEachMember([&](std::string_view name, io::JsonValue value) {
      if (const auto series = SeriesNamed(name)) moment.Put(*series, value.Number());
    });
    moment.Send(dated ? TimeKind::kUtc : TimeKind::kElapsed, *time);
    input.CountRecords();
  }
}

std::optional<std::size_t> DateColumn(const std::vector<std::string>& names) {
  return io::FindColumn(names, {"timestamp", "wall_time"});
}

std::optional<std::size_t> ElapsedColumn(const std::vector<std::string>& names) {
  return io::FindColumn(names, {"relative_time_process", "relative_time_wall", "runtime"});
}

bool IsChartHeader(const std::vector<std::string>& names) {
  const bool timed = DateColumn(names) || ElapsedColumn(names);
  return std::ranges::any_of(names, [&](const std::string& name) {
    const auto series = SeriesNamed(name);
    return series && (timed || !series->run.empty());
  });
}

std::map<std::size_t, Series> ChartColumns(io::Input& input, const std::vector<std::string>& header) {
  std::map<std::size_t, Series> columns;
  std::set<std::string> runs;
  for (std::size_t i = 0; i < header.size(); ++i) {
    const auto series = SeriesNamed(header[i]);
    if (!series) continue;
    runs.insert(series->run);
    columns.emplace(i, *series);
  }
  if (runs.size() > 1) {
    input.Warn(
        fmt::format("The chart holds {} ({}). Each is shown as a host, and the totals add them up. To compare "
                    "them, export each alone.",
                    Count(runs.size(), "run"), Printable(ListSome({runs.begin(), runs.end()}))));
  }
  return columns;
}

void ReadChart(io::Input& input, SampleSink& sink) {
  input.Assume(kWindowMeans);
  const io::TableLayout layout =
      io::RequireTable(input, IsChartHeader, "Keep the header row of Weights & Biases, or leave out --input-format.");
  const auto columns = ChartColumns(input, layout.header);
  const auto date_column = DateColumn(layout.header);
  const auto elapsed_column = ElapsedColumn(layout.header);
  std::vector<std::string> unused;
  for (std::size_t i = 0; i < layout.header.size(); ++i) {
    if (!columns.contains(i) && i != (date_column ? date_column : elapsed_column)) unused.push_back(layout.header[i]);
  }
  NoteUnusedColumns(input, std::move(unused));
  const DateOrder order = date_column ? io::ResolveDateOrder(input, layout, *date_column) : DateOrder::kUnknown;
  Moment moment(sink);
  TimeNs round = 0;
  for (io::TableReader rows(input, layout); rows.Next();) {
    std::optional<TimeNs> time = round++;
    TimeKind kind = TimeKind::kRound;
    if (date_column) {
      const auto date = ParseTime(rows.Cell(*date_column), order);
      time = date ? std::optional(date->ns) : std::nullopt;
      kind = date && date->is_local ? TimeKind::kLocal : TimeKind::kUtc;
    } else if (elapsed_column) {
      time = Nanoseconds(rows.Number(*elapsed_column));
      kind = TimeKind::kElapsed;
    }
    const bool damaged = std::ranges::any_of(columns, [&](const auto& column) {
      return !rows.Number(column.first) && !io::IsMissingCell(rows.Cell(column.first));
    });
    if (!time || damaged) {
      rows.Skip(time ? "not a number" : "unreadable time");
      continue;
    }
    for (const auto& [position, series] : columns) moment.Put(series, rows.Number(position));
    moment.Send(kind, *time);
    input.CountRecords();
  }
}

bool IsEvents(std::string_view head, const io::ReadOptions& /*options*/) {
  return (Contains(head, "\"system.gpu.") || Contains(head, "\"system/gpu.")) &&
         (Contains(head, "\"_timestamp\":") || Contains(head, "\"_runtime\":"));
}

bool IsChart(std::string_view head, const io::ReadOptions& options) {
  return Contains(ToLower(head), "gpu.") && io::DetectTable(head, IsChartHeader, options.columns);
}

}  // namespace

const Format kWandbEvents{"wandb-events", IsEvents, ReadEvents};
const Format kWandbCsv{"wandb-csv", IsChart, ReadChart};

}  // namespace gputriage::sources
