#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "base/time.h"
#include "sources/bundle/manifest.h"

namespace gputriage::collect {

struct Request {
  std::string out;
  std::vector<std::string> node_lists;  // as Slurm writes them
  TimeNs since = 0;
  int limit_s = 60;  // for a tool that looks at a node; one that reads a history gets ten times as long
  std::size_t parallel = 32;
};

// Writes the bundle, and returns its manifest. A wrong request throws UsageError before any tool runs.
std::vector<sources::bundle::Item> Collect(const Request& request);

}  // namespace gputriage::collect
