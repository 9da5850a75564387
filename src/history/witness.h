#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "diagnose/diagnose.h"

namespace gputriage::history {

// What a run's evidence can say of findings that an earlier run made.
class Witness {
 public:
  Witness(const diagnose::Evidence& evidence, const ledger::Cluster& cluster);

  // Those that it is about, and the kinds of evidence that a later run needs of them to end it.
  std::vector<std::string> HostsOf(const Finding& finding) const;
  std::vector<std::string> NeedsOf(const Finding& finding) const;
  // The end of the evidence about these hosts, or of all of it where there are none.
  std::optional<TimeNs> AsOf(const std::vector<std::string>& hosts) const;

  // Why a finding that this run did not make again is over. Nothing where the evidence cannot tell.
  std::optional<Resolution> Clears(const Finding& stored, const std::vector<std::string>& hosts,
                                   const std::vector<std::string>& needs) const;
  // Whether a stored fault is still there, and is more than this run's finding about the same GPU says.
  bool Outlasts(const Finding& stored, const std::vector<std::string>& hosts, const std::vector<std::string>& needs,
                const Finding& latest) const;

 private:
  struct Inspected {
    std::set<std::string> hosts;  // by short name
    bool names_healthy_hosts = false;
  };

  bool HaveJobsEnded(const Finding& stored) const;
  bool Has(std::string_view need, const ledger::Machine* machine, const Finding& stored) const;

  const diagnose::Evidence& evidence_;
  const ledger::Cluster& cluster_;
  std::map<std::string, Inspected, std::less<>> inspections_;  // by check
  std::unordered_map<std::string_view, bool> has_ended_;       // by job, in all of its runs
  std::optional<TimeNs> as_of_;
};

}  // namespace gputriage::history
