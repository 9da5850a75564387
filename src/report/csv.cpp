#include <fmt/core.h>

#include <iterator>

#include "base/csv_text.h"
#include "report/render.h"

namespace gputriage::report {
namespace {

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
