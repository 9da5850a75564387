#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "ledger/cluster.h"
#include "model/finding.h"

namespace gputriage::diagnose {

// When each of the nodes' own problems began, for a job that asks what changed at some time.
class Onsets {
 public:
  // It points into the findings.
  Onsets(const ledger::Cluster& cluster, const std::vector<Finding>& findings);

  // Copies, gravest first, of those that can stop a job or slow it, and began on these hosts during `when`.
  std::vector<Finding> OfStops(const std::vector<std::string>& hosts, const Interval& when) const;
  std::vector<Finding> OfSlowdowns(const std::vector<std::string>& hosts, const Interval& when) const;

 private:
  std::vector<Finding> Among(const std::vector<std::string>& hosts, const Interval& when, bool (*fits)(Kind)) const;

  const ledger::Cluster& cluster_;
  std::map<std::pair<std::uint32_t, TimeNs>, std::vector<const Finding*>> by_machine_and_time_;
};

}  // namespace gputriage::diagnose
