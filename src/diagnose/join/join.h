#pragma once

#include "diagnose/diagnose.h"
#include "diagnose/fleet_index.h"
#include "diagnose/period.h"

// The steps that turn each source's findings into one list, in which a problem stands once and no hour counts twice.

namespace gputriage::diagnose {

// Gives each slow worker its seat, its cause and the cost beyond its trace, and takes over the finding that explains
// it.
void JoinSlowWorkers(const Evidence& evidence, const FleetIndex& fleet, Diagnosis& diagnosis);

// Adds the temperature before each fault, and joins a GPU that fell off the bus with its absence from the telemetry.
void JoinFaults(const Evidence& evidence, const FleetIndex& fleet, std::vector<Finding>& findings);

// Makes one finding of a rack, or of several nodes, that heated up together.
void JoinRacks(const Evidence& evidence, Diagnosis& diagnosis);

// Removes from the GPUs' own slow clocks the time on a job's nodes that is charged to the job.
void DiscountGpuLosses(const Allocation& job, const JobTable& table, const Period& charged,
                       std::vector<Finding>& findings);

// Adds energy to each loss, and puts the costliest first.
void PriceAndRank(const Evidence& evidence, const FleetIndex& fleet, std::vector<Finding>& findings);

}  // namespace gputriage::diagnose
