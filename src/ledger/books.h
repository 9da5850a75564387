#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "ledger/tally.h"
#include "ledger/tenancy.h"
#include "model/finding.h"

namespace gputriage::ledger {

struct BookingOptions {
  TimeWindow window;
  Prices prices;
  std::vector<std::uint32_t> only_runs;  // empty: all time, held or not
  bool keeps_postings = false;
  // Where a host's postings are to be divided, beside midnight. It may be called on any thread.
  std::function<std::vector<TimeNs>(const std::string& host, const Interval& period)> cuts_of;
};

// What one run held, inside --since and --until.
struct RunUsage {
  Tally tally;
  GpuTime time;
  std::optional<double> gpu_hours;  // by its record
  Holding holding = Holding::kWholeNode;
  double resolution_s = 0;  // the longest that one of its readings stands for
  double unknown_s = 0;     // that it held on GPUs which cannot be told from another job's

  bool Seen() const { return time.seen_s > 0; }
  std::optional<double> Coverage() const;
};

// The part of the ledger that has one machine, model and holder, in a day or a part of one.
struct Posting {
  std::uint32_t machine = 0;
  std::string_view model;            // empty where it is unknown
  std::optional<std::uint32_t> run;  // unset: nobody held it, or it cannot be told who
  std::optional<Interval> when;      // unset for a log without dates
  Tally tally;
  double seen_s = 0;     // that has readings
  double metered_s = 0;  // that has readings of power
};

// Every GPU-second of one period, booked once.
struct Books {
  std::optional<Interval> period;  // unset where nothing is dated
  bool is_exact = true;            // false: a version 1 shard gave only means
  Tally total;
  GpuTime time;
  std::size_t slots = 0;
  std::vector<RunUsage> runs;              // one for each of the job table's
  std::vector<Posting> postings;           // they add up to the total
  std::optional<Interval> outside_losses;  // the span of the losses that the period does not cover

  bool Empty() const { return total.TotalS() == 0; }
};

// Also gives each finding the hours and the energy that its claims won.
Books Book(const Cluster& cluster, const JobTable& jobs, const BookingOptions& options, std::vector<Finding>& findings);

}  // namespace gputriage::ledger
