#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "sources/inspection.h"
#include "sources/patterns.h"

namespace gputriage::sources {
namespace {

bool IsNcclTest(std::string_view head, const io::ReadOptions& /*options*/) {
  static const Pattern heading(R"(# +nThread \d+ +nGpus \d+ |# +size +count .*busbw)");
  return Contains(head, "#") && heading.Find(head);
}

class NcclTestReader {
 public:
  NcclTestReader(io::Input& input, std::vector<BandwidthRun>& runs) : input_(input), runs_(runs) {}

  void Take(std::string_view line) {
    static const Pattern rank(R"(# +Rank +\d+ .* on +(\S+) +device +\d+ +\[\S+\] +(.*))");
    static const Pattern wrong(R"(Out of bounds values *: *(\d+))");
    static const Pattern failure(R"(Test (?:NCCL|CUDA) failure .*|Test timeout.*)");
    if (Contains(line, "nThread ") || runs_.empty()) {
      if (runs_.empty() || runs_.back().ranks > 0 || !runs_.back().steps.empty())
        runs_.push_back({.file = input_.Name()});
    }
    BandwidthRun& run = runs_.back();
    if (const Groups member = rank.Find(line)) {
      ++run.ranks;
      run.model = Trim(member[2]);
      if (member[1] != "localhost" && std::ranges::count(run.hosts, member[1]) == 0) run.hosts.emplace_back(member[1]);
    } else if (const Groups count = wrong.Find(line)) {
      run.wrong_values = std::max(run.wrong_values, count.Number(1));
    } else if (const Groups abort = failure.Find(line)) {
      if (run.failure.empty()) run.failure = Trim(abort[0]);
      input_.CountRecords();
    } else if (Contains(line, "busbw") && Contains(line, "size")) {
      const std::vector<std::string_view> names = SplitWords(line.substr(line.find("size")));
      columns_.assign(names.begin(), names.end());
    } else if (!columns_.empty()) {
      TakeRow(line, run);
    }
  }

 private:
  // Launchers put a label such as "[0]" or "0: " before each piece that a rank prints, also within a line.
  static std::vector<std::string_view> CellsOf(std::string_view line) {
    std::vector<std::string_view> cells = SplitWords(line);
    for (std::string_view& cell : cells) cell = cell.ends_with(':') ? "" : cell.substr(0, cell.find('['));
    std::erase(cells, "");
    return cells;
  }

  // A shifted row would give a bandwidth as the count of wrong values.
  bool IsAligned(const std::vector<std::string_view>& cells, std::size_t blank) const {
    if (cells.size() > columns_.size() && io::ParseNumber(cells[columns_.size()])) return false;
    for (std::size_t i = 3; i < columns_.size(); ++i) {
      const std::string_view cell = cells[i - blank];
      if (columns_[i].ends_with("bw") && !io::ParseNumber(cell)) return false;
      if (columns_[i] == "#wrong" && !AllDigits(cell) && cell != "N/A" && !Contains(cell, "e+")) return false;
    }
    return true;
  }

  void TakeRow(std::string_view line, BandwidthRun& run) {
    const std::vector<std::string_view> cells = CellsOf(line);
    if (cells.size() < 3 || !AllDigits(cells[0]) || !AllDigits(cells[1])) return;
    // Collectives without a reduction may leave that column blank, and timestamps add cells at the end.
    const std::size_t blank = columns_.size() - std::min(columns_.size(), cells.size());
    if (blank > 1) return input_.Skip("a row of results is cut short", 0, line);
    if (!IsAligned(cells, blank)) return input_.Skip("a row of results is mixed with other output", 0, line);
    BandwidthRun::Step step{io::ParseNumber(cells[0]).value_or(0)};
    double algorithm_gb_per_s = 0;
    for (std::size_t i = 3; i < columns_.size(); ++i) {
      const double value = io::ParseNumber(cells[i - blank]).value_or(0);
      if (columns_[i] == "algbw") algorithm_gb_per_s = std::max(algorithm_gb_per_s, value);
      if (columns_[i] == "busbw") step.bus_gb_per_s = std::max(step.bus_gb_per_s, value);
      if (columns_[i] == "#wrong") run.wrong_values = std::max(run.wrong_values, value);
    }
    // Only an all-reduce moves more over the bus than its own size.
    run.is_all_reduce = step.bus_gb_per_s > 1.2 * algorithm_gb_per_s;
    run.steps.push_back(step);
    input_.CountRecords();
  }

  io::Input& input_;
  std::vector<BandwidthRun>& runs_;
  std::vector<std::string> columns_;
};

void ReadNcclTest(io::Input& input, Inspections& found) {
  NcclTestReader reader(input, found.bandwidth_runs);
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) reader.Take(line);
}

}  // namespace

const InspectionFormat kNcclTests{"nccl-tests", "collective_bandwidth", IsNcclTest, ReadNcclTest};

}  // namespace gputriage::sources
