#pragma once

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "stragglers/job_analysis.h"
#include "stragglers/profiler/rank_trace.h"

namespace gputriage::stragglers::profiler {

// The traces cannot support an answer. The message becomes the reason of an inconclusive verdict.
class CannotTell : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class Pattern {
  kBlocking,  // nobody finishes before everybody has joined
  kOneWay,    // broadcast, reduce, gather, scatter
  kPointToPoint
};

// One rank's part in a collective. Times are on the rank's own clock.
struct Communication {
  TimeNs start = 0;
  TimeNs end = 0;
  std::string_view operation;
  Pattern pattern = Pattern::kBlocking;
  const CollectiveArguments* arguments = nullptr;
  int step = 0;               // an index into the window's steps
  int position = 0;           // among the rank's communications of that step
  int position_in_group = 0;  // among those of them in its process group
};

struct Launch {
  const HostCall* call = nullptr;
  const GpuWork* work = nullptr;
};

struct RankWindow {
  const RankTrace* trace = nullptr;
  std::vector<TimeNs> step_starts;
  TimeNs end = 0;                             // where the first step that is left out begins
  std::vector<Launch> launches;               // in launch order
  std::vector<Communication> communications;  // likewise
  TimeNs clock_offset = 0;                    // subtracted from its times, this gives the common clock

  bool Covers(TimeNs time) const { return time >= step_starts.front() && time < end; }
  int StepAt(TimeNs time) const;
};

struct Member {
  std::size_t worker = 0;
  std::size_t index = 0;  // into its communications
};

struct Collective {
  std::vector<Member> members;
  bool complete = false;  // everyone who took part is among the members
};

// Consecutive steps that all ranks recorded. It points into the traces.
struct Window {
  std::vector<std::int64_t> step_numbers;
  std::vector<RankWindow> ranks;  // one for each worker
  std::vector<Collective> collectives;

  const Communication& At(Member member) const { return ranks[member.worker].communications[member.index]; }
  TimeNs Start(Member member) const { return At(member).start - ranks[member.worker].clock_offset; }
  TimeNs End(Member member) const { return At(member).end - ranks[member.worker].clock_offset; }
};

using TraceSet = std::vector<const RankTrace*>;  // of one profiling window, by rank

// The profiling windows, each with the same ranks. Every trace must have a rank.
std::vector<TraceSet> SortIntoWindows(const std::vector<RankTrace>& traces, std::vector<std::string>& warnings);

// The step numbers that all the traces hold. A trace without step marks is one step, numbered 0.
std::vector<std::int64_t> CommonSteps(const TraceSet& traces);

// The events of the given steps, with no collective matched yet.
Window CutWindow(const TraceSet& traces, std::vector<std::int64_t> step_numbers, Method method);

}  // namespace gputriage::stragglers::profiler
