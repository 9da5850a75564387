#include "views/summary_tables.h"

#include <algorithm>
#include <utility>

namespace gputriage::views {
namespace {

using report::Value;
using telemetry::GpuFigures;
using telemetry::HostSummary;
using telemetry::RunSummary;
using telemetry::Throttle;

// Builds a table from rows that name their own columns.
class TableBuilder {
 public:
  void Row(const char* title, Value name) {
    table_.rows.emplace_back();
    Cell(title, 0, std::move(name));
  }
  void Cell(const char* title, int decimals, Value value) {
    if (table_.rows.size() == 1) table_.columns.push_back({title, decimals});
    table_.rows.back().push_back(std::move(value));
  }
  void Heat(const GpuFigures& figures) {
    Cell("Mean °C", 1, figures.mean_temp_c);
    Cell("p95 °C", 0, figures.p95_temp_c);
    Cell("Max °C", 0, figures.max_temp_c);
  }
  void Load(const GpuFigures& figures) {
    Cell("W/GPU", 0, figures.mean_power_w);
    Cell("Util %", 0, figures.mean_util_pct);
    Cell("SM MHz", 0, figures.mean_sm_clock_mhz);
    Cell("kWh", 3, figures.energy ? Value(figures.energy->joules / kJoulesPerKwh) : Value());
  }
  void Group(const GpuFigures& figures, const telemetry::Spread& spread, const telemetry::NodeFigures& node) {
    Cell("GPUs", 0, figures.gpu_count > 0 ? Value(figures.gpu_count) : Value());
    Heat(figures);
    Cell("Spread °C", 1, spread.mean_c);
    Load(figures);
    Cell("Node W", 0, node.mean_power_w);
  }
  // Only where there was some: a column of zeros crowds a terminal.
  void Throttled(const char* title, const std::optional<telemetry::ThrottledTime>& time,
                 const std::optional<telemetry::ThrottledTime>& in_all) {
    if (in_all && in_all->share > 0) Cell(title, 1, time ? Value(time->share * 100) : Value());
  }

  report::Table Finish() {
    for (std::size_t column = table_.columns.size(); column-- > 1;) {
      const auto is_unknown = [&](const report::Array& row) {
        return std::holds_alternative<std::monostate>(row[column].Get());
      };
      if (!std::ranges::all_of(table_.rows, is_unknown)) continue;
      const auto offset = static_cast<std::ptrdiff_t>(column);
      table_.columns.erase(table_.columns.begin() + offset);
      for (report::Array& row : table_.rows) row.erase(row.begin() + offset);
    }
    return std::move(table_);
  }

 private:
  report::Table table_;
};

}  // namespace

report::Table RunTable(const std::vector<RunSummary>& runs) {
  TableBuilder table;
  for (const RunSummary& run : runs) {
    table.Row("Run", run.name);
    table.Cell("Duration", 0, run.figures.duration_s ? Value(FormatDuration(*run.figures.duration_s)) : Value());
    table.Group(run.figures, run.spread, run.node);
    table.Cell("TFLOP/s/GPU", 1, run.tflops_per_gpu);
    table.Cell("Samples/s", 2, run.samples_per_s);
  }
  return table.Finish();
}

report::Table HostTable(const RunSummary& run) {
  std::vector<const HostSummary*> hosts;
  hosts.reserve(run.hosts.size());
  for (const HostSummary& host : run.hosts) hosts.push_back(&host);
  std::ranges::stable_sort(hosts, std::greater(), [](const HostSummary* host) { return host->figures.max_temp_c; });
  TableBuilder table;
  for (const HostSummary* host : hosts) {
    table.Row("Host", host->host);
    table.Group(host->figures, host->spread, host->node);
  }
  return table.Finish();
}

report::Table GpuTable(const HostSummary& host) {
  TableBuilder table;
  for (const telemetry::GpuSummary& gpu : host.gpus) {
    table.Row("GPU", gpu.identity.Label());
    table.Heat(gpu.figures);
    table.Load(gpu.figures);
    table.Cell("TFLOP/s", 1, gpu.tflops);
    table.Cell("Max MiB", 0, gpu.figures.max_mem_used_mib);
    for (const auto& [why, title] :
         {std::pair(Throttle::kThermal, "Thermal %"), std::pair(Throttle::kHardware, "HW slow %"),
          std::pair(Throttle::kPowerCap, "Capped %")}) {
      table.Throttled(title, gpu.figures.Throttled(why), host.figures.Throttled(why));
    }
  }
  return table.Finish();
}

report::Table RateTable(const std::vector<GpuThroughput>& rates) {
  TableBuilder table;
  for (const GpuThroughput& rate : rates) {
    table.Row("Host", rate.host);
    table.Cell("GPU", 0, rate.gpu.Label());
    table.Cell("TFLOP/s", 1, rate.tflops);
  }
  return table.Finish();
}

}  // namespace gputriage::views
