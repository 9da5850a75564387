#include "base/csv_text.h"

#include <charconv>

#include "base/text.h"

namespace gputriage {
namespace {

bool IsPlainNumber(std::string_view text) {
  if (text.size() < 2 || !IsDigit(text[1])) return false;
  double number = 0;
  const char* end = text.data() + text.size();
  return std::from_chars(text.data(), end, number).ptr == end;
}

// The starts that OWASP lists under "CSV injection". Some spreadsheets skip blanks before they look.
bool LooksLikeFormula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  text = Trim(text);
  return !text.empty() && Contains("=+-@", text.substr(0, 1)) && !IsPlainNumber(text);
}

}  // namespace

void AppendCsvText(std::string_view text, std::string& out) {
  // Semicolons and tabs are quoted too: a spreadsheet that splits at them would otherwise start a cell inside the text.
  const bool quoted = text.find_first_of(",\"\r\n;\t") != std::string_view::npos || Trim(text).size() != text.size();
  if (quoted) out += '"';
  if (LooksLikeFormula(text)) out += '\'';
  for (const char c : text) {
    if (c == '"') out += '"';
    out += c;
  }
  if (quoted) out += '"';
}

}  // namespace gputriage
