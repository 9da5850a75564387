#include "telemetry/summary.h"

#include <algorithm>
#include <span>

#include "base/parallel.h"
#include "telemetry/slots.h"
#include "telemetry/summary_facts.h"

namespace gputriage::telemetry {
namespace {

using Number = std::optional<double>;

struct TrackedDevice {
  const DeviceDigest* digest;
  const Track* track;
};
using Devices = std::span<const TrackedDevice>;

class WeightedMean {
 public:
  void Add(Number value, double weight) {
    if (!value) return;
    sum_ += *value * weight;
    weight_ += weight;
  }
  // A series counts for as long as it was observed, or for its readings where it has no duration.
  void Add(const Series& series) {
    const double covered_s = series.Covered().duration_s;
    Add(series.Mean(), covered_s > 0 ? covered_s : static_cast<double>(series.count));
  }
  Number Get() const { return weight_ > 0 ? Number(sum_ / weight_) : std::nullopt; }

 private:
  double sum_ = 0;
  double weight_ = 0;
};

void KeepMax(Number& most, Number value) {
  if (value && (!most || *value > *most)) most = value;
}

void KeepMin(Number& least, Number value) {
  if (value && (!least || *value < *least)) least = value;
}

void AddTo(Number& total, Number value) {
  if (value) total = total.value_or(0) + *value;
}

Number MeanOf(Devices devices, Metric metric) {
  WeightedMean mean;
  for (const TrackedDevice& device : devices) mean.Add((*device.digest)[metric]);
  return mean.Get();
}

Number MaxOf(Devices devices, Metric metric) {
  Number most;
  for (const TrackedDevice& device : devices) KeepMax(most, (*device.digest)[metric].Max());
  return most;
}

Number TempQuantile(Devices devices, double share) {
  TempHistogram all;
  for (const TrackedDevice& device : devices) all.Add(device.digest->temp_histogram);
  return all.Quantile(share);
}

Number DurationOf(const Track& track) {
  if (track.clock == Clock::kNone || track.rounds.Empty()) return std::nullopt;
  return ToSeconds(track.rounds.last_time - track.rounds.first_time);
}

struct Extent {
  std::optional<TimeNs> start;
  std::optional<TimeNs> end;
  Number duration_s;
};

// Logs without dates cannot be lined up, so they are taken to have run side by side.
Extent ExtentOf(Devices devices) {
  Extent extent;
  for (const TrackedDevice& device : devices) {
    const Series& rounds = device.track->rounds;
    KeepMax(extent.duration_s, DurationOf(*device.track));
    if (device.track->clock != Clock::kUtc || rounds.Empty()) continue;
    const TimeNs start = std::min(extent.start.value_or(rounds.first_time), rounds.first_time);
    const TimeNs end = std::max(extent.end.value_or(rounds.last_time), rounds.last_time);
    extent.start = start;
    extent.end = end;
    KeepMax(extent.duration_s, ToSeconds(end - start));
  }
  return extent;
}

std::optional<Energy> TotalEnergy(Devices devices) {
  std::optional<Energy> total;
  for (const TrackedDevice& device : devices) {
    const std::optional<Energy> part = EnergyOf(*device.digest, device.track->clock);
    if (!part) continue;
    if (!total) total = Energy{.method = part->method, .in_gaps_j = {}};
    if (total->method != part->method) total->method = EnergyMethod::kMixed;
    total->joules += part->joules;
    total->covered_s += part->covered_s;
    total->counter_resets += part->counter_resets;
    AddTo(total->in_gaps_j, part->in_gaps_j);
  }
  return total;
}

Number Coverage(const std::optional<Energy>& energy, std::size_t devices, Number duration_s) {
  if (!energy || !duration_s || *duration_s <= 0) return std::nullopt;
  return std::min(1.0, energy->covered_s / (*duration_s * static_cast<double>(devices)));
}

std::optional<ThrottledTime> TotalThrottledTime(Devices devices, Throttle why) {
  ThrottledTime total;
  WeightedMean share;
  for (const TrackedDevice& device : devices) {
    const std::optional<ThrottledTime> part = ThrottledTimeOf(*device.digest, device.track->clock, why);
    if (!part) continue;
    share.Add(part->share, std::max(1.0, device.track->rounds.Covered().duration_s));
    AddTo(total.duration_s, part->duration_s);
    total.from_counter = total.from_counter || part->from_counter;
  }
  const Number mean = share.Get();
  if (!mean) return std::nullopt;
  total.share = *mean;
  return total;
}

// The mean, over the time that any of them was logged, of what the GPUs drew together. GPUs that were logged one after
// the other never drew their sum.
Number TotalPowerW(Devices gpus) {
  std::vector<std::pair<TimeNs, TimeNs>> stretches;
  double joules = 0;
  Number undated_w;
  for (const TrackedDevice& gpu : gpus) {
    const Series& power = (*gpu.digest)[Metric::kPowerW];
    if (gpu.track->clock != Clock::kUtc || power.Covered().count == 0) {
      AddTo(undated_w, power.Mean());
      continue;
    }
    // Readings that start or end within a few samples of the host's log stand for all of it.
    const Series& rounds = gpu.track->rounds;
    const TimeNs slack_ns = FromSeconds(rounds.GapLimitS());
    const TimeNs from = power.first_time - rounds.first_time < slack_ns ? rounds.first_time : power.first_time;
    const TimeNs until = rounds.last_time - power.last_time < slack_ns ? rounds.last_time : power.last_time;
    stretches.emplace_back(from, std::max(until, from + 1));
    joules += *power.Mean() * ToSeconds(stretches.back().second - from);
  }
  if (stretches.empty()) return undated_w;
  std::ranges::sort(stretches);
  TimeNs logged_ns = 0;
  TimeNs reached = stretches.front().first;
  for (const auto& [from, until] : stretches) {
    logged_ns += std::max<TimeNs>(0, until - std::max(from, reached));
    reached = std::max(reached, until);
  }
  return undated_w.value_or(0) + joules / ToSeconds(logged_ns);
}

// A slot counts once, however many cards it has held.
GpuFigures FiguresOf(Devices gpus, std::size_t slots) {
  GpuFigures figures;
  figures.total_power_w = TotalPowerW(gpus);
  figures.gpu_count = slots;
  for (const TrackedDevice& gpu : gpus) {
    figures.samples += gpu.digest->samples;
    KeepMin(figures.min_sm_clock_mhz, (*gpu.digest)[Metric::kSmClockMhz].Min());
  }
  figures.duration_s = ExtentOf(gpus).duration_s;
  figures.mean_temp_c = MeanOf(gpus, Metric::kTempC);
  figures.p95_temp_c = TempQuantile(gpus, 0.95);
  figures.max_temp_c = MaxOf(gpus, Metric::kTempC);
  if (figures.p95_temp_c) KeepMin(figures.p95_temp_c, figures.max_temp_c);  // the histogram rounds
  figures.max_mem_temp_c = MaxOf(gpus, Metric::kMemTempC);
  figures.mean_power_w = MeanOf(gpus, Metric::kPowerW);
  figures.max_power_w = MaxOf(gpus, Metric::kPowerW);
  figures.mean_util_pct = MeanOf(gpus, Metric::kUtilPct);
  figures.mean_mem_used_mib = MeanOf(gpus, Metric::kMemUsedMib);
  figures.max_mem_used_mib = MaxOf(gpus, Metric::kMemUsedMib);
  figures.mean_sm_clock_mhz = MeanOf(gpus, Metric::kSmClockMhz);
  figures.mean_mem_clock_mhz = MeanOf(gpus, Metric::kMemClockMhz);
  figures.energy = TotalEnergy(gpus);
  figures.energy_coverage = Coverage(figures.energy, slots, figures.duration_s);
  for (std::size_t i = 0; i < kThrottleCount; ++i)
    figures.throttled[i] = TotalThrottledTime(gpus, static_cast<Throttle>(i));
  return figures;
}

NodeFigures NodeFiguresOf(Devices nodes) {
  NodeFigures figures;
  for (const TrackedDevice& node : nodes) {
    figures.samples += node.digest->samples;
    if (!(*node.digest)[Metric::kPowerW].Empty() || !(*node.digest)[Metric::kEnergyJ].Empty()) ++figures.metered_count;
  }
  figures.mean_power_w = MeanOf(nodes, Metric::kPowerW);
  figures.max_power_w = MaxOf(nodes, Metric::kPowerW);
  figures.mean_inlet_temp_c = MeanOf(nodes, Metric::kTempC);
  figures.energy = TotalEnergy(nodes);
  figures.energy_coverage = Coverage(figures.energy, nodes.size(), ExtentOf(nodes).duration_s);
  return figures;
}

void AppendDevices(const Track& track, std::vector<TrackedDevice>& devices) {
  for (const DeviceDigest& device : track.devices) devices.push_back({&device, &track});
}

Number RangeOverGpus(const std::vector<GpuSummary>& gpus, Number GpuFigures::*figure) {
  std::vector<double> values;
  for (const GpuSummary& gpu : gpus) {
    if (const Number& value = gpu.figures.*figure) values.push_back(*value);
  }
  if (values.size() < 2) return std::nullopt;
  return std::ranges::max(values) - std::ranges::min(values);
}

HostSummary SummarizeHost(const HostDigest& host) {
  std::vector<TrackedDevice> gpus;
  std::vector<TrackedDevice> node;
  AppendDevices(host.gpus, gpus);
  AppendDevices(host.node, node);

  HostSummary summary;
  summary.host = host.host;
  summary.figures = FiguresOf(gpus, SlotsOf(host.gpus).Count());
  summary.node = NodeFiguresOf(node);
  for (const TrackedDevice& gpu : gpus) summary.gpus.push_back({gpu.digest->identity, FiguresOf({&gpu, 1}, 1), {}});
  summary.spread = {.mean_c = host.gpus.spread_c.Mean(),
                    .max_c = host.gpus.spread_c.Max(),
                    .of_means_c = RangeOverGpus(summary.gpus, &GpuFigures::mean_temp_c),
                    .of_peaks_c = RangeOverGpus(summary.gpus, &GpuFigures::max_temp_c)};
  return summary;
}

Spread SpreadOverHosts(const std::vector<HostSummary>& hosts) {
  WeightedMean mean;
  WeightedMean of_means;
  WeightedMean of_peaks;
  Number most;
  for (const HostSummary& host : hosts) {
    mean.Add(host.spread.mean_c, 1);
    of_means.Add(host.spread.of_means_c, 1);
    of_peaks.Add(host.spread.of_peaks_c, 1);
    KeepMax(most, host.spread.max_c);
  }
  return {.mean_c = mean.Get(), .max_c = most, .of_means_c = of_means.Get(), .of_peaks_c = of_peaks.Get()};
}

}  // namespace

RunSummary Summarize(const Fleet& fleet) {
  RunSummary summary;
  summary.hosts.resize(fleet.size());
  ParallelFor(fleet.size(), [&](std::size_t i) { summary.hosts[i] = SummarizeHost(fleet[i]); });

  std::vector<TrackedDevice> gpus;
  std::vector<TrackedDevice> nodes;
  for (const HostDigest& host : fleet) {
    AppendDevices(host.gpus, gpus);
    AppendDevices(host.node, nodes);
  }
  std::size_t slots = 0;
  for (const HostSummary& host : summary.hosts) slots += host.figures.gpu_count;
  summary.figures = FiguresOf(gpus, slots);
  summary.node = NodeFiguresOf(nodes);
  summary.spread = SpreadOverHosts(summary.hosts);
  const Extent extent = ExtentOf(gpus.empty() ? nodes : gpus);
  summary.start = extent.start;
  summary.end = extent.end;
  summary.figures.duration_s = extent.duration_s;
  return summary;
}

RunSummary Summarize(const Run& run) {
  RunSummary summary = Summarize(run.hosts);
  summary.name = run.name;
  CompleteFromFacts(run.facts, summary);
  return summary;
}

}  // namespace gputriage::telemetry
