#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "model/gpu_identity.h"
#include "model/interval.h"
#include "model/records.h"

// What each kind of finding saw. views/findings/ puts it into words.
namespace gputriage {

// The temperature at which a GPU starts to lower its clocks.
struct SlowdownPoint {
  enum class Source { kReported, kMargin, kModel, kGeneric };

  double temp_c = 0;
  Source source = Source::kGeneric;

  bool IsAssumed() const { return source == Source::kModel || source == Source::kGeneric; }
};

// The means are over the time for which it was slow.
struct ClockDeficit {
  enum class Peers { kNode, kFleet, kItself };

  double duration_s = 0;
  std::size_t episodes = 0;
  double clock_mhz = 0;
  double power_w = 0;
  Peers peers = Peers::kNode;
  double peer_clock_mhz = 0;
  double peer_power_w = 0;
  std::optional<double> limit_w;  // both set where its limit was the lower
  std::optional<double> peer_limit_w;
  std::optional<double> peak_c;
  std::optional<double> hot_memory_c;  // set where its memory was at its own limit
  std::optional<SlowdownPoint> slowdown;
  bool is_lasting = true;
  bool is_doubtful = false;  // a heavier job at the power cap would look the same
  bool has_reasons = false;
};

struct Throttling {
  double duration_s = 0;
  double share = 0;  // of the time for which the reason was reported
  std::size_t episodes = 0;
  std::uint64_t flagged_readings = 0;
  std::uint64_t readings = 0;
  bool from_counter = false;
  std::optional<double> peak_c;
  std::optional<double> peak_memory_c;
  double by_hardware_share = 0;  // the hardware's thermal slowdown, or the power brake
  bool was_cool_and_idle = false;
  std::optional<ClockDeficit> clock;
};

struct ThinMargin {
  SlowdownPoint slowdown;
  double peak_c = 0;
  double least_margin_c = 0;
  double duration_s = 0;
};

struct FrozenReading {
  enum class Witness { kPowerMoved, kLoadMoved, kTempRose, kUsuallyVaries };

  bool of_power = false;  // otherwise of the temperature
  double value = 0;
  double duration_s = 0;
  Witness witness = Witness::kUsuallyVaries;
  double witness_low = 0;
  double witness_high = 0;
};

struct Absence {
  double duration_s = 0;
  std::size_t episodes = 0;
  bool is_stale = false;  // its last readings went on being served
  bool has_returned = false;
  bool driver_lost_it = false;
};

// A host with fewer GPUs than its like.
struct Shortage {
  std::size_t gpus = 0;
  std::size_t usual_gpus = 0;
  std::size_t usual_hosts = 0;
  bool may_be_smaller_type = false;
  std::vector<int> skipped_indexes;
};

struct LogGaps {
  std::vector<std::string> hosts;
  std::size_t count = 0;
  double duration_s = 0;
  std::vector<Interval> longest;  // counted from the log's start where it has no dates
  bool ends_in_one = false;
};

struct ThermalCreep {
  double resistance_gain = 0;  // as a share, against its neighbours, over the log
  double gain_c = 0;
  double days = 0;
};

struct HotGpu {
  double temp_c = 0;
  double power_w = 0;
  double excess_c = 0;
  std::optional<std::pair<double, double>> excess_ci95_c;
  std::optional<double> recent_excess_c;
  std::optional<std::size_t> peer_nodes;  // from which its slot's effect was learnt
  std::optional<ThermalCreep> creep;
  std::optional<double> by_chance_c;  // set where a healthy GPU of this fleet may be as far over
  bool is_sure = false;
};

struct HotNode {
  double excess_c = 0;
  std::optional<double> inlet_excess_c;
  bool is_sure = false;
  bool against_other_racks = false;
};

struct HotRack {
  std::string rack;  // empty where the nodes share only the time at which they heated up
  std::size_t rack_nodes = 0;
  std::vector<std::string> hosts;
};

// Most of a node's GPUs have one problem. Theirs are the finding's parts.
struct NodeWide {
  std::size_t affected_gpus = 0;
  std::size_t gpus = 0;
};

struct Seat {
  std::string host;
  GpuIdentity gpu;
};

struct IncidentNote {
  LogClock clock = LogClock::kNone;
  TimeNs time = 0;
  std::vector<std::string> codes;  // "Xid 48"
  std::size_t devices = 1;
  std::optional<Seat> earlier_seat;  // where the card was in another slot then
};

// From when the work that a killed job lost is counted.
enum class LostSince { kCheckpointLogged, kCheckpointSeen, kCheckpointInterval, kJobStart };

struct KilledJobNote {
  std::string id;
  std::string state;
  double delay_s = 0;
  bool hung_first = false;
  LostSince since = LostSince::kJobStart;
  double lost_s = 0;
};

struct DeviceFault {
  std::string code;
  std::string code_name;
  std::string logged_text;
  Part part = Part::kGpu;
  std::string address;      // of a part that is no GPU
  bool from_gauge = false;  // no kernel log has it
  std::size_t incident_count = 0;
  std::vector<IncidentNote> latest_incidents;
  std::vector<Seat> earlier_seats;
  std::optional<double> chance;  // that any GPU had so many, were all alike
  std::vector<KilledJobNote> killed_jobs;
  std::optional<double> peak_before_c;
  std::optional<double> usual_peak_c;  // its 95th percentile
};

// What slowed a traced job's worker, by its node's clocks.
struct WorkerClock {
  double clock_mhz = 0;
  double node_clock_mhz = 0;
};

struct SlowJob {
  enum class Placed { kNowhere, kByTrace, kByTable, kByNodeList };

