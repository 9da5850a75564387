#include <algorithm>
#include <span>

#include "diagnose/jobs/run_match.h"
#include "diagnose/join/join.h"

namespace gputriage::diagnose {
namespace {

// What a GPU draws while it works.
std::optional<double> WorkingPowerW(std::span<const telemetry::HostDigest> hosts) {
  constexpr float kBusyPct = 50;
  double sum_w = 0;
  double count = 0;
  for (const telemetry::HostDigest& host : hosts) {
    for (const telemetry::DeviceDigest& gpu : host.gpus.devices) {
      for (const telemetry::Bucket& bucket : gpu.buckets) {
        if (bucket.util_pct < kBusyPct || !(bucket.power_w > 0)) continue;
        sum_w += bucket.power_w;
        ++count;
      }
    }
  }
  return count > 0 ? std::optional(sum_w / count) : std::nullopt;
}

}  // namespace

double Prices::Of(const Finding& finding) const {
  return finding.gpu_hours_lost.value_or(0) * per_gpu_hour.value_or(0) +
         finding.kwh_lost.value_or(0) * per_kwh.value_or(0);
}

void DiscountGpuLosses(const Allocation& job, const JobTable& table, const Period& charged,
                       std::vector<Finding>& findings) {
  constexpr int kUsualGpusPerNode = 8;
  // On a shared node the slow GPU may have been another job's.
  if (job.gpus.value_or(0) < kUsualGpusPerNode * static_cast<int>(job.nodes.size())) return;
  for (Finding& finding : findings) {
    const auto seen = PeriodOf(finding);
    const bool of_clock = finding.kind.ends_with("_throttle") || finding.kind == "clock_deficit";
    if (!of_clock || !finding.gpu_hours_lost || !seen || seen->Within(charged).Hours() == 0) continue;
    if (!RanOn(job, table, finding.host)) continue;
    *finding.gpu_hours_lost *= 1 - seen->Within(charged).Hours() / seen->Hours();
    finding.evidence.push_back("The cost leaves out the time that is charged to job " + job.id + ".");
  }
}

void PriceAndRank(const Evidence& evidence, const FleetIndex& fleet, std::vector<Finding>& findings) {
  std::optional<std::optional<double>> fleet_w;
  for (Finding& finding : findings) {
    // A GPU that is not there draws nothing.
    if (!finding.gpu_hours_lost || finding.kwh_lost || finding.kind == "missing_gpu") continue;
    const telemetry::HostDigest* host = fleet.Host(finding.host);
    std::optional<double> power_w = host != nullptr ? WorkingPowerW({host, 1}) : std::nullopt;
    if (!power_w && !fleet_w) fleet_w = WorkingPowerW(evidence.fleet);
    if (!power_w) power_w = *fleet_w;
    if (power_w) finding.kwh_lost = *finding.gpu_hours_lost * *power_w / 1000;
  }
  RankFindings(findings);
  std::ranges::stable_sort(findings, std::greater(), [&](const Finding& finding) {
    return std::tuple(finding.severity != Severity::kInfo, evidence.prices.Of(finding),
                      finding.gpu_hours_lost.value_or(0));
  });
}

}  // namespace gputriage::diagnose
