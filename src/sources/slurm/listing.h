#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/line_reader.h"
#include "io/table.h"

// The tables that sacct and sacctmgr print. Unlike CSV they quote nothing, and may have fixed widths.
namespace gputriage::sources {

// What a column's cells look like, which tells where a delimiter inside free text belongs.
enum class CellShape : std::uint8_t { kAny, kText, kLines, kNodes, kNumber, kState, kTime, kResources };

struct ListingLayout {
  std::vector<std::string> header;  // normalised
  std::vector<CellShape> shapes;
  std::string delimiter;                                   // empty in fixed width
  std::vector<std::pair<std::size_t, std::size_t>> spans;  // in fixed width: each column's offset and length
  std::size_t trailing_cells = 0;                          // empty ones that end each row, as with -p
  char padding = 0;               // a spreadsheet's own delimiter, where it did not split the rows but filled them up
  std::uint64_t header_line = 0;  // data starts after it
};

// Normalised, and in one word as Slurm writes it: "Job ID" gives "jobid".
std::string ListingName(std::string_view title);

std::optional<ListingLayout> DetectListing(std::string_view head, const io::HeaderTest& is_header,
                                           const std::vector<std::string>& columns);
// Fails with `remedy` when the file has no such header.
ListingLayout RequireListing(const io::Input& input, const io::HeaderTest& is_header, std::string_view remedy);

// Cuts a row into `cells`. False when they are too few, or too many to be explained by free text.
bool CutRow(std::string_view row, const ListingLayout& layout, std::vector<std::string_view>& cells);
bool HasRightShapes(const std::vector<std::string_view>& cells, const ListingLayout& layout);

// A table under Slurm's names for its columns, whatever it was read from.
class NamedRows {
 public:
  using Column = std::optional<std::size_t>;

  explicit NamedRows(std::vector<std::string> names) : names_(std::move(names)) {}
  virtual ~NamedRows() = default;
  NamedRows(const NamedRows&) = delete;
  NamedRows& operator=(const NamedRows&) = delete;

  Column Find(const std::vector<std::string_view>& names) const { return io::FindColumn(names_, names); }
  virtual bool Next() = 0;
  // Empty for a column that the file lacks.
  std::string_view Cell(Column column) const { return column ? CellAt(*column) : std::string_view(); }
  virtual std::uint64_t LineNumber() const = 0;
  // The row ends the file without a newline, and this column is its last.
  virtual bool MayBeCutOff(Column /*column*/) const { return false; }
  virtual void Skip(std::string_view reason) = 0;

 private:
  virtual std::string_view CellAt(std::size_t column) const = 0;

  std::vector<std::string> names_;
};

// Reads rows one by one, joining those that a line break in free text has split. Damaged ones are counted.
class ListingReader final : public NamedRows {
 public:
  ListingReader(io::Input& input, ListingLayout layout)
      : NamedRows(layout.header), input_(input), layout_(std::move(layout)), lines_(input) {}

  bool Next() override;
  std::uint64_t LineNumber() const override { return line_number_; }
  bool MayBeCutOff(Column column) const override { return lines_.Unterminated() && column == cells_.size() - 1; }
  void Skip(std::string_view reason) override { input_.Skip(reason, line_number_, row_); }

 private:
  std::string_view CellAt(std::size_t column) const override { return cells_[column]; }
  bool NextLine();
  bool CutQuotedRow();
  bool JoinLines();
  bool IsDecoration() const;
  bool PassHeader() const;

  io::Input& input_;
  ListingLayout layout_;
  io::LineReader lines_;
  std::string_view line_;
  bool line_is_waiting_ = false;
  std::string_view row_;
  std::string joined_;
  std::optional<io::RowScanner> quoted_;
  std::vector<std::string_view> cells_;
  std::uint64_t line_number_ = 0;
};

}  // namespace gputriage::sources
