#include "diagnose/cooling_findings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "diagnose/coverage.h"
#include "diagnose/gpus/gpu_rule.h"
#include "telemetry/slowdown_point.h"
#include "thermal/excess_by_chance.h"

namespace gputriage::diagnose {
namespace {

using thermal::GpuAssessment;
using thermal::NodeAssessment;
using thermal::Rating;

Finding HeatFinding(Kind kind, const NodeAssessment& node, const GpuIdentity& gpu, bool is_warning) {
  Finding finding =
      FindingOn(*node.host, gpu, kind, is_warning ? Severity::kWarning : Severity::kInfo, node.host->gpus.Whole());
  finding.cause = Cause::kHeat;
  for (const telemetry::DeviceDigest& device : node.host->gpus.devices) {
    const auto point =
        kind == Kind::kHotNode || device.identity.SameGpu(gpu) ? telemetry::SlowdownPointOf(device) : std::nullopt;
    if (point && !device[Metric::kTempC].Empty())
      finding.margin_c = std::min(finding.margin_c.value_or(INFINITY), point->temp_c - device[Metric::kTempC].max);
  }
  return finding;
}

bool IsFarFromSlowdown(const telemetry::DeviceDigest& gpu) {
  constexpr double kFarC = 15;  // its memory may be some 10 °C hotter, and throttle it too
  const auto point = telemetry::SlowdownPointOf(gpu);
  const auto peak_c = gpu[Metric::kTempC].Max();
  return point && peak_c && *peak_c < point->temp_c - kFarC;
}

Finding HotGpuFinding(const NodeAssessment& node, const GpuAssessment& gpu, double by_chance_c) {
  HotGpu hot{.temp_c = *gpu.temp_c,
             .power_w = *gpu.power_w,
             .excess_c = *gpu.excess_c,
             .recent_excess_c = gpu.recent_excess_c,
             .creep = gpu.creep,
             .is_sure = gpu.cooling == Rating::kHot};
  if (gpu.excess_interval_c) hot.excess_ci95_c = {gpu.excess_interval_c->low, gpu.excess_interval_c->high};
  if (node.basis == thermal::SlotBasis::kPeers) hot.peer_nodes = node.peer_count;
  if (hot.is_sure && !gpu.creep && gpu.recent_excess_c.value_or(hot.excess_c) < by_chance_c)
    hot.by_chance_c = by_chance_c;
  // Without like nodes, the warmest slot cannot be told from a small fault, and far from any limit that costs nothing.
  constexpr double kSlotsDifferC = 10;
  const bool may_be_slot = !hot.peer_nodes && !hot.creep && !hot.recent_excess_c && hot.excess_c < kSlotsDifferC &&
                           !gpu.device->identity.model.empty() && IsFarFromSlowdown(*gpu.device);
  Finding finding =
      HeatFinding(Kind::kHotGpu, node, gpu.device->identity, hot.is_sure && !hot.by_chance_c && !may_be_slot);
  finding.symptom = hot;
  finding.remedy = hot.by_chance_c || may_be_slot ? Remedy::kWatchExcess
                   : hot.is_sure                  ? Remedy::kCheckHeatSink
                                                  : Remedy::kLogUnderLoad;
  if (gpu.has_cooled) finding.Resolve(Resolution::kRanWell);
  return finding;
}

Finding HotNodeFinding(const NodeAssessment& node) {
  const HotNode hot{*node.excess_c, node.inlet_excess_c, node.cooling == Rating::kHot};
  Finding finding = HeatFinding(Kind::kHotNode, node, {}, hot.is_sure);
  finding.symptom = hot;
  finding.remedy = !hot.is_sure                             ? Remedy::kLogUnderLoad
                   : !hot.inlet_excess_c                    ? Remedy::kCheckNodeCooling
                   : *hot.inlet_excess_c > hot.excess_c / 2 ? Remedy::kCheckInlet
                                                            : Remedy::kCheckFans;
  if (node.has_cooled) finding.Resolve(Resolution::kRanWell);
  return finding;
}

// Keeps whichever of two findings says more: throttling over its cause, and the cause over a thin margin.
class HeatMerger {
 public:
  explicit HeatMerger(std::vector<Finding>& findings) : findings_(findings) {
    for (std::size_t i = 0; i < findings.size(); ++i) {
      const bool may_be_heat = findings[i].cause == Cause::kHeat ||
                               (findings[i].kind == Kind::kClockDeficit && findings[i].cause == Cause::kUnknown);
      if (may_be_heat) by_id_.emplace(findings[i].Id(), i);
      taken_ids_.insert(findings[i].Id());
    }
  }