  std::string job;
  std::optional<double> slowdown;
  // The straggler study's own account.
  std::string verdict;
  std::vector<std::string> grounds;
  std::vector<std::string> other_verdicts;
  std::string fix;
  std::optional<double> predicted_speedup;

  std::optional<int> rank;
  Placed placed = Placed::kNowhere;
  std::optional<WorkerClock> clock;
  bool is_lined_up = false;  // the trace and what explains it are known to have coincided
  double traced_s = 0;
  std::optional<double> traced_gpu_hours;
  std::optional<double> extrapolated_s;
};

// As the recording of a load test, or the history, stores a finding.
struct StoredWords {
  std::string message;
  std::vector<std::string> evidence;
  std::string action;
  std::string command;
  std::string id;  // empty: it follows from the finding
};

// What a job, or several small ones of one owner, did with its GPUs.
struct Waste {
  std::string job;  // empty where nothing says who held the GPUs
  std::size_t jobs = 1;
  bool still_runs = false;
  double held_gpus = 0;
  double wasted_gpus = 0;
  double duration_s = 0;
  double mean_util_pct = 0;
  // Of a hang.
  double power_w = 0;
  double working_power_w = 0;
  bool by_activity_counters = false;
};

struct ForgottenDrain {
  std::string reason;
  double duration_s = 0;
};

// Why a job ended, by its own output.
struct JobFailure {
  enum class Suspicion { kNone, kSilent, kAbsent, kBehind, kElsewhere };

  std::string job;
  std::size_t jobs = 1;
  std::size_t signature = 0;
  OutputLine line;
  std::vector<std::string> hosts;
  RankSeat seat;  // to which the line or the suspect points
  bool is_seated_by_node_list = false;
  bool is_killed_by_fault = false;
  std::optional<std::int64_t> checkpoint_step;
  double unsaved_s = 0;
  // Of a timeout, or of a job that logged no step for long before the scheduler ended it.
  double waited_s = 0;
  std::size_t waiting_ranks = 0;
  std::vector<int> suspects;
  Suspicion suspicion = Suspicion::kNone;
};

struct SlowerSteps {
  std::string job;
  std::int64_t step = 0;  // the first slow one that was logged
  std::optional<std::int64_t> recovered_step;
  double before_s = 0;  // the medians
  double after_s = 0;
  double duration_s = 0;
};

struct PeriodicStalls {
  std::string job;
  std::size_t count = 0;
  double every_steps = 0;  // the medians
  double stall_s = 0;
  double share = 0;  // of the job's time
  bool are_checkpoints = false;
};

// Jobs fail on a node far more often than their owners' jobs do elsewhere.
struct FailingJobs {
  std::size_t failed = 0;
  std::size_t ended = 0;
  std::size_t users = 0;
  double usual_share = 0;
};

struct SilentDriver {
  double duration_s = 0;
};

using Symptom =
    std::variant<Absence, ClockDeficit, Throttling, ThinMargin, FrozenReading, Shortage, LogGaps, ThermalCreep, HotGpu,
                 HotNode, HotRack, NodeWide, DeviceFault, SlowJob, StoredWords, SilentDriver, Waste, ForgottenDrain,
                 Condition, JobFailure, SlowerSteps, PeriodicStalls, FailingJobs>;

}  // namespace gputriage
