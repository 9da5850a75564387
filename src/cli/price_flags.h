#pragma once

#include <vector>

#include "base/input_record.h"
#include "cli/command.h"
#include "ledger/books.h"

namespace gputriage::cli {

std::vector<Flag> PriceFlags();
ledger::Prices ReadPriceFlags(const Arguments& arguments);

// Of each model in the postings that no price covers, and of each priced name that fits none of them.
void WarnOfModelPrices(const ledger::Prices& prices, const ledger::Books& books, Provenance& provenance);

}  // namespace gputriage::cli
