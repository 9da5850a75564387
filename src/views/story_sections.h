#pragma once

#include <vector>

#include "report/view.h"
#include "views/fleet_picture.h"

// The sections that each tell of one node, GPU or job.
namespace gputriage::views {

// Marks each host's incidents on the charts of its section.
void MarkIncidents(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                   const std::vector<MachineEvents>& events, std::vector<report::Section>& host_sections);

// Makes stories of the hosts' sections, and adds one for each other node that has a finding.
std::vector<report::Section> NodeStories(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                                         const std::vector<MachineEvents>& events,
                                         std::vector<report::Section> host_sections);

// Of the GPUs that have a finding, the gravest first.
std::vector<report::Section> GpuStories(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                                        const std::vector<MachineEvents>& events);

// Of the jobs that a finding names, and of the worst.
std::vector<report::Section> JobStories(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis);

}  // namespace gputriage::views
