#pragma once

#include <vector>

#include "diagnose/jobs/story.h"
#include "report/view.h"

namespace gputriage::views {

// What a page's section says of one job.
std::vector<report::Block> JobStoryBlocks(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                                          const diagnose::JobStory& story);

// Turns a diagnosis's view into one job's: its answer, its runs in `jobs`, and `job`.
void TellJobStory(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                  const diagnose::JobStory& story, report::View& view);

}  // namespace gputriage::views
