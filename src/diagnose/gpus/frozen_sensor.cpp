#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "diagnose/gpus/gpu_rule.h"

namespace gputriage::diagnose {

Examination ExamineSensors(GpuFacts& gpu) {
  const telemetry::Series& power = gpu[Metric::kPowerW];
  Examination examination{power.count >= ledger::kLeastFrozenReadings &&
                          ToSeconds(power.last_time - power.first_time) >= ledger::kLeastFrozenS &&
                          !(gpu[Metric::kTempC].Empty() && gpu[Metric::kUtilPct].Empty())};
  const std::vector<ledger::Freeze>& freezes = gpu.survey.freezes;
  if (freezes.empty()) return examination;
  const ledger::Freeze& shown = *std::ranges::max_element(freezes, std::less(), [](const ledger::Freeze& freeze) {
    return std::pair(!freeze.has_moved_since, freeze.facts.duration_s);
  });
  Finding finding =
      FindingOn(*gpu.machine.digest, gpu.Device().identity, Kind::kFrozenSensor, Severity::kWarning, shown.when);
  finding.subject = shown.facts.of_power ? "power" : "temperature";
  finding.symptom = shown.facts;
  finding.remedy = Remedy::kCheckSensor;
  if (shown.has_moved_since) finding.Resolve(Resolution::kReadingMoved);
  examination.findings.push_back(std::move(finding));
  return examination;
}

}  // namespace gputriage::diagnose
