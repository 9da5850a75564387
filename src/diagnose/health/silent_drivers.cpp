#include "diagnose/health/silent_drivers.h"

#include <map>
#include <string>
#include <utility>

namespace gputriage::diagnose {

void AddSilentDrivers(const std::vector<Inspections>& inspections, const ledger::Cluster& cluster,
                      std::vector<Finding>& findings) {
  // The wait is dated by the collector's clock, and the readings just before it by the node's.
  constexpr TimeNs kClockSlackNs = 600 * kNsPerSecond;
  std::map<std::string, Interval> latest_waits;
  for (const Inspections& one : inspections) {
    for (const Condition& condition : one.stated) {
      if (!IsSilentDriver(condition) || !condition.when) continue;
      Interval& wait = latest_waits[condition.host];
      if (condition.when->until > wait.until) wait = *condition.when;
    }
  }
  for (const auto& [host, wait] : latest_waits) {
    const ledger::Machine* machine = cluster.Named(host);
    Finding finding{.kind = Kind::kDriverNotAnswering,
                    .severity = Severity::kWarning,
                    .host = machine != nullptr ? machine->name : host,
                    .symptom = SilentDriver{wait.DurationS()},
                    .remedy = Remedy::kCheckDriver};
    finding.SetSeen(wait);
    if (machine != nullptr && machine->HasDatedTelemetry() &&
        machine->Track().Whole().until > wait.until + kClockSlackNs)
      finding.Resolve(Resolution::kCameBack);
    findings.push_back(std::move(finding));
  }
}

}  // namespace gputriage::diagnose
