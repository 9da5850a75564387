#pragma once

#include <optional>
#include <string>
#include <vector>

#include "faults/downtime.h"
#include "model/records.h"

// Settles the window and the fleet, and which outages fall within them.
namespace gputriage::faults {

struct ScopedOutage {
  const Outage* source = nullptr;
  std::uint32_t node = 0;  // in OutageScope::hosts
  Interval span;           // cut to the window
  bool planned = false;
  bool began_inside = true;
  bool ended_inside = true;
};

struct OutageScope {
  TimeNs since = 0;
  TimeNs until = 0;
  std::optional<int> fleet_nodes;
  std::vector<std::string> hosts;  // those with an outage
  std::vector<ScopedOutage> outages;
  std::vector<Interval> service;  // when each node of the inventory served, if the fleet comes from there
  std::string doubt;              // that the history covers the window; also among the warnings
  bool misses_window = false;
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;

  // Nothing when the fleet is unknown.
  std::optional<double> NodeHours(TimeNs from, TimeNs to) const;
};

// Points into `history`. Throws UsageError when the fleet is smaller than the history shows.
OutageScope ScopeOutages(const OutageHistory& history, const std::vector<InventoryRow>& inventory,
                         const FaultOptions& options, std::optional<Interval> evidence = {});

}  // namespace gputriage::faults