  void Add(Finding finding, bool far_from_slowdown = false) {
    const auto found = by_id_.find(finding.Id());
    if (finding.severity == Severity::kInfo && taken_ids_.contains(finding.Id()))
      return;  // a hint adds nothing to that
    if (found == by_id_.end()) return findings_.push_back(std::move(finding));
    Finding& other = findings_[found->second];
    // Heat lowers a clock only near the slowdown point, and a GPU that draws little looks warm for its power.
    if (far_from_slowdown && other.kind == Kind::kClockDeficit && other.NeedsAction()) return;
    const bool says_less = other.severity == Severity::kInfo || other.kind == Kind::kLowThermalMargin;
    if (finding.NeedsAction() ? says_less || other.resolution : says_less && other.resolution)
      std::swap(other, finding);
    if (other.kind == Kind::kClockDeficit && !other.resolution) other.remedy = Remedy::kMendGpuCooling;
    other.cause = Cause::kHeat;
    other.Absorb(std::move(finding));
  }

 private:
  std::vector<Finding>& findings_;
  std::map<std::string, std::size_t> by_id_;
  std::set<std::string> taken_ids_;
};

Check CoolingCheck(Kind kind, const std::vector<Rating>& ratings, std::string_view noun, std::string_view needs) {
  const auto hot = std::ranges::count(ratings, Rating::kHot);
  Check check = Covered(kind, static_cast<std::size_t>(hot + std::ranges::count(ratings, Rating::kNormal)),
                        ratings.size(), noun, needs);
  if (hot > 0) check.status = CheckStatus::kFound;
  return check;
}

}  // namespace

Finding CreepFinding(const NodeAssessment& node, const GpuIdentity& gpu, const ThermalCreep& creep) {
  constexpr double kCreepWarning = 0.1;
  Finding finding = HeatFinding(Kind::kThermalCreep, node, gpu, creep.resistance_gain >= kCreepWarning);
  finding.symptom = creep;
  finding.remedy = Remedy::kPlanCleaning;
  return finding;
}

std::vector<Check> CheckCooling(const std::vector<NodeAssessment>& nodes, std::vector<Finding>& findings,
                                FalseAlarms false_alarms) {
  HeatMerger merger(findings);
  const double by_chance_c = false_alarms == FalseAlarms::kPerFleet ? thermal::ExcessByChanceC(nodes) : 0;
  std::vector<Rating> gpu_ratings;
  std::vector<Rating> node_ratings;
  for (const NodeAssessment& node : nodes) {
    node_ratings.push_back(node.cooling);
    if (node.cooling >= Rating::kSuspect) merger.Add(HotNodeFinding(node));
    for (const GpuAssessment& gpu : node.gpus) {
      gpu_ratings.push_back(gpu.cooling);
      if (gpu.cooling == Rating::kHot || (gpu.cooling == Rating::kSuspect && !gpu.creep)) {
        merger.Add(HotGpuFinding(node, gpu, by_chance_c), IsFarFromSlowdown(*gpu.device));
      } else if (gpu.creep) {
        merger.Add(CreepFinding(node, gpu.device->identity, *gpu.creep));
      }
    }
  }
  return {CoolingCheck(Kind::kHotGpu, gpu_ratings, "GPU",
                       "two minutes of temperature and power under load, beside other loaded GPUs of the node"),
          CoolingCheck(Kind::kHotNode, node_ratings, "host", "five or more nodes of one model under a like load")};
}

}  // namespace gputriage::diagnose
