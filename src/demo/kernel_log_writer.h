#pragma once

#include <string>

#include "demo/history.h"

namespace gputriage::demo {

// The node's kernel messages: as `journalctl -k -o json` prints them for kPrometheus nodes, as `-o short-iso` does for
// kDcgmExporter nodes, and otherwise in rsyslog's file format.
std::string KernelLog(const Scenario& scenario, const History& history, const Node& node);

}  // namespace gputriage::demo
