// CodeCarbon's emissions.csv: running totals, a row for each flush of each run. Its coordinates are never read.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "io/joined_tables.h"
#include "io/number.h"
#include "io/saving_mishaps.h"
#include "io/table.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

using Number = std::optional<double>;

struct Totals {
  ParsedTime end;
  double duration_s = 0;
  double energy_kwh = 0;
  double pue = 1;
  Number gpu_energy_kwh;
  Number co2_kg;
  Number gpu_count;
  std::string cpu;
};

bool IsHeader(const std::vector<std::string>& names) {
  return io::FindColumn(names, {"emissions"}) && io::FindColumn(names, {"energy_consumed"}) &&
         io::FindColumn(names, {"duration"}) && io::FindColumn(names, {"timestamp"});
}

Number Positive(Number value) { return value && *value > 0 ? value : std::nullopt; }

// The cells of a row by their column's name.
class NamedCells {
 public:
  explicit NamedCells(const io::TableLayout& layout) : decimal_comma_(layout.dialect.decimal_comma) {
    for (std::size_t i = 0; i < layout.header.size(); ++i) columns_.emplace(io::NormalizeName(layout.header[i]), i);
  }

  bool Has(const std::string& name) const { return columns_.contains(name); }
  std::string_view Text(const io::RowScanner& row, const std::string& name) const {
    const auto column = columns_.find(name);
    return column == columns_.end() || column->second >= row.Cells().size() ? "" : row.Cells()[column->second];
  }

  std::optional<Totals> TotalsOf(const io::RowScanner& row, DateOrder order) const {
    const auto number = [&](const char* name) { return io::ParseNumber(Text(row, name), decimal_comma_); };
    const auto end = ParseTime(Text(row, "timestamp"), order);
    const Number duration_s = Positive(number("duration"));
    const Number energy_kwh = number("energy_consumed");
    if (!end || !duration_s || !energy_kwh || *energy_kwh < 0) return std::nullopt;
    return Totals{*end,
                  *duration_s,
                  *energy_kwh,
                  Positive(number("pue")).value_or(1),
                  Positive(number("gpu_energy")),
                  number("emissions"),
                  Positive(number("gpu_count")),
                  std::string(Text(row, "cpu_model"))};
  }

 private:
  std::map<std::string, std::size_t> columns_;
  bool decimal_comma_;
};

// Here and below, not io::RequireTable or io::TableReader: they quote a bad row, and with it perhaps the coordinates.
io::TableLayout RequireLayout(io::Input& input) {
  auto layout = io::DetectTable(input.Head(), IsHeader, input.Options().columns);
  if (!layout) input.Fail(0, "no header of CodeCarbon", "", "Keep the header row, or leave out --input-format.");
  if (!layout->number_warning.empty()) input.Warn(layout->number_warning);
  return std::move(*layout);
}

std::vector<Totals> ReadRuns(io::Input& input) {
  const io::TableLayout layout = RequireLayout(input);
  const NamedCells cells(layout);
  io::Input uncounted = UncountedCopy(input);
  const DateOrder order =
      io::ResolveDateOrder(uncounted, layout, io::FindColumn(layout.header, {"timestamp"}).value_or(0));
  std::map<std::string, Totals> named;
  std::vector<Totals> runs;
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    io::RowScanner row(line, layout.dialect);
    if (lines.LineNumber() <= layout.header_line || !row.Next() || io::IsCommentRow(row)) continue;
    if (std::ranges::equal(row.Cells(), layout.header, EqualsIgnoreCase)) continue;
    io::RefuseOtherHeader(input, lines.LineNumber(), row.Cells(), layout.header);
    const bool fits = row.Cells().size() == layout.header.size() && !io::IsTornRow(row);
    const auto totals = fits ? cells.TotalsOf(row, order) : std::nullopt;
    if (!totals) {
      const std::string_view reason = fits ? "no time, duration or energy" : "wrong number of cells";
      const std::string_view time = fits ? cells.Text(row, "timestamp") : "";
      input.Skip(reason, lines.LineNumber(), io::LikelyMishap(reason, time).empty() ? "(not shown)" : time);
      continue;
    }
    input.CountRecords();
    const std::string id(cells.Text(row, "run_id"));
    if (id.empty() && cells.Has("run_id"))
      input.Warn(
          "Rows without a run_id count as a run each. If they are one run's running totals, keep only the last.");
    Totals& run = id.empty() ? runs.emplace_back() : named[id];
    if (totals->duration_s >= run.duration_s) run = *totals;
  }
  for (auto& [id, run] : named) runs.push_back(std::move(run));
  return runs;
}

void KeepWindow(io::Input& input, std::vector<Totals>& runs) {
  TimeZone zone = input.Options().zone.value_or(TimeZone());
  std::erase_if(runs, [&](const Totals& run) {
    return !input.Options().window.Contains(run.end.is_local ? zone.ToUtc(run.end.ns) : run.end.ns);
  });
  if (runs.empty()) input.Fail(0, "no run ended between --since and --until", "", "Widen the window.");
}

// A sum with an unknown part is unknown.
void Add(Number& sum, Number part, double divisor = 1) {
  sum = sum && part ? Number(*sum + *part / divisor) : std::nullopt;
}

void Read(io::Input& input, SampleSink& sink) {
  std::vector<Totals> runs = ReadRuns(input);
  if (runs.empty()) return;
  KeepWindow(input, runs);
  RunFacts& facts = sink.Facts();
  facts.duration_s = facts.host_energy_kwh = facts.gpu_energy_kwh = facts.co2_kg = 0;
  facts.gpu_count = runs.front().gpu_count;
  std::string cpu = runs.front().cpu;
  for (const Totals& run : runs) {
    Add(facts.duration_s, run.duration_s);
    Add(facts.host_energy_kwh, run.energy_kwh, run.pue);
    Add(facts.gpu_energy_kwh, run.gpu_energy_kwh, run.pue);
    Add(facts.co2_kg, run.co2_kg);
    if (run.gpu_count != facts.gpu_count) facts.gpu_count.reset();
    if (run.cpu != cpu) cpu.clear();
    if (run.pue != 1)
      input.Assume("CodeCarbon's energies were divided by its pue. Its CO2 still includes that overhead.");
    if (run.gpu_count && !run.gpu_energy_kwh)
      input.Warn(
          "CodeCarbon gives a GPU energy of 0, as it does for GPUs without a counter. It is taken as unknown, and the "
          "total leaves the GPUs out.");
  }
  if (!cpu.empty()) facts.setup["cpu"] = cpu;
  if (runs.size() > 1) {
    input.Warn(
        fmt::format("The file holds {} of CodeCarbon, and the figures are their sums, durations included. "
                    "Choose by when they ended with --since and --until.",
                    Count(runs.size(), "run")));
  }
}

bool Detect(std::string_view head, const io::ReadOptions& options) {
  return Contains(ToLower(head), "emissions") && io::DetectTable(head, IsHeader, options.columns);
}

}  // namespace

const Format kCodeCarbon{"codecarbon", Detect, Read};

}  // namespace gputriage::sources
