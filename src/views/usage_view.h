#pragma once

#include <optional>

#include "report/view.h"
#include "views/usage_groups.h"

namespace gputriage::views {

// The books must have their postings. Without `asked`, the grouping follows from who held the GPUs.
report::View UsageView(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis,
                       std::optional<Grouping> asked);

}  // namespace gputriage::views
