#pragma once

#include <string>
#include <vector>

#include "base/input_record.h"
#include "clocks/alignment.h"

namespace gputriage::views {

// The assumption that moving these files makes.
std::string DescribeShift(const clocks::Shift& shift, const std::vector<std::string>& file_names);

// Adds a warning, and what went unexamined.
void NoteDisagreement(const clocks::Disagreement& disagreement, Provenance& provenance);

void NoteUncheckedJobs(Provenance& provenance);

}  // namespace gputriage::views
