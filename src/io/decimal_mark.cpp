#include "io/decimal_mark.h"

#include <fmt/core.h>

#include <string>

#include "base/text.h"
#include "io/number.h"

namespace gputriage::io {
namespace {

// What the cells say about one mark.
struct MarkEvidence {
  std::size_t decimal = 0;   // 1,5 or 1.234,5 for the comma
  std::size_t doubtful = 0;  // 1,234
  std::string doubtful_column;
};

struct Evidence {
  MarkEvidence point;
  MarkEvidence comma;
};

void Weigh(std::string_view cell, std::string_view column, Evidence& evidence) {
  const std::size_t last = cell.find_last_of(".,");
  if (last == std::string_view::npos) return;
  const auto with_point = ParseQuantity(cell, false);
  const auto with_comma = ParseQuantity(cell, true);
  const auto& quantity = with_point ? with_point : with_comma;
  if (!quantity || last >= cell.size() - quantity->unit.size()) return;  // the mark is in a date or a name
  const bool is_comma = cell[last] == ',';
  MarkEvidence& own = is_comma ? evidence.comma : evidence.point;
  MarkEvidence& other = is_comma ? evidence.point : evidence.comma;
  if (cell.find(cell[last]) != last) {
    if (is_comma) ++other.decimal;  // 1,234,567; with points it may be a version
  } else if (with_point && with_comma.has_value() == is_comma) {
    if (own.doubtful++ == 0) own.doubtful_column = column;
  } else {
    ++own.decimal;
  }
}

std::string Warning(const MarkEvidence& mark, std::string_view reading) {
  return fmt::format(
      "In column {}, a number such as {}. Save the file without thousands marks, and with decimal points, to remove "
      "the doubt.",
      Quoted(mark.doubtful_column), reading);
}

}  // namespace

void DetectDecimalMark(std::string_view data_rows, TableLayout& layout) {
  const char delimiter = layout.dialect.delimiter;
  if (delimiter == ',' && !Contains(data_rows, "\"")) return;
  Evidence evidence;
  for (RowScanner rows(data_rows, layout.dialect); rows.Next();) {
    if (IsCommentRow(rows)) continue;
    for (std::size_t i = 0; i < rows.Cells().size() && i < layout.header.size(); ++i)
      Weigh(rows.Cells()[i], layout.header[i], evidence);
  }
  const auto& [point, comma] = evidence;
  // In a comma file a quoted "0,1" may be a list, so there any point speaks against the comma.
  const std::size_t for_point = point.decimal + (delimiter == ',' ? point.doubtful : 0);
  const bool proven = point.decimal + comma.decimal > 0;
  const bool decimal_comma = proven ? comma.decimal > for_point : delimiter == ';' && point.doubtful == 0;
  layout.dialect.decimal_comma = decimal_comma;
  if (decimal_comma && point.doubtful > 0) {
    layout.number_warning = Warning(point, "1.234 was left out, as it may mean 1234 beside decimal commas");
  } else if (comma.doubtful > 0 && (decimal_comma ? !proven : point.decimal == 0 || comma.decimal > 0)) {
    layout.number_warning =
        Warning(comma, decimal_comma ? "1,234 was read as 1.234, not 1234" : "1,234 was read as 1234, not 1.234");
  } else if (!proven && point.doubtful > 0 && (delimiter == ';' || delimiter == '\t')) {
    layout.number_warning = Warning(point, "1.234 was read as a decimal, not as 1234");
  }
}

}  // namespace gputriage::io
