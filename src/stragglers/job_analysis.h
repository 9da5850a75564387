#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/gpu_identity.h"

namespace gputriage::stragglers {

// The thresholds of Lin et al.
inline constexpr double kStragglingSlowdown = 1.1;
inline constexpr double kMostDiscrepancy = 0.05;

enum class Verdict { kStraggling, kHealthy, kInconclusive };
enum class Method { kOperationReplay, kKernelReplay, kBarrierReplay, kFlightRecorder };
enum class CauseKind { kSlowWorker, kSlowHost, kSlowLink, kSequenceLength, kLastStage, kGc, kDataLoader, kSingleStall };

std::string_view Name(Verdict verdict);
std::string_view Name(Method method);
std::string_view Name(CauseKind kind);

struct Worker {
  int rank = 0;
  std::optional<int> dp_rank;
  std::optional<int> stage;
  std::string host;  // where the trace says
  GpuIdentity gpu;
  // The job's step time with only this worker as recorded, over the ideal.
  std::optional<double> slowdown;
  bool slowdown_is_exact = true;
  std::optional<double> approximate_slowdown;  // the lower of its DP rank's and its stage's
  // How many times as fast the job would run with this worker like the median one.
  std::optional<double> speedup_if_replaced;
  std::vector<double> step_slowdowns;  // one for each of the job's steps, or empty
  std::optional<double> wait_s;        // for others, in collectives
  double loader_s = 0;                 // in the data loader, with no work on its GPU
  std::optional<int> times_last;       // to join a collective
};

struct Cause {
  CauseKind kind = CauseKind::kSlowWorker;
  std::vector<int> ranks;  // those to blame, worst first; empty when it is the job's own
  std::string message;     // one sentence
  std::vector<std::string> evidence;
  std::string fix;
  std::optional<double> speedup;  // predicted for the fix
};

struct Step {
  std::int64_t number = 0;
  std::optional<double> actual_s;
  double replayed_s = 0;
  double ideal_s = 0;
  std::optional<int> slowest_rank;  // unset when no worker stands out in this step
};

// The slowdown with only one part of the job as recorded.
struct Part {
  std::string name;
  double slowdown = 1;
  std::vector<double> step_slowdowns;  // one for each step, or empty
};

// The user's own what-if: everything listed is evened out, and the rest stays as recorded.
struct FixRequest {
  std::vector<int> ranks;
  std::vector<int> dp_ranks;
  std::vector<int> stages;
  std::vector<std::string> types;  // operation types; for profiler traces host, gpu or transfer

  bool Empty() const { return ranks.empty() && dp_ranks.empty() && stages.empty() && types.empty(); }
};

struct FixResult {
  double step_s = 0;
  double speedup = 1;
  double speedup_median_ideal = 1;
};

struct Hang {
  std::string collective;  // "all_reduce 4711 of group default_pg"
  std::vector<int> absent_ranks;
  std::vector<int> waiting_ranks;
};

// What any method found out about one job.
struct JobAnalysis {
  std::string name;
  Method method = Method::kOperationReplay;
  Verdict verdict = Verdict::kInconclusive;
  std::string why_inconclusive;  // a sentence
  int gpu_count = 0;             // of the whole job, traced or not; its ranks for a CPU job
  int gpus_per_worker = 1;
  bool placed_by_map = false;   // the workers' hosts come from a table, not from the trace
  std::optional<TimeNs> start;  // of the traced stretch, where the trace has dates
  std::optional<TimeNs> end;
  double traced_s = 0;  // the length of the steps analysed, together

  // Means over the steps.
  std::optional<double> actual_step_s;
  std::optional<double> replayed_step_s;
  std::optional<double> ideal_step_s;
  std::optional<double> slowdown;
  std::optional<double> slowdown_median_ideal;
  std::optional<double> discrepancy;
  std::optional<double> worker_share;      // M_W
  std::optional<double> last_stage_share;  // M_S

  std::vector<Cause> causes;    // likeliest first
  std::vector<Worker> workers;  // by rank
  std::vector<Step> steps;
  std::vector<Part> by_type, by_dp_rank, by_stage;
  // Recorded costs with the launch delays of only one part, over the replay without any.
  std::vector<Part> launch_by_type, launch_by_dp_rank, launch_by_stage;
  std::vector<std::optional<double>> correlation_by_stage;  // of forward and backward durations
  std::map<std::string, double> ideal_cost_s;               // by operation type
  std::optional<FixResult> fix;
  std::optional<Hang> hang;

  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;

  // How many times as long it takes as it could: what mending the first cause would gain where that is a worker or the
  // loader, and else all of its unevenness. Nothing after a single stall, which says little of the rest of the job.
  std::optional<double> StatedSlowdown() const;
};

// One bar of a timeline, for Perfetto. Steps are laid end to end.
struct TimelineEvent {
  bool ideal = false;  // of the ideal replay, not the recorded one
  std::string_view process;
  std::string_view thread;
  std::string_view name;
  double start_s = 0;
  double duration_s = 0;
};

struct AnalysisOptions {
  FixRequest fix;                                      // a rank, stage or type that the job lacks is a UsageError
  std::function<void(const TimelineEvent&)> timeline;  // if set, called from one thread at a time
};

}  // namespace gputriage::stragglers
