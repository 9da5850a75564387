#include "live/serve/driver_findings.h"

#include <algorithm>
#include <string>
#include <utility>

namespace gputriage::live {
namespace {

void AddLostGpu(const std::string& host, const GpuIdentity& gpu, TimeNs seen, std::vector<Finding>& findings) {
  Finding lost{.kind = Kind::kMissingGpu,
               .severity = Severity::kCritical,
               .cause = Cause::kHardware,
               .host = host,
               .gpu = gpu,
               .last_seen = seen,
               .symptom = Absence{.driver_lost_it = true},
               .remedy = Remedy::kResetGpu,
               .node = host.substr(0, ShortHostName(host).size()),
               .gpus_at_stake = 1};
  const auto known = std::ranges::find_if(findings, [&](const Finding& finding) {
    return finding.gpu.SameGpu(gpu) && (finding.kind == Kind::kMissingGpu ||
                                        (std::holds_alternative<DeviceFault>(finding.symptom) &&
                                         finding.cause == Cause::kHardware && finding.severity == Severity::kCritical));
  });
  if (known == findings.end()) return findings.push_back(std::move(lost));
  if (known->kind != Kind::kMissingGpu) {
    known->last_seen = std::max(known->last_seen, lost.last_seen);
    return known->Absorb(std::move(lost));
  }
  // The telemetry's finding knows since when, but not whether the GPU or only its collector has failed.
  lost.first_seen = known->first_seen;
  lost.gpu_hours_lost = known->gpu_hours_lost;
  *known = std::move(lost);
}

}  // namespace

void AddDriverFindings(const NodeState& state, bool driver_is_late, TimeNs now, std::vector<Finding>& findings) {
  const TimeNs last_reading = now - FromSeconds(state.sample_age_s);
  if (driver_is_late) {
    findings.push_back({.kind = Kind::kDriverNotAnswering,
                        .severity = Severity::kWarning,
                        .host = state.host,
                        .first_seen = last_reading,
                        .last_seen = now,
                        .symptom = SilentDriver{state.sample_age_s},
                        .remedy = Remedy::kCheckDriver});
  }
  for (std::size_t i = 0; i < state.readings.size(); ++i) {
    if (state.readings[i].lost) AddLostGpu(state.host, state.gpus[i], last_reading, findings);
  }
}

void LowerWhatNeedsNoAction(std::vector<Finding>& findings) {
  for (Finding& finding : findings) finding.severity = finding.NeedsAction() ? finding.severity : Severity::kInfo;
  SortFindings(findings, [](const Finding& finding) { return finding.severity; });
}

}  // namespace gputriage::live
