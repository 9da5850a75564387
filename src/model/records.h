#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu_identity.h"
#include "model/health.h"
#include "model/interval.h"
#include "model/job_output.h"

namespace gputriage {

// What a line of the kernel log is about. Up to kNetwork, it has a PCI address.
enum class Part : std::uint8_t { kGpu, kSwitch, kPcieLink, kNetwork, kHostMemory, kStorage, kKernel, kSoftware };

// A part of a host as the kernel log names it. A card that was swapped is another device at the same address.
struct LoggedDevice {
  std::string host;
  GpuIdentity identity;    // the PCI address, and the UUID and serial where the log gives them
  Part part = Part::kGpu;  // a switch's codes are SXids, which have their own numbering
};

enum class LogClock : std::uint8_t {
  kNone,    // a pasted line: countable, but it gives no rate
  kUptime,  // since boot. Later boots of one file are moved on, so that times never fall
  kUtc,
};

// One Xid, SXid, fallen-off-the-bus message or signature. Storms have millions, so it is small.
struct Event {
  static constexpr std::uint8_t kFatal = 1;     // the line says so
  static constexpr std::uint8_t kNonFatal = 2;  // the line says so, or "Correctable"
  static constexpr std::uint8_t kInjected = 4;
  static constexpr std::uint8_t kNeedsReset = 8;   // RST or D-RST says Yes
  static constexpr std::uint8_t kWithoutXid = 16;  // "fallen off the bus" alone, kept as code 79

  TimeNs time = 0;
  std::uint32_t device = 0;
  std::uint32_t code = 0;
  std::uint32_t count = 1;      // more for "message repeated N times"; `time` is then that of the last
  std::uint32_t text = 0;       // in KernelLog::texts
  std::uint16_t caused_by = 0;  // "caused by previous Xid N"
  LogClock clock = LogClock::kNone;
  std::uint8_t flags = 0;
  std::int8_t recovery_action = -1;  // the new value of an Xid 154
};

// A "GPU at" line: from then on, this card is at that address.
struct CardNaming {
  std::pair<LogClock, TimeNs> from;
  GpuIdentity card;
};

// The last boot in a log that has only uptime.
struct UndatedBoot {
  TimeNs start = 0;    // on that log's clock
  Interval uptime;     // of its first and last line
  TimeNs written = 0;  // the file's date
  TimeWindow window;   // which applies once its lines have dates
};

// The lines of one signature that is no incident.
struct Remark {
  std::uint64_t lines = 0;
  std::string text;  // of the first
  std::optional<Interval> when;
};

// What a host's logs cover, whether or not they hold an error.
struct HostLog {
  std::string host;
  std::vector<Interval> covered;                      // dated stretches, in order, split at long silences
  double undated_s = 0;                               // the span of logs that have only uptime
  std::vector<std::pair<LogClock, TimeNs>> restarts;  // reboots and driver loads
  std::vector<TimeNs> boots;                          // the dated reboots alone
  std::vector<CardNaming> cards;                      // in order
  std::optional<UndatedBoot> undated_boot;            // until logs are merged
  std::map<std::uint32_t, Remark> remarks;            // by code
  bool lacks_kernel_lines = false;                    // only other programs wrote to it
  bool dated_from_boot = false;  // some errors had only an uptime, which was added to the last boot
};

// What tells a copy of a message in another log from a true repeat.
struct Fingerprint {
  static constexpr TimeNs kNoUptime = -1;

