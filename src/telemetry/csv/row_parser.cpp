#include "telemetry/csv/row_parser.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/number.h"
#include "telemetry/csv/cell_parsers.h"

namespace gputriage::telemetry {
namespace {

constexpr std::string_view kWrongWidth = "wrong number of cells";
constexpr double kSpreadsheetDaysAt1970 = 25569;

// For the few bytes of an index, a loop beats a call to memcmp.
bool SameShortText(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  if (a.size() > 4) return a == b;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (a[i] != b[i]) return false;
  }
  return true;
}

bool ParseReason(const ColumnMeaning& meaning, std::string_view cell, Sample& sample) {
  // Nearly every mask that nvidia-smi writes ends in two decimal digits after these zeros.
  if (cell.size() == 18 && std::memcmp(cell.data(), "0x00000000000000", 16) == 0 && IsDigit(cell[16]) &&
      IsDigit(cell[17]) && meaning.role == Role::kReasonMask) {
    sample.reasons |= (cell[16] - '0') << 4 | (cell[17] - '0');
    sample.reasons_known = reason::kAll;
    return true;
  }
  if (meaning.role == Role::kReasonFlag) {
    const auto active = ParseReasonFlag(cell);
    if (active) sample.reasons_known |= meaning.reason;
    if (active.value_or(false)) sample.reasons |= meaning.reason;
    return active.has_value();
  }
  const auto mask = ParseReasonMask(cell);
  if (!mask) return io::ParseNumber(cell).has_value();  // one of DCGM's blank values
  if (meaning.role == Role::kReasonMask) sample.reasons |= *mask;
  sample.reasons_known = meaning.role == Role::kReasonMask ? reason::kAll : *mask;
  return true;
}

bool SetTime(Sample& sample, TimeKind kind, std::optional<double> seconds) {
  constexpr double kLongestS = 4e9;
  if (!seconds || std::abs(*seconds) > kLongestS) return false;
  sample.time = FromSeconds(*seconds);
  sample.time_kind = kind;
  return true;
}

}  // namespace

RowParser::RowParser(const TablePlan& plan) : plan_(plan), suffixes_(plan.width) {
  for (const ColumnGroup& group : plan.roles.groups) {
    for (const PlannedColumn& column : group.readings)
      suffixes_[column.position].conversion = column.meaning.conversion;
  }
}

ParsedBlock& RowParser::Parse(std::string_view text, std::uint64_t lines_to_pass) {
  text_ = text;
  block_.rows.clear();
  block_.damaged.clear();
  block_.missing_cells = {};
  block_.ends_after_header = false;
  io::RowScanner row(text, plan_.layout.dialect);
  while (row.Next()) {
    if (row.LineNumber() <= lines_to_pass) continue;
    const std::string_view problem = ParseRow(row);
    if (!problem.empty()) NoteDamage(problem, row);
  }
  block_.samples.resize(block_.rows.size() * plan_.roles.groups.size());
  block_.lines = row.LinesConsumed();
  return block_;
}

std::string_view RowParser::ParseRow(const io::RowScanner& row) {
  const Cells& cells = row.Cells();
  if (cells.size() < plan_.width) return row.Unterminated() ? "cut short" : kWrongWidth;
  for (std::size_t i = plan_.width; i < cells.size(); ++i) {
    if (!cells[i].empty()) return kWrongWidth;
  }
  if (LooksCutShort(row)) return "cut short";

  const std::size_t groups = plan_.roles.groups.size();
  const std::size_t first = block_.rows.size() * groups;
  constexpr std::size_t kGrowthRows = 64;
  if (block_.samples.size() < first + groups) block_.samples.resize(first + groups * kGrowthRows);
  Sample* samples = &block_.samples[first];
  if (!ParseRowTime(cells, samples[0])) return "unreadable time";
  for (std::size_t i = 0; i < groups; ++i) {
    samples[i].time = samples[0].time;
    samples[i].time_kind = samples[0].time_kind;
    const std::string_view problem = ParseReadings(plan_.roles.groups[i], cells, samples[i]);
    if (!problem.empty()) return problem;
  }
  block_.rows.push_back({FindName(cells), block_.ends_after_header});
  block_.ends_after_header = false;
  return {};
}

