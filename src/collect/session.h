#pragma once

#include <memory>
#include <string>
#include <vector>

#include "collect/script.h"
#include "io/temporary_file.h"
#include "sources/bundle/manifest.h"

namespace gputriage::collect {

struct Visit {
  Subject subject = Subject::kNode;
  std::string host;  // empty for the schedulers
  bool is_remote = false;
};

struct Part {
  sources::bundle::Item item;
  std::unique_ptr<io::TemporaryFile> content;  // null when there is nothing to keep
};

// Runs the script here or through ssh. What fails there is recorded in a part; only a failure of our own disk throws.
std::vector<Part> RunSession(const Visit& visit, TimeNs since, int limit_s);

}  // namespace gputriage::collect
