#include "model/finding.h"

#include <algorithm>
#include <tuple>

#include "base/text.h"

namespace gputriage {

std::string Finding::Id() const {
  // A kernel log gives the address. The index is known only where there happens to be telemetry too.
  const bool by_address = !gpu.pci.empty() && (kind == "gpu_fault" || kind == "repeat_offender");
  const std::string place = gpu.index && !by_address ? std::to_string(*gpu.index)
                            : !gpu.pci.empty()       ? gpu.pci
                                                     : gpu.uuid;
  std::string id = kind;
  for (const std::string& part : {ShortHostName(host), place, subject}) {
    if (!part.empty()) id += "/" + part;
  }
  return id;
}

std::string_view Name(Severity severity) {
  return severity == Severity::kCritical ? "critical" : severity == Severity::kWarning ? "warning" : "info";
}

std::string_view Name(Basis basis) { return basis == Basis::kMeasured ? "measured" : "extrapolated"; }

std::string_view Name(CheckStatus status) {
  return status == CheckStatus::kPassed ? "passed" : status == CheckStatus::kFound ? "found" : "not_checked";
}

void RankFindings(std::vector<Finding>& findings) {
  const auto weight = [](const Finding& finding) {
    return std::tuple(finding.severity, finding.gpu_hours_lost.value_or(0), finding.kwh_lost.value_or(0));
  };
  std::stable_sort(findings.begin(), findings.end(), [&](const Finding& a, const Finding& b) {
    return weight(a) != weight(b) ? weight(a) > weight(b) : NaturalLess(a.Id(), b.Id());
  });
}

}  // namespace gputriage
