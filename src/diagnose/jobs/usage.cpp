#include "diagnose/jobs/usage.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/parallel.h"
#include "diagnose/fleet_index.h"
#include "diagnose/period.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Bucket;

// One run on one node.
struct Stay {
  std::size_t run = 0;
  Period period;
  double gpus = 0;
  JobUsage usage;
};

float OrZero(float value) { return std::isnan(value) ? 0 : value; }

// Entry k is one second of the span's k + 1 busiest GPUs.
std::vector<GpuTime> BusiestFirst(const telemetry::Track& track, std::size_t span) {
  std::vector<const Bucket*> buckets;
  for (const telemetry::DeviceDigest& gpu : track.devices) {
    if (gpu.buckets[span].samples > 0) buckets.push_back(&gpu.buckets[span]);
  }
  std::ranges::sort(buckets, std::greater(),
                    [](const Bucket* bucket) { return std::pair(OrZero(bucket->util_pct), OrZero(bucket->power_w)); });
  std::vector<GpuTime> sums;
  sums.reserve(buckets.size());
  GpuTime sum;
  for (const Bucket* bucket : buckets) {
    sum.Add(*bucket, 1);
    sums.push_back(sum);
  }
  return sums;
}

// The GPUs that no job held are taken to be the least busy, and the jobs share the rest by their number of GPUs.
void MeasureHost(const telemetry::Track& track, std::vector<Stay>& stays) {
  if (stays.empty()) return;
  const std::vector<Period> spans = SpanPeriods(track);
  std::vector<double> held_gpus(spans.size());
  for (const Stay& stay : stays) {
    ForEachOverlap(spans, stay.period, [&](std::size_t span, double shared_s) {
      held_gpus[span] += stay.gpus * shared_s / spans[span].DurationS();
    });
  }
  std::vector<std::vector<GpuTime>> busiest(spans.size());
  for (Stay& stay : stays) {
    ForEachOverlap(spans, stay.period, [&](std::size_t span, double shared_s) {
      if (busiest[span].empty()) busiest[span] = BusiestFirst(track, span);
      if (busiest[span].empty()) return;
      const double held = std::max(std::ceil(stay.gpus), std::round(held_gpus[span]));
      const auto present = static_cast<double>(busiest[span].size());
      const double outside_gaps = std::min(1.0, track.spans[span].duration_s / spans[span].DurationS());
      stay.usage.time.Add(busiest[span][static_cast<std::size_t>(std::min(held, present)) - 1],
                          shared_s * outside_gaps * stay.gpus / held);
      stay.usage.apportioned = stay.usage.apportioned || stay.gpus < std::max(held, present);
      stay.usage.resolution_s = std::max(stay.usage.resolution_s, spans[span].DurationS());
    });
  }
}

std::optional<double> IfKnown(double known_s, double amount) {
  return known_s > 0 ? std::optional(amount) : std::nullopt;
}

}  // namespace

void GpuTime::Add(const Bucket& bucket, double duration_s) {
  if (bucket.samples == 0) return;
  seen_s += duration_s;
  if (!std::isnan(bucket.power_w)) {
    energy_j += bucket.power_w * duration_s;
    energy_known_s += duration_s;
  }
  const bool idle = bucket.util_pct < kIdleUtilPct;
  if (!std::isnan(bucket.util_pct)) idle_known_s += duration_s;
  if (idle) idle_s += duration_s;
  const float thermal = bucket.thermal_share.Get();
  const float hardware = bucket.hardware_share.Get();
  if (std::isnan(thermal) && std::isnan(hardware)) return;
  throttled_known_s += duration_s;
  if (!idle) throttled_s += std::min(1.0F, OrZero(thermal) + OrZero(hardware)) * duration_s;
}

void GpuTime::Add(const GpuTime& other, double times) {
  for (const auto amount : {&GpuTime::seen_s, &GpuTime::energy_j, &GpuTime::energy_known_s, &GpuTime::idle_s,
                            &GpuTime::idle_known_s, &GpuTime::throttled_s, &GpuTime::throttled_known_s}) {
    this->*amount += other.*amount * times;
  }
}

std::optional<double> GpuTime::EnergyKwh() const { return IfKnown(energy_known_s, energy_j / kJoulesPerKwh); }
std::optional<double> GpuTime::IdleHours() const { return IfKnown(idle_known_s, idle_s / kSecondsPerHour); }
std::optional<double> GpuTime::ThrottledHours() const {
  return IfKnown(throttled_known_s, throttled_s / kSecondsPerHour);
}

std::optional<double> JobUsage::Coverage() const {
  if (!gpu_hours || *gpu_hours <= 0) return std::nullopt;
  return std::min(1.0, time.seen_s / kSecondsPerHour / *gpu_hours);
}

std::vector<JobUsage> MeasureJobs(const telemetry::Fleet& fleet, const JobTable& table) {
  const FleetIndex index(fleet);
  std::vector<std::optional<std::size_t>> places;
  places.reserve(table.hosts.size());
  for (const std::string& host : table.hosts) places.push_back(index.Position(host));

  std::vector<JobUsage> usage(table.jobs.size());
  std::vector<std::vector<Stay>> stays(fleet.size());
  for (std::size_t run = 0; run < table.jobs.size(); ++run) {
    const Allocation& job = table.jobs[run];
    const std::optional<Period> period = PeriodOf(job);
    if (!period || !job.gpus || *job.gpus <= 0) continue;
    usage[run].gpu_hours = *job.gpus * period->DurationS() / kSecondsPerHour;
    for (const std::uint32_t node : job.nodes) {
      if (const std::optional<std::size_t> host = places[node])
        stays[*host].push_back({run, *period, *job.gpus / static_cast<double>(job.nodes.size()), {}});
    }
  }
  ParallelFor(fleet.size(), [&](std::size_t host) { MeasureHost(fleet[host].gpus, stays[host]); });
  for (const std::vector<Stay>& host : stays) {
    for (const Stay& stay : host) {
      JobUsage& job = usage[stay.run];
      job.time.Add(stay.usage.time);
      job.apportioned = job.apportioned || stay.usage.apportioned;
      job.resolution_s = std::max(job.resolution_s, stay.usage.resolution_s);
    }
  }
  return usage;
}

std::vector<std::size_t> WorstJobs(const std::vector<JobUsage>& usage) {
  std::vector<std::size_t> runs;
  for (std::size_t run = 0; run < usage.size(); ++run) {
    if (usage[run].Seen()) runs.push_back(run);
  }
  std::ranges::stable_sort(runs, std::greater(), [&](std::size_t run) {
    const GpuTime& time = usage[run].time;
    return std::pair(time.idle_s + time.throttled_s, time.energy_j);
  });
  return runs;
}

}  // namespace gputriage::diagnose
