#include "sources/csv/csv_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <limits>
#include <map>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "io/line_reader.h"
#include "sources/csv/gpu_cycle.h"
#include "sources/cut_number.h"

namespace gputriage::sources {
namespace {

constexpr DeviceId kUnresolved = std::numeric_limits<DeviceId>::max();
constexpr unsigned kEmpty = 1;
constexpr unsigned kFilled = 2;

// One block on its way through the pipeline.
struct Slot {
  explicit Slot(const TablePlan& plan) : parser(plan) {}

  // Where one host follows another, a block has few names, and those before it will not come again.
  bool HasPassedItsNames() const {
    constexpr std::size_t kFewNames = 256;
    constexpr std::size_t kRowsForEachName = 32;
    if (devices.size() < kFewNames || parsed->rows.empty()) return false;
    const auto [first, last] = std::ranges::minmax(parsed->rows, {}, &ParsedRow::name);
    return kRowsForEachName * (last.name - first.name) < parsed->rows.size();
  }

  void Parse(bool keep_names) {
    if (!keep_names || HasPassedItsNames()) {
      parser.ForgetNames();
      devices.clear();
    }
    parsed = &parser.Parse(text.text, lines_to_pass);
  }

  io::TextBlock text;
  std::uint64_t lines_to_pass = 0;
  RowParser parser;
  ParsedBlock* parsed = nullptr;
  std::vector<DeviceId> devices;  // for each of the parser's names, one for each group
};

// Does the part of reading that needs the rows in order.
class BlockCollector {
 public:
  BlockCollector(io::Input& input, const TablePlan& plan, std::string_view head, SampleSink& sink)
      : input_(input), plan_(plan), sink_(sink) {
    const ColumnGroup& first = plan.roles.groups.front();
    if (!first.of_node && !first.gpu && !plan.roles.NamesGpu()) cycle_.emplace(input, plan, head);
    may_join_hosts_ =
        plan.time_style == TimeStyle::kDated && std::ranges::none_of(plan.roles.names, [](const PlannedColumn& column) {
          return column.meaning.role == Role::kHost || column.meaning.role == Role::kUuid;
        });
  }

  void Collect(Slot& slot) {
    ParsedBlock& block = *slot.parsed;
    for (const DamagedRow& row : block.damaged) Report(row);
    if (block.left_out_last_number) input_.Warn(std::string(kLastNumberLeftOut));
    AssignDevices(slot);
    if (may_join_hosts_) WatchForAnotherHost(block);
    if (cycle_) AssignTurns(slot);
    after_header_ = block.ends_after_header;
    if (plan_.time_style == TimeStyle::kTimeOfDay) CountMidnights(block.samples);
    for (const Sample& sample : block.samples) metrics_seen_ |= sample.present;
    sink_.Add(block.samples);
    input_.CountRecords(block.rows.size());
    lines_before_ += block.lines;
    for (std::size_t i = 0; i < kMetricCount; ++i) missing_cells_[i] += block.missing_cells[i];
  }

  void ReportMissingCells() {
    for (std::size_t i = 0; i < kMetricCount; ++i) {
      if (missing_cells_[i] == 0 || (metrics_seen_ >> i & 1U) == 0) continue;
      input_.Assume(
          fmt::format("Left out as missing: {} of {}.", Count(missing_cells_[i], "cell"), kMetricInfo[i].name));
    }
  }

 private:
  void Report(const DamagedRow& row) {
    if (row.is_other_header) {
      input_.Fail(lines_before_ + row.line, "the columns change here", row.text, "Split the file at this line.");
    }
    input_.Skip(row.reason, lines_before_ + row.line, row.text);
  }

  void AssignDevices(Slot& slot) {
    const std::vector<ColumnGroup>& groups = plan_.roles.groups;
    Sample* sample = slot.parsed->samples.data();
    for (const ParsedRow& row : slot.parsed->rows) {
      const std::size_t first = row.name * groups.size();
      if (slot.devices.size() <= first) slot.devices.resize(first + groups.size(), kUnresolved);
      for (std::size_t i = 0; i < groups.size(); ++i, ++sample) {
        if (cycle_ && i == 0) continue;
        DeviceId& device = slot.devices[first + i];
        if (device == kUnresolved) device = Resolve(slot.parser.Name(row.name), groups[i].of_node, groups[i].gpu);
        sample->device = device;
      }
    }
  }

  void WatchForAnotherHost(const ParsedBlock& block) {
    const std::size_t groups = plan_.roles.groups.size();
    for (std::size_t i = 0; i < block.rows.size(); ++i) {
      if (!block.rows[i].after_header && (i > 0 || !after_header_)) continue;
      if (block.samples[i * groups].time >= (i > 0 ? block.samples[(i - 1) * groups].time : previous_time_)) continue;
      input_.Warn(
          "Time goes back at a repeated header, and no column names the host. All rows are taken as one "
          "machine's: if they are of several, give each its own file.");
    }
    if (!block.samples.empty()) previous_time_ = block.samples.back().time;
  }

