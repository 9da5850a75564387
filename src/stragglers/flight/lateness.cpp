// Dumps do not name their hosts, and a clock that runs ahead looks just like a rank that is always late. So enqueue
// times blame a rank only if completion times, or the collectives that it joined on time, show that its clock is right.
#include <algorithm>
#include <cmath>

#include "stats/descriptive.h"
#include "stragglers/flight/flight_job.h"

namespace gputriage::stragglers {
namespace {

using Finding = RankLateness::Finding;
using Joined = std::map<int, const FlightEntry*>;

constexpr std::size_t kLeastCollectives = 5;
constexpr double kConsistentShare = 2.0 / 3;
constexpr double kLateShare = 0.1;  // of the time between collectives
constexpr double kLeastEnqueueDelayS = 0.010;
constexpr double kLeastGpuDelayS = 0.001;
constexpr double kWatchdogPeriodS = 0.1;  // how late a completion may be noticed

// Delays behind the median of the other members, in seconds.
struct Delays {
  std::vector<double> behind_s;
  int times_last = 0;
  double wait_s = 0;
};

struct Samples {
  Delays enqueue;      // at collectives that make all wait
  Delays gpu;          // the same, from durations: the last to join has the shortest
  Delays completion;   // its median is the clock's offset
  Delays any_enqueue;  // broadcasts too, but only as evidence about the clock
  std::vector<TimeNs> created;
  bool runs_on_host = true;
};

double MedianWithout(const std::vector<double>& sorted, double value) {
  const auto skipped = static_cast<std::size_t>(std::ranges::lower_bound(sorted, value) - sorted.begin());
  const auto at = [&](std::size_t index) { return sorted[index < skipped ? index : index + 1]; };
  const std::size_t count = sorted.size() - 1;
  return (at((count - 1) / 2) + at(count / 2)) / 2;
}

// Adds nothing unless every member has the time.
template <typename TimeOf>
void AddDelays(const Joined& joined, TimeOf time_of, Delays Samples::*which, std::map<int, Samples>& samples) {
  std::vector<double> times_s;
  const auto origin = time_of(*joined.begin()->second);
  for (const auto& [rank, entry] : joined) {
    const auto time = time_of(*entry);
    if (!time || !origin) return;
    times_s.push_back(static_cast<double>(*time - *origin) / kNsPerSecond);
  }
  std::vector<double> sorted = times_s;
  std::ranges::sort(sorted);
  auto time_s = times_s.begin();
  for (const auto& [rank, entry] : joined) {
    Delays& delays = samples[rank].*which;
    delays.behind_s.push_back(*time_s - MedianWithout(sorted, *time_s));
    delays.times_last += *time_s > sorted[sorted.size() - 2] ? 1 : 0;
    delays.wait_s += sorted.back() - *time_s++;
  }
}

void AddCollective(const Joined& joined, std::map<int, Samples>& samples) {
  const auto created = [](const FlightEntry& entry) { return entry.created; };
  const auto completed = [](const FlightEntry& entry) { return entry.completed; };
  const auto ns_before_end = [](const FlightEntry& entry) {
    return entry.duration_ms ? std::optional(*entry.duration_ms * -1e6) : std::nullopt;
  };
  AddDelays(joined, created, &Samples::any_enqueue, samples);
  if (!std::ranges::all_of(joined, [](const auto& pair) { return MakesAllWait(*pair.second); })) return;
  AddDelays(joined, created, &Samples::enqueue, samples);
  AddDelays(joined, completed, &Samples::completion, samples);
  AddDelays(joined, ns_before_end, &Samples::gpu, samples);
  for (const auto& [rank, entry] : joined) {
    if (entry->created) samples[rank].created.push_back(*entry->created);
    if (!entry->runs_on_host) samples[rank].runs_on_host = false;
  }
}

std::map<int, Samples> Collect(const FlightJob& job) {
  std::map<int, Samples> samples;
  for (const JoinedGroup& group : job.groups) {
    const auto dumped = std::ranges::count_if(group.members, [&](int rank) { return job.dumps.contains(rank); });
    for (const auto& [sequence, joined] : group.collectives) {
      if (dumped > 1 && std::ssize(joined) == dumped) AddCollective(joined, samples);
    }
  }
  return samples;
}

double MeanGapS(const std::vector<TimeNs>& times) {
  if (times.size() < 2) return 0;
  const auto [first, last] = std::ranges::minmax(times);
  return ToSeconds(last - first) / static_cast<double>(times.size() - 1);
}

// The delay in the tenth of collectives that it joined soonest, which is 0 for a right clock.
double FloorS(const Samples& samples) { return stats::Quantile(samples.any_enqueue.behind_s, 0.1); }

// How far the usual delay lies above that floor. No clock offset changes it.
double RiseS(const Samples& samples) { return stats::Median(samples.enqueue.behind_s) - FloorS(samples); }

void Judge(const Delays& delays, double offset_s, double threshold_s, RankLateness& result) {
  const std::vector<double>& behind_s = delays.behind_s;
  result.collectives = static_cast<int>(behind_s.size());
  result.times_last = delays.times_last;
  result.wait_s = delays.wait_s;
  result.median_late_s = stats::Median(behind_s) - offset_s;
  result.times_late =
      static_cast<int>(std::ranges::count_if(behind_s, [&](double s) { return s - offset_s >= threshold_s; }));
  if (result.times_late >= kConsistentShare * result.collectives) {
    result.finding = Finding::kLate;
  } else {
    result.finding = stats::Mean(behind_s) - offset_s >= threshold_s ? Finding::kSometimesLate : Finding::kOnTime;
  }
}

void JudgeEnqueues(const Samples& samples, double usual_rise_s, RankLateness& result) {
  const double threshold_s = std::max(kLeastEnqueueDelayS, kLateShare * MeanGapS(samples.created));
  const bool has_completions = samples.completion.behind_s.size() >= kLeastCollectives;
  if (has_completions) {
    Judge(samples.enqueue, stats::Median(samples.completion.behind_s), std::max(threshold_s, kWatchdogPeriodS), result);
    if (result.finding == Finding::kLate) return;
  }
  Judge(samples.enqueue, 0, threshold_s, result);
  const bool rises = RiseS(samples) - usual_rise_s >= threshold_s;
  const bool clock_is_right = rises && std::abs(FloorS(samples)) <= result.median_late_s / 4;
  if (result.finding == Finding::kLate ? !clock_is_right : rises) result.finding = Finding::kLateOrSkewed;
}

}  // namespace

std::vector<RankLateness> MeasureLateness(const FlightJob& job) {
  const std::map<int, Samples> samples = Collect(job);
  // Jitter gives every rank a rise, so each is compared with the others'.
  std::vector<double> rises_s;
  for (const auto& [rank, own] : samples) {
    if (own.enqueue.behind_s.size() >= kLeastCollectives) rises_s.push_back(RiseS(own));
  }
  std::ranges::sort(rises_s);

  std::vector<RankLateness> results;
  for (const auto& [rank, own] : samples) {
    RankLateness& result = results.emplace_back();
    result.rank = rank;
    result.from_durations = own.gpu.behind_s.size() >= kLeastCollectives;
    result.sees_all_work = result.from_durations || own.runs_on_host;
    if (result.from_durations) {
      Judge(own.gpu, 0, std::max(kLeastGpuDelayS, kLateShare * MeanGapS(own.created)), result);
    } else if (own.enqueue.behind_s.size() >= kLeastCollectives && rises_s.size() > 1) {
      JudgeEnqueues(own, MedianWithout(rises_s, RiseS(own)), result);
    }
  }
  return results;
}

}  // namespace gputriage::stragglers
