#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu_identity.h"
#include "model/interval.h"

namespace gputriage {

// A state that a counter, a snapshot, a test or a scheduler shows. diagnose/health/conditions.cpp says how grave each
// is, and report/findings/condition_words.cpp words it.
enum class Ailment : std::uint8_t {
  kRemapFailed,
  kBeyondRepair,
  kRepairPending,
  kUncorrectedErrors,
  kNewUncorrectedErrors,
  kMuchRetired,
  kCorrectedStorm,
  kResetDemanded,
  kRebootDemanded,
  kErrorState,
  kStandingXid,
  kHotMemory,
  kSlowedByMemory,
  kPcieReplays,
  kSlowLink,
  kNarrowLink,
  kLinkBelowItsBest,
  kNvlinkErrors,
  kOldNvlinkErrors,
  kNvlinkDown,
  kNoDevices,
  kVersionMismatch,
  kDriverNotLoaded,
  kTestFailed,
  kTestWarned,
  kTestWantsSetting,
  kTestDidNotRun,
  kWrongValues,
  kBandwidthCollapse,
  kLowBandwidth,
  kBandwidthBelowOthers,
  kPortDown,
  kPortUnused,
  kPortSlow,
  kPortFlaps,
  kPortErrors,
  kDimmErrors,
  kOutOfService,
  kPlannedOutOfService,
  kGpusWithheld,
  kNodeNotReady,
  kProgramErrors,
  kRemarks,
  kRemarkStorm,
};

struct Condition {
  Ailment ailment = Ailment::kErrorState;
  std::string host;
  GpuIdentity gpu;
  std::string part;  // a test, a port or a code
  double figure = 0;
  double reference = 0;  // with which the figure is compared
  std::string quote;     // the tool's own words
  std::optional<Interval> when;
};

// One run of nccl-tests.
struct BandwidthRun {
  struct Step {
    double size_bytes = 0;
    double bus_gb_per_s = 0;  // the better of in-place and out-of-place
  };

  std::string file;
  std::vector<std::string> hosts;
  std::string model;
  std::size_t ranks = 0;
  bool is_all_reduce = false;
  std::vector<Step> steps;
  double wrong_values = 0;
  std::string failure;  // the line with which it was aborted
};

// An InfiniBand port, from ibstat or node_exporter.
struct NetworkPort {
  std::string host;
  std::string name;
  std::string state;  // Active, Down, Initializing; empty where unknown
  double rate_gbit_per_s = 0;
  std::string type;
  double new_link_downs = 0;  // between the first scrape and the last
  double new_errors = 0;
};

// What `nvidia-smi nvlink` lists of one GPU.
struct NvlinkListing {
  std::string host;
  GpuIdentity gpu;
  int active = 0;
  int inactive = 0;
  double errors = 0;
};

// The output of a tool that looks at a node once.
struct Inspections {
  std::string check;              // that the file lets run
  std::vector<Condition> stated;  // the tool's own verdicts
  std::vector<BandwidthRun> bandwidth_runs;
  std::vector<NetworkPort> ports;
  std::vector<NvlinkListing> nvlinks;

  template <typename Visit>
  void ForEachHost(Visit visit) {
    for (Condition& condition : stated) visit(condition.host);
    for (BandwidthRun& run : bandwidth_runs) std::ranges::for_each(run.hosts, visit);
    for (NetworkPort& port : ports) visit(port.host);
    for (NvlinkListing& listing : nvlinks) visit(listing.host);
  }
};

}  // namespace gputriage
