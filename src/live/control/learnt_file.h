#pragma once

#include <string>
#include <vector>

#include "base/time.h"
#include "live/control/control_config.h"

// What the controllers have learnt, kept in the state folder from one run to the next.
namespace gputriage::live {

using Lessons = control::LearntState;

struct PoolLessons {
  Lessons local;
  Lessons replicas;
};

struct ResumedLessons {
  std::vector<PoolLessons> pools;  // empty lessons where there is nothing to resume
  std::vector<std::string> notes;  // a sentence each
};

// Replaces the file whole, or throws Error.
void SaveLessons(const ControlConfig& config, const std::vector<PoolLessons>& pools, TimeNs now);
// A file that cannot be used never stops a start. It is set aside, with a note.
ResumedLessons LoadLessons(const ControlConfig& config, TimeNs now);

}  // namespace gputriage::live
