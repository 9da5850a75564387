#include <algorithm>
#include <array>
#include <map>

#include "io/metrics_text.h"
#include "live/serve/node_state.h"

namespace gputriage::live {
namespace {

using io::MetricType;

struct Exported {
  const char* name;
  Metric metric;
  double scale;
  const char* help;
};

constexpr std::array kExported{
    Exported{"gputriage_gpu_temperature_celsius", Metric::kTempC, 1, "Temperature of the chip."},
    Exported{"gputriage_gpu_power_watts", Metric::kPowerW, 1, "Power drawn by the board."},
    Exported{"gputriage_gpu_utilization_ratio", Metric::kUtilPct, 0.01, "Share of the time in which a kernel ran."},
    Exported{"gputriage_gpu_sm_clock_hertz", Metric::kSmClockMhz, 1e6, "Clock of the multiprocessors."},
    Exported{"gputriage_gpu_energy_joules_total", Metric::kEnergyJ, 1, "Energy used since the driver was loaded."}};

std::string IndexText(const GpuIdentity& gpu) { return gpu.index ? std::to_string(*gpu.index) : ""; }

io::MetricLabels GpuLabels(const std::string& host, const GpuIdentity& gpu) {
  return {{"host", host}, {"gpu", IndexText(gpu)}, {"uuid", gpu.uuid}, {"model", gpu.model}};
}

void AddReadings(const NodeState& state, io::MetricsText& text) {
  for (const Exported& exported : kExported) {
    text.Family(exported.name, IsCounter(exported.metric) ? MetricType::kCounter : MetricType::kGauge, exported.help);
    for (std::size_t i = 0; i < state.readings.size(); ++i) {
      const Sample& sample = state.readings[i].sample;
      if (sample.Has(exported.metric))
        text.Add(GpuLabels(state.host, state.gpus[i]), sample.Get(exported.metric) * exported.scale);
    }
  }
  text.Family("gputriage_gpu_clock_event_reasons", MetricType::kGauge, "NVML's bit mask of what holds the clock down.");
  for (std::size_t i = 0; i < state.readings.size(); ++i) {
    const Sample& sample = state.readings[i].sample;
    if (sample.reasons_known != 0) text.Add(GpuLabels(state.host, state.gpus[i]), sample.reasons);
  }
}

std::optional<double> SpreadC(const NodeState& state) {
  std::vector<double> temps_c;
  for (const devices::GpuReading& reading : state.readings) {
    if (reading.sample.Has(Metric::kTempC)) temps_c.push_back(reading.sample.Get(Metric::kTempC));
  }
  if (temps_c.size() < 2) return std::nullopt;
  return std::ranges::max(temps_c) - std::ranges::min(temps_c);
}

void AddExcess(const NodeState& state, io::MetricsText& text) {
  text.Family("gputriage_gpu_excess_celsius", MetricType::kGauge,
              "Temperature above what the GPU's power and neighbours predict, fitted over the window.");
  for (const thermal::NodeAssessment& node : state.analysis->diagnosis.cooling) {
    for (const thermal::GpuAssessment& gpu : node.gpus) {
      for (std::size_t i = 0; i < state.readings.size(); ++i) {
        if (state.gpus[i].SameGpu(gpu.device->identity) && state.readings[i].sample.Has(Metric::kTempC))
          text.Add(GpuLabels(state.host, state.gpus[i]), gpu.excess_c);
      }
    }
  }
}

void AddProblems(const std::string& host, const NodeAnalysis& analysis, io::MetricsText& text) {
  text.Family("gputriage_kernel_log_followed", MetricType::kGauge, "1 while the kernel log can be read.");
  text.Add({{"host", host}}, analysis.follows_kernel_log ? 1 : 0);
  text.Family("gputriage_incidents_total", MetricType::kCounter, "Driver errors, each with those that it set off.");
  for (const auto& [key, count] : analysis.incidents)
    text.Add({{"host", host}, {"origin", key.origin}, {"code", key.code}, {"gpu", key.gpu}},
             static_cast<double>(count));

  std::map<io::MetricLabels, double> open;
  for (const Finding& finding : analysis.diagnosis.findings) {
    const std::string severity(Name(finding.severity));
    ++open[{{"host", host},
            {"kind", std::string(Name(finding.kind))},
            {"severity", severity},
            {"gpu", IndexText(finding.gpu)}}];
  }
  text.Family("gputriage_findings", MetricType::kGauge, "Findings in the window.");
  for (const auto& [labels, count] : open) text.Add(labels, count);
}

}  // namespace

std::string NodeMetrics(const NodeState& state) {
  io::MetricsText text;
  const auto add_gauge = [&](const char* name, const char* help, std::optional<double> value) {
    text.Family(name, MetricType::kGauge, help);
    text.Add({{"host", state.host}}, value);
  };
  add_gauge("gputriage_sample_age_seconds", "Time since the GPUs were last read.", state.sample_age_s);
  AddReadings(state, text);
  add_gauge("gputriage_node_spread_celsius", "Hottest GPU minus coolest.", SpreadC(state));
  add_gauge("gputriage_node_power_watts", "Power of the whole node, from its BMC.", state.node.power_w);
  add_gauge("gputriage_node_inlet_celsius", "Inlet temperature, from the BMC.", state.node.inlet_c);
  if (state.analysis) {
    AddExcess(state, text);
    AddProblems(state.host, *state.analysis, text);
  }
  return text.Text();
}

}  // namespace gputriage::live
