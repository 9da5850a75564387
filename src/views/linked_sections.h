#pragma once

#include <vector>

#include "views/job_sections.h"

namespace gputriage::views {

// Makes one story of a diagnosis's sections. Each node gets its faults marked and lists its findings and jobs, each
// GPU with a finding gets a section, and so does each job that a finding names or that is among the worst.
void LinkSections(const diagnose::Evidence& evidence, const std::vector<Finding>& findings, const JobUsages& usage,
                  std::vector<report::Section>& sections);

}  // namespace gputriage::views
