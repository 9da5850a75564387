#include "sources/csv/row_parser.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <tuple>

#include "io/number.h"
#include "io/saving_mishaps.h"
#include "sources/csv/cell_parsers.h"
#include "sources/cut_number.h"

namespace gputriage::sources {
namespace {

constexpr std::string_view kWrongWidth = "wrong number of cells";
constexpr std::string_view kCutShort = "cut short";
constexpr std::string_view kTotals = "a row of totals";
constexpr double kSpreadsheetDaysAt1970 = 25569;

// For the few bytes of a name, a loop beats a call to memcmp.
inline bool SameShortText(std::string_view a, std::string_view b) {
  constexpr std::size_t kWordBytes = 8;
  if (a.size() != b.size()) return false;
  const auto same_word = [&](std::size_t at) { return std::memcmp(a.data() + at, b.data() + at, kWordBytes) == 0; };
  if (a.size() >= kWordBytes) {
    for (std::size_t at = 0; at + kWordBytes < a.size(); at += kWordBytes) {
      if (!same_word(at)) return false;
    }
    return same_word(a.size() - kWordBytes);
  }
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

// Making room for a block's samples costs more than parsing them, so a thread keeps it from one file for the next.
std::vector<std::vector<Sample>>& SpareRooms() {
  thread_local std::vector<std::vector<Sample>> rooms;
  return rooms;
}

}  // namespace

RowParser::~RowParser() { SpareRooms().push_back(std::move(room_)); }

RowParser::RowParser(const TablePlan& plan) : plan_(plan) {
  if (!SpareRooms().empty()) {
    room_ = std::move(SpareRooms().back());
    SpareRooms().pop_back();
  }
  for (const ColumnGroup& group : plan.roles.groups) {
    Readings& readings = groups_.emplace_back();
    for (const PlannedColumn& column : group.readings) {
      const ColumnMeaning& meaning = column.meaning;
      if (meaning.role != Role::kMetric) {
        readings.reasons.push_back(column);
        continue;
      }
      readings.metrics.push_back({.position = column.position,
                                  .metric = meaning.metric,
                                  .bit = Bit(meaning.metric),
                                  .conversion = meaning.conversion,
                                  .conversion_without_suffix = meaning.conversion});
    }
  }
}

ParsedBlock& RowParser::Parse(std::string_view text, std::uint64_t lines_to_pass) {
  // An unquoted copy of a cell lies outside the text, and may have nothing readable before it.
  first_safe_ = reinterpret_cast<std::uintptr_t>(text.data()) + PlainDecimal::kLookBehindBytes;
  const bool plain_points = !plan_.layout.dialect.decimal_comma && text.size() > PlainDecimal::kLookBehindBytes;
  safe_bytes_ = plain_points ? text.size() - PlainDecimal::kLookBehindBytes : 0;
  sample_count_ = 0;
  block_.rows.clear();
  block_.damaged.clear();
  block_.missing_cells = {};
  block_.ends_after_header = false;
  block_.left_out_last_number = false;
  io::RowScanner row(text, plan_.layout.dialect);
  while (row.Next()) {
    if (row.LineNumber() <= lines_to_pass) continue;
    const std::string_view problem = ParseRow(row);
    if (!row.Unterminated()) [[likely]] {
      if (!problem.empty()) NoteDamage(problem, row);
    } else if (!problem.empty()) {
      NoteDamage(problem == kWrongWidth || problem == kTotals || block_.rows.empty() ? problem : kCutShort, row);
    } else if (EndsInDigits(row.RowText())) {
      LeaveOutDoubtfulLastNumber();
    }
  }
  block_.samples = std::span(room_).first(sample_count_);
  block_.lines = row.LinesConsumed();
  return block_;
}

[[gnu::always_inline]] inline std::string_view RowParser::ParseRow(const io::RowScanner& row) {
  const Cells& cells = row.Cells();
  if (cells.size() < plan_.width) return row.Unterminated() ? kCutShort : kWrongWidth;
  for (std::size_t i = plan_.width; i < cells.size(); ++i) {
    if (!cells[i].empty()) return kWrongWidth;
  }
  if (row.Unterminated() ? LooksCutShort(row) : io::IsTornRow(row)) return kCutShort;

  if (plan_.time_style == TimeStyle::kNone && io::IsTotalsRow(cells, plan_.layout.header)) return kTotals;

  const std::size_t groups = groups_.size();
  constexpr std::size_t kGrowthRows = 64;
  if (room_.size() < sample_count_ + groups) room_.resize(sample_count_ + groups * kGrowthRows);
  Sample* const first = &room_[sample_count_];
  if (!ParseRowTime(cells, *first)) return "unreadable time";
  Sample* sample = first;
  for (Readings& readings : groups_) {
    sample->time = first->time;
    sample->time_kind = first->time_kind;
    const std::string_view problem = ParseReadings(readings, cells, *sample++);
    if (!problem.empty()) return problem;
  }
  sample_count_ += groups;
  block_.rows.push_back({FindName(cells), block_.ends_after_header});
  block_.ends_after_header = false;
  return {};
}

[[gnu::always_inline]] inline std::string_view RowParser::ParseReadings(Readings& readings, const Cells& cells,
                                                                        Sample& sample) {
  sample.present = 0;
  sample.reasons = sample.reasons_known = 0;
  MetricSet plainly_read = 0;
  for (MetricColumn& column : readings.metrics) {
    const std::string_view cell = cells[column.position];
    double value = 0;
    if (reinterpret_cast<std::uintptr_t>(cell.data()) - first_safe_ < safe_bytes_ && column.reader.Parse(cell, value))
        [[likely]] {
      sample.values[Index(column.metric)] = column.conversion.Apply(value);
      plainly_read |= column.bit;
    } else if (!ParseMetricSlowly(column, cell, sample)) {
      return "unreadable number";
    }
  }
  sample.present |= plainly_read;
  for (const PlannedColumn& column : readings.reasons) {
    const std::string_view cell = cells[column.position];
    if (!ParseReason(column.meaning, cell, sample) && !io::IsMissingCell(cell)) return "unreadable throttle reason";
  }
  return {};
}

bool RowParser::ParseMetricSlowly(MetricColumn& column, std::string_view cell, Sample& sample) {
  const Metric metric = column.metric;
  const auto quantity = cell.empty() ? std::nullopt : io::ParseQuantity(cell, plan_.layout.dialect.decimal_comma);
  if (IsHealth(metric)) {
    // A word that a later driver adds must not cost the row its other readings.
    if (const auto value = quantity ? quantity->value : ParseHealthWord(cell)) sample.Set(metric, *value);
    return true;
  }
  if (!quantity) {
    if (!cell.empty() && !io::IsMissingCell(cell)) return false;
    if (!cell.empty()) ++block_.missing_cells[Index(metric)];
    return true;
  }
  if (quantity->unit != Trim(column.suffix)) {
    const auto conversion = quantity->unit.empty() ? column.conversion_without_suffix
                                                   : FindUnit(quantity->unit, kMetricInfo[Index(metric)].dimension);
    if (!conversion) return false;
    const bool spaced = !quantity->unit.empty() && cell[cell.size() - quantity->unit.size() - 1] == ' ';
    column.suffix = (spaced ? " " : "") + std::string(quantity->unit);
    column.conversion = *conversion;
    column.reader.Expect(column.suffix);
  }
  sample.Set(metric, column.conversion.Apply(quantity->value));
  return true;
}

inline bool RowParser::ParseRowTime(const Cells& cells, Sample& sample) {
  const ColumnRoles& roles = plan_.roles;
  if (plan_.time_style == TimeStyle::kDated && !roles.date &&
      times_.Continues(cells[roles.time->position], sample.time)) {
    sample.time_kind = roles.time->meaning.says_utc ? TimeKind::kUtc : TimeKind::kLocal;
    return true;
  }
  // The GPUs of a round often share their time.
  const bool has_one_cell = roles.time && !roles.date && !roles.tidy_version;
  if (has_one_cell && !last_time_cell_.empty() && SameShortText(cells[roles.time->position], last_time_cell_)) {
    std::tie(sample.time, sample.time_kind) = last_time_;
    return true;
  }
  if (!ParseRowTimeSlowly(cells, sample)) return false;
  if (has_one_cell) last_time_cell_ = cells[roles.time->position];
  last_time_ = {sample.time, sample.time_kind};
  return true;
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
  // A number that still has its unit is whole, however short.
  const auto quantity = io::ParseQuantity(row.Cells().back(), plan_.layout.dialect.decimal_comma);
  return EndsInPartOfName(row.Cells()) || (!(quantity && !quantity->unit.empty()) && plan_.ending.LooksCutOff(row));
}

// "gpu0" after rows of "gpu07" would be one more host.
bool RowParser::EndsInPartOfName(const Cells& cells) const {
  const auto column = std::ranges::find(plan_.roles.names, cells.size() - 1, &PlannedColumn::position);
  if (column == plan_.roles.names.end()) return false;
  const auto at = static_cast<std::size_t>(column - plan_.roles.names.begin());
  const auto is_whole = [&](const KnownName& name) { return name.cells[at] == cells.back(); };
  const auto is_part = [&](const KnownName& name) { return name.cells[at].starts_with(cells.back()); };
  return std::ranges::none_of(names_, is_whole) && std::ranges::any_of(names_, is_part);
}

// The rest of the row is sound, and without it a GPU would be missing from a snapshot.
void RowParser::LeaveOutDoubtfulLastNumber() {
  constexpr int kRecentReadings = 10;
  if (!plan_.last_metric) return;
  const auto [group, metric] = *plan_.last_metric;
  const auto sample_of = [&, group = group](std::size_t row) -> Sample& { return room_[row * groups_.size() + group]; };
  const std::size_t last = block_.rows.size() - 1;
  if (!sample_of(last).Has(metric)) return;
  std::optional<double> own_highest;
  std::optional<double> any_highest;
  int own_readings = 0;
  for (std::size_t row = last; row-- > 0 && own_readings < kRecentReadings;) {
    if (!sample_of(row).Has(metric)) continue;
    const std::optional<double> value = sample_of(row).Get(metric);
    any_highest = std::max(any_highest, value);
    if (block_.rows[row].name != block_.rows[last].name) continue;
    own_highest = std::max(own_highest, value);
    ++own_readings;
  }
  // The rows to compare with may all lie in the block before.
  const double fallback = last == 0 && plan_.has_several_rows ? INFINITY : 0;
  if (!MayHaveLostDigits(sample_of(last).Get(metric), own_highest.value_or(any_highest.value_or(fallback)))) return;
  sample_of(last).present &= ~Bit(metric);
  block_.left_out_last_number = true;
}

[[gnu::always_inline]] inline std::uint32_t RowParser::FindName(const Cells& cells) {
  if (names_.empty()) return FindNameSlowly(cells);
  const std::uint32_t guess = names_[last_name_].next;
  auto known = names_[guess].cells.cbegin();
  for (const PlannedColumn& column : plan_.roles.names) {
    if (!SameShortText(cells[column.position], *known++)) return FindNameSlowly(cells);
  }
  return last_name_ = guess;
}

std::uint32_t RowParser::FindNameSlowly(const Cells& cells) {
  const std::vector<PlannedColumn>& columns = plan_.roles.names;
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

void RowParser::ForgetNames() {
  names_.clear();
  name_numbers_.clear();
  last_name_ = 0;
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
                            .holds_a_turn = reason != kWrongWidth && reason != kTotals,
                            .is_other_header = is_header && !row.Unterminated() && cells.size() >= plan_.width});
}

}  // namespace gputriage::sources
