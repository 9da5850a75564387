#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ingest/input_files.h"

namespace gputriage::ingest {

// When a server had no reading of any GPU, or of any of one shard's.
struct ServerSilences {
  std::string server;
  TimeNs window_ns = 0;
  TimeNs end = 0;                                    // of what was read
  std::vector<std::pair<TimeNs, TimeNs>> stretches;  // in order

  // Keeps it if it is long enough to mean something.
  void Add(TimeNs from, TimeNs to);
  // Keeps only the times at which another shard's hosts were silent too.
  void Narrow(const ServerSilences& other);

  // Both are empty unless the silences are large enough that finding nothing proves nothing.
  std::string Warning() const;
  std::vector<std::string> Unexamined() const;
};

}  // namespace gputriage::ingest
