#pragma once

#include <functional>
#include <string>
#include <vector>

#include "diagnose/diagnose.h"
#include "history/database.h"

namespace gputriage::history {

// A row of the stored ledger: one holder and model, in a day or a part of one, on one host.
struct LedgerRow {
  std::string host;
  Interval when;
  std::string model;
  Allocation job;  // only its id and its owners; the id is empty for time with no known holder
  ledger::Tally tally;
  double allocated_s = 0;  // by the job's record
  double seen_s = 0;
  double metered_s = 0;
  bool is_apportioned = false;  // its record came after the readings, so it has a share of its host's lines
};

// The ends of the stored parts of a host's days. A run that divides its time there can
// replace whole parts, and so nothing is counted twice.
std::vector<TimeNs> StoredCuts(Database& history, const std::string& host, const Interval& period);

void StoreLedger(Database& history, const JobTable& jobs, const diagnose::Diagnosis& diagnosis);

// The GPU-seconds that one run of a job has lost or hung for, over all the stored days.
double StoredLossS(Database& history, const ledger::Cluster& cluster, const Allocation& job);

// The rows that lie mostly inside the window, in time order.
void ReadLedger(Database& history, const TimeWindow& window, const std::function<void(LedgerRow)>& visit);

}  // namespace gputriage::history