inline std::string_view RowParser::ParseReadings(const ColumnGroup& group, const Cells& cells, Sample& sample) {
  sample.present = 0;
  sample.reasons = sample.reasons_known = 0;
  // An unquoted copy of a cell lies outside the text, and may have nothing readable before it.
  const auto first_safe = reinterpret_cast<std::uintptr_t>(text_.data()) + PlainDecimal::kLookBehindBytes;
  const bool plain_points = !plan_.layout.dialect.decimal_comma && text_.size() > PlainDecimal::kLookBehindBytes;
  const std::size_t safe_bytes = plain_points ? text_.size() - PlainDecimal::kLookBehindBytes : 0;
  for (const PlannedColumn& column : group.readings) {
    const std::string_view cell = cells[column.position];
    if (column.meaning.role != Role::kMetric) {
      if (!ParseReason(column.meaning, cell, sample) && !io::IsMissingCell(cell)) return "unreadable throttle reason";
      continue;
    }
    double value = 0;
    const Suffix& suffix = suffixes_[column.position];
    if (reinterpret_cast<std::uintptr_t>(cell.data()) - first_safe < safe_bytes && suffix.reader.Parse(cell, value)) {
      sample.Set(column.meaning.metric, suffix.conversion.Apply(value));
    } else if (!ParseMetricSlowly(column, cell, sample)) {
      return "unreadable number";
    }
  }
  return {};
}

bool RowParser::ParseMetricSlowly(const PlannedColumn& column, std::string_view cell, Sample& sample) {
  const Metric metric = column.meaning.metric;
  const auto quantity = cell.empty() ? std::nullopt : io::ParseQuantity(cell, plan_.layout.dialect.decimal_comma);
  if (!quantity) {
    if (!cell.empty() && !io::IsMissingCell(cell)) return false;
    if (!cell.empty()) ++block_.missing_cells[Index(metric)];
    return true;
  }
  Suffix& suffix = suffixes_[column.position];
  if (quantity->unit != Trim(suffix.text)) {
    const auto conversion = quantity->unit.empty() ? column.meaning.conversion
                                                   : FindUnit(quantity->unit, kMetricInfo[Index(metric)].dimension);
    if (!conversion) return false;
    const bool spaced = !quantity->unit.empty() && cell[cell.size() - quantity->unit.size() - 1] == ' ';
    suffix = {(spaced ? " " : "") + std::string(quantity->unit), *conversion};
    suffix.reader.Expect(suffix.text);
  }
  sample.Set(metric, suffix.conversion.Apply(quantity->value));
  return true;
}

inline bool RowParser::ParseRowTime(const Cells& cells, Sample& sample) {
  const ColumnRoles& roles = plan_.roles;
  if (plan_.time_style == TimeStyle::kDated && !roles.date &&
      times_.Continues(cells[roles.time->position], sample.time)) {
    sample.time_kind = roles.time->meaning.says_utc ? TimeKind::kUtc : TimeKind::kLocal;
    return true;
  }
  return ParseRowTimeSlowly(cells, sample);
}

