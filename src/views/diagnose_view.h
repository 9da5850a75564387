#pragma once

#include "diagnose/diagnose.h"
#include "report/view.h"

namespace gputriage::views {

// Charts are built only `with_page`.
report::View DiagnoseView(const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis, bool with_page);

}  // namespace gputriage::views
