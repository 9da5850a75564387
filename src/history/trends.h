#pragma once

#include "diagnose/diagnose.h"
#include "history/database.h"

namespace gputriage::history {

// What no single run can show. Both need this run's cards to have been stored.

// Counts the incidents of earlier runs in each faulty card's finding, which may make the card a repeat offender.
void AddUpIncidents(Database& history, diagnose::Diagnosis& diagnosis);

// Stores each GPU's thermal resistance against its neighbours', and finds those whose resistance has crept up.
void FollowHeat(Database& history, diagnose::Diagnosis& diagnosis);

}  // namespace gputriage::history
