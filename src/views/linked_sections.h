#pragma once

#include <vector>

#include "diagnose/diagnose.h"
#include "report/view.h"

namespace gputriage::views {

// Makes one story of a diagnosis's sections. Each node gets its faults marked and lists its findings and jobs, each
// GPU with a finding gets a section, and so does each job that a finding names or that is among the worst.
void LinkSections(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                  std::vector<report::Section>& sections);

}  // namespace gputriage::views