  // A spreadsheet saves a merged cell in its first row only.
  void WatchForEmptyNames(const RowName& name) {
    host_cells_ |= name.host.empty() ? kEmpty : kFilled;
    gpu_cells_ |= !name.gpu.index && name.gpu.uuid.empty() && name.gpu.pci.empty() ? kEmpty : kFilled;
    if (host_cells_ != (kEmpty | kFilled) && gpu_cells_ != (kEmpty | kFilled)) return;
    input_.Warn(
        "Only some rows name their host or GPU, as after merged cells. The others count as one more host or GPU: "
        "fill every row.");
  }

  DeviceId Resolve(const RowName& name, bool of_node, std::optional<int> index) {
    if (!of_node && !plan_.roles.tidy_version) WatchForEmptyNames(name);
    if (of_node) return sink_.Node(name.host);
    return sink_.Gpu(name.host, index ? GpuIdentity{.index = index, .model = name.gpu.model} : name.gpu);
  }

  void AssignTurns(Slot& slot) {
    ParsedBlock& block = *slot.parsed;
    auto damaged = block.damaged.begin();
    const auto pass_damaged = [&](std::size_t rows_before) {
      for (; damaged != block.damaged.end() && damaged->rows_before <= rows_before; ++damaged) {
        if (damaged->holds_a_turn) cycle_->PassTurn();
      }
    };
    for (std::size_t i = 0; i < block.rows.size(); ++i) {
      pass_damaged(i);
      Sample& sample = block.samples[i * plan_.roles.groups.size()];
      const int gpu = cycle_->NextGpu(sample.time, block.rows[i].after_header || (i == 0 && after_header_));
      const RowName& name = slot.parser.Name(block.rows[i].name);
      std::vector<DeviceId>& devices = turn_devices_[name.host];
      if (devices.size() <= static_cast<std::size_t>(gpu)) devices.resize(gpu + 1, kUnresolved);
      if (devices[gpu] == kUnresolved) devices[gpu] = Resolve(name, false, gpu);
      sample.device = devices[gpu];
    }
    pass_damaged(block.rows.size());
  }

  void CountMidnights(std::span<Sample> samples) {
    for (Sample& sample : samples) {
      if (sample.time + midnight_ns_ < previous_time_ - kNsPerDay / 2) midnight_ns_ += kNsPerDay;
      previous_time_ = sample.time += midnight_ns_;
    }
  }

  io::Input& input_;
  const TablePlan& plan_;
  SampleSink& sink_;
  std::optional<GpuCycle> cycle_;
  std::map<std::string, std::vector<DeviceId>> turn_devices_;
  bool after_header_ = false;
  bool may_join_hosts_ = false;
  unsigned host_cells_ = 0;  // kEmpty and kFilled, as far as seen
  unsigned gpu_cells_ = 0;
  TimeNs midnight_ns_ = 0;
  TimeNs previous_time_ = 0;
  std::uint64_t lines_before_ = 0;
  MetricSet metrics_seen_ = 0;
  std::array<std::uint64_t, kMetricCount> missing_cells_{};
};

}  // namespace

void ReadTelemetryCsv(io::Input& input, SampleSink& sink) {
  const std::string head = input.Head();
  const TablePlan plan = PlanTable(input, head);
  BlockCollector collector(input, plan, head, sink);

  // The stage that reads runs beside the one that collects, so it keeps its own account.
  io::Input reading(input.Name(), input.Path(), input.Options());
  io::BlockReader blocks(reading, Contains(head, "\""));
  // Collecting is about a third of the work and cannot be shared, so more blocks in flight would only cost memory.
  constexpr std::size_t kMostSlots = 8;
  std::deque<Slot> slots;
  while (slots.size() < std::min(2 * ThreadCount(), kMostSlots)) slots.emplace_back(plan);
  std::uint64_t lines_to_pass = plan.layout.header_line;
  const bool keep_names = sink.ExpectsNamesAgain();
  OrderedPipeline(
      slots.size(),
      [&](std::size_t i) {
        slots[i].lines_to_pass = std::exchange(lines_to_pass, 0);
        return blocks.Next(slots[i].text);
      },
      [&](std::size_t i) { slots[i].Parse(keep_names); }, [&](std::size_t i) { collector.Collect(slots[i]); });

  for (const std::string& warning : reading.Warnings()) input.Warn(warning);
  collector.ReportMissingCells();
}

}  // namespace gputriage::sources
