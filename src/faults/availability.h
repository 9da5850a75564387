#pragma once

#include <optional>
#include <string>
#include <vector>

#include "faults/downtime.h"
#include "model/records.h"
#include "stats/descriptive.h"

namespace gputriage::faults {

// Hours for each fault. Without a fault there is no mean, and the interval runs from a one-sided bound to infinity.
struct TimeBetweenFaults {
  std::optional<double> mean_h;
  std::optional<stats::Interval> interval;
};

struct RepairTimes {
  std::size_t finished = 0;
  std::size_t open = 0;
  std::optional<double> mean_h;  // of the finished ones
  // By Kaplan-Meier, so that an open outage counts as lasting at least as long as it has.
  std::optional<double> median_h;
  std::optional<stats::Interval> median_interval;
  std::optional<double> p90_h;
  std::optional<double> p99_h;
};

// The unplanned outages of one category, month or node.
struct OutageTally {
  std::string name;
  std::size_t faults = 0;
  double down_node_h = 0;
  std::optional<double> availability;  // months only
  TimeBetweenFaults node_mtbf;         // categories and months
  std::optional<double> median_repair_h;
};

// Planned work is in none of the figures that do not name it. Those that need the fleet's size are unset without it.
struct Availability {
  bool dated = true;
  double window_h = 0;
  std::optional<int> fleet_nodes;
  std::size_t faults = 0;
  std::size_t nodes_with_faults = 0;
  double down_node_h = 0;
  TimeBetweenFaults system_mtbf;
  TimeBetweenFaults node_mtbf;
  std::optional<double> availability;
  std::optional<int> down_p50;
  std::optional<int> down_p99;
  std::optional<int> down_max;
  std::optional<int> down_p99_if_independent;
  RepairTimes repair;

  std::size_t planned_outages = 0;
  double planned_node_h = 0;  // beyond the hours that faults took
  std::optional<double> availability_with_planned;

  std::vector<OutageTally> by_category;  // most downtime first
  std::vector<OutageTally> by_month;     // of an undated history, by 30 days
  std::vector<OutageTally> by_node;      // most faults first
  Downtime downtime;                     // its nodes are numbered below fleet_nodes

  std::string doubt;           // that the history covers the window
  bool misses_window = false;  // no event is near it, so the figures say nothing
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
};

// What the dated kernel logs and the jobs cover.
std::optional<Interval> SpanOfLogsAndJobs(const FaultRecords& records);

// `evidence` is the time that other sources cover; an open outage lasts to its end.
// Nothing for an empty history. Throws UsageError for a wrong pattern, or a fleet smaller than the history shows.
std::optional<Availability> AnalyseAvailability(const OutageHistory& history,
                                                const std::vector<InventoryRow>& inventory, const FaultOptions& options,
                                                std::optional<Interval> evidence = {});

}  // namespace gputriage::faults
