#pragma once

#include <cstring>
#include <string_view>

namespace gputriage {

// As Contains, but faster on a whole block of a file.
inline bool LongTextContains(std::string_view text, std::string_view part) {
  return memmem(text.data(), text.size(), part.data(), part.size()) != nullptr;
}

}  // namespace gputriage
