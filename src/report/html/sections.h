#pragma once

#include <string>
#include <vector>

#include "report/view.h"

namespace gputriage::report::html {

struct EncodedSections {
  std::string json;                   // an array, in the view's order
  std::vector<std::string> left_out;  // titles
};

// Never more than `bytes`. Sections outside a group are served first, then the leading ones of the groups.
EncodedSections EncodeSections(const std::vector<Section>& sections, std::size_t bytes);

}  // namespace gputriage::report::html
