#include "diagnose/gpus/gpu_checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "diagnose/coverage.h"
#include "diagnose/gpus/gpu_rule.h"

namespace gputriage::diagnose {
namespace {

struct GpuRule {
  Kind kind;
  Examination (*examine)(GpuFacts& gpu);
  std::string_view needs;  // completes "It needs ..."
};

// Causes come before their symptoms: of equally grave findings on one GPU, the first is reported.
constexpr auto kGpuRules = std::to_array<GpuRule>({
    {Kind::kThermalThrottle, ExamineThermalThrottle,
     "several readings of the throttle reasons or counters (in dcgm-exporter, DCGM_FI_DEV_CLOCK_THROTTLE_REASONS up to "
     "4.4.1 and DCGM_FI_DEV_CLOCKS_EVENT_REASONS from 4.4.2; a name that it does not know stops it from starting)"},
    {Kind::kHardwareThrottle, ExamineHardwareThrottle,
     "several readings of the throttle reasons or of the power brake counter"},
    {Kind::kClockDeficit, ExamineClock,
     "a minute of SM clocks and power under load, with peers of the same model as loaded (at the power cap, two whose "
     "memory in use shows the same job)"},
    {Kind::kLowThermalMargin, ExamineMargin, "a minute of temperatures (and, on AMD, a slowdown_temp_c column)"},
    {Kind::kFrozenSensor, ExamineSensors, "two minutes of power, with temperature or utilisation"},
});

struct HostOutcome {
  std::array<std::size_t, kGpuRules.size()> examined{};
  std::array<bool, kGpuRules.size()> found{};
  std::array<bool, kGpuRules.size()> only_within_node{};
  std::vector<Finding> findings;
};

bool IsSameProblem(const Finding& main, const Finding& other) {
  if (main.kind == Kind::kFrozenSensor || other.kind == Kind::kFrozenSensor) return false;
  if (main.cause == other.cause || (other.severity == Severity::kInfo && other.claims.empty())) return true;
  const bool together = !main.Seen() || !other.Seen() || main.Seen()->Widened(kNsPerDay).Touches(*other.Seen());
  return together && other.cause == Cause::kUnknown;
}

void ExamineGpu(GpuFacts gpu, HostOutcome& host) {
  std::vector<Finding> own;
  for (std::size_t i = 0; i < kGpuRules.size(); ++i) {
    Examination examination = kGpuRules[i].examine(gpu);
    host.examined[i] += examination.examined ? 1 : 0;
    host.found[i] = host.found[i] || (examination.examined && !examination.findings.empty());
    host.only_within_node[i] = host.only_within_node[i] || (examination.examined && examination.only_within_node);
    std::ranges::move(examination.findings, std::back_inserter(own));
  }
  SortFindings(own, [](const Finding& finding) { return std::pair(finding.NeedsAction(), finding.severity); });
  const std::ptrdiff_t first = std::ssize(host.findings);
  for (Finding& finding : own) {
    const auto main = std::find_if(host.findings.begin() + first, host.findings.end(),
                                   [&](const Finding& kept) { return IsSameProblem(kept, finding); });
    if (main == host.findings.end()) {
      host.findings.push_back(std::move(finding));
    } else {
      main->Absorb(std::move(finding));
    }
  }
}

}  // namespace

Finding FindingOn(const telemetry::HostDigest& host, const GpuIdentity& gpu, Kind kind, Severity severity,
                  const Interval& when) {
  Finding finding{.kind = kind,
                  .severity = severity,
                  .host = host.host,
                  .gpu = gpu,
                  .is_timed = host.gpus.clock != telemetry::Clock::kNone};
  if (host.gpus.clock == telemetry::Clock::kUtc) finding.SetSeen(when);
  return finding;
}

std::vector<Check> CheckEachGpu(const ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                                std::vector<Finding>& findings) {
  const ledger::ClockNorms norms(cluster, surveys);
  std::vector<HostOutcome> hosts(surveys.size());
  ParallelFor(surveys.size(), [&](std::size_t i) {
    const ledger::Machine& machine = cluster.machines[i];
    std::vector<ledger::ClockComparison> clocks = CompareClocks(machine, surveys[i], norms);
    for (std::uint32_t device = 0; device < clocks.size(); ++device) {
      ExamineGpu({machine, static_cast<std::uint32_t>(i), device, surveys[i].gpus[device],
                  norms.Of(machine.Track().devices[device]), std::move(clocks[device].slowdowns),
                  clocks[device].without_peers_s},
                 hosts[i]);
    }
  });
  std::size_t gpus = 0;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    gpus += surveys[i].gpus.size();
    std::ranges::move(hosts[i].findings, std::back_inserter(findings));
  }
  std::vector<Check> checks;
  for (std::size_t i = 0; i < kGpuRules.size(); ++i) {
    std::size_t examined = 0;
    for (const HostOutcome& host : hosts) examined += host.examined[i];
    checks.push_back(Covered(kGpuRules[i].kind, examined, gpus, "GPU", kGpuRules[i].needs));
    if (const auto alone =
            std::ranges::count_if(hosts, [i](const HostOutcome& host) { return host.only_within_node[i]; })) {
      checks.back().detail += fmt::format(
          " On {} they were compared only with each other: a node that is slow as a whole shows only beside another "
          "loaded host of its model.",
          Count(static_cast<std::size_t>(alone), "host"));
      checks.back().collect = kCollectCommand;
    }
    if (std::ranges::any_of(hosts, [i](const HostOutcome& host) { return host.found[i]; }))
      checks.back().status = CheckStatus::kFound;
  }
  return checks;
}

}  // namespace gputriage::diagnose
