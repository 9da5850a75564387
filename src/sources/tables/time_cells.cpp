#include "sources/tables/time_cells.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "io/saving_mishaps.h"

namespace gputriage::sources {
namespace {

// Any column may hold the date that proves it.
DateOrder FindDateOrder(const io::Input& input) {
  io::Input scratch(input.Name(), input.Path());
  io::LineReader lines(scratch);
  for (std::string_view line; lines.Next(line);) {
    while (!line.empty()) {
      const std::string_view cell = line.substr(0, line.find_first_of(",;|\t\""));
      const DateOrder order = NeedsDateOrder(Trim(cell)) ? ProvenDateOrder(Trim(cell)) : DateOrder::kUnknown;
      if (order != DateOrder::kUnknown) return order;
      line.remove_prefix(std::min(cell.size() + 1, line.size()));
    }
  }
  return DateOrder::kUnknown;
}

}  // namespace

bool MeansNoTime(std::string_view cell) {
  if (!cell.empty() && IsDigit(cell[0])) return false;
  constexpr std::array kWords = {"unknown", "none", "open", "ongoing", "nat"};
  return std::ranges::any_of(kWords, [&](const char* word) { return EqualsIgnoreCase(cell, word); }) ||
         io::IsMissingCell(cell);
}

bool TimeCells::Read(std::string_view cell, std::uint64_t line, std::optional<TimeNs>& time,
                     std::optional<TimeNs> earlier) {
  time.reset();
  if (MeansNoTime(cell)) return true;
  auto parsed = ParseTime(cell, order_);
  if (!parsed && order_ == DateOrder::kUnknown && HasAmbiguousDate(cell)) {
    order_ = FindDateOrder(input_);
    if (order_ == DateOrder::kUnknown) {
      input_.Fail(line, "cannot tell the day from the month", cell, "Give --date-order dmy or --date-order mdy.");
    }
    parsed = ParseTime(cell, order_);
  }
  if (!parsed) return false;
  if (!std::exchange(saw_time_, true)) io::NoteShortYear(input_, cell, order_);
  if (parsed->is_local && !std::exchange(saw_local_time_, true) && !zone_) input_.NoteLocalTimes();
  time = parsed->is_local && zone_ ? zone_->ToUtc(parsed->ns, earlier) : parsed->ns;
  return true;
}

Interval TimeCells::Readings(std::string_view cell, std::uint64_t line) {
  std::optional<TimeNs> first;
  std::optional<TimeNs> second;
  Read(cell, line, first);
  Read(cell, line, second, first.value_or(0) + kNsPerDay);
  return {first.value_or(0), second.value_or(0)};
}

}  // namespace gputriage::sources
