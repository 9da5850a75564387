#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "diagnose/fault_findings.h"
#include "diagnose/join/join.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

constexpr TimeNs kBeforeFaultNs = 600 * kNsPerSecond;
constexpr std::uint32_t kOffTheBusXid = 79;

void AddTemperatureBefore(Finding& finding, TimeNs time, const FleetIndex& fleet) {
  const telemetry::DeviceDigest* gpu = fleet.Gpu(finding.host, finding.gpu);
  if (gpu == nullptr || fleet.Host(finding.host)->gpus.clock != telemetry::Clock::kUtc) return;
  const std::vector<telemetry::Span>& spans = fleet.Host(finding.host)->gpus.spans;
  float peak_c = NAN;
  for (std::size_t i = 0; i < spans.size(); ++i) {
    if (spans[i].first_time <= time && spans[i].last_time >= time - kBeforeFaultNs)
      peak_c = std::fmax(peak_c, gpu->buckets[i].max_temp_c.Get());
  }
  if (std::isnan(peak_c)) return;
  finding.evidence.push_back(
      fmt::format("In the 10 min before, it peaked at {:.0f} °C; its 95th percentile is {:.0f} °C.", peak_c,
                  *gpu->temp_histogram.Quantile(0.95)));
}

// The GPU that fell off the bus is the one that is missing, if the telemetry does not show it at work since.
void JoinAbsence(Finding& fault, std::vector<Finding>& findings, const FleetIndex& fleet) {
  const auto absence = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.kind == "missing_gpu" && finding.severity != Severity::kInfo && SameHost(finding.host, fault.host);
  });
  const telemetry::DeviceDigest* gpu = fleet.Gpu(fault.host, fault.gpu);
  if (absence == findings.end() || (gpu != nullptr && !gpu->identity.SameGpu(absence->gpu)) ||
      absence->last_seen < fault.first_seen)
    return;
  fault.gpu.Complete(absence->gpu);
  fault.message += " It has not come back.";
  fault.evidence.push_back(absence->message);
  fault.severity = Severity::kCritical;
  fault.last_seen = std::max(fault.last_seen, absence->last_seen);
  fault.action = "Drain the node and power-cycle it. If the GPU stays away, reseat or replace it." +
                 DrainLine(fault.host, "GPU off the bus");
  if (absence->gpu_hours_lost) {
    fault.gpu_hours_lost = fault.gpu_hours_lost.value_or(0) + *absence->gpu_hours_lost;
    fault.evidence.push_back(
        fmt::format("The cost includes {:.1f} GPU-hours of its absence.", *absence->gpu_hours_lost));
  }
  absence->kind.clear();
}

}  // namespace

void JoinFaults(const Evidence& evidence, const FleetIndex& fleet, std::vector<Finding>& findings) {
  std::multimap<std::string, Finding*> by_address;
  for (Finding& finding : findings) {
    if (IsFault(finding)) by_address.emplace(ShortHostName(finding.host) + finding.gpu.pci, &finding);
  }
  for (const faults::FaultyDevice& faulty : evidence.faults.faulty_devices) {
    const LoggedDevice& device = evidence.records.log.devices[faulty.device];
    const faults::Incident& latest = evidence.faults.incidents[faulty.incidents.back()];
    for (auto [entry, end] = by_address.equal_range(ShortHostName(device.host) + device.identity.pci); entry != end;
         ++entry) {
      Finding& finding = *entry->second;
      if (!finding.gpu.SameGpu(device.identity)) continue;
      if (latest.cause.clock == LogClock::kUtc) AddTemperatureBefore(finding, latest.first, fleet);
      if (latest.cause.code.number == kOffTheBusXid) JoinAbsence(finding, findings, fleet);
    }
  }
  std::erase_if(findings, [](const Finding& finding) { return finding.kind.empty(); });

  for (const faults::KilledJob& killed : evidence.faults.killed_jobs) {
    const Allocation& job = evidence.records.jobs.jobs[killed.job];
    const auto period = PeriodOf(job);
    if (!period || !killed.gpu_hours_lost || !(*job.gpus > 0)) continue;
    const TimeNs lost_ns = FromSeconds(*killed.gpu_hours_lost / *job.gpus * kSecondsPerHour);
    DiscountGpuLosses(job, evidence.records.jobs, {period->until - lost_ns, period->until}, findings);
  }
}

}  // namespace gputriage::diagnose
