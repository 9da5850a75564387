#pragma once

#include <functional>
#include <optional>
#include <set>
#include <string>
#include <string_view>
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

 private:
  bool Has(std::string_view need, const ledger::Machine* machine, const Finding& stored) const;

  const diagnose::Evidence& evidence_;
  const ledger::Cluster& cluster_;
  std::set<std::string, std::less<>> inspections_;
  std::set<std::string> inspected_hosts_;
  std::optional<TimeNs> as_of_;
};

}  // namespace gputriage::history
