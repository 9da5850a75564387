#include <algorithm>
#include <utility>

#include "base/text.h"
#include "io/joined_tables.h"
#include "io/number.h"
#include "io/saving_mishaps.h"
#include "io/table.h"

namespace gputriage::io {
namespace {

std::size_t LengthAfterDigits(std::string_view cell) {
  return static_cast<std::size_t>(cell.end() - std::find_if_not(cell.begin(), cell.end(), IsDigit));
}

}  // namespace

void RowEnding::Learn(std::string_view last_cell) {
  ++whole_rows_;
  shortest_cell_ = std::min(shortest_cell_, last_cell.size());
  shortest_suffix_ = std::min(shortest_suffix_, LengthAfterDigits(last_cell));
}

bool RowEnding::LooksCutOff(const RowScanner& row) const {
  constexpr std::uint64_t kRowsToKnowShape = 5;
  const std::string_view last = row.Cells().back();
  const bool shorter = last.size() < shortest_cell_ || LengthAfterDigits(last) < shortest_suffix_;
  const bool is_number = last.empty() || IsDigit(last[0]);
  const bool open_quote = last.starts_with('"') && !row.RowText().ends_with('"');
  return open_quote || (whole_rows_ >= kRowsToKnowShape && is_number && shorter);
}

TableReader::TableReader(Input& input, TableLayout layout)
    : input_(input),
      layout_(std::move(layout)),
      blocks_(input, true),
      rows_({}, layout_.dialect),
      written_header_(layout_.header) {
  if (!layout_.number_warning.empty()) input_.Warn(layout_.number_warning);
}

bool TableReader::Next() {
  while (NextRow()) {
    if (LineNumber() <= layout_.header_line) {
      written_header_.assign(rows_.Cells().begin(), rows_.Cells().end());
      continue;
    }
    if (IsCommentRow(rows_)) continue;
    if (RepeatsHeader()) {
      ++repeated_headers_;
      continue;
    }
    if (!rows_.Unterminated() && !IsTornRow(rows_))
      RefuseOtherHeader(input_, LineNumber(), rows_.Cells(), written_header_);
    if (!HasRightWidth()) {
      Skip(rows_.Unterminated() && rows_.Cells().size() < layout_.header.size() ? "cut short"
                                                                                : "wrong number of cells");
    } else if (WasCutShort()) {
      Skip("cut short");
    } else if (IsTotalsRow(rows_.Cells(), layout_.header)) {
      Skip("a row of totals");
    } else {
      return true;
    }
  }
  return false;
}

std::optional<double> TableReader::Number(std::size_t column) const {
  return ParseNumber(Cell(column), layout_.dialect.decimal_comma);
}

bool TableReader::NextRow() {
  while (!rows_.Next()) {
    if (!blocks_.Next(block_)) return false;
    lines_before_ += rows_.LinesConsumed();
    rows_ = RowScanner(block_.text, layout_.dialect);
  }
  return true;
}

bool TableReader::RepeatsHeader() const {
  for (std::size_t i = 0; i < std::max(written_header_.size(), rows_.Cells().size()); ++i) {
    if (!EqualsIgnoreCase(Cell(i), i < written_header_.size() ? std::string_view(written_header_[i]) : ""))
      return false;
  }
  return true;
}

// Empty cells beyond the header, and missing cells under no name, come from trailing delimiters.
bool TableReader::HasRightWidth() const {
  const auto& cells = rows_.Cells();
  for (std::size_t i = layout_.header.size(); i < cells.size(); ++i) {
    if (!cells[i].empty()) return false;
  }
  for (std::size_t i = cells.size(); i < layout_.header.size(); ++i) {
    if (!layout_.header[i].empty()) return false;
  }
  return true;
}

bool TableReader::WasCutShort() {
  if (rows_.Unterminated()) return blocks_.EndedEarly() || ending_.LooksCutOff(rows_);
  ending_.Learn(rows_.Cells().back());
  return IsTornRow(rows_);
}

DateOrder ResolveDateOrder(Input& input, const TableLayout& layout, std::size_t column, std::string_view remedy) {
  constexpr int kRowsToFindDate = 100;
  if (input.Options().date_order != DateOrder::kUnknown) return input.Options().date_order;
  Input scratch(input.Name(), input.Path());  // so that damaged rows are not counted twice
  TableReader rows(scratch, layout);
  std::string ambiguous;
  std::uint64_t ambiguous_line = 0;
  std::string previous;
  std::string first;
  for (int rows_without_date = 0; rows.Next();) {
    const std::string_view cell = rows.Cell(column);
    if (cell == previous) continue;
    previous = cell;
    if (first.empty()) first = cell;
    if (!NeedsDateOrder(cell)) {
      if (ambiguous.empty() && (ParseTime(cell) || ++rows_without_date == kRowsToFindDate)) break;
    } else if (const DateOrder order = ProvenDateOrder(cell); order != DateOrder::kUnknown) {
      NoteShortYear(input, first, order);
      return order;
    } else if (ambiguous.empty() && HasAmbiguousDate(cell)) {
      ambiguous = cell;
      ambiguous_line = rows.LineNumber();
    }
  }
  NoteShortYear(input, first, DateOrder::kUnknown);
  if (ambiguous.empty()) return DateOrder::kUnknown;
  input.Fail(ambiguous_line, "cannot tell the day from the month", ambiguous, remedy);
}

}  // namespace gputriage::io