  TimeNs uptime = kNoUptime;  // as printed
  std::uint32_t text_hash = 0;
  std::uint16_t pass = 0;     // goes up when the host's time falls, as in files that were joined
  bool quoted : 1 = false;    // by another program, at a later time
  bool drifts : 1 = false;    // dated by dmesg, from the uptime
  bool misdated : 1 = false;  // its own date was set aside
};

struct KernelLog {
  std::vector<LoggedDevice> devices;
  std::vector<Event> messages;     // by host, clock and time, in file order on ties; each event once
  std::vector<std::string> texts;  // the first few bodies of each device and code; later ones point to one of those
  std::vector<HostLog> hosts;
  std::vector<Fingerprint> fingerprints;  // one for each message until logs are merged, then empty
};

enum class Scheduler : std::uint8_t { kSlurm, kKubernetes };

// A GPU that a record or a label says was a job's.
struct HeldGpu {
  std::uint32_t node = 0;  // in JobTable::hosts
  GpuIdentity gpu;
  std::optional<Interval> when;  // unset: for the whole run
  std::optional<double>
      share;  // of the card, for a MIG slice or a shard; unset: all of it, or equal parts among its holders
  bool by_label = false;
};

// One run of a Slurm job, or a pod. A requeued job has one for each run, and steps are folded in.
struct Allocation {
  std::string id;  // as sacct's JobID gives it, or a pod's namespace/name
  std::string name;
  std::string state;  // the first word, in full: CANCELLED, OUT_OF_MEMORY
  std::optional<TimeNs> start;
  std::optional<TimeNs> end;  // unset while it runs
  std::optional<double> elapsed_s;
  std::optional<int> gpus;           // in all
  std::vector<std::uint32_t> nodes;  // in JobTable::hosts; empty when unknown
  std::optional<std::uint32_t> failed_node;
  bool nonzero_exit = false;
  std::optional<TimeNs> step_died;  // when a step failed or was killed, whatever the job's own state
  std::string raw_id;               // JobIDRaw, where it differs from `id`: prologs and labels use it
  std::string user;
  std::string account;
  std::string partition;
  std::string name_space;  // of a pod
  Scheduler scheduler = Scheduler::kSlurm;
  std::vector<HeldGpu> held_gpus;       // empty where nothing says which they were
  double card_share = 1;                // that each of its `gpus` is, for MIG slices and shards
  std::optional<double> mean_util_pct;  // as its record states it
  std::optional<std::uint32_t> output;  // in FaultRecords::outputs

  const std::string& Owner() const { return user.empty() ? name_space : user; }
};

struct JobTable {
  std::vector<std::string> hosts;
  std::vector<Allocation> jobs;  // each run once
};

// A stretch in which a node was out: from sacctmgr, a cordon or a fault history.
struct Outage {
  // As the scheduler itself marks it. A reason may still show that an unplanned one was planned.
  enum class Kind : std::uint8_t { kUnplanned, kPlanned, kPowerSaving, kNotYetInService };

  std::string host;
  TimeNs start = 0;
  std::optional<TimeNs> end;  // unset while it lasts
  std::string reason;
  std::string category;  // where the source classes its faults
  Kind kind = Kind::kUnplanned;
  Scheduler scheduler = Scheduler::kSlurm;
};

struct OutageHistory {
  std::vector<Outage> outages;  // by start
  bool dated = true;            // false: times count from the start of the record
};

// A row of the inventory: a node, or one GPU of it.
struct InventoryRow {
  std::string host;
  int gpus = 1;
  GpuIdentity gpu;                  // where the row is one GPU
  std::optional<double> memory_gb;  // of each GPU
  TimeWindow in_service;
  std::map<std::string, std::string> groups;  // every other column, the model among them
  std::optional<Scheduler> scheduler;         // whose listing it is from
};

// A row of a table of lifetimes.
struct Lifetime {
  double duration_s = 0;
  bool died = false;                // false: still working when last seen
  std::vector<std::string> groups;  // one for each of LifetimeTable::group_columns
};

struct LifetimeTable {
  std::vector<std::string> group_columns;
  std::vector<Lifetime> rows;
};

// Everything that was read. A machine has one spelling throughout.
struct FaultRecords {
  KernelLog log;
  JobTable jobs;
  OutageHistory history;
  std::vector<InventoryRow> inventory;
  LifetimeTable lifetimes;
  std::vector<Inspections> inspections;
  std::vector<JobOutput> outputs;

  bool Empty() const {
    return log.hosts.empty() && jobs.jobs.empty() && history.outages.empty() && lifetimes.rows.empty() &&
           inspections.empty() && outputs.empty();
  }
};

// What the user says about the fleet and the analysis.
struct FaultOptions {
  double coalesce_s = 5;
  std::optional<int> fleet_gpus;
  std::optional<int> fleet_nodes;
  std::optional<double> gpu_memory_gb;
  TimeWindow window;
  std::vector<std::string> group_by;  // columns of the inventory or the lifetimes; empty: chosen from the data
  std::string planned_pattern;        // a regular expression for the reasons of planned maintenance; empty: the default
  std::optional<double> checkpoint_interval_s;
};

}  // namespace gputriage
