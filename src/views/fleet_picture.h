#pragma once

#include <cstdint>
#include <vector>

#include "diagnose/diagnose.h"
#include "report/overview.h"

namespace gputriage::views {

// The findings and incidents of one machine, by their numbers.
struct MachineEvents {
  std::vector<std::size_t> findings;
  std::vector<std::size_t> incidents;
};

// One for each of the cluster's machines.
std::vector<MachineEvents> EventsByMachine(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis);

// The states, jobs and faults of each GPU of `machines`, over `whole`.
report::FleetPicture PictureOf(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                               const std::vector<MachineEvents>& events, std::vector<std::uint32_t> machines,
                               const std::optional<Interval>& whole);

}  // namespace gputriage::views
