#pragma once

#include <string>
#include <vector>

#include "views/usage_groups.h"

namespace gputriage::views {

// How much there was, how much did work, the largest losses and whose they are, and how the holders are known.
std::vector<std::string> UsageSentences(const UsageGroups& groups, const ledger::Books& books,
                                        const ledger::Prices& prices);

// What the nameless group holds. Empty where there is none.
std::string NamelessGroupSentence(const UsageGroups& groups, const ledger::Books& books, Grouping by,
                                  const UsageGroup& last);

}  // namespace gputriage::views