bool RowParser::ParseRowTimeSlowly(const Cells& cells, Sample& sample) {
  const ColumnRoles& roles = plan_.roles;
  const auto number = [&](const PlannedColumn& column) -> std::optional<double> {
    const auto value = io::ParseNumber(cells[column.position], plan_.layout.dialect.decimal_comma);
    return value ? std::optional(column.meaning.conversion.Apply(*value)) : std::nullopt;
  };
  // The tidy CSV fills one of its three time columns, whichever the source had.
  const auto holds_time = [&](const std::optional<PlannedColumn>& column) {
    return column && (!roles.tidy_version || !cells[column->position].empty());
  };
  if (!holds_time(roles.time)) {
    if (holds_time(roles.elapsed)) return SetTime(sample, TimeKind::kElapsed, number(*roles.elapsed));
    const auto round =
        roles.tidy_version && roles.round ? io::ParseInteger(cells[roles.round->position]) : std::nullopt;
    sample.time = round.value_or(0);
    sample.time_kind = round ? TimeKind::kRound : TimeKind::kNone;
    return round || !roles.tidy_version;
  }
  std::string_view cell = cells[roles.time->position];
  const TimeKind zoneless = roles.time->meaning.says_utc ? TimeKind::kUtc : TimeKind::kLocal;
  if (plan_.time_style == TimeStyle::kDated) {
    if (roles.date) cell = scratch_.assign(cells[roles.date->position]).append(" ").append(cell);
    const auto time = ParseTime(cell, plan_.date_order);
    if (!time) return false;
    times_.Remember(cell, time->ns);
    sample.time = time->ns;
    sample.time_kind = time->is_local ? zoneless : TimeKind::kUtc;
    return true;
  }
  if (plan_.time_style == TimeStyle::kTimeOfDay) {
    const auto time = ParseTimeOfDay(cell);
    return time && SetTime(sample, TimeKind::kElapsed, ToSeconds(*time));
  }
  const auto value = number(*roles.time);
  if (plan_.time_style == TimeStyle::kElapsed || !value) return SetTime(sample, TimeKind::kElapsed, value);
  return SetTime(sample, zoneless, std::round((*value - kSpreadsheetDaysAt1970) * kSecondsPerDay * 1e3) / 1e3);
}

bool RowParser::LooksCutShort(const io::RowScanner& row) const {
  if (!row.Unterminated()) return io::IsTornRow(row);
  // A number that still has its unit is whole, however short.
  const auto quantity = io::ParseQuantity(row.Cells().back(), plan_.layout.dialect.decimal_comma);
  return !(quantity && !quantity->unit.empty()) && plan_.ending.LooksCutOff(row);
}

std::uint32_t RowParser::FindName(const Cells& cells) {
  const std::vector<PlannedColumn>& columns = plan_.roles.names;
  if (!names_.empty()) {
    const std::uint32_t guess = names_[last_name_].next;
    std::size_t same = 0;
    while (same < columns.size() && SameShortText(cells[columns[same].position], names_[guess].cells[same])) ++same;
    if (same == columns.size()) return last_name_ = guess;
  }
  scratch_.clear();
  for (const PlannedColumn& column : columns) scratch_.append(cells[column.position]).push_back('\0');
  const auto [found, is_new] = name_numbers_.try_emplace(scratch_, names_.size());
  if (is_new) {
    KnownName& name = names_.emplace_back();
    for (const PlannedColumn& column : columns) {
      std::string_view cell = name.cells.emplace_back(cells[column.position]);
      // The tidy CSV puts an apostrophe before text that a spreadsheet would run.
      if (plan_.roles.tidy_version && cell.starts_with('\'')) cell.remove_prefix(1);
      ParseNameCell(column.meaning.role, cell, name.parsed);
    }
  }
  names_[last_name_].next = found->second;
  return last_name_ = found->second;
}

void RowParser::NoteDamage(std::string_view reason, const io::RowScanner& row) {
  const Cells& cells = row.Cells();
  if (plan_.RepeatsHeader(cells)) {
    block_.ends_after_header = true;
    return;
  }
  if (io::IsCommentRow(row)) return;
  const bool all_words = cells.size() > 1 && std::none_of(cells.begin(), cells.end(), [](std::string_view cell) {
                           return !cell.empty() && IsDigit(cell[0]);
                         });
  const bool is_header = all_words && AssignRoles({cells.begin(), cells.end()}).IsTelemetry();
  if (is_header && plan_.written_header.empty() && cells.size() == plan_.width) return;  // --columns replaces it
  constexpr std::size_t kKeptBytes = 200;
  block_.damaged.push_back({.reason = reason,
                            .line = row.LineNumber(),
                            .text = std::string(row.RowText().substr(0, kKeptBytes)),
                            .rows_before = block_.rows.size(),
                            .holds_a_turn = reason != kWrongWidth,
                            .is_other_header = is_header && !row.Unterminated() && cells.size() >= plan_.width});
}

}  // namespace gputriage::telemetry
