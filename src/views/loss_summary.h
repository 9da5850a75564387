#pragma once

#include "diagnose/diagnose.h"
#include "report/view.h"

namespace gputriage::views {

// Adds the total loss by cause and the first few actions to the answer, after its first sentence, and `loss` to the
// JSON.
void AddLossSummary(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis, report::View& view);

// Turns the view's scontrol lines into kubectl's.
void UseKubectl(report::View& view);

}  // namespace gputriage::views
