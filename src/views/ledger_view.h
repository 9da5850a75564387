#pragma once

#include <array>
#include <string>

#include "ledger/books.h"
#include "report/view.h"

namespace gputriage::views {

// `gpu_hours`, `kwh` and `cost`, each with its total and its lines. What the books cannot tell is null.
report::Object TallyFigures(const ledger::Tally& tally, const ledger::Books& books, const ledger::Prices& prices);

// The same for the whole ledger, with its period.
report::Object LedgerFigures(const ledger::Books& books, const ledger::Prices& prices);

// In the order in which pictures and tables show them.
inline constexpr std::array kLinesAsShown = {LedgerLine::kWorking,     LedgerLine::kSlowed,    LedgerLine::kLost,
                                             LedgerLine::kHung,        LedgerLine::kIdle,      LedgerLine::kDown,
                                             LedgerLine::kUnallocated, LedgerLine::kUnobserved};

// "2.5 a GPU-hour and 0.1 a kWh". Empty where there are none.
std::string DescribePrices(const ledger::Prices& prices);

// It has no rows where the books cannot tell the lines apart.
report::LedgerChart LedgerPicture(const ledger::Tally& tally, const ledger::Books& books, const ledger::Prices& prices);

// Where the hours went. Empty where there are none.
std::string LedgerSentence(const ledger::Books& books, const ledger::Prices& prices);

}  // namespace gputriage::views
