#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/diagnose.h"
#include "history/database.h"

namespace gputriage::history {

// Gives each finding its `change` and stores it. Adds the stored ones that this run did not make again, as ended or
// as still open. Returns the hosts of those that are still open.
std::vector<std::string> TrackFindings(Database& history, const diagnose::Evidence& evidence, int run, bool only_waste,
                                       diagnose::Diagnosis& diagnosis);

// The warnings and critical findings that have not ended.
std::vector<Finding> OpenFindings(Database& history);

// The enumerator, up to `last`, that has this name.
template <typename Enum>
Enum Named(std::string_view name, Enum last) {
  int value = 0;
  while (value < static_cast<int>(last) && Name(static_cast<Enum>(value)) != name) ++value;
  return static_cast<Enum>(value);
}

}  // namespace gputriage::history
