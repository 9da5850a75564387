#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/table.h"

// What the tables that people write by hand have in common.
namespace gputriage::sources {

using Header = std::vector<std::string>;
using Column = std::optional<std::size_t>;

// Like io::DetectTable, but the first row must be as wide as the header: --columns is given for all files of a command.
std::optional<io::TableLayout> FindTable(std::string_view head, const io::HeaderTest& is_header,
                                         const io::ReadOptions& options);
// Fails with `remedy` when the file has no such header.
io::TableLayout RequireTable(const io::Input& input, const io::HeaderTest& is_header, std::string_view remedy);

Column FindHostColumn(const Header& header);
Column FindGpuCountColumn(const Header& header);
// True when one of the words between the underscores of the normalised name is among `words`.
bool HasWord(std::string_view name, const std::vector<std::string_view>& words);
// A column such as temp_c or power_w, which makes the table telemetry.
bool HasSensorColumn(const Header& header);

// Seconds in "h", "hours", "days" and the like.
std::optional<double> SecondsInUnit(std::string_view word);

struct TimeColumn {
  std::size_t index = 0;
  std::optional<double> unit_s;  // where the name ends in a unit
};
// The first of `names` that the header has, alone or followed by a unit.
std::optional<TimeColumn> FindTimeColumn(const Header& header, const std::vector<std::string_view>& names);

// Labels are typed by hand, and "Liquid" is no other group than "liquid".
class Spellings {
 public:
  // The first label so far that differs from this one at most in letter case.
  const std::string& First(std::string_view label);

 private:
  std::map<std::string, std::string> first_;
};

// Empty for a column that the table lacks.
inline std::string_view CellOf(const io::TableReader& rows, Column column) {
  return column ? rows.Cell(*column) : std::string_view();
}

}  // namespace gputriage::sources
