#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time_parser.h"
#include "io/input.h"
#include "io/line_reader.h"

namespace gputriage::io {

struct Dialect {
  char delimiter = ',';
  bool decimal_comma = false;
};

// Cuts text into rows of cells, trimmed and unquoted. The one table scanner.
class RowScanner {
 public:
  RowScanner(std::string_view text, Dialect dialect) : rest_(text), dialect_(dialect) {}

  // Passes over rows that are empty or hold only delimiters.
  bool Next();

  const std::vector<std::string_view>& Cells() const { return cells_; }
  std::string_view RowText() const { return row_text_; }
  // Of the row's first line, counted from 1 within the text.
  std::uint64_t LineNumber() const { return line_number_; }
  std::uint64_t LinesConsumed() const { return lines_consumed_; }
  // The text after this row.
  std::string_view Rest() const { return rest_; }
  // The row ends the text without a newline, so it may have been cut short.
  bool Unterminated() const { return unterminated_; }

 private:
  bool ScanPlainRow();
  void ScanQuotedRow();
  std::string_view Unescape(std::string_view cell, std::size_t slot);
  void EndRow(std::size_t row_bytes);

  std::string_view rest_;
  Dialect dialect_;
  std::vector<std::string_view> cells_;
  std::deque<std::string> unescaped_;
  std::string_view row_text_;
  std::uint64_t line_number_ = 0;
  std::uint64_t lines_consumed_ = 0;
  bool unterminated_ = false;
};

struct TableLayout {
  Dialect dialect;
  std::vector<std::string> header;  // as written
  std::uint64_t header_line = 0;    // 0 when the names came from --columns; data starts after this line
  std::string number_warning;       // for Input::Warn, when 1,234, or a column's name, could mean two things
};

using HeaderTest = std::function<bool(const std::vector<std::string>& names)>;

// Finds the delimiter (comma, semicolon, tab or bar), the decimal mark and the first row that `is_header` accepts,
// below any title rows. `head` is the start of the file. `columns` is ReadOptions::columns: plain names stand for a
// missing header, and OLD=NEW entries rename columns before `is_header` sees them.
std::optional<TableLayout> DetectTable(std::string_view head, const HeaderTest& is_header,
                                       const std::vector<std::string>& columns = {});

// The same for a file, with its --columns. Fails with `remedy` where there is no such header.
TableLayout RequireTable(const Input& input, const HeaderTest& is_header, std::string_view remedy);

// A row that starts with #, but not with a spreadsheet's #N/A or ####.
bool IsCommentRow(const RowScanner& rows);

// Lower case, with every run of other characters than letters and digits as one underscore: "GPU Temp (C)" gives
// "gpu_temp_c".
std::string NormalizeName(std::string_view name);
// The position of the first of `names` (normalised already) that the header has.
std::optional<std::size_t> FindColumn(const std::vector<std::string>& header,
                                      const std::vector<std::string_view>& names);

// The order of day and month in a time column: from --date-order, or from the first date in the file that proves it.
// Fails with a message when the dates are ambiguous throughout. Reads one row when they are in ISO order.
DateOrder ResolveDateOrder(Input& input, const TableLayout& layout, std::size_t column,
                           std::string_view remedy = "Give --date-order dmy or --date-order mdy.");

// Tells a last row that was cut off from one that only lacks its newline, as editors leave it.
class RowEnding {
 public:
  // From a whole row.
  void Learn(std::string_view last_cell);
  // True when the row ends in an open quote, or in a number that has fewer characters, or less after its whole part,
  // than in every row learnt from.
  bool LooksCutOff(const RowScanner& row) const;

 private:
  std::uint64_t whole_rows_ = 0;
  std::size_t shortest_cell_ = std::string_view::npos;
  std::size_t shortest_suffix_ = std::string_view::npos;
};

// OpenText marks the place where a crash tore a line.
inline bool IsTornRow(const RowScanner& row) { return row.Cells().back().ends_with("\uFFFD"); }

// Reads the data rows of a table one by one. Repeated headers and comment rows are passed over, and rows of the wrong
// width or of totals are skipped and counted, as is a last row that was cut short. Another header is an error.
class TableReader {
 public:
  TableReader(Input& input, TableLayout layout);

  bool Next();
  std::string_view Cell(std::size_t column) const {
    return column < rows_.Cells().size() ? rows_.Cells()[column] : std::string_view();
  }
  std::optional<double> Number(std::size_t column) const;
  std::uint64_t LineNumber() const { return lines_before_ + rows_.LineNumber(); }
  std::string_view RowText() const { return rows_.RowText(); }
  // Whether the file ends in this cell of the present row, with no newline.
  bool EndsFile(std::size_t column) const { return rows_.Unterminated() && column + 1 == rows_.Cells().size(); }
  // Tells apart the exports that were joined in one file.
  std::size_t RepeatedHeaders() const { return repeated_headers_; }
  // Counts the present row as damaged.
  void Skip(std::string_view reason) { input_.Skip(reason, LineNumber(), RowText()); }

 private:
  bool NextRow();
  bool RepeatsHeader() const;
  bool HasRightWidth() const;
  bool WasCutShort();

  Input& input_;
  TableLayout layout_;
  BlockReader blocks_;
  TextBlock block_;
  RowScanner rows_;
  std::uint64_t lines_before_ = 0;
  std::size_t repeated_headers_ = 0;
  std::vector<std::string> written_header_;  // before --columns renamed it
  // What the last cell of the rows so far looked like.
  RowEnding ending_;
};

}  // namespace gputriage::io
