#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"

namespace gputriage::sources {

// The parts of an nvidia-bug-report.log that other readers know.
struct BugReport {
  struct Section {
    std::string title;
    std::string text;
    bool is_kernel_log = false;
  };

  std::string host;
  std::optional<TimeNs> written;
  std::vector<Section> sections;
};

bool IsBugReport(std::string_view head);
BugReport SplitBugReport(io::Input& input);

}  // namespace gputriage::sources
