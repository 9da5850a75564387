#pragma once

#include "diagnose/jobs/story.h"
#include "report/view.h"
#include "telemetry/summary.h"

// What a diagnosis's view has only for its page.
namespace gputriage::views {

// The first screen, the fleet, and a story for each node, GPU and job.
void AddFleetPage(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                  const telemetry::RunSummary& summary, report::View& view);

// Only what concerns one job. Call it after TellJobStory.
void AddJobPage(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                const diagnose::JobStory& story, report::View& view);

}  // namespace gputriage::views
