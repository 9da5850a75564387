#include "model/run_facts.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/limits.h"
#include "model/figures.h"
#include "model/resumed_run.h"

namespace gputriage {
namespace {

constexpr double kAgreeWithin = 0.05;

constexpr auto kFigures = std::to_array<std::pair<const char*, std::optional<double> RunFacts::*>>({
    {"duration_s", &RunFacts::duration_s},
    {"gpu_count", &RunFacts::gpu_count},
    {"gpu_energy_kwh", &RunFacts::gpu_energy_kwh},
    {"host_energy_kwh", &RunFacts::host_energy_kwh},
    {"co2_kg", &RunFacts::co2_kg},
    {"idle_gpu_power_w", &RunFacts::idle_gpu_power_w},
    {"idle_node_power_w", &RunFacts::idle_node_power_w},
    {"flops", &RunFacts::flops},
    {"samples", &RunFacts::samples},
    {"tokens", &RunFacts::tokens},
    {"tflops_per_gpu", &RunFacts::tflops_per_gpu},
    {"samples_per_s", &RunFacts::samples_per_s},
});

}  // namespace

std::vector<std::string> DropUnrealFigures(RunFacts& facts) {
  const auto is_real = [](double value) { return value >= 0 && IsRealFigure(value); };
  std::vector<std::string> dropped;
  for (const auto& [name, figure] : kFigures) {
    const double value = (facts.*figure).value_or(0);
    if (is_real(value) && (figure != &RunFacts::gpu_count || value <= kMaxGpus)) continue;
    (facts.*figure).reset();
    dropped.emplace_back(name);
  }
  if (std::erase_if(facts.gpus, [&](const GpuThroughput& gpu) { return !is_real(gpu.tflops); }) > 0)
    dropped.emplace_back("tflops");
  return dropped;
}

bool RunFacts::Empty() const {
  return gpus.empty() && labels.empty() && setup.empty() && findings.empty() &&
         std::ranges::none_of(kFigures, [&](const auto& figure) { return (this->*figure.second).has_value(); });
}

std::vector<std::string> RunFacts::Merge(const RunFacts& other) {
  std::vector<std::string> disagreeing;
  for (const auto& [name, figure] : kFigures) {
    std::optional<double>& kept = this->*figure;
    const std::optional<double>& added = other.*figure;
    if (kept && added && std::abs(*kept - *added) > kAgreeWithin * std::abs(*kept)) disagreeing.emplace_back(name);
    if (!kept) kept = added;
  }
  gpus.insert(gpus.end(), other.gpus.begin(), other.gpus.end());
  findings.insert(findings.end(), other.findings.begin(), other.findings.end());
  labels.insert(other.labels.begin(), other.labels.end());
  setup.insert(other.setup.begin(), other.setup.end());
  // Only one of a trainer's files shows the resume, and the others repeat its totals.
  if (setup.contains(kResumedKey)) flops = tokens = samples_per_s = std::nullopt;
  return disagreeing;
}

}  // namespace gputriage
