#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

namespace gputriage::io {

struct JsonCut {
  enum class Stop { kTextEnd, kArrayEnd, kDamage, kTooDeep };

  Stop stop = Stop::kTextEnd;
  // Of the array's closing bracket, or else of the first byte that belongs to no whole element.
  std::size_t position = 0;
};

// Appends the objects and arrays in `text`, which starts between two elements of an array that lies `outer_depth`
// levels deep. Other elements are passed over. Only quotes and brackets are checked; the rest is the parser's job.
JsonCut CutJsonElements(std::string_view text, std::size_t outer_depth, std::vector<std::string_view>& elements);

}  // namespace gputriage::io
