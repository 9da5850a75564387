#include "report/terminal.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "report/wording.h"

namespace gputriage::report {
namespace {

constexpr std::string_view kGutter = "  ";

// A column's title and cells, padded to one width.
struct PaddedColumn {
  std::vector<std::string> lines;
  std::size_t width = 0;
  bool numeric = false;
};

PaddedColumn Pad(const Table& table, std::size_t index, std::size_t rows) {
  PaddedColumn column{.lines = {Printable(table.columns[index].title)}};
  const Value null;
  for (std::size_t row = 0; row < rows; ++row) {
    const Value& cell = index < table.rows[row].size() ? table.rows[row][index] : null;
    const std::string text = CellText(cell, table.columns[index].decimals);
    column.lines.push_back(text.empty() ? "-" : text);
    column.numeric = column.numeric || IsNumber(cell);
  }
  for (const std::string& line : column.lines) column.width = std::max(column.width, DisplayWidth(line));
  for (std::string& line : column.lines) {
    line.insert(column.numeric ? 0 : line.size(), column.width - DisplayWidth(line), ' ');
  }
  return column;
}

// Which columns go side by side. Each panel starts with the first column, which names the row.
std::vector<std::vector<std::size_t>> Panels(const std::vector<PaddedColumn>& columns, std::size_t width) {
  const std::size_t naming_width = kGutter.size() + columns[0].width;
  std::vector<std::vector<std::size_t>> panels = {{0}};
  std::size_t used = naming_width;
  for (std::size_t i = 1; i < columns.size(); ++i) {
    const std::size_t needed = kGutter.size() + columns[i].width;
    if (used + needed > width && panels.back().size() > 1) {
      panels.push_back({0});
      used = naming_width;
    }
    panels.back().push_back(i);
    used += needed;
  }
  return panels;
}

}  // namespace

std::size_t DisplayWidth(std::string_view text) {
  std::size_t width = 0;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    const bool continues = (byte & 0xc0) == 0x80;
    const bool combines = byte == 0xcc;                                // U+0300 to U+033F: accents
    const bool wide = (byte >= 0xe3 && byte <= 0xed) || byte == 0xf0;  // Chinese, Japanese, Korean and emoji
    if (!continues && !combines) width += wide ? 2 : 1;
  }
  return width;
}

void Terminal::Append(std::string_view text, Ink ink) {
  constexpr std::array<std::string_view, 6> kCodes = {"", "\033[1m", "\033[2m", "\033[1;31m", "\033[1;33m", "\033[36m"};
  const bool inked = style_.colour && ink != Ink::kPlain && !Trim(text).empty();
  if (inked) text_ += kCodes[static_cast<std::size_t>(ink)];
  text_ += Printable(text);
  if (inked) text_ += "\033[0m";
}

void Terminal::Unbroken(std::string_view lead, std::string_view text, Ink lead_ink, Ink text_ink) {
  Append(lead, lead_ink);
  Append(text, text_ink);
  text_ += '\n';
}

void Terminal::Wrap(std::string_view lead, std::string_view text, Ink lead_ink, Ink text_ink) {
  const std::string indent(DisplayWidth(lead), ' ');
  const std::string printable = Printable(text);
  std::string line;
  for (const std::string_view word : SplitWords(printable)) {
    if (!line.empty() && indent.size() + DisplayWidth(line) + 1 + DisplayWidth(word) > style_.width) {
      Unbroken(lead, line, lead_ink, text_ink);
      lead = indent;
      line.clear();
    }
    if (!line.empty()) line += ' ';
    line += word;
  }
  if (!line.empty()) Unbroken(lead, line, lead_ink, text_ink);
}

void Terminal::Gap() {
  if (!text_.empty() && !text_.ends_with("\n\n")) text_ += '\n';
}

void Terminal::Heading(std::string_view title) {
  Gap();
  Wrap("", title, Ink::kPlain, Ink::kBold);
}

void Terminal::Print(const Table& table) {
  const std::size_t rows = std::min(table.rows.size(), table.terminal_rows);
  std::vector<PaddedColumn> columns;
  for (const std::size_t index : FilledColumns(table)) columns.push_back(Pad(table, index, rows));
  if (columns.empty() || rows == 0) return;
  const auto panels = Panels(columns, style_.width);
  for (const auto& panel : panels) {
    if (&panel != &panels.front()) Gap();
    for (std::size_t row = 0; row <= rows; ++row) {
      std::string line;
      for (const std::size_t column : panel) line.append(kGutter).append(columns[column].lines[row]);
      line.erase(line.find_last_not_of(' ') + 1);
      Unbroken("", line, Ink::kPlain, row == 0 ? Ink::kDim : Ink::kPlain);
    }
  }
  if (rows < table.rows.size()) {
    Wrap(kGutter, "... and " + Count(table.rows.size() - rows, "more row") + " (see --json or --html)", Ink::kPlain,
         Ink::kDim);
  }
}

}  // namespace gputriage::report
