#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// The GPUs that a worker may be.
struct WorkerSeat {
  std::string host;
  std::vector<int> gpus;  // empty: any of the host's
  bool by_node_list = false;
};

std::optional<WorkerSeat> FindSeat(const stragglers::JobAnalysis& traced, int rank, const Allocation* run,
                                   const JobTable& table);

// Why a worker's GPU is slow, as far as its other findings and its telemetry say.
struct WorkerCause {
  Cause cause = Cause::kUnknown;
  GpuIdentity gpu;
  std::optional<std::size_t> finding;  // that is the same problem
  std::optional<WorkerClock> clock;    // where there is none
  bool lined_up = false;               // the two are known to have coincided
};

std::optional<WorkerCause> FindWorkerCause(const WorkerSeat& seat, std::optional<Interval> traced,
                                           const std::vector<Finding>& findings, const ledger::Cluster& cluster);

// For slow transfers, which a trace cannot pin on one rank: the only suspect GPU that logged errors of its links.
std::optional<WorkerCause> FindFaultyLink(const std::vector<WorkerSeat>& suspects, std::optional<Interval> traced,
                                          const std::vector<Finding>& findings, const Evidence& evidence);

inline bool IsLoggedFault(const Finding& finding) { return std::holds_alternative<DeviceFault>(finding.symptom); }

}  // namespace gputriage::diagnose
