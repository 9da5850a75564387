#pragma once

#include <string>
#include <string_view>

#include "report/render.h"

namespace gputriage::report {

enum class Ink { kPlain, kBold, kDim, kRed, kYellow, kCyan };

// The columns that printable text takes on a terminal.
std::size_t DisplayWidth(std::string_view text);

// Lays out lines of text. Whatever it is given is made printable first.
class Terminal {
 public:
  explicit Terminal(const TerminalStyle& style) : style_(style) {}

  // Breaks `text` between words. `lead` starts the first line, and the others are indented to match it.
  void Wrap(std::string_view lead, std::string_view text, Ink lead_ink = Ink::kPlain, Ink text_ink = Ink::kPlain);
  // One line, however long.
  void Unbroken(std::string_view lead, std::string_view text, Ink lead_ink = Ink::kPlain, Ink text_ink = Ink::kPlain);
  // An empty line, unless there already is one or nothing has been written.
  void Gap();
  void Heading(std::string_view title);
  // Aligned columns. A table that is too wide continues below, with its first column repeated.
  void Print(const Table& table);

  const std::string& Text() const { return text_; }

 private:
  void Append(std::string_view text, Ink ink);

  TerminalStyle style_;
  std::string text_;
};

}  // namespace gputriage::report
