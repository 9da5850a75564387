#include "diagnose/jobs/suspects.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "diagnose/fleet_index.h"
#include "diagnose/gpu_facts.h"
#include "diagnose/jobs/usage.h"
#include "diagnose/period.h"

namespace gputriage::diagnose {
namespace {

constexpr double kLeastS = 60;
constexpr double kLeastDeficit = 0.05;
constexpr double kLeastThrottledShare = 0.01;
constexpr double kLeastExtraIdleShare = 0.25;
// Throttling whose effect the clock does not show ranks below any deficit that it does.
constexpr double kThrottlingWeight = kLeastDeficit;

struct Candidate {
  Suspect suspect;
  std::optional<double> busy_clock_mhz;
};

Candidate Observe(const telemetry::DeviceDigest& gpu, const std::vector<Period>& spans, const Period& period) {
  const std::optional<double> limit_w = gpu[Metric::kPowerLimitW].Mean();
  GpuTime time;
  double busy_s = 0;
  double clock_sum = 0;
  ForEachOverlap(spans, period, [&](std::size_t span, double shared_s) {
    const telemetry::Bucket& bucket = gpu.buckets[span];
    time.Add(bucket, shared_s);
    if (std::isnan(bucket.sm_clock_mhz) || !IsBusy(bucket, limit_w)) return;
    busy_s += shared_s;
    clock_sum += bucket.sm_clock_mhz * shared_s;
  });
  Candidate candidate;
  candidate.suspect.gpu = gpu.identity;
  if (busy_s >= kLeastS && clock_sum > 0) candidate.busy_clock_mhz = clock_sum / busy_s;
  if (time.throttled_known_s >= kLeastS) candidate.suspect.throttled_share = time.throttled_s / time.throttled_known_s;
  if (time.idle_known_s >= kLeastS) candidate.suspect.idle_share = time.idle_s / time.idle_known_s;
  return candidate;
}

std::vector<Candidate> Candidates(const telemetry::Fleet& fleet, const JobTable& table,
                                  const Allocation& job) {
  std::vector<Candidate> candidates;
  const std::optional<Period> period = PeriodOf(job);
  if (!period || job.gpus.value_or(0) <= 0) return candidates;
  const FleetIndex index(fleet);
  for (const std::uint32_t node : job.nodes) {
    const std::optional<std::size_t> host = index.Position(table.hosts[node]);
    if (!host) continue;
    const telemetry::Track& track = fleet[*host].gpus;
    const std::vector<Period> spans = SpanPeriods(track);
    for (const telemetry::DeviceDigest& gpu : track.devices) {
      Suspect& suspect = candidates.emplace_back(Observe(gpu, spans, *period)).suspect;
      suspect.host = fleet[*host].host;
      suspect.shared_node = static_cast<std::size_t>(job.gpus.value_or(0)) < track.devices.size() * job.nodes.size();
    }
  }
  return candidates;
}

}  // namespace

std::vector<Suspect> RankSuspects(const telemetry::Fleet& fleet, const JobTable& table,
                                  const Allocation& job) {
  std::vector<Candidate> candidates = Candidates(fleet, table, job);
  std::map<std::string, std::vector<double>> clocks_by_model;
  std::vector<double> idle_shares;
  for (const auto& [suspect, clock_mhz] : candidates) {
    if (clock_mhz) clocks_by_model[suspect.gpu.model].push_back(*clock_mhz);
    if (suspect.idle_share) idle_shares.push_back(*suspect.idle_share);
  }
  for (auto& [model, clocks] : clocks_by_model) std::ranges::sort(clocks);
  std::ranges::sort(idle_shares);

  std::vector<Suspect> suspects;
  for (auto& [suspect, clock_mhz] : candidates) {
    const std::vector<double>& clocks = clocks_by_model[suspect.gpu.model];
    if (clock_mhz && clocks.size() > 1)
      suspect.clock_deficit = std::max(0.0, 1 - *clock_mhz / clocks[clocks.size() / 2]);
    const double deficit = suspect.clock_deficit.value_or(0);
    const double throttled = suspect.throttled_share.value_or(0);
    // On a shared node, an idle GPU is most likely one that nobody held.
    const double extra_idle = suspect.idle_share && !suspect.shared_node
                                  ? *suspect.idle_share - idle_shares[(idle_shares.size() - 1) / 2]
                                  : 0;
    if (deficit >= kLeastDeficit) suspect.score += deficit;
    if (throttled >= kLeastThrottledShare) suspect.score += kThrottlingWeight * throttled;
    if (extra_idle >= kLeastExtraIdleShare) suspect.score += extra_idle;
    if (suspect.score > 0) suspects.push_back(std::move(suspect));
  }
  std::ranges::stable_sort(suspects, std::greater(), &Suspect::score);
  return suspects;
}

}  // namespace gputriage::diagnose
