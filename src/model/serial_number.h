#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/text.h"

namespace gputriage {

// Empty for what cannot tell one board from another: N/A, zeros, a row's number, or a spreadsheet's 1.65E+12.
inline std::string NormalizeSerial(std::string_view text) {
  constexpr std::size_t kFewestCharacters = 8;
  text = Trim(text);
  const bool is_serial = text.size() >= kFewestCharacters &&
                         text.find_first_of("123456789") != std::string_view::npos &&
                         std::ranges::all_of(text, [](char c) { return IsLetter(c) || IsDigit(c) || c == '-'; });
  return is_serial ? std::string(text) : "";
}

}  // namespace gputriage
