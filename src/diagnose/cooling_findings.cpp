#include "diagnose/cooling_findings.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "diagnose/wording.h"
#include "telemetry/slowdown_point.h"
#include "thermal/excess_by_chance.h"

namespace gputriage::diagnose {
namespace {

using thermal::GpuAssessment;
using thermal::NodeAssessment;
using thermal::Rating;

constexpr double kCreepWarning = 0.1;

Finding Start(std::string_view kind, const NodeAssessment& node, Severity severity) {
  Finding finding{.kind = std::string(kind), .severity = severity, .host = node.host->host, .cause = "heat"};
  const telemetry::Track& track = node.host->gpus;
  SetSeen(finding, track, track.rounds.first_time, track.rounds.last_time);
  return finding;
}

std::string CreepSentence(const thermal::Creep& creep) {
  return fmt::format(
      "Its thermal resistance rose steadily by {:.0f}% ({:.1f} °C) against its neighbours' in {:.0f} days.",
      100 * creep.resistance_gain, creep.gain_c, creep.days);
}

Finding HotGpuFinding(const NodeAssessment& node, const GpuAssessment& gpu, double by_chance_c) {
  const double excess_c = gpu.recent_excess_c.value_or(*gpu.excess_c);
  const bool sure = gpu.cooling == Rating::kHot;
  const bool may_be_chance = sure && !gpu.creep && excess_c < by_chance_c;
  Finding finding = Start("hot_gpu", node, sure && !may_be_chance ? Severity::kWarning : Severity::kInfo);
  finding.gpu = gpu.device->identity;
  finding.message =
      fmt::format("{} {} {} {:.0f} °C hotter than its power and slot predict.", finding.host, finding.gpu.Label(),
                  !sure                 ? "may run"
                  : gpu.recent_excess_c ? "now runs"
                                        : "runs",
                  excess_c);
  const auto& interval = gpu.excess_interval_c;
  finding.evidence = {
      fmt::format("Under load it averaged {:.1f} °C at {:.0f} W, where {:.1f} °C is expected: {:.1f} °C more{}.",
                  *gpu.temp_c, *gpu.power_w, *gpu.temp_c - *gpu.excess_c, *gpu.excess_c,
                  interval ? fmt::format(" (95%: {:.1f} to {:.1f})", interval->low, interval->high) : ""),
      node.basis == thermal::SlotBasis::kPeers
          ? fmt::format("Its slot's effect was learnt from {}.", Count(node.peer_count, "other node"))
          : "It is compared with the hottest group of alike GPUs in its own node."};
  if (gpu.creep) {
    finding.evidence.push_back(CreepSentence(*gpu.creep));
  } else if (gpu.recent_excess_c) {
    finding.evidence.emplace_back("It was cooler when the log began.");
  }
  if (may_be_chance) {
    finding.evidence.push_back(
        fmt::format("In a fleet of this size and scatter, a healthy GPU may be up to {:.1f} °C over.", by_chance_c));
    finding.action = "Nothing yet. See whether the excess grows.";
  } else if (sure) {
    finding.action =
        "The rest of the node does not share this, so check this GPU's thermal paste, heat sink or cold plate at the "
        "next stop.";
  } else {
    finding.action = "A GPU whose job has just ended looks the same. Log some minutes under steady load before acting.";
  }
  return finding;
}

Finding CreepFinding(const NodeAssessment& node, const GpuAssessment& gpu) {
  Finding finding =
      Start("thermal_creep", node, gpu.creep->resistance_gain >= kCreepWarning ? Severity::kWarning : Severity::kInfo);
  finding.gpu = gpu.device->identity;
  finding.message = fmt::format("The cooling of {} {} is getting worse.", finding.host, finding.gpu.Label());
  finding.evidence = {CreepSentence(*gpu.creep)};
  finding.action = "Plan to clean its heat sink or renew its thermal paste before it throttles.";
  return finding;
}

Finding HotNodeFinding(const NodeAssessment& node) {
  const bool sure = node.cooling == Rating::kHot;
  Finding finding = Start("hot_node", node, sure ? Severity::kWarning : Severity::kInfo);
  finding.message = fmt::format("All of {} {} {:.0f} °C hotter than nodes of its model at the same power.",
                                finding.host, sure ? "runs" : "may run", *node.excess_c);
  finding.action = "Check what its GPUs share: the fans, the inlet temperature or the coolant flow.";
  if (node.inlet_excess_c) {
    finding.evidence.push_back(fmt::format("Its inlet is {:+.1f} °C from theirs.", *node.inlet_excess_c));
    finding.action =
        *node.inlet_excess_c > *node.excess_c / 2
            ? "Its inlet is warm: look for recirculating exhaust, a missing blanking panel or a warm supply."
            : "Its inlet does not explain this: check its fans, filters or coolant flow.";
  } else {
    finding.evidence.emplace_back("Without inlet temperatures, warm air cannot be told from weak fans.");
  }
  if (!sure) finding.action = "Log some minutes under steady load before acting.";
  return finding;
}

bool IsFarFromSlowdown(const telemetry::DeviceDigest& gpu) {
  constexpr double kFarC = 15;  // its memory may be some 10 °C hotter, and throttle it too
  const auto point = telemetry::SlowdownPointOf(gpu);
  const auto peak_c = gpu[Metric::kTempC].Max();
  return point && peak_c && *peak_c < point->temp_c - kFarC;
}

// Keeps whichever of the two says more: throttling over its cause, and the cause over a thin margin or a slow clock.
class FindingMerger {
 public:
  explicit FindingMerger(std::vector<Finding>& findings) : findings_(findings) {
    for (std::size_t i = 0; i < findings.size(); ++i) {
      const bool of_heat = findings[i].kind == "thermal_throttle" || findings[i].kind == "low_thermal_margin" ||
                           findings[i].kind == "clock_deficit";
      if (of_heat) by_place_.emplace(Place(findings[i]), i);
    }
  }

