#pragma once

#include <map>
#include <string>
#include <vector>

#include "history/daily_ledger.h"

namespace gputriage::history {

// The rows of one host for one stretch of time.
struct LedgerPart {
  std::vector<LedgerRow> rows;

  double Sum(double LedgerRow::*amount) const;
  // Of the two accounts of one time, keeps the one with more readings, and the holders of both.
  void Merge(LedgerPart newer);
  // Gives jobs whose records came late their share of the time that had no known holder. True if there was any.
  bool AddLateJobs(const std::vector<LedgerRow>& records);
  // Books at least this share of a job's work as lost. True if that changed anything.
  bool LoseWork(const std::string& job_id, double share);
  // That share, of each job that lost any.
  std::map<std::string, double> LostShares() const;
  // What is left for `rest` of a part that lasted `whole`, once another account has taken over `taken`.
  LedgerPart Remainder(const Interval& whole, const LedgerPart& taken, double taken_s, const Interval& rest) const;
};

}  // namespace gputriage::history
