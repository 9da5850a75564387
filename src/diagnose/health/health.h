#pragma once

#include <optional>
#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

// Judges the health counters, the kernel's remarks, and the outputs of tools that look at a node once. What is found on
// a GPU that already has a fault joins that finding.
std::vector<Check> CheckHealth(const Evidence& evidence, const ledger::Cluster& cluster,
                               std::vector<Finding>& findings);

// A condition, and what shows that it is over.
struct Judged {
  Condition condition;
  std::optional<Resolution> resolution;
  bool is_of_network = false;  // whatever its ailment
};

bool HasHealthCounters(const telemetry::DeviceDigest& gpu);
std::vector<Judged> JudgeCounters(const telemetry::HostDigest& host);

struct PcieVerdicts {
  std::vector<Judged> judged;
  std::size_t reported = 0;  // GPUs with readings of their link
  std::size_t examined = 0;
};
PcieVerdicts JudgePcieLinks(const telemetry::HostDigest& host);

std::vector<Condition> JudgeBandwidth(const std::vector<BandwidthRun>& runs);
std::vector<Condition> JudgePorts(const std::vector<NetworkPort>& ports);
std::vector<Condition> JudgeNvlinks(const std::vector<NvlinkListing>& listings);

// The lines that are no incident, and the errors that were the programs' own.
std::vector<Judged> JudgeRemarks(const KernelLog& log, const faults::FaultStudy& study);

}  // namespace gputriage::diagnose
