#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "diagnose/checks.h"
#include "diagnose/clock_peers.h"
#include "diagnose/throttling.h"
#include "diagnose/wording.h"
#include "telemetry/slowdown_point.h"

namespace gputriage::diagnose {
namespace {


constexpr double kGlaringDeficit = 0.25;  // worth a hint even in a single scrape
constexpr double kLessPower = 0.9;
constexpr double kMostOfTheTime = 0.5;

double SlowShare(const GpuFacts& gpu) {
  return std::min(
      1.0, gpu.clock.slow.duration_s / std::max(gpu.clock.slow.duration_s, gpu.Track().rounds.Covered().duration_s));
}

bool ExplainByPowerLimit(Finding& finding, const GpuFacts& gpu) {
  const ClockComparison& clock = gpu.clock;
  const auto limit_w = gpu[Metric::kPowerLimitW].Mean();
  if (limit_w && clock.peer_limit_w && HasLowerLimit(gpu, clock.peer_limit_w) && gpu.load.capped == Capped::kYes) {
    finding.evidence.push_back(
        fmt::format("Its power limit is {:.0f} W and theirs is {:.0f} W, which explains the lower clock.", *limit_w,
                    *clock.peer_limit_w));
  } else if (clock.power_w < kLessPower * clock.peer_power_w &&
             ThrottledShare(gpu, telemetry::Throttle::kPowerCap) >= kMostOfTheTime * SlowShare(gpu)) {
    finding.evidence.emplace_back("It was at its power cap while it drew less than they did, so its limit is lower.");
  } else {
    return false;
  }
  finding.cause = "power_cap";
  finding.severity = Severity::kInfo;
  finding.message.insert(finding.message.size() - 1, ", because its power limit is lower");
  finding.action =
      "If the lower limit is not intended, raise it with nvidia-smi -pl." + QueryLine(finding.gpu, "POWER");
  return true;
}

bool ExplainByClockSetting(Finding& finding, const GpuFacts& gpu) {
  const auto share = gpu.device->reasons[std::countr_zero(reason::kApplicationClocks)].Mean();
  if (!share || *share < kMostOfTheTime * SlowShare(gpu)) return false;
  finding.cause = "clock";
  finding.evidence.push_back(fmt::format("A clock setting held it down {} of the time.", Percent(*share)));
  finding.action =
      "If the setting is not intended, reset it with nvidia-smi -rgc and -rac." + QueryLine(finding.gpu, "CLOCK");
  return true;
}

// It must have been hot while it was slow: a peak at some other time explains nothing.
bool ExplainByHeat(Finding& finding, const GpuFacts& gpu) {
  const std::optional<telemetry::SlowdownPoint> point = telemetry::SlowdownPointOf(*gpu.device);
  const auto hot_c = gpu.device->temp_histogram.Quantile(1 - kMostOfTheTime * SlowShare(gpu));
  if (!point || !hot_c || *hot_c < point->temp_c - telemetry::kThinMarginC) return false;
  finding.cause = "heat";
  finding.evidence.push_back(fmt::format("It reached {:.0f} °C, which is consistent with thermal throttling. {}",
                                         gpu[Metric::kTempC].max, point->Describe()));
  finding.action = "Drain the node and check this GPU's cooling." + DrainLine(finding.host, "hot GPU with a low clock");
  return true;
}

void Explain(Finding& finding, const GpuFacts& gpu) {
  // The driver names a clock setting outright, while time at the cap may be from before the clock fell.
  if (ExplainByClockSetting(finding, gpu) || ExplainByPowerLimit(finding, gpu) || ExplainByHeat(finding, gpu)) return;
  finding.cause = "unknown";
  finding.evidence.emplace_back(gpu.device->thermal.Empty() ? "The log has no throttle reasons to explain it."
                                                            : "No lasting throttle reason explains it.");
  finding.action =
      "Look on the node for a locked clock or a lower power limit. If there is neither, run one job on this GPU and on "
      "a peer; if it is still slower, drain the node." +
      QueryLine(finding.gpu, "CLOCK,POWER,PERFORMANCE");
}

Verdict Examine(const GpuFacts& gpu) {
  const ClockComparison& clock = gpu.clock;
  const bool examined = IsLongEnoughToJudge(clock.compared);
  if (clock.slow.Empty()) return {examined, std::nullopt};
  const double deficit = 1 - clock.clock_mhz / clock.peer_clock_mhz;
  const bool is_lasting = IsLastingDeficit(clock);
  const bool is_glaring = !examined && deficit >= kGlaringDeficit && clock.slow.readings == clock.compared.readings;
  if (!is_lasting && !is_glaring) return {examined, std::nullopt};

  const std::string how_long =
      is_lasting ? "for " + HowLong(gpu.Track(), clock.slow.duration_s) : "in a log too short to tell whether it lasts";
  Finding finding = FindingOn(gpu, "clock_deficit", is_lasting ? Severity::kWarning : Severity::kInfo,
                              fmt::format("ran at a clock {} below its peers' {}", Percent(deficit), how_long));
  finding.evidence.push_back(
      fmt::format("Under load it held {:.0f} MHz at {:.0f} W; its peers {} held {:.0f} MHz at {:.0f} W.",
                  clock.clock_mhz, clock.power_w, clock.across_fleet ? "across the fleet" : "on the node",
                  clock.peer_clock_mhz, clock.peer_power_w));
  Explain(finding, gpu);
  const bool is_unproven = !is_lasting || (clock.doubtful && finding.cause == "unknown");
  if (is_unproven) {
    finding.severity = Severity::kInfo;
    if (is_lasting)
      finding.evidence.emplace_back("A heavier job at the power cap, or another model, would look the same.");
    finding.action = fmt::format("Log this node for longer, with its model, power limit and throttle reasons.\n$ {}",
                                 kCollectCommand);
  } else {
    SetClockLoss(finding, gpu.Track(), clock.lost_s);
  }
  SetSeen(finding, gpu.Track(), clock.slow.first_time, clock.slow.last_time);
  return {examined, std::move(finding)};
}

}  // namespace

GpuCheck ClockDeficitCheck() {
  return {.name = "clock_deficit",
          .needs = "a minute of SM clocks and power under load, with peers of the same model as loaded",
          .examine = Examine,
          .on_most_gpus = "ran at a lower clock than their peers",
          .host_advice = ""};
}

}  // namespace gputriage::diagnose