  void Add(Finding finding, bool far_from_slowdown = false) {
    const auto found = by_place_.find(Place(finding));
    if (found != by_place_.end() && finding.severity == Severity::kInfo) return;  // a hint adds nothing to that
    if (found == by_place_.end() || findings_[found->second].cause == "power_cap") {
      findings_.push_back(std::move(finding));
      return;
    }
    Finding& other = findings_[found->second];
    // Heat lowers a clock only near the slowdown point, and a GPU that draws little looks warm for its power.
    if (far_from_slowdown && other.kind == "clock_deficit" && other.severity != Severity::kInfo) {
      other.evidence.push_back(finding.message + " It is too cool for that to lower its clock.");
      return;
    }
    if (other.severity == Severity::kInfo || other.kind == "low_thermal_margin") {
      finding.severity = std::max(finding.severity, other.severity);
      std::swap(other, finding);
      other.evidence.insert(other.evidence.end(), finding.evidence.begin(), finding.evidence.end());
    }
    other.cause = "heat";
    other.evidence.insert(other.evidence.begin(), finding.message);
    if (other.kind == "clock_deficit") other.action = finding.action;
  }

 private:
  static std::string Place(const Finding& finding) { return finding.host + "\n" + finding.gpu.Label(); }

  std::vector<Finding>& findings_;
  std::map<std::string, std::size_t> by_place_;
};

Check Summarise(std::string_view name, const std::vector<Rating>& verdicts, std::string_view noun,
                std::string_view needs) {
  const auto tested = static_cast<std::size_t>(std::ranges::count_if(
      verdicts, [](Rating verdict) { return verdict == Rating::kNormal || verdict == Rating::kHot; }));
  Check check = Covered(name, tested, verdicts.size(), noun, needs);
  if (std::ranges::count(verdicts, Rating::kHot) > 0) check.status = CheckStatus::kFound;
  return check;
}

}  // namespace

std::vector<Check> CheckCooling(const std::vector<NodeAssessment>& nodes, std::vector<Finding>& findings,
                                FalseAlarms false_alarms) {
  FindingMerger merger(findings);
  const double by_chance_c = false_alarms == FalseAlarms::kPerFleet ? thermal::ExcessByChanceC(nodes) : 0;
  std::vector<Rating> gpu_verdicts;
  std::vector<Rating> node_verdicts;
  for (const NodeAssessment& node : nodes) {
    node_verdicts.push_back(node.cooling);
    if (node.cooling >= Rating::kSuspect) merger.Add(HotNodeFinding(node));
    for (const GpuAssessment& gpu : node.gpus) {
      gpu_verdicts.push_back(gpu.cooling);
      if (gpu.cooling == Rating::kHot || (gpu.cooling == Rating::kSuspect && !gpu.creep)) {
        merger.Add(HotGpuFinding(node, gpu, by_chance_c), IsFarFromSlowdown(*gpu.device));
      } else if (gpu.creep) {
        merger.Add(CreepFinding(node, gpu));
      }
    }
  }
  return {Summarise("hot_gpu", gpu_verdicts, "GPU",
                    "two minutes of temperature and power under load, beside other loaded GPUs of the node"),
          Summarise("hot_node", node_verdicts, "host", "five or more nodes of one model under a like load")};
}

}  // namespace gputriage::diagnose
