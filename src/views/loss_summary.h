#pragma once

#include <string>
#include <vector>

#include "diagnose/diagnose.h"
#include "report/view.h"

namespace gputriage::views {

// What the findings cost inside the ledger's period, by cause, and apart from that what they cost outside it.
std::vector<std::string> LossSentences(const diagnose::Diagnosis& diagnosis);

// `loss` in the JSON.
report::Object LossFigures(const diagnose::Diagnosis& diagnosis);

// The active findings for which waiting will cost the most, each with a command that no earlier one has. Adds
// `do_first` to the view and to its JSON.
void AddFirstActions(const std::vector<Finding>& findings, report::View& view);

}  // namespace gputriage::views
