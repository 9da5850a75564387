#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ledger/stretches.h"
#include "model/phase.h"

namespace gputriage::ledger {

// What one slot did, in order of time. It serves pictures only: amounts come from the books.
struct Course {
  std::vector<Phase> phases;  // without gaps; empty for a log without dates
  std::optional<LedgerLine>
      mostly;  // the longest loss that took a quarter of the ledger's period, else the longest line
};

struct CourseOptions {
  std::optional<Interval> period;  // the ledger's
  std::optional<Interval> whole;   // it includes the period
  // The readings are looked at in this many steps, and each takes the line that had most of it. What records tell is
  // exact, unless that makes over twice as many phases.
  std::size_t steps = 1;
};

// A course for each slot of one machine. `claimants` are its own.
std::vector<Course> TraceCourses(const Cluster& cluster, const Machine& machine, std::span<const Claimant> claimants,
                                 const CourseOptions& options);

}  // namespace gputriage::ledger
