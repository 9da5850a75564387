#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "io/input.h"

namespace gputriage::sources {

// So that a column which was not understood, such as the time, does not pass unnoticed.
inline void NoteUnusedColumns(io::Input& input, std::vector<std::string> names, std::string_view remedy = "") {
  constexpr std::size_t kMostNamed = 8;
  std::erase(names, "");
  if (names.empty()) return;
  input.Assume("Columns not used: " + Printable(ListSome(names, kMostNamed)) + "." + (remedy.empty() ? "" : " ") +
               std::string(remedy));
}

inline constexpr std::string_view kRenameColumn = "To use one, rename it with --columns OLD=NEW.";

}  // namespace gputriage::sources
