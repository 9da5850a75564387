#include "sources/tables/lifetimes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "io/joined_tables.h"
#include "io/number.h"
#include "sources/tables/columns.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kMostGroupValues = 64;

// A column whose name has a unit is preferred: Titan's table has `time` beside `years`.
std::optional<TimeColumn> FindDuration(const Header& header) {
  std::optional<TimeColumn> without_unit;
  for (const std::string_view name :
       {"lifetime", "life", "duration", "time_in_service", "service", "survival", "age", "time"}) {
    const auto column = FindTimeColumn(header, {name});
    if (column && column->unit_s) return column;
    if (!without_unit) without_unit = column;
  }
  for (const std::string unit : {"years", "days", "hours", "months", "weeks"}) {
    if (const Column column = io::FindColumn(header, {unit, unit + "_in_service", "power_on_" + unit}))
      return TimeColumn{*column, SecondsInUnit(unit)};
  }
  return without_unit;
}

Column FindPlainOutcome(const Header& header) { return io::FindColumn(header, {"died", "dead", "death", "censored"}); }

Column FindOutcome(const Header& header) {
  const Column plain = FindPlainOutcome(header);
  return plain ? plain : io::FindColumn(header, {"failed", "event", "event_observed", "observed", "failure", "status"});
}

bool IsLifetimeHeader(const Header& header) {
  return FindOutcome(header) && FindDuration(header) && (FindPlainOutcome(header) || !HasSensorColumn(header)) &&
         !io::FindColumn(header, {"job", "jobid", "job_id"});
}

std::optional<bool> ParseDied(std::string_view cell, bool column_is_censored) {
  const std::string word = ToLower(cell);
  const auto is = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::find(words, word) != words.end();
  };
  const auto number = io::ParseNumber(cell, true);
  if (number == 1 || is({"true", "t", "yes", "y"})) return !column_is_censored;
  if (number == 0 || is({"false", "f", "no", "n"})) return column_is_censored;
  if (is({"dead", "died", "failed", "failure"})) return true;
  if (is({"alive", "censored", "ok", "working", "running", "healthy"})) return false;
  return std::nullopt;
}

// Such a column is known only after the fact, so it would "explain" every death.
bool DescribesOutcome(std::string_view name) {
  return HasWord(
      name, {"dead", "died", "death", "failed", "failure", "event", "events", "censored", "status", "cause", "reason",
             "dbe",  "otb",  "out",   "nlife",  "nloc",    "time",  "last",   "duration", "years",  "days",  "hours"});
}

// Drops the columns that have many values, or one for each row.
void KeepGroups(LifetimeTable& table) {
  for (std::size_t column = table.group_columns.size(); column-- > 0;) {
    std::set<std::string_view> values;
    for (const Lifetime& row : table.rows) {
      values.insert(row.groups[column]);
      if (values.size() > kMostGroupValues) break;
    }
    if (values.size() <= kMostGroupValues && values.size() < table.rows.size()) continue;
    const auto offset = static_cast<std::ptrdiff_t>(column);
    table.group_columns.erase(table.group_columns.begin() + offset);
    for (Lifetime& row : table.rows) row.groups.erase(row.groups.begin() + offset);
  }
}

std::optional<double> ReadDuration(const io::Input& input, const io::TableReader& rows, const TimeColumn& column,
                                   const std::string& name) {
  const auto count = rows.Number(column.index);
  if (!count) return ParseDuration(rows.Cell(column.index));
  if (!column.unit_s) {
    input.Fail(rows.LineNumber(), "a lifetime has no unit", rows.Cell(column.index),
               fmt::format("Give it with --columns {}, or _s, _hours or _years.",
                           ShellQuote(Printable(name) + "=lifetime_days")));
  }
  return *count * *column.unit_s;
}

}  // namespace

bool IsLifetimeTable(std::string_view head, const io::ReadOptions& options) {
  return FindTable(head, IsLifetimeHeader, options).has_value();
}

LifetimeTable ReadLifetimes(io::Input& input) {
  const io::TableLayout layout = sources::RequireTable(
      input, IsLifetimeHeader, "A table of lifetimes needs columns such as lifetime_days and died.");
  const TimeColumn duration = FindDuration(layout.header).value_or(TimeColumn());
  const std::size_t outcome = FindOutcome(layout.header).value_or(0);
  const bool column_is_censored = io::NormalizeName(layout.header[outcome]) == "censored";
  LifetimeTable table;
  std::vector<std::size_t> group_cells;
  std::vector<Spellings> spellings(layout.header.size());
  for (std::size_t i = 0; i < layout.header.size(); ++i) {
    std::string name = io::NormalizeName(layout.header[i]);
    if (i == duration.index || i == outcome || name.empty() || DescribesOutcome(name)) continue;
    group_cells.push_back(i);
    table.group_columns.push_back(std::move(name));
  }
  io::WarnOfOverlap(input, layout);
  for (io::TableReader rows(input, layout); rows.Next();) {
    const auto duration_s = ReadDuration(input, rows, duration, layout.header[duration.index]);
    const auto died = ParseDied(rows.Cell(outcome), column_is_censored);
    // R also allows 1 for alive and 2 for dead, which would turn the survivors into deaths.
    if (rows.Number(outcome) == 2)
      input.Fail(rows.LineNumber(), "an outcome is 2", rows.RowText(), "Write 1 for died and 0 for still working.");
    if (!duration_s || *duration_s < 0 || !died) {
      rows.Skip(died ? "unreadable lifetime" : "unreadable outcome");
      continue;
    }
    Lifetime& row = table.rows.emplace_back(Lifetime{.duration_s = *duration_s, .died = *died});
    for (const std::size_t cell : group_cells) row.groups.push_back(spellings[cell].First(rows.Cell(cell)));
  }
  input.CountRecords(table.rows.size());
  KeepGroups(table);
  return table;
}

LifetimeTable MergeLifetimes(std::vector<LifetimeTable> tables) {
  LifetimeTable merged;
  for (LifetimeTable& table : tables) {
    std::vector<std::size_t> places;
    for (const std::string& name : table.group_columns) {
      places.push_back(
          static_cast<std::size_t>(std::ranges::find(merged.group_columns, name) - merged.group_columns.begin()));
      if (places.back() == merged.group_columns.size()) merged.group_columns.push_back(name);
    }
    for (Lifetime& row : table.rows) {
      std::vector<std::string> groups(merged.group_columns.size());
      for (std::size_t i = 0; i < places.size(); ++i) groups[places[i]] = std::move(row.groups[i]);
      merged.rows.push_back({row.duration_s, row.died, std::move(groups)});
    }
  }
  for (Lifetime& row : merged.rows) row.groups.resize(merged.group_columns.size());
  return merged;
}

}  // namespace gputriage::sources
