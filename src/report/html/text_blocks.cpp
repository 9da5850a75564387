#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "report/html/blocks.h"
#include "report/html/page_data.h"

namespace gputriage::report::html {

Array EncodeSteps(const std::vector<Step>& steps) {
  constexpr std::size_t kBytes = 40'000;
  // A command is whole or absent: half of one may do harm when pasted.
  Array encoded = TakeWhatFits(steps.size(), kBytes, [&](std::size_t i) {
    return steps[i].is_command ? Object{{"command", Printable(steps[i].text)}} : Object{{"text", Prose(steps[i].text)}};
  });
  if (encoded.size() < steps.size()) {
    encoded.emplace_back(Object{{"text", "The rest is too long for this page; --json has it."}});
  }
  return encoded;
}

Object Encode(const Paragraph& paragraph, std::size_t /*bytes*/) {
  return {{"kind", "paragraph"}, {"steps", EncodeSteps(ProseSteps(paragraph.text))}};
}

Object Encode(const Table& table, std::size_t bytes) {
  constexpr std::size_t kLeastRows = 16;
  constexpr std::size_t kMostColumns = 100;
  std::vector<std::size_t> columns = FilledColumns(table);
  std::vector<std::string> notes;
  if (columns.size() > kMostColumns) {
    notes.push_back(
        fmt::format("Only the first {} of {} fit on this page.", kMostColumns, Count(columns.size(), "column")));
    columns.resize(kMostColumns);
  }
  Array titles;
  std::string alignment;
  for (const std::size_t column : columns) {
    const auto has_number = [column](const Array& row) { return column < row.size() && IsNumber(row[column]); };
    titles.emplace_back(Label(table.columns[column].title));
    alignment += std::any_of(table.rows.begin(), table.rows.end(), has_number) ? 'r' : 'l';
  }
  const auto encode_row = [&](const Array& row) {
    std::vector<std::string> cells;
    cells.reserve(columns.size());
    for (const std::size_t column : columns) {
      cells.push_back(column < row.size() ? Label(CellText(row[column], table.columns[column].decimals)) : "");
    }
    return Join(cells, "\t");
  };
  Array rows = TakeWhatFits(
      table.rows.size(), bytes, [&](std::size_t i) { return encode_row(table.rows[i]); }, kLeastRows);
  if (rows.size() < table.rows.size()) {
    notes.push_back(fmt::format("Only the first {} of {} fit on this page; --json has the whole result.",
                                WithThousands(static_cast<double>(rows.size())), Count(table.rows.size(), "row")));
  }
  return {{"kind", "table"},
          {"columns", std::move(titles)},
          {"align", alignment},
          {"rows", std::move(rows)},
          {"total", table.total.empty() ? "" : encode_row(table.total)},
          {"note", Join(notes, " ")}};
}

}  // namespace gputriage::report::html
