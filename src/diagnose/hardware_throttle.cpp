#include <fmt/core.h>

#include "diagnose/checks.h"
#include "diagnose/throttling.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Throttle;

Verdict Examine(const GpuFacts& gpu) {
  Verdict verdict = ExamineThrottling(gpu, Throttle::kHardware, "hardware_throttle", "was slowed by its hardware");
  if (!verdict.finding) return verdict;
  Finding& finding = *verdict.finding;
  finding.cause = "hardware";
  const double brake_share = ThrottledShare(gpu, Throttle::kPowerBrake);
  finding.evidence.insert(finding.evidence.begin(),
                          brake_share > 0
                              ? fmt::format("The machine applied the power brake {} of the time.", Percent(brake_share))
                              : "Hardware slowdown was on with no thermal reason, which points to the power supply.");
  finding.action =
      finding.severity == Severity::kInfo
          ? "A change of clock can raise this flag for a moment. See whether it recurs." +
                QueryLine(finding.gpu, "POWER,PERFORMANCE")
          : "Drain the node and check its power supplies, this GPU's power cables and the BMC's event log." +
                DrainLine(finding.host, "GPU hardware slowdown");
  return verdict;
}

}  // namespace

GpuCheck HardwareThrottleCheck() {
  return {.name = "hardware_throttle",
          .needs = "several readings of the throttle reasons or of the power brake counter",
          .examine = Examine,
          .on_most_gpus = "were slowed by their hardware",
          .host_advice = "Drain the node and check its power supplies, their feeds and the BMC's event log."};
}

}  // namespace gputriage::diagnose
