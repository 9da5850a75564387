#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "model/records.h"

namespace gputriage::sources {

struct KernelLogContext {
  std::string fallback_host;  // for lines that name none
  TimeNs file_time = 0;       // no line without a year is taken to be later than this
  std::optional<int> year;    // of the first line, where lines have none
  double fold_s = 0;          // repeats of a line within this long are kept as one event, with their count
};

// True for dmesg, kmsg, syslog and journal text, even without an error in it, and for pasted driver messages.
bool IsKernelLog(std::string_view head, const io::ReadOptions& options);

// Gives messages in file order, copies included: pass even a single log through MergeKernelLogs.
KernelLog ReadKernelLog(io::Input& input, const KernelLogContext& context);

// Renames the hosts found in `host_names`, joins devices, orders the messages and keeps each event once.
KernelLog MergeKernelLogs(std::vector<KernelLog> logs, const std::map<std::string, std::string>& host_names);

}  // namespace gputriage::sources
