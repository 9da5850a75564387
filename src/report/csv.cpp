#include "report/csv.h"

#include <fmt/core.h>

#include <charconv>
#include <iterator>

#include "base/text.h"
#include "report/render.h"

namespace gputriage::report {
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

void AppendCell(const Value& cell, std::string& out) {
  const Value::Content& content = cell.Get();
  if (const auto* text = std::get_if<std::string>(&content)) {
    AppendCsvText(*text, out);
  } else if (const auto* real = std::get_if<double>(&content)) {
    fmt::format_to(std::back_inserter(out), "{}", *real);
  } else if (const auto* whole = std::get_if<std::int64_t>(&content)) {
    out += std::to_string(*whole);
  } else if (!std::holds_alternative<std::monostate>(content)) {
    AppendCsvText(ToJson(cell, false), out);
  }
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

std::string RenderCsv(const Table& table) {
  std::string out;
  if (table.columns.empty()) return out;
  for (std::size_t i = 0; i < table.columns.size(); ++i) {
    if (i > 0) out += ',';
    AppendCsvText(table.columns[i].title, out);
  }
  out += '\n';
  for (const Array& row : table.rows) {
    for (std::size_t i = 0; i < table.columns.size(); ++i) {
      if (i > 0) out += ',';
      if (i < row.size()) AppendCell(row[i], out);
    }
    out += '\n';
  }
  return out;
}

}  // namespace gputriage::report
