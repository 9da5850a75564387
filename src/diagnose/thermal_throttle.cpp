#include <fmt/core.h>

#include <algorithm>

#include "diagnose/checks.h"
#include "diagnose/throttling.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Throttle;

constexpr double kCoolC = 60;
constexpr double kIdleUtilPct = 10;

// Some drivers raise the flag on a GPU that is doing nothing.
bool IsCoolAndIdle(const GpuFacts& gpu) {
  return gpu[Metric::kTempC].Max().value_or(kCoolC) < kCoolC &&
         gpu[Metric::kUtilPct].Mean().value_or(kIdleUtilPct) < kIdleUtilPct;
}

void AddTemperatures(Finding& finding, const GpuFacts& gpu) {
  std::vector<std::string> sentences;
  if (const auto peak_c = gpu[Metric::kTempC].Max()) {
    const auto memory_c = gpu[Metric::kMemTempC].Max();
    sentences.push_back(fmt::format("It reached {:.0f} °C{}.", *peak_c,
                                    memory_c ? fmt::format(", and its memory {:.0f} °C", *memory_c) : ""));
  }
  if (const double share = ThrottledShare(gpu, Throttle::kHwThermal); share > 0) {
    sentences.push_back(fmt::format("The hardware's own thermal slowdown was on {} of the time.", Percent(share)));
  }
  finding.evidence.insert(finding.evidence.begin(), sentences.begin(), sentences.end());
}

Verdict Examine(const GpuFacts& gpu) {
  Verdict verdict = ExamineThrottling(gpu, Throttle::kThermal, "thermal_throttle", "was thermally throttled");
  if (!verdict.finding) return verdict;
  Finding& finding = *verdict.finding;
  finding.cause = "heat";
  AddTemperatures(finding, gpu);
  if (IsCoolAndIdle(gpu)) {
    finding.severity = Severity::kInfo;
    finding.cause = "unknown";
    finding.evidence.emplace_back("It was cool and idle, so the flag may be spurious.");
  }
  finding.action =
      finding.severity == Severity::kInfo
          ? "This is too little to act on. See whether it recurs under load." +
                QueryLine(finding.gpu, "TEMPERATURE,PERFORMANCE")
          : "Drain the node and check this GPU's cooling: airflow or coolant flow, heat sink and thermal paste." +
                DrainLine(finding.host, "thermal throttling");
  return verdict;
}

}  // namespace

GpuCheck ThermalThrottleCheck() {
  return {
      .name = "thermal_throttle",
      .needs =
          "several readings of the throttle reasons or counters (in dcgm-exporter, DCGM_FI_DEV_CLOCKS_EVENT_REASONS)",
      .examine = Examine,
      .on_most_gpus = "were thermally throttled",
      .host_advice = "Drain the node and check what its GPUs share: inlet temperature, fans or coolant flow."};
}

}  // namespace gputriage::diagnose
