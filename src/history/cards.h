#pragma once

#include <optional>
#include <string>

#include "diagnose/diagnose.h"
#include "history/database.h"

namespace gputriage::history {

// The name under which a card is kept: its UUID, else its serial, else its slot. `time` says which card of a slot is
// meant.
std::string CardName(Database& history, const std::string& host, const GpuIdentity& gpu, std::optional<TimeNs> time);

// Keeps each card's slots, incidents, counters, outages and killed jobs. What is there already counts once.
void StoreCards(Database& history, const diagnose::Evidence& evidence, const diagnose::Diagnosis& diagnosis, int run);

}  // namespace gputriage::history
