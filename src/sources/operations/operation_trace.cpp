#include "sources/operations/operation_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/limits.h"
#include "base/parallel.h"
#include "base/text.h"
#include "io/number.h"
#include "io/table.h"

namespace gputriage::sources {
namespace {

using stragglers::kOperationNames;

enum TraceColumn { kDpRank, kStage, kStep, kType, kStart, kDuration, kSeqId, kRank, kChunk, kMicrobatch, kModelChunk };
constexpr auto kColumnNames = std::to_array<std::string_view>(
    {"dp_rank", "stage", "step", "optype", "start_ts", "duration", "seq_id", "rank", "mc", "mb_id", "gmc"});
constexpr std::size_t kAbsent = std::numeric_limits<std::size_t>::max();
constexpr std::int64_t kMostStages = 512;
constexpr double kMostSeconds = 1e10;
constexpr std::string_view kUnknownType = "unknown operation type";
constexpr std::string_view kOtherHeader = "the columns change here";

// Less than a whole header, so that a missing column is named rather than the file passed over.
std::optional<io::TableLayout> DetectLayout(std::string_view head, const io::ReadOptions& options) {
  const auto is_header = [](const std::vector<std::string>& names) {
    return io::FindColumn(names, {"optype"}) && io::FindColumn(names, {"dp_rank", "start_ts", "seq_id"});
  };
  return io::DetectTable(head, is_header, options.columns);
}

std::optional<stragglers::OperationType> FindType(std::string_view name) {
  const auto* found = std::ranges::find(kOperationNames, name);
  if (found == kOperationNames.end()) {
    found = std::ranges::find(kOperationNames, io::NormalizeName(name), io::NormalizeName);
  }
  if (found == kOperationNames.end()) return std::nullopt;
  return static_cast<stragglers::OperationType>(found - kOperationNames.begin());
}

// Nearly every index is a few digits, or -1.
[[gnu::always_inline]] inline bool ParseShortIndex(std::string_view cell, std::int64_t& value) {
  constexpr std::size_t kMostDigits = 9;
  value = -1;
  if (cell.size() == 2 && cell[0] == '-') return cell[1] == '1';
  if (cell.empty() || cell.size() > kMostDigits) return false;
  value = 0;
  for (const char digit : cell) {
    if (!IsDigit(digit)) return false;
    value = value * 10 + (digit - '0');
  }
  return true;
}

// A missing cell is -1.
std::optional<std::int64_t> ParseAnyIndex(std::string_view cell) {
  if (const auto value = io::ParseInteger(cell)) return value;
  const bool typographic_minus_one = cell == "\u22121";
  return typographic_minus_one || io::IsMissingCell(cell) ? std::optional(-1) : std::nullopt;
}

struct DamagedOperation {
  std::string_view reason;
  std::uint64_t line = 0;
  std::string text;
};

struct Batch {
  io::TextBlock block;
  std::uint64_t header_lines = 0;
  bool ended_early = false;
  std::uint64_t lines = 0;
  std::vector<stragglers::Operation> operations;
  std::vector<DamagedOperation> damaged;
};

class OperationParser {
 public:
  OperationParser(const io::Input& input, const io::TableLayout& layout) : dialect_(layout.dialect) {
    for (std::size_t column = 0; column < kColumnNames.size(); ++column) {
      positions_[column] = io::FindColumn(layout.header, {kColumnNames[column]}).value_or(kAbsent);
      if (positions_[column] == kAbsent && column < kRank) {
        input.Fail(layout.header_line, fmt::format("the operation trace has no column {}", kColumnNames[column]),
                   Join(layout.header, ","), "Add it, or rename one with --columns OLD=NEW.");
      }
    }
    width_ = layout.header.size();
    while (layout.header[width_ - 1].empty()) --width_;
  }

  void Parse(Batch& batch) const {
    batch.operations.clear();
    batch.damaged.clear();
    io::RowScanner rows(batch.block.text, dialect_);
    io::RowEnding ending;
    while (rows.Next()) {
      if (rows.LineNumber() <= batch.header_lines) continue;
      const bool cut = rows.Unterminated() ? batch.ended_early || ending.LooksCutOff(rows) : io::IsTornRow(rows);
      stragglers::Operation operation;
      const std::string_view problem = cut ? "cut short" : ParseRow(rows.Cells(), operation);
      if (problem.empty()) {
        batch.operations.push_back(operation);
        ending.Learn(rows.Cells().back());
      } else if (IsHeader(rows.Cells()) && !cut) {
        if (!RepeatsHeader(rows.Cells()))
          batch.damaged.push_back({kOtherHeader, rows.LineNumber(), std::string(rows.RowText())});
      } else if (!io::IsCommentRow(rows)) {
        const auto text = problem == kUnknownType ? rows.Cells()[positions_[kType]] : rows.RowText();
        batch.damaged.push_back({problem, rows.LineNumber(), std::string(text)});
      }
    }
    batch.lines = rows.LinesConsumed();
  }

 private:
  using Cells = std::vector<std::string_view>;

  static bool IsHeader(const Cells& cells) {
    return !io::ParseNumber(cells[0]) &&
           std::ranges::any_of(cells, [](std::string_view cell) { return EqualsIgnoreCase(cell, "optype"); });
  }

