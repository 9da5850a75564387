#pragma once

#include <string>

#include "ledger/books.h"
#include "report/view.h"

namespace gputriage::views {

// `gpu_hours`, `kwh` and `cost`, each with its total and its lines. What the books cannot tell is null.
report::Object TallyFigures(const ledger::Tally& tally, const ledger::Books& books, const ledger::Prices& prices);

// The same for the whole ledger, with its period.
report::Object LedgerFigures(const ledger::Books& books, const ledger::Prices& prices);

// Where the hours went. Empty where there are none.
std::string LedgerSentence(const ledger::Books& books, const ledger::Prices& prices);

}  // namespace gputriage::views
