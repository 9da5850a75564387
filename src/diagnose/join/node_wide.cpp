#include "diagnose/join/node_wide.h"

#include <algorithm>
#include <map>
#include <string>
#include <tuple>
#include <utility>

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kLeastGpusToJoin = 3;

Remedy RemedyForNode(Remedy for_gpu) {
  if (for_gpu == Remedy::kMendGpuCooling) return Remedy::kMendNodeCooling;
  if (for_gpu == Remedy::kCheckGpuCooling) return Remedy::kCheckNodeCooling;
  return for_gpu == Remedy::kCheckSensor ? Remedy::kRestartCollector : for_gpu;
}

Finding JoinOnNode(std::vector<Finding> parts, std::size_t gpus) {
  RankFindings(parts);
  const Finding& worst = parts.front();
  Finding joined{.kind = worst.kind,
                 .severity = worst.severity,
                 .cause = worst.cause,
                 .host = worst.host,
                 .subject = worst.subject,
                 .is_timed = worst.is_timed,
                 .symptom = NodeWide{parts.size(), gpus},
                 .resolution = worst.resolution,
                 .remedy = RemedyForNode(worst.remedy)};
  for (Finding& part : parts) {
    if (const auto seen = part.Seen()) joined.SetSeen(joined.Seen().value_or(*seen).Spanning(*seen));
    joined.Absorb(std::move(part));
  }
  return joined;
}

// What the cooling and fault studies find, they have already told from the rest of the node.
bool MayBeNodeWide(const Finding& finding) {
  return std::holds_alternative<Absence>(finding.symptom) || std::holds_alternative<ClockDeficit>(finding.symptom) ||
         std::holds_alternative<Throttling>(finding.symptom) || std::holds_alternative<ThinMargin>(finding.symptom) ||
         std::holds_alternative<FrozenReading>(finding.symptom);
}

}  // namespace

void JoinNodeWide(const ledger::Cluster& cluster, std::vector<Finding>& findings) {
  // Hints do not make a majority for a warning, nor does what is over for what is not.
  std::map<std::tuple<std::string, Kind, Cause, std::string, bool, State>, std::vector<Finding>> alike;
  for (Finding& finding : std::exchange(findings, {})) {
    const auto key = std::tuple(finding.host, finding.kind, finding.cause, finding.subject,
                                finding.severity == Severity::kInfo, finding.Status());
    (MayBeNodeWide(finding) ? alike[key] : findings).push_back(std::move(finding));
  }
  for (auto& [key, group] : alike) {
    const std::size_t gpus = cluster.Named(group.front().host)->slots.Count();
    if (group.size() >= kLeastGpusToJoin && group.size() * 2 > gpus) {
      findings.push_back(JoinOnNode(std::move(group), gpus));
    } else {
      std::ranges::move(group, std::back_inserter(findings));
    }
  }
}

}  // namespace gputriage::diagnose
