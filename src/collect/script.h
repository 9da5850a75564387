#pragma once

#include <string>
#include <string_view>

#include "base/time.h"

namespace gputriage::collect {

enum class Subject { kNode, kNodeIfItHasGpus, kSchedulers };

// A POSIX shell program that runs the tools. For each part it prints these, each after a line break of its own:
//   MARK begin PART TOOL OUTCOME WAITED_S, the tool's output, MARK errors, its complaints, MARK end
// Its last line is MARK done.
std::string Script(Subject subject, std::string_view mark, TimeNs since, int limit_s);

// By which time the script has ended, unless the machine itself is stuck.
double LongestRunS(int limit_s);

}  // namespace gputriage::collect
