#include "views/summary_data.h"

#include <fmt/core.h>

#include <utility>

namespace gputriage::views {
namespace {

using report::Object;
using report::Value;

void Put(Object& object, std::string key, Value value) { object.push_back({std::move(key), std::move(value)}); }

// `of` is "gpu_" or "node_".
void PutEnergy(Object& object, std::string_view of, const std::optional<telemetry::Energy>& energy,
               std::optional<double> coverage) {
  const auto key = [&](std::string_view name) { return fmt::format("{}energy_{}", of, name); };
  Put(object, key("kwh"), energy ? Value(energy->joules / kJoulesPerKwh) : Value());
  Put(object, key("method"), energy ? Value(Name(energy->method)) : Value());
  Put(object, key("coverage"), coverage);
  Put(object, key("in_gaps_kwh"), energy && energy->in_gaps_j ? Value(*energy->in_gaps_j / kJoulesPerKwh) : Value());
}

void PutThrottling(Object& object, const telemetry::GpuFigures& figures) {
  for (std::size_t i = 0; i < telemetry::kThrottleCount; ++i) {
    const std::string_view name = Name(static_cast<telemetry::Throttle>(i));
    const auto& time = figures.throttled.at(i);
    Put(object, fmt::format("throttled_{}_s", name), time ? Value(time->duration_s) : Value());
    Put(object, fmt::format("throttled_{}_share", name), time ? Value(time->share) : Value());
  }
}

// A GPU has the same keys as its host and its run, so that one expression serves all three.
void PutFigures(Object& object, const telemetry::GpuFigures& figures) {
  Put(object, "samples", figures.samples);
  Put(object, "duration_s", figures.duration_s);
  Put(object, "mean_gpu_temp_c", figures.mean_temp_c);
  Put(object, "p95_gpu_temp_c", figures.p95_temp_c);
  Put(object, "max_gpu_temp_c", figures.max_temp_c);
  Put(object, "max_mem_temp_c", figures.max_mem_temp_c);
  Put(object, "mean_gpu_util_pct", figures.mean_util_pct);
  Put(object, "mean_gpu_power_w", figures.mean_power_w);
  Put(object, "max_gpu_power_w", figures.max_power_w);
  Put(object, "mean_mem_used_mib", figures.mean_mem_used_mib);
  Put(object, "max_mem_used_mib", figures.max_mem_used_mib);
  Put(object, "mean_sm_clock_mhz", figures.mean_sm_clock_mhz);
  Put(object, "min_sm_clock_mhz", figures.min_sm_clock_mhz);
  Put(object, "mean_mem_clock_mhz", figures.mean_mem_clock_mhz);
  PutEnergy(object, "gpu_", figures.energy, figures.energy_coverage);
  PutThrottling(object, figures);
}

void PutGroup(Object& object, const telemetry::GpuFigures& figures, const telemetry::Spread& spread,
              const telemetry::NodeFigures& node) {
  Put(object, "gpu_count", figures.gpu_count > 0 ? Value(figures.gpu_count) : Value());
  PutFigures(object, figures);
  Put(object, "total_gpu_power_w", figures.total_power_w);
  Put(object, "mean_spread_c", spread.mean_c);
  Put(object, "max_spread_c", spread.max_c);
  Put(object, "spread_of_means_c", spread.of_means_c);
  Put(object, "spread_of_peaks_c", spread.of_peaks_c);
  Put(object, "node_samples", node.samples);
  Put(object, "mean_node_power_w", node.mean_power_w);
  Put(object, "max_node_power_w", node.max_power_w);
  Put(object, "mean_inlet_temp_c", node.mean_inlet_temp_c);
  PutEnergy(object, "node_", node.energy, node.energy_coverage);
}

Object GpuData(const std::string& host, const telemetry::GpuSummary& gpu) {
  Object object;
  Put(object, "host", host);
  Put(object, "gpu", gpu.identity.index);
  Put(object, "gpu_uuid", report::TextOrNull(gpu.identity.uuid));
  Put(object, "pci", report::TextOrNull(gpu.identity.pci));
  Put(object, "model", report::TextOrNull(gpu.identity.model));
  PutFigures(object, gpu.figures);
  Put(object, "tflops", gpu.tflops);
  return object;
}

void PutFacts(Object& object, const telemetry::RunSummary& run) {
  Put(object, "work_flops", run.facts.flops);
  Put(object, "work_samples", run.facts.samples);
  Put(object, "work_tokens", run.facts.tokens);
  Put(object, "samples_per_s", run.samples_per_s);
  Put(object, "host_energy_kwh", run.facts.host_energy_kwh);
  Put(object, "co2_kg", run.facts.co2_kg);
  Put(object, "idle_gpu_power_w", run.facts.idle_gpu_power_w);
  Put(object, "idle_node_power_w", run.facts.idle_node_power_w);
}

void PutSources(Object& object, const telemetry::RunSummary& run) {
  const auto put = [&](const char* key, bool known, telemetry::Source source) {
    Put(object, key, known ? Value(Name(source)) : Value());
  };
  put("duration_method", run.figures.duration_s.has_value(), run.duration_source);
  put("gpu_count_method", run.figures.gpu_count > 0, run.gpu_count_source);
  put("gpu_power_method", run.figures.total_power_w.has_value(), run.power_source);
  put("tflops_method", run.tflops_per_gpu.has_value(), run.tflops_source);
}

}  // namespace

Object RunFigures(const telemetry::RunSummary& run) {
  Object object;
  Put(object, "name", run.name);
  Put(object, "start", report::TimeOrNull(run.start));
  Put(object, "end", report::TimeOrNull(run.end));
  Put(object, "host_count", run.hosts.size());
  PutGroup(object, run.figures, run.spread, run.node);
  Put(object, "tflops_per_gpu", run.tflops_per_gpu);
  PutFacts(object, run);
  PutSources(object, run);
  return object;
}

Object RunData(const telemetry::RunSummary& run) {
  report::Array hosts;
  report::Array gpus;
  for (const telemetry::HostSummary& host : run.hosts) {
    Object object;
    Put(object, "host", host.host);
    PutGroup(object, host.figures, host.spread, host.node);
    hosts.emplace_back(std::move(object));
    for (const telemetry::GpuSummary& gpu : host.gpus) gpus.emplace_back(GpuData(host.host, gpu));
  }
  for (const GpuThroughput& rate : run.unsampled_gpus)
    gpus.emplace_back(GpuData(rate.host, {rate.gpu, {}, rate.tflops}));
  Object object = RunFigures(run);
  Put(object, "labels", report::ObjectOf(run.facts.labels));
  Put(object, "setup", report::ObjectOf(run.facts.setup));
  Put(object, "hosts", std::move(hosts));
  Put(object, "gpus", std::move(gpus));
  return object;
}

}  // namespace gputriage::views
