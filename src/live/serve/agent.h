#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "live/serve/node_state.h"

namespace gputriage::live {

struct AgentOptions {
  std::string host;  // empty: the machine's own name
  double interval_s = 1;
  double window_s = kSecondsPerHour;
  std::optional<std::string> kernel_log;    // unset: /dev/kmsg if it may be read, else NVML's Xid events
  std::optional<std::string> silence_file;  // read again for each analysis
  std::shared_ptr<devices::Bmc> bmc;        // may be null
  std::function<void(const std::string& warning)> on_warning;  // on any thread
};

// Watches this node for as long as the process lives. The driver, the BMC and the analysis have a thread each, and no
// method waits for any of them. A thread may be stuck in the driver, so end the process with _Exit.
class Agent {
 public:
  // Throws InputError for a kernel log that was named and cannot be read.
  explicit Agent(AgentOptions options);

  void Start();
  NodeState State() const;
  // Throws what ended the watch, if anything has: no driver, for one.
  void ThrowIfFailed() const;

 private:
  class Watch;
  std::shared_ptr<Watch> watch_;  // shared with the threads
};

}  // namespace gputriage::live
