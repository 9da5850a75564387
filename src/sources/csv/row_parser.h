#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "base/name_map.h"
#include "model/gpu_identity.h"
#include "sources/csv/plain_decimal.h"
#include "sources/csv/recent_time.h"
#include "sources/csv/table_plan.h"

namespace gputriage::sources {

// The host and GPU that a row names.
struct RowName {
  std::string host;
  GpuIdentity gpu;
};

struct ParsedRow {
  std::uint32_t name = 0;     // for RowParser::Name
  bool after_header = false;  // nvidia-smi prints one for each call, so this starts a round
};

struct DamagedRow {
  std::string_view reason;
  std::uint64_t line = 0;
  std::string text;
  std::size_t rows_before = 0;
  bool holds_a_turn = false;  // it has a row's shape, so it stood for a GPU
  bool is_other_header = false;
};

struct ParsedBlock {
  std::vector<ParsedRow> rows;
  std::span<Sample> samples;  // for each row, one for each of the plan's groups, with no device yet
  std::vector<DamagedRow> damaged;
  std::uint64_t lines = 0;
  bool ends_after_header = false;
  bool left_out_last_number = false;
  std::array<std::uint64_t, kMetricCount> missing_cells{};
};

// Parses blocks of a table's text. It needs nothing from the blocks before, so each thread runs its own.
class RowParser {
 public:
  explicit RowParser(const TablePlan& plan);
  ~RowParser();
  RowParser(const RowParser&) = delete;
  RowParser& operator=(const RowParser&) = delete;

  // The result lasts until the next call.
  ParsedBlock& Parse(std::string_view text, std::uint64_t lines_to_pass);
  const RowName& Name(std::uint32_t name) const { return names_[name].parsed; }
  // Later blocks number their names afresh.
  void ForgetNames();

 private:
  using Cells = std::vector<std::string_view>;

  // With the text that followed its last number, such as " W", which the next is all but sure to repeat.
  struct MetricColumn {
    std::size_t position = 0;
    Metric metric = Metric::kTempC;
    MetricSet bit = 0;
    PlainDecimal reader;
    Conversion conversion;
    std::string suffix;
    Conversion conversion_without_suffix;
  };
  // A ColumnGroup, sorted for the inner loop.
  struct Readings {
    std::vector<MetricColumn> metrics;
    std::vector<PlannedColumn> reasons;
  };
  struct KnownName {
    std::vector<std::string> cells;
    RowName parsed;
    std::uint32_t next = 0;  // the name that followed it last time
  };

  // Each returns why the row is damaged, or nothing.
  std::string_view ParseRow(const io::RowScanner& row);
  std::string_view ParseReadings(Readings& readings, const Cells& cells, Sample& sample);

  bool ParseMetricSlowly(MetricColumn& column, std::string_view cell, Sample& sample);
  bool ParseRowTime(const Cells& cells, Sample& sample);
  bool ParseRowTimeSlowly(const Cells& cells, Sample& sample);
  bool LooksCutShort(const io::RowScanner& row) const;
  bool EndsInPartOfName(const Cells& cells) const;
  void LeaveOutDoubtfulLastNumber();
  std::uint32_t FindName(const Cells& cells);
  std::uint32_t FindNameSlowly(const Cells& cells);
  void NoteDamage(std::string_view reason, const io::RowScanner& row);

  const TablePlan& plan_;
  ParsedBlock block_;
  std::vector<Sample> room_;  // never shrinks
  // The addresses at which PlainDecimal may be given a cell.
  std::uintptr_t first_safe_ = 0;
  std::size_t safe_bytes_ = 0;
  std::vector<Readings> groups_;
  std::size_t sample_count_ = 0;  // of the block so far
  std::vector<KnownName> names_;
  NameNumbers name_numbers_;
  std::uint32_t last_name_ = 0;
  std::string scratch_;
  RecentTime times_;
  std::string last_time_cell_;
  std::pair<TimeNs, TimeKind> last_time_;
};

}  // namespace gputriage::sources