  // A name that is not ours is one that --columns renames.
  bool RepeatsHeader(const Cells& cells) const {
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const auto* name = std::ranges::find(kColumnNames, io::NormalizeName(cells[i]));
      if (name != kColumnNames.end() && positions_[static_cast<std::size_t>(name - kColumnNames.begin())] != i)
        return false;
    }
    return true;
  }

  template <typename Integer>
  [[gnu::always_inline]] bool Read(const Cells& cells, TraceColumn column, Integer& field,
                                   std::int64_t most = std::numeric_limits<Integer>::max()) const {
    const bool optional = column >= kRank;
    if (positions_[column] == kAbsent) return true;
    const std::string_view cell = cells[positions_[column]];
    std::int64_t value = 0;
    if (!ParseShortIndex(cell, value)) value = ParseAnyIndex(cell).value_or(-2);
    field = static_cast<Integer>(value);
    return value >= (optional ? -1 : 0) && value <= most;
  }

  // The reason why the row cannot be used, or nothing.
  std::string_view ParseRow(const Cells& cells, stragglers::Operation& row) const {
    const auto is_filled = [](std::string_view cell) { return !cell.empty(); };
    if (cells.size() < width_ || std::any_of(cells.begin() + width_, cells.end(), is_filled)) {
      return "wrong number of cells";
    }
    if (!(Read(cells, kDpRank, row.dp_rank, kMaxGpus) && Read(cells, kStage, row.stage, kMostStages - 1) &&
          Read(cells, kStep, row.step) && Read(cells, kSeqId, row.seq_id) && Read(cells, kRank, row.rank) &&
          Read(cells, kChunk, row.chunk) && Read(cells, kMicrobatch, row.microbatch) &&
          Read(cells, kModelChunk, row.model_chunk))) {
      return "index unreadable or out of range";
    }
    const auto start_s = io::ParseNumber(cells[positions_[kStart]], dialect_.decimal_comma);
    const auto duration_s = io::ParseNumber(cells[positions_[kDuration]], dialect_.decimal_comma);
    if (!start_s || !duration_s) return "unreadable time";
    if (*duration_s < 0) return "negative duration";
    if (std::abs(*start_s) > kMostSeconds || *duration_s > kMostSeconds) return "time too large to be in seconds";
    row.start_s = *start_s;
    row.duration_s = *duration_s;
    const auto type = FindType(cells[positions_[kType]]);
    if (!type) return io::IsMissingCell(cells[positions_[kType]]) ? "no operation type" : kUnknownType;
    row.type = *type;
    return {};
  }

  io::Dialect dialect_;
  std::array<std::size_t, kColumnNames.size()> positions_{};
  std::size_t width_ = 0;
};

// Leaving such rows out would replay a different job.
[[noreturn]] void RefuseType(const io::Input& input, std::uint64_t line, const std::string& name) {
  const std::vector<std::string> known(kOperationNames.begin(), kOperationNames.end());
  const std::string nearest = NearestWord(name, known);
  input.Fail(line, kUnknownType, name,
             nearest.empty() ? fmt::format("Rename or remove these rows; the known types are {}.", Join(known, ", "))
                             : fmt::format("Did you mean {}?", nearest));
}

}  // namespace

bool IsOperationTrace(std::string_view head, const io::ReadOptions& options) {
  return DetectLayout(head, options).has_value();
}

stragglers::OperationTrace ReadOperationTrace(io::Input& input) {
  const auto layout = DetectLayout(input.Head(), input.Options());
  if (!layout) input.Fail(0, "no header of an operation trace", "", "Name the columns with --columns.");
  if (!layout->number_warning.empty()) input.Warn(layout->number_warning);
  const OperationParser parser(input, *layout);
  io::BlockReader blocks(input, true);
  std::vector<Batch> batches(2 * ThreadCount());
  stragglers::OperationTrace trace{.name = input.Name()};
  std::uint64_t header_lines = layout->header_line;
  std::uint64_t lines_before = 0;
  // Reading a block may warn on the input, which is not thread-safe, so damage is told to a copy.
  io::Input account = input;
  const auto fill = [&](std::size_t slot) {
    batches[slot].header_lines = std::exchange(header_lines, 0);
    const bool more = blocks.Next(batches[slot].block);
    batches[slot].ended_early = blocks.EndedEarly();
    return more;
  };
  const auto drain = [&](std::size_t slot) {
    const Batch& batch = batches[slot];
    for (const DamagedOperation& row : batch.damaged) {
      if (row.reason == kUnknownType) RefuseType(account, lines_before + row.line, row.text);
      if (row.reason == kOtherHeader)
        account.Fail(lines_before + row.line, row.reason, row.text, "Split the file at this line.");
      account.Skip(row.reason, lines_before + row.line, row.text);
    }
    lines_before += batch.lines;
    account.CountRecords(batch.operations.size());
    if (!batch.operations.empty()) trace.blocks.push_back(batch.operations);
  };
  OrderedPipeline(
      batches.size(), fill, [&](std::size_t slot) { parser.Parse(batches[slot]); }, drain);
  for (const std::string& warning : input.Warnings()) account.Warn(warning);
  input = std::move(account);
  if (trace.blocks.empty()) {
    const std::string first = input.FirstSkipped().empty() ? "" : ", first at " + input.FirstSkipped();
    input.Fail(0, "the operation trace has no usable row" + first, "",
               "Each row needs whole numbers for its indexes and times in seconds.");
  }
  return trace;
}

}  // namespace gputriage::sources
