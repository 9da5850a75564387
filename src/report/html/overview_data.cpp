#include "report/html/overview_data.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "base/text.h"
#include "report/html/blocks.h"
#include "report/html/page_data.h"

namespace gputriage::report::html {
namespace {

Value EncodePeriod(const std::optional<Interval>& when) {
  return when ? Value(Array{ToSeconds(when->from), ToSeconds(when->until)}) : Value();
}

Object EncodePointer(const Pointer& pointer) {
  return {{"finding", pointer.finding},
          {"label", Label(pointer.label)},
          {"text", Prose(pointer.text)},
          {"command", Printable(pointer.command)}};
}

char LineDigit(LedgerLine line) { return static_cast<char>('0' + static_cast<int>(line)); }

Array EncodeMark(const FleetMark& mark) {
  return {mark.time ? Value(*mark.time / kNsPerSecond) : Value(), mark.gpu, mark.standing, Label(mark.label),
          mark.finding};
}

Object EncodeNode(const FleetNode& node) {
  Array names;
  std::string mostly;
  for (const FleetGpu& gpu : node.gpus) {
    // The page knows the usual name by itself.
    const bool is_usual = gpu.name == fmt::format("GPU {}", names.size());
    names.push_back(!gpu.is_named ? Value() : is_usual ? Value(0) : Value(Label(gpu.name)));
    mostly += gpu.mostly ? LineDigit(*gpu.mostly) : '.';
  }
  return {{"name", Label(node.name)},
          {"rack", Label(node.rack)},
          {"gpus", std::move(names)},
          {"mostly", mostly},
          {"marks", ArrayOf(node.marks, EncodeMark)}};
}

// Lists only the jobs that its lanes use.
class LaneEncoder {
 public:
  explicit LaneEncoder(const FleetPicture& fleet)
      : fleet_(fleet), exponent_(fleet.whole ? std::min(0, RoundingExponent(0, fleet.whole->DurationS(), 1e4)) : 0) {}

  // A lane that is the same as the one before is null.
  Array Lanes(const FleetNode& node) {
    Array lanes;
    std::vector<std::string> previous;
    for (const FleetGpu& gpu : node.gpus) {
      std::vector<std::string> lane = Lane(gpu.phases);
      lanes.push_back(lane == previous ? Value() : Value(lane));
      previous = std::move(lane);
    }
    return lanes;
  }

  // Those that no earlier call gave.
  Array TakeJobs() { return std::exchange(new_jobs_, {}); }

 private:
  std::vector<std::string> Lane(const std::vector<Phase>& phases) {
    std::vector<double> edges;
    std::vector<double> jobs;
    std::string lines;
    for (const Phase& phase : phases) {
      edges.push_back(ToSeconds(phase.when.from));
      jobs.push_back(phase.run ? JobNumber(*phase.run) : std::nan(""));
      lines += LineDigit(phase.line);
    }
    if (!phases.empty()) edges.push_back(ToSeconds(phases.back().when.until));
    return {PackNumbers(edges, exponent_), lines, PackNumbers(jobs, 0)};
  }

  double JobNumber(std::uint32_t run) {
    const auto [entry, is_new] = numbers_.try_emplace(run, numbers_.size());
    if (is_new) new_jobs_.emplace_back(Array{Label(fleet_.jobs.at(run).id), Label(fleet_.jobs.at(run).about)});
    return static_cast<double>(entry->second);
  }

  const FleetPicture& fleet_;
  int exponent_;
  std::unordered_map<std::uint32_t, std::size_t> numbers_;
  Array new_jobs_;
};

}  // namespace

Object EncodeOverview(const Overview& overview, const std::string& unexamined) {
  return {{"headline", Prose(overview.headline)},
          {"unexamined", Prose(unexamined)},
          {"remarks", ArrayOf(overview.remarks, Prose)},
          {"period", EncodePeriod(overview.period)},
          {"ledger", Encode(overview.ledger, 0)},
          {"costInWords", Prose(overview.cost_in_words)},
          {"changesInWords", Prose(overview.changes_in_words)},
          {"changes", ArrayOf(overview.changes, EncodePointer)},
          {"actions", ArrayOf(overview.actions, EncodePointer)},
          {"leftOut", ArrayOf(overview.left_out, Prose)}};
}

Object EncodeFleet(const FleetPicture& fleet, std::size_t bytes, Array& notes) {
  Array nodes = TakeWhatFits(fleet.nodes.size(), bytes / 2, [&](std::size_t i) { return EncodeNode(fleet.nodes[i]); });
  LaneEncoder encoder(fleet);
  Array courses = TakeWhatFits(nodes.size(), bytes - PageJson(nodes).size(), [&](std::size_t i) {
    Array lanes = encoder.Lanes(fleet.nodes[i]);
    return Array{std::move(lanes), encoder.TakeJobs()};
  });
  for (const auto& [kept, picture] : {std::pair(nodes.size(), "map"), std::pair(courses.size(), "timeline")}) {
    if (kept == fleet.nodes.size()) continue;
    notes.emplace_back(fmt::format(
        "The {} has {} of {}, those with the gravest findings first. To see another, run gputriage diagnose "
        "on that node's logs alone.",
        picture, WithThousands(static_cast<double>(kept)), Count(fleet.nodes.size(), "node")));
  }
  Array lines;
  lines.reserve(kLedgerLineCount);
  for (std::size_t line = 0; line < kLedgerLineCount; ++line) lines.emplace_back(Name(static_cast<LedgerLine>(line)));
  return {{"whole", EncodePeriod(fleet.whole)}, {"step", fleet.step_s},      {"isMapped", fleet.is_mapped},
          {"lines", std::move(lines)},          {"nodes", std::move(nodes)}, {"courses", std::move(courses)}};
}

}  // namespace gputriage::report::html
