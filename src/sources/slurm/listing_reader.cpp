#include <algorithm>
#include <utility>

#include "base/text.h"
#include "io/joined_tables.h"
#include "sources/slurm/listing.h"

namespace gputriage::sources {
namespace {

using Cells = std::vector<std::string_view>;

bool IsFreeText(CellShape shape) { return shape == CellShape::kText || shape == CellShape::kLines; }

bool HasShape(std::string_view cell, CellShape shape) {
  if (cell.empty()) return true;
  switch (shape) {
    case CellShape::kNumber:
      return IsDigit(cell[0]);
    case CellShape::kState:
      return cell.size() > 1 && std::ranges::all_of(cell.substr(0, 2), [](char c) { return c >= 'A' && c <= 'Z'; });
    case CellShape::kTime:
      return cell == "Unknown" || cell == "None" || std::ranges::any_of(cell, IsDigit);
    case CellShape::kResources:
      return Contains(cell, "=");
    default:
      return true;
  }
}

void SplitCells(std::string_view row, std::string_view delimiter, Cells& cells) {
  cells.clear();
  while (true) {
    const std::size_t end = delimiter.size() == 1 ? row.find(delimiter[0]) : row.find(delimiter);
    cells.push_back(row.substr(0, end));
    if (end == std::string_view::npos) return;
    row.remove_prefix(end + delimiter.size());
  }
}

void Rejoin(Cells& cells, std::size_t first, std::size_t more) {
  cells[first] = {cells[first].begin(), cells[first + more].end()};
  const auto after = cells.begin() + static_cast<std::ptrdiff_t>(first + 1);
  cells.erase(after, after + static_cast<std::ptrdiff_t>(more));
}

// Under --delimiter=, the commas of gpu[1,3] and cpu=2,node=1 look like delimiters.
void RejoinCommaLists(Cells& cells, const ListingLayout& layout) {
  for (std::size_t i = 0; i < cells.size() && cells.size() > layout.shapes.size(); ++i) {
    const bool is_resources = cells[i].starts_with("billing=") || cells[i].starts_with("cpu=");
    std::size_t last = i;
    for (bool open = false; last + 1 < cells.size() && last - i < cells.size() - layout.shapes.size(); ++last) {
      if (const std::size_t mark = cells[last].find_last_of("[]"); mark != std::string_view::npos)
        open = cells[last][mark] == '[';
      const bool resources_go_on = is_resources && !cells[last].starts_with("node=") && Contains(cells[last + 1], "=");
      if (!open && !resources_go_on) break;
    }
    Rejoin(cells, i, last - i);
  }
}

// Gives the surplus cells to the first column of free text that leaves all others in their right shape.
bool RejoinFreeText(Cells& cells, const ListingLayout& layout) {
  for (std::size_t i = 0; i < layout.shapes.size(); ++i) {
    if (!IsFreeText(layout.shapes[i]) && !(layout.shapes[i] == CellShape::kNodes && layout.delimiter == ",")) continue;
    Cells attempt = cells;
    Rejoin(attempt, i, cells.size() - layout.shapes.size());
    if (!HasRightShapes(attempt, layout)) continue;
    cells = std::move(attempt);
    return true;
  }
  return false;
}

bool CutFixedWidth(std::string_view row, const ListingLayout& layout, Cells& cells) {
  cells.clear();
  for (const auto& [offset, length] : layout.spans) {
    if (offset + length < row.size() && !IsBlank(row[offset + length])) return false;
    cells.push_back(Trim(row.substr(std::min(offset, row.size()), length)));
  }
  return true;
}

}  // namespace

bool HasRightShapes(const Cells& cells, const ListingLayout& layout) {
  for (std::size_t i = 0; i < std::min(cells.size(), layout.shapes.size()); ++i) {
    if (!HasShape(Trim(cells[i]), layout.shapes[i])) return false;
  }
  return true;
}

bool CutRow(std::string_view row, const ListingLayout& layout, Cells& cells) {
  if (layout.delimiter.empty()) return CutFixedWidth(row, layout, cells);
  const std::size_t width = layout.header.size();
  SplitCells(row, layout.delimiter, cells);
  for (std::size_t i = 0; i < layout.trailing_cells && cells.size() > width && Trim(cells.back()).empty(); ++i)
    cells.pop_back();
  if (cells.size() > width && layout.delimiter == ",") RejoinCommaLists(cells, layout);
  if (cells.size() < width || (cells.size() > width && !RejoinFreeText(cells, layout))) return false;
  for (std::string_view& cell : cells) cell = Trim(cell);
  return true;
}

bool ListingReader::Next() {
  while (NextLine()) {
    row_ = line_;
    line_number_ = lines_.LineNumber();
    if (line_number_ <= layout_.header_line) continue;
    const bool is_whole = CutQuotedRow() || CutRow(row_, layout_, cells_);
    if (IsDecoration() || PassHeader()) continue;
    if (row_.ends_with("\uFFFD")) {
      Skip("cut short");
    } else if (is_whole || JoinLines()) {
      return true;
    } else if (layout_.shapes.back() != CellShape::kLines || HasRightShapes(cells_, layout_)) {
      // Otherwise it is a further line of the last row's last cell.
      Skip(lines_.Unterminated() && !line_is_waiting_ ? "cut short" : "wrong number of cells");
    }
  }
  return false;
}

bool ListingReader::NextLine() {
  if (std::exchange(line_is_waiting_, false)) return true;
  if (!lines_.Next(line_)) return false;
  if (layout_.padding != 0) line_ = line_.substr(0, line_.find_last_not_of(layout_.padding) + 1);
  return true;
}

// A listing that went through a spreadsheet or a data frame.
bool ListingReader::CutQuotedRow() {
  if (layout_.delimiter.size() != 1 || row_.find('"') == std::string_view::npos) return false;
  io::RowScanner& scanner = quoted_.emplace(row_, io::Dialect{layout_.delimiter[0]});
  if (!scanner.Next()) return false;
  cells_ = scanner.Cells();
  while (cells_.size() > layout_.header.size() && cells_.back().empty()) cells_.pop_back();
  return cells_.size() == layout_.header.size();
}

bool ListingReader::JoinLines() {
  const auto breaks_in_text = [&] {
    return !layout_.delimiter.empty() && cells_.size() < layout_.header.size() &&
           IsFreeText(layout_.shapes[cells_.size() - 1]) && HasRightShapes(cells_, layout_);
  };
  if (!breaks_in_text()) return false;
  joined_ = row_;
  row_ = joined_;
  Cells alone;
  while (breaks_in_text() && joined_.size() < io::kMaxMultilineCellBytes && NextLine()) {
    line_is_waiting_ = CutRow(line_, layout_, alone) && HasRightShapes(alone, layout_);
    if (line_is_waiting_) break;
    row_ = joined_.append("\n").append(line_);
    if (CutRow(row_, layout_, cells_)) return HasRightShapes(cells_, layout_);
  }
  cells_.clear();
  return false;
}

// An empty line, a rule or a comment.
bool ListingReader::IsDecoration() const {
  if (std::ranges::all_of(
          cells_, [](std::string_view cell) { return cell.find_first_not_of("- ") == std::string_view::npos; }) &&
      std::ranges::none_of(row_, IsDigit)) {
    return true;
  }
  return row_.starts_with('#') && cells_.size() < layout_.header.size();
}

// The header of an export that was appended. Fails where its columns, or their fixed widths, are other ones.
bool ListingReader::PassHeader() const {
  if (std::ranges::any_of(row_, IsDigit)) return false;
  Cells cells = cells_;
  while (!cells.empty() && Trim(cells.back()).empty()) cells.pop_back();
  if (std::ranges::equal(cells, layout_.header, {}, ListingName)) return true;
  if (layout_.delimiter.empty()) cells = SplitWords(row_);
  // Columns that --columns renamed keep their places.
  const auto is_misplaced = [&](const std::string_view& cell) {
    const auto column = Find({ListingName(cell)});
    return column && *column != static_cast<std::size_t>(&cell - cells.data());
  };
  const bool is_renamed = !input_.Options().columns.empty() && cells.size() == layout_.header.size() &&
                          std::ranges::none_of(cells, is_misplaced);
  if (is_renamed)
    return std::ranges::any_of(cells, [&](std::string_view cell) { return Find({ListingName(cell)}).has_value(); });
  if (!lines_.Unterminated() && !row_.ends_with("\uFFFD") && cells.size() > 2)
    io::RefuseOtherHeader(input_, line_number_, cells, layout_.header);
  return false;
}

}  // namespace gputriage::sources
