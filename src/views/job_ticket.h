#pragma once

#include <string>

#include "diagnose/jobs/story.h"

namespace gputriage::views {

// One paragraph: what happened to the job, whose fault it was, the cost, and what to do. `opening` says which job it
// is. The diagnosis has been narrowed to the job.
std::string JobTicket(std::string opening, const diagnose::Diagnosis& diagnosis, const diagnose::JobStory& story);

}  // namespace gputriage::views
