#pragma once

#include <vector>

#include "diagnose/evidence.h"

namespace gputriage::diagnose {

inline constexpr const char* kCollectJobRecords =
    "TZ=UTC sacct -a -D -P -S now-30days -o "
    "JobID,JobIDRaw,User,Account,Partition,State,ExitCode,Submit,Start,End,ElapsedRaw,NodeList,AllocTRES > sacct.txt";

// One finding for each faulty GPU or switch, with the jobs that it killed, from kernel logs and job records alone.
std::vector<Check> CheckFaults(const FaultRecords& records, const faults::FaultStudy& study,
                               std::vector<Finding>& findings);

// The same with what the telemetry shows before and after. It takes over the findings of the GPUs' absence.
std::vector<Check> CheckFaults(const Evidence& evidence, const ledger::Cluster& cluster,
                               std::vector<Finding>& findings);

// Adds each change of the Xid gauge that the kernel logs lack to them.
void AddGaugeEvents(const telemetry::Fleet& fleet, FaultRecords& records);

}  // namespace gputriage::diagnose
