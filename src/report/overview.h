#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/phase.h"
#include "report/findings/words.h"

// What only a diagnosis's page has: its first screen, and the fleet as a map and a timeline.
namespace gputriage::report {

struct LedgerRow {
  LedgerLine line = LedgerLine::kWorking;
  double gpu_hours = 0;
  std::optional<double> cost;
};

// The lines of a ledger as one bar, with their amounts.
struct LedgerChart {
  std::string title;
  std::string prices;  // in words; empty where none were given
  std::vector<LedgerRow> rows;
};

// A line of the first screen. It links to one of the view's findings.
struct Pointer {
  std::size_t finding = 0;
  std::string label;
  std::string text;
  std::string command;
};

struct FleetGpu {
  std::string name;
  bool is_named = true;              // false: it stands for some GPU of the node that no telemetry shows
  std::optional<LedgerLine> mostly;  // its colour on the map
  std::vector<Phase> phases;         // their runs count in FleetPicture::jobs
};

// A finding or an incident.
struct FleetMark {
  std::optional<TimeNs> time;      // unset: it shows only on the map
  std::optional<std::size_t> gpu;  // unset: the whole node
  std::string standing;
  std::string label;
  std::optional<std::size_t> finding;
};

struct FleetNode {
  std::string name;
  std::string rack;
  std::vector<FleetGpu> gpus;
  std::vector<FleetMark> marks;
};

struct FleetJob {
  std::string id;
  std::string about;  // its owner and state
};

struct FleetPicture {
  std::optional<Interval> whole;  // the ledger's period, and the records around it
  double step_s = 0;              // in the period, a shorter state may not show
  std::vector<FleetNode> nodes;   // most important first: in a page that is too large, the last lose their phases
  std::vector<FleetJob> jobs;
  bool is_mapped = true;
};

struct Overview {
  std::string headline;
  std::vector<std::string> remarks;  // what must be read with the headline
  std::optional<Interval> period;
  LedgerChart ledger;
  std::string cost_in_words;     // of the findings; it links to the section "costs"
  std::string changes_in_words;  // empty: the page has no such panel
  std::vector<Pointer> changes;
  std::vector<Pointer> actions;
  FleetPicture fleet;
  std::vector<std::string> left_out;  // what has no section, and how to get it
};

}  // namespace gputriage::report
