#pragma once

#include <vector>

#include "views/job_sections.h"

namespace gputriage::views {

// The page's section on one job.
std::vector<report::Block> JobStoryBlocks(const diagnose::Evidence& evidence, const JobUsages& usage,
                                          const diagnose::JobStory& story);

// Turns the view of a diagnosis into the answer about one job.
void TellJobStory(const diagnose::Evidence& evidence, const diagnose::JobStory& story, report::View& view);

}  // namespace gputriage::views
