#include "diagnose/outputs/repeated_failures.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "base/text.h"
#include "diagnose/outputs/first_cause.h"
#include "model/output_signatures.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kFailuresThatCondemn = 3;

JobFailure& FailureOf(Finding& finding) { return std::get<JobFailure>(finding.symptom); }

// One job's error names both ends of a connection. The end that many jobs' errors share is the suspect.
void BlameCommonHost(std::vector<Finding>& failures, const std::vector<JobOutput>& outputs,
                     const ledger::Cluster& cluster) {
  std::map<std::string, std::string> hosts_by_address;
  for (const JobOutput& output : outputs)
    hosts_by_address.insert(output.hosts_by_address.begin(), output.hosts_by_address.end());
  std::map<std::string, std::size_t> jobs_by_host;
  for (Finding& finding : failures) {
    if (finding.cause != Cause::kNetwork) continue;
    for (std::string& host : FailureOf(finding).hosts) {
      if (const auto known = hosts_by_address.find(host); known != hosts_by_address.end()) host = known->second;
      ++jobs_by_host[host];
    }
  }
  const std::string common = CommonHost(jobs_by_host);
  if (common.empty() || jobs_by_host[common] < kFailuresThatCondemn) return;
  for (Finding& finding : failures) {
    JobFailure& failure = FailureOf(finding);
    if (finding.cause != Cause::kNetwork || !finding.coinciding.empty() ||
        std::ranges::count(failure.hosts, common) == 0)
      continue;
    failure.seat = {common};
    finding.host = NodeCalled(cluster, common);
  }
}

Finding Condemn(std::vector<Finding> group) {
  Finding joined = group.back();
  joined.claims.clear();
  joined.gpu_hours_lost.reset();
  joined.job_ids.clear();
  joined.owner.reset();
  joined.gpu = {};
  joined.subject = joined.host.empty() ? Printable(FailureOf(joined).seat.host) : std::string(Name(joined.cause));
  FailureOf(joined).jobs = group.size();
  FailureOf(joined).checkpoint_step.reset();
  if (!joined.resolution && !joined.host.empty()) {
    joined.severity = Severity::kCritical;
    joined.remedy = Remedy::kDrainAndExamine;
    joined.gpus_at_stake = 1;
  }
  for (Finding& part : group) {
    if (const auto seen = part.Seen()) joined.SetSeen(joined.Seen().value_or(*seen).Spanning(*seen));
    joined.Absorb(std::move(part));
  }
  joined.parts.clear();
  return joined;
}

}  // namespace

std::string NodeCalled(const ledger::Cluster& cluster, const std::string& host) {
  if (const ledger::Machine* machine = cluster.Named(host)) return machine->name;
  return host.find_first_not_of("0123456789.") == std::string::npos ? "" : Printable(host);
}

void AddFailures(std::vector<Finding> failures, const std::vector<JobOutput>& outputs, const ledger::Cluster& cluster,
                 std::vector<Finding>& findings) {
  BlameCommonHost(failures, outputs, cluster);
  std::map<std::tuple<std::string, std::size_t, State>, std::vector<Finding>> alike;
  for (Finding& finding : failures) {
    const JobFailure& failure = FailureOf(finding);
    // A full quota or an old driver is not one node's doing, and a guess at the node condemns nobody.
    const bool may_condemn =
        !failure.seat.host.empty() && !failure.is_seated_by_node_list && finding.coinciding.empty() &&
        (finding.cause == Cause::kNetwork || OutputSignatures()[failure.signature].retry == Retry::kHelpsElsewhere);
    const auto key =
        std::tuple(finding.host.empty() ? failure.seat.host : finding.host, failure.signature, finding.Status());
    (may_condemn ? alike[key] : findings).push_back(std::move(finding));
  }
  for (auto& [key, group] : alike) {
    if (group.size() < kFailuresThatCondemn) {
      std::ranges::move(group, std::back_inserter(findings));
    } else {
      findings.push_back(Condemn(std::move(group)));
    }
  }
}

}  // namespace gputriage::diagnose
