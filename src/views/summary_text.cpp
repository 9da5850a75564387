#include "views/summary_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace gputriage::views {
namespace {

using report::Value;
using telemetry::Energy;
using telemetry::EnergyMethod;
using telemetry::GpuFigures;
using telemetry::HostSummary;
using telemetry::RunSummary;
using telemetry::Throttle;

std::string FormatPower(double power_w) {
  return power_w < 10'000 ? WithThousands(power_w) + " W" : WithThousands(power_w / 1000, 1) + " kW";
}

std::string FormatEnergy(double joules) {
  const double kwh = joules / kJoulesPerKwh;
  return kwh < 100 ? fmt::format("{:.3g} kWh", kwh) : WithThousands(kwh) + " kWh";
}

std::string DescribeEnergy(const Energy& energy, std::optional<double> coverage) {
  std::string text = FormatEnergy(energy.joules);
  if (energy.method == EnergyMethod::kCounter) text += ", from the energy counter";
  if (energy.method == EnergyMethod::kTrapezoid) text += ", from power readings by the trapezoid rule";
  if (energy.method == EnergyMethod::kMixed) text += ", partly from counters and partly by the trapezoid rule";
  if (energy.method == EnergyMethod::kStated) text += ", as stated for the whole run";
  if (energy.counter_resets > 0) text += fmt::format(" ({})", Count(energy.counter_resets, "reset"));
  if (coverage) text += fmt::format(", covering {:.{}f}% of the time", *coverage * 100, *coverage < 0.9995 ? 1 : 0);
  if (const double in_gaps_j = energy.in_gaps_j.value_or(0); in_gaps_j > 0) {
    text += fmt::format(". The counter gained another {} during gaps in the log", FormatEnergy(in_gaps_j));
  }
  return text + ".";
}

std::string GpuEnergy(const GpuFigures& figures) {
  if (figures.energy) return "GPU energy: " + DescribeEnergy(*figures.energy, figures.energy_coverage);
  if (figures.samples == 0) return "";
  if (!figures.duration_s) return "Duration and energy are unknown, as the log has no times. Give --interval for them.";
  return figures.mean_power_w ? "Energy is unknown: it takes two readings in a row." : "";
}

std::string NodePower(const RunSummary& run) {
  std::string text;
  if (run.node.mean_power_w) {
    text = fmt::format("Node power: {} on average", FormatPower(*run.node.mean_power_w));
    if (run.hosts.size() > 1) text += fmt::format(" per node, on {} of {}", run.node.metered_count, run.hosts.size());
    text += ". ";
  }
  if (run.figures.samples == 0 && run.node.mean_inlet_temp_c)
    text += fmt::format("Inlet air: {:.1f} °C. ", *run.node.mean_inlet_temp_c);
  if (run.node.energy) text += "Node energy: " + DescribeEnergy(*run.node.energy, run.node.energy_coverage);
  return std::string(Trim(text));
}

std::string Throttling(const GpuFigures& figures) {
  std::vector<std::string> parts;
  for (const auto& [why, words] :
       {std::pair(Throttle::kThermal, "heat"), std::pair(Throttle::kHardware, "hardware slowdown"),
        std::pair(Throttle::kPowerCap, "the power cap")}) {
    const auto& time = figures.Throttled(why);
    if (!time || time->share <= 0) continue;
    parts.push_back(time->share < 0.001 ? fmt::format("under 0.1% by {}", words)
                                        : fmt::format("{:.1f}% by {}", time->share * 100, words));
  }
  return parts.empty() ? "" : fmt::format("GPU time throttled: {}.", Join(parts, ", "));
}

std::string Work(const telemetry::RunFacts& facts) {
  std::vector<std::string> parts;
  if (facts.flops) parts.push_back(fmt::format("{:.3g} FLOPs", *facts.flops));
  if (facts.samples) parts.push_back(WithThousands(*facts.samples) + " samples");
  if (facts.tokens) parts.push_back(WithThousands(*facts.tokens) + " tokens");
  return Join(parts, ", ");
}

std::string Throughput(const RunSummary& run) {
  const auto rate = [](double value) { return value < 100 ? fmt::format("{:.3g}", value) : WithThousands(value); };
  std::vector<std::string> parts;
  if (run.tflops_per_gpu) {
    const bool derived = run.tflops_source == telemetry::Source::kDerived;
    parts.push_back(rate(*run.tflops_per_gpu) + " TFLOP/s per GPU" + (derived ? " (work / duration / GPUs)" : ""));
  }
  if (run.samples_per_s) parts.push_back(rate(*run.samples_per_s) + " samples/s");
  return Join(parts, ", ");
}

std::string Estimates(const telemetry::RunFacts& facts) {
  std::vector<std::string> parts;
  if (facts.host_energy_kwh)
    parts.push_back(FormatEnergy(*facts.host_energy_kwh * kJoulesPerKwh) + " for GPUs, CPUs and memory");
  if (facts.co2_kg) parts.push_back(fmt::format("{:.3g} kg of CO2", *facts.co2_kg));
  return Join(parts, ", ");
}

std::string IdlePower(const telemetry::RunFacts& facts) {
  std::vector<std::string> parts;
  if (facts.idle_gpu_power_w) parts.push_back(FormatPower(*facts.idle_gpu_power_w) + " per GPU");
  if (facts.idle_node_power_w) parts.push_back(FormatPower(*facts.idle_node_power_w) + " for the node");
  return Join(parts, ", ");
}

std::string KeysAndValues(const std::map<std::string, std::string>& texts) {
  std::vector<std::string> parts;
  parts.reserve(texts.size());
  for (const auto& [key, text] : texts) parts.push_back(Printable(fmt::format("{}={}", key, text)));
  return Join(parts, ", ");
}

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

std::string Scope(const RunSummary& run) {
  std::string text = run.hosts.size() == 1 ? run.hosts.front().host : Count(run.hosts.size(), "host");
  if (run.figures.gpu_count > 0) {
    const std::string gpus = Count(run.figures.gpu_count, "GPU");
    text = run.gpu_count_source == telemetry::Source::kSampled ? fmt::format("{} on {}", gpus, text) : gpus;
  } else if (run.hosts.empty()) {
    text = "A run";
  }
  if (const double duration_s = run.figures.duration_s.value_or(0); duration_s > 0) {
    return fmt::format("{} over {}{}", text, FormatDuration(duration_s),
                       run.duration_source == telemetry::Source::kStated ? " (as stated)" : "");
  }
  return text;
}

std::string PowerAndHeat(const RunSummary& run) {
  const GpuFigures& figures = run.figures;
  const bool is_one = figures.gpu_count == 1;
  std::vector<std::string> parts;
  if (figures.mean_power_w && figures.total_power_w) {
    parts.push_back(is_one ? fmt::format("drew {} on average", FormatPower(*figures.mean_power_w))
                           : fmt::format("drew {} each on average ({} in all)", FormatPower(*figures.mean_power_w),
                                         FormatPower(*figures.total_power_w)));
  } else if (figures.total_power_w) {
    parts.push_back(fmt::format("drew {} in all on average", FormatPower(*figures.total_power_w)));
  }
  if (!parts.empty() && run.power_source == telemetry::Source::kDerived) parts.back() += " by the stated energy";
  if (figures.mean_temp_c && figures.max_temp_c) {
    parts.push_back(
        fmt::format("ran at {:.0f} °C, with a peak of {:.0f} °C", *figures.mean_temp_c, *figures.max_temp_c));
  }
  return parts.empty() ? "" : fmt::format("The {} {}.", is_one ? "GPU" : "GPUs", Join(parts, " and "));
}

std::vector<std::string> EnergyAndThrottling(const RunSummary& run) {
  std::vector<std::string> sentences = {GpuEnergy(run.figures), NodePower(run), Throttling(run.figures)};
  std::erase(sentences, "");
  return sentences;
}

std::vector<std::string> StatedFacts(const RunSummary& run) {
  const telemetry::RunFacts& facts = run.facts;
  std::vector<std::string> sentences;
  for (const auto& [title, text] :
       {std::pair("Work", Work(facts)), std::pair("Throughput", Throughput(run)),
        std::pair("Estimated by the logging tool", Estimates(facts)), std::pair("Idle power", IdlePower(facts)),
        std::pair("Labels", KeysAndValues(facts.labels)), std::pair("Setup", KeysAndValues(facts.setup))}) {
    if (!text.empty()) sentences.push_back(fmt::format("{}: {}.", title, text));
  }
  return sentences;
}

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

report::Table RateTable(const std::vector<telemetry::GpuThroughput>& rates) {
  TableBuilder table;
  for (const telemetry::GpuThroughput& rate : rates) {
    table.Row("Host", rate.host);
    table.Cell("GPU", 0, rate.gpu.Label());
    table.Cell("TFLOP/s", 1, rate.tflops);
  }
  return table.Finish();
}

}  // namespace gputriage::views
