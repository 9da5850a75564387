#pragma once

#include <set>

#include "stragglers/flight/flight_record.h"

namespace gputriage::stragglers {

struct JoinedGroup {
  std::string title;  // for sentences
  std::set<int> members;
  std::map<std::int64_t, std::map<int, const FlightEntry*>> collectives;  // by sequence number, then rank
};

// The dumps of one job, matched. It points into the records.
struct FlightJob {
  std::map<int, const FlightRecord*> dumps;  // by rank
  std::set<int> ranks;                       // with or without a dump
  std::vector<JoinedGroup> groups;
  std::vector<std::string> conflicts;  // the files of a rank that has different dumps
};

FlightJob JoinFlightRecords(const std::vector<FlightRecord>& records);

// True for the collectives that no member can finish before all have joined. A broadcast or a reduce is not one.
bool MakesAllWait(const FlightEntry& entry);
bool IsFinished(const FlightEntry& entry);
// "rank 2", "ranks 2, 5, 6 and 4 more".
std::string NameRanks(const std::set<int>& ranks);

struct HangReport {
  std::optional<Hang> hang;
  std::vector<std::string> evidence;
  std::string doubt;  // a sentence, when something is amiss but no rank can be named
};

HangReport FindHang(const FlightJob& job);

struct RankLateness {
  enum class Finding { kOnTime, kLate, kLateOrSkewed, kSometimesLate, kTooFew };

  int rank = 0;
  Finding finding = Finding::kTooFew;
  int collectives = 0;
  int times_late = 0;
  int times_last = 0;
  double median_late_s = 0;
  double wait_s = 0;
  bool from_durations = false;  // on the GPU, which need no common clock
  bool sees_all_work = false;   // false when only a GPU job's enqueue times are known
};

std::vector<RankLateness> MeasureLateness(const FlightJob& job);

}  // namespace gputriage::stragglers
