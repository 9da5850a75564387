#pragma once

#include <vector>

#include "ledger/slot_calendar.h"

namespace gputriage::ledger {

// Gives each of `stays` the free slots whose load and memory change at its start and its end.
void MatchSlots(const Machine& machine, std::vector<Stay> stays, SlotCalendar& calendar);

}  // namespace gputriage::ledger
