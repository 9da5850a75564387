#pragma once

#include "diagnose/diagnose.h"
#include "report/view.h"

namespace gputriage::views {

report::Table FindingsTable(const std::vector<Finding>& findings);

// Charts are built only `with_page`. The CSV is left to the caller, since a large fleet's is large.
report::View DiagnoseView(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis, bool with_page);

}  // namespace gputriage::views
