#pragma once

#include <optional>
#include <string>
#include <vector>

#include "diagnose/diagnose.h"
#include "report/view.h"

namespace gputriage::views {

// What the findings cost inside the ledger's period, by cause, and apart from that what they cost outside it.
std::vector<std::string> LossSentences(const diagnose::Diagnosis& diagnosis);

// `loss` in the JSON.
report::Object LossFigures(const diagnose::Diagnosis& diagnosis);

// The same losses for the page, by cause and by finding. Nothing where there are none.
std::optional<report::Section> CostSection(const diagnose::Diagnosis& diagnosis, const ledger::Prices& prices);

// Their total in one sentence. Empty where there are none.
std::string CostSentence(const diagnose::Diagnosis& diagnosis);

// "node03 GPU 5: slow worker".
std::string Caption(const Finding& finding);

// The active findings for which waiting will cost the most, each with a command that no earlier one has.
std::vector<report::Pointer> FirstActions(const std::vector<Finding>& findings);

// Adds those as `do_first` to the view and to its JSON.
void AddFirstActions(const std::vector<Finding>& findings, report::View& view);

}  // namespace gputriage::views
