// #Entity   TMPTR   POWER    TOTEC
// ID         C       W        mJ
// GPU 7     45      57.430   108702777
#include <algorithm>
#include <charconv>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "sources/dcgm/dcgm_fields.h"
#include "sources/dcgm/dcgm_series.h"
#include "sources/dmon_rows.h"
#include "sources/formats.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

using Words = std::vector<std::string_view>;

struct DmonHeader {
  std::vector<const DcgmField*> fields;  // null where a column is not read
  std::optional<std::size_t> model;      // the one column whose text is expected to hold spaces
};

std::optional<DmonHeader> ParseHeader(std::string_view line) {
  const std::size_t mark = line.find('#');
  if (mark == std::string_view::npos) return std::nullopt;
  const Words names = SplitWords(line.substr(mark + 1));
  if (names.size() < 2 || !EqualsIgnoreCase(names.front(), "Entity")) return std::nullopt;
  DmonHeader header;
  for (std::size_t word = 1; word < names.size(); ++word) {
    if (EqualsIgnoreCase(names[word], "DVNAM")) header.model = header.fields.size();
    header.fields.push_back(FindDcgmShortName(names[word]));
  }
  for (const DcgmField*& field : header.fields) {
    const auto supersedes = [&](const DcgmField* other) {
      return other != nullptr && other->role == DcgmField::Role::kReading && other->metric == field->metric;
    };
    const bool is_fallback = field != nullptr && field->role == DcgmField::Role::kFallback;
    if (is_fallback && std::ranges::any_of(header.fields, supersedes)) field = nullptr;
  }
  return header;
}

struct GpuRow {
  std::string_view stamp;
  int index = 0;
  Words cells;
};

std::optional<GpuRow> ParseGpuRow(std::string_view line) {
  Words words = SplitWords(line);
  const auto entity = std::ranges::find_if(words, [](std::string_view word) { return EqualsIgnoreCase(word, "GPU"); });
  if (words.end() - entity < 3 || EqualsIgnoreCase(entity[2], "LINK")) return std::nullopt;
  const auto index = ParseGpuIndex(entity[1]);
  if (!index) return std::nullopt;
  const std::string_view stamp(line.begin(), entity->begin());
  words.erase(words.begin(), entity + 2);
  return GpuRow{stamp, *index, std::move(words)};
}

// The line of units, and rows of MIG slices, links, switches and CPUs.
bool IsOtherLine(std::string_view line) {
  const Words words = SplitWords(line);
  return words.empty() || words.front().starts_with('#') || std::ranges::any_of(words, [](std::string_view word) {
           const std::string lower = ToLower(word);
           return lower == "id" || lower == "gpu-i" || lower == "gpu-ci" || lower == "link" || lower == "vgpu" ||
                  lower == "switch" || lower == "cpu" || lower == "core";
         });
}

// Makes one cell of each text with spaces in it. Columns are at least two blanks apart unless a text overflows.
void JoinTexts(const DmonHeader& header, Words& cells) {
  if (cells.size() <= header.fields.size()) return;
  Words joined;
  for (const std::string_view cell : cells) {
    if (!joined.empty() && cell.begin() - joined.back().end() == 1) {
      joined.back() = Spanning(joined.back(), cell);
    } else {
      joined.push_back(cell);
    }
  }
  if (joined.size() == header.fields.size()) {
    cells = std::move(joined);
  } else if (header.model) {
    const auto model = cells.begin() + static_cast<std::ptrdiff_t>(*header.model);
    const auto surplus = static_cast<std::ptrdiff_t>(cells.size() - header.fields.size());
    *model = Spanning(*model, model[surplus]);
    cells.erase(model + 1, model + 1 + surplus);
  }
}

std::optional<double> ParseCell(std::string_view cell) {
  if (!cell.starts_with("0x")) return io::ParseNumber(cell, Contains(cell, ","));
  std::uint64_t mask = 0;
  const auto [end, error] = std::from_chars(cell.data() + 2, cell.data() + cell.size(), mask, 16);
  if (error != std::errc() || end != cell.data() + cell.size()) return std::nullopt;
  return static_cast<double>(mask);
}

class DcgmiReader {
 public:
  DcgmiReader(io::Input& input, SampleSink& sink)
      : input_(input), sink_(sink), clock_(input, SubjectOf), rounds_(sink), lines_(input) {}

  void Read() {
    bool any_row = false;
    for (std::string_view line; lines_.Next(line);) {
      std::string_view problem;
      if (auto header = ParseHeader(line)) {
        UseHeader(std::move(*header));
      } else if (auto row = ParseGpuRow(line)) {
        problem = ReadRow(*row);
        any_row = any_row || problem.empty();
      } else if (!clock_.TakeTimeLine(line, lines_.LineNumber()) && !IsOtherLine(line)) {
        problem = "not a dmon row";
      }
      if (!problem.empty()) input_.Skip(problem, lines_.LineNumber(), line);
    }
    if (!any_row || !any_field_) {
      input_.Fail(0, "no readings of a whole GPU were found", "",
                  "Keep one file for each host, with its #Entity line: dcgmi dmon -e 150,155,156,203,100,112");
    }
  }

 private:
  static std::optional<RoundClock::Row> SubjectOf(std::string_view line) {
    const auto row = ParseGpuRow(line);
    return row ? std::optional(RoundClock::Row{std::to_string(row->index), row->stamp}) : std::nullopt;
  }

  void UseHeader(DmonHeader header) {
    header_ = std::move(header);
    for (const DcgmField* field : header_.fields) {
      if (field == nullptr) continue;
      any_field_ = true;
      if (field->role == DcgmField::Role::kFallback) input_.Assume(DescribeFallback(*field));
    }
  }

  // Returns why the row must be skipped, or nothing.
  std::string_view ReadRow(GpuRow& row) {
    if (header_.fields.empty()) return "row above the header";
    // pdsh puts a host's name there, and rows of several hosts must not pass for rounds of one.
    if (!Trim(row.stamp).empty() && !clock_.Stamped()) return "text before the row";
    JoinTexts(header_, row.cells);
    if (row.cells.size() != header_.fields.size()) return "wrong number of cells";
    if (torn_.IsTorn(lines_, row.cells.back(), row.index)) return "cut short";
    const auto time = clock_.TimeOf(row.stamp, lines_.LineNumber());
    if (!time && clock_.Timed()) return "no time";

    const bool has_model = header_.model && !io::IsMissingCell(row.cells[*header_.model]);
    Sample sample = rounds_.Begin(row.index, has_model ? row.cells[*header_.model] : "");
    SetTime(sample, time, sample.time);
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      const std::string_view cell = row.cells[column];
      if (header_.fields[column] == nullptr || cell.starts_with("<<<") || io::IsMissingCell(cell)) continue;
      const auto value = ParseCell(cell);
      if (!value) return "not a number";
      header_.fields[column]->Store(*value, sample);
    }
    input_.CountRecords();
    sink_.Add({&sample, 1});
    return {};
  }

  io::Input& input_;
  SampleSink& sink_;
  RoundClock clock_;
  DmonRounds rounds_;
  io::LineReader lines_;
  TornLineCheck torn_;
  DmonHeader header_;
  bool any_field_ = false;
};

bool Detect(std::string_view head, const io::ReadOptions& /*options*/) {
  return std::ranges::any_of(Split(head, '\n'), [](std::string_view line) { return ParseHeader(line).has_value(); });
}

void Read(io::Input& input, SampleSink& sink) { DcgmiReader(input, sink).Read(); }

}  // namespace

const Format kDcgmiDmon{"dcgmi-dmon", Detect, Read};

}  // namespace gputriage::sources
