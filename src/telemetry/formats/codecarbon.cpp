// CodeCarbon's emissions.csv: running totals, a row for each flush of each run. Its coordinates are never read.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "telemetry/formats/formats.h"
#include "telemetry/formats/required_table.h"

namespace gputriage::telemetry {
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

std::vector<Totals> ReadRuns(io::Input& input) {
  const io::TableLayout layout = RequireTable(input, IsHeader, "CodeCarbon");
  std::map<std::string_view, std::size_t> at;
  for (const std::string_view name : SplitWords("timestamp run_id duration energy_consumed gpu_energy emissions pue gpu_count cpu_model"))
    at[name] = io::FindColumn(layout.header, {name}).value_or(std::string::npos);
  const DateOrder order = io::ResolveDateOrder(input, layout, at["timestamp"]);
  std::map<std::string, Totals> named;
  std::vector<Totals> runs;
  for (io::TableReader rows(input, layout); rows.Next();) {
    const auto end = ParseTime(rows.Cell(at["timestamp"]), order);
    const Number duration_s = Positive(rows.Number(at["duration"]));
    const Number energy_kwh = rows.Number(at["energy_consumed"]);
    if (!end || !duration_s || !energy_kwh || *energy_kwh < 0) {
      rows.Skip("no time, duration or energy");
      continue;
    }
    input.CountRecords();
    const std::string id(rows.Cell(at["run_id"]));
    if (id.empty() && at["run_id"] != std::string::npos)
      input.Warn("Rows without a run_id count as a run each. If they are one run's running totals, keep only the last.");
    Totals& run = id.empty() ? runs.emplace_back() : named[id];
    if (*duration_s < run.duration_s) continue;
    run = {*end, *duration_s, *energy_kwh, Positive(rows.Number(at["pue"])).value_or(1),
           Positive(rows.Number(at["gpu_energy"])), rows.Number(at["emissions"]),
           Positive(rows.Number(at["gpu_count"])), std::string(rows.Cell(at["cpu_model"]))};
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
void Add(Number& sum, Number part, double divisor = 1) { sum = sum && part ? Number(*sum + *part / divisor) : std::nullopt; }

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
    if (run.pue != 1) input.Assume("CodeCarbon's energies were divided by its pue. Its CO2 still includes that overhead.");
    if (run.gpu_count && !run.gpu_energy_kwh)
      input.Warn("CodeCarbon gives a GPU energy of 0, as it does for GPUs without a counter. It is taken as unknown, and the total leaves the GPUs out.");
  }
  if (!cpu.empty()) facts.setup["cpu"] = cpu;
  if (runs.size() > 1) {
    input.Warn(fmt::format("The file holds {} of CodeCarbon, and the figures are their sums, durations included. "
                           "Choose by when they ended with --since and --until.", Count(runs.size(), "run")));
  }
}

bool Detect(std::string_view head, const io::ReadOptions& options) {
  return Contains(ToLower(head), "emissions") && io::DetectTable(head, IsHeader, options.columns);
}

}  // namespace

const Format kCodeCarbon{"codecarbon", Detect, Read};

}  // namespace gputriage::telemetry
