#include "telemetry/summary_facts.h"

#include <algorithm>
#include <cmath>

namespace gputriage::telemetry {
namespace {

using Number = std::optional<double>;

constexpr double kMostGpus = 1e6;

Number FirstPositive(Number first, Number second) {
  if (first && *first > 0) return first;
  return second && *second > 0 ? second : std::nullopt;
}

void CompleteExtent(const RunFacts& facts, RunSummary& summary) {
  GpuFigures& figures = summary.figures;
  if (figures.duration_s.value_or(0) <= 0 && facts.duration_s) {
    figures.duration_s = facts.duration_s;
    summary.duration_source = Source::kStated;
  }
  const double count = facts.gpu_count.value_or(static_cast<double>(facts.gpus.size()));
  if (figures.gpu_count == 0 && count >= 1 && count <= kMostGpus) {
    figures.gpu_count = static_cast<std::size_t>(std::llround(count));
    summary.gpu_count_source = Source::kStated;
  }
}

void CompleteEnergy(const RunFacts& facts, Number gpu_count, RunSummary& summary) {
  GpuFigures& figures = summary.figures;
  if (figures.energy || !facts.gpu_energy_kwh) return;
  const double joules = *facts.gpu_energy_kwh * kJoulesPerKwh;
  figures.energy = Energy{.joules = joules, .method = EnergyMethod::kStated, .in_gaps_j = {}};
  // Only the stated duration is known to be the time in which that energy was used. It also outweighs a snapshot.
  const Number duration_s = FirstPositive(facts.duration_s, std::nullopt);
  if (!duration_s || (figures.mean_power_w && !summary.start)) return;
  figures.total_power_w = joules / *duration_s;
  figures.mean_power_w = gpu_count ? Number(joules / *duration_s / *gpu_count) : std::nullopt;
  summary.power_source = Source::kDerived;
}

void CompleteThroughput(const RunFacts& facts, Number gpu_count, RunSummary& summary) {
  // The work was done in the job's own time, which a log around it overstates.
  const Number duration_s = FirstPositive(facts.duration_s, summary.figures.duration_s);
  summary.samples_per_s = facts.samples_per_s;
  if (!summary.samples_per_s && facts.samples && duration_s) summary.samples_per_s = *facts.samples / *duration_s;
  if (facts.tflops_per_gpu) {
    summary.tflops_per_gpu = facts.tflops_per_gpu;
  } else if (!facts.gpus.empty()) {
    double sum = 0;
    for (const GpuThroughput& gpu : facts.gpus) sum += gpu.tflops;
    summary.tflops_per_gpu = sum / static_cast<double>(facts.gpus.size());
  } else if (facts.flops && duration_s && gpu_count) {
    summary.tflops_per_gpu = *facts.flops / *duration_s / *gpu_count / 1e12;
    summary.tflops_source = Source::kDerived;
  }
}

// A load test's log and the telemetry beside it may be named after different files, though one machine made both.
void AssignGpuRates(const RunFacts& facts, RunSummary& summary) {
  const bool one_machine = summary.hosts.size() == 1 && std::ranges::all_of(facts.gpus, [&](const GpuThroughput& rate) {
                             return rate.host == facts.gpus.front().host;
                           });
  std::map<std::string, HostSummary*> hosts;
  for (HostSummary& host : summary.hosts) hosts[ShortHostName(host.host)] = &host;
  for (const GpuThroughput& rate : facts.gpus) {
    const auto named = one_machine ? hosts.begin() : hosts.find(ShortHostName(rate.host));
    GpuSummary* match = nullptr;
    if (named != hosts.end()) {
      for (GpuSummary& gpu : named->second->gpus) match = gpu.identity.SameGpu(rate.gpu) ? &gpu : match;
    }
    if (match == nullptr) {
      summary.unsampled_gpus.push_back(rate);
    } else if (!match->tflops) {
      match->tflops = rate.tflops;
    }
  }
}

}  // namespace

std::string_view Name(Source source) {
  if (source == Source::kSampled) return "sampled";
  return source == Source::kStated ? "stated" : "derived";
}

void CompleteFromFacts(const RunFacts& facts, RunSummary& summary) {
  summary.facts = facts;
  CompleteExtent(facts, summary);
  // A job may have used fewer GPUs than were logged, or more.
  const Number gpu_count = FirstPositive(facts.gpu_count, static_cast<double>(summary.figures.gpu_count));
  CompleteEnergy(facts, gpu_count, summary);
  CompleteThroughput(facts, gpu_count, summary);
  AssignGpuRates(facts, summary);
}

}  // namespace gputriage::telemetry
