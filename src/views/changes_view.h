#pragma once

#include "history/history.h"
#include "report/view.h"

namespace gputriage::views {

// Opens the answer with what is new among the view's findings, what came back and what ended.
void TellChanges(const history::RunReport& run, report::View& view);

}  // namespace gputriage::views
