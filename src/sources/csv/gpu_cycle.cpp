#include "sources/csv/gpu_cycle.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "io/number.h"

namespace gputriage::sources {
namespace {

constexpr int kMostGpus = 16;

// The first rows of the first host.
struct Opening {
  std::vector<Sample> samples;
  std::vector<std::size_t> header_rows;
  bool whole_file = false;
};

Opening ReadOpening(const TablePlan& plan, std::string_view head) {
  Opening opening{.whole_file = head.size() < io::kProbeBytes};
  RowParser parser(plan);
  const ParsedBlock& block = parser.Parse(head, plan.layout.header_line);
  for (std::size_t i = 0; i < block.rows.size(); ++i) {
    if (parser.Name(block.rows[i].name).host != parser.Name(block.rows[0].name).host) continue;
    if (block.rows[i].after_header) opening.header_rows.push_back(opening.samples.size());
    opening.samples.push_back(block.samples[i * plan.roles.groups.size()]);
  }
  return opening;
}

// The size that nearly all rounds share, given the rows at which they start.
std::optional<int> UsualRoundSize(const std::vector<std::size_t>& starts) {
  std::map<std::size_t, std::size_t> counts;
  for (std::size_t i = 0; i < starts.size(); ++i) ++counts[starts[i] - (i == 0 ? 0 : starts[i - 1])];
  for (const auto& [size, count] : counts) {
    if (size > 0 && size <= kMostGpus && 5 * count >= 4 * starts.size()) return static_cast<int>(size);
  }
  return std::nullopt;
}

// Mean change of a reading between rows that are `lag` apart.
double Roughness(const std::vector<Sample>& samples, Metric metric, std::size_t lag) {
  double sum = 0;
  double count = 0;
  for (std::size_t i = lag; i < samples.size(); ++i) {
    if (!samples[i].Has(metric) || !samples[i - lag].Has(metric)) continue;
    sum += std::abs(samples[i].Get(metric) - samples[i - lag].Get(metric));
    ++count;
  }
  return count > 0 ? sum / count : 0;
}

// One chip's temperature moves slowly. Rows that jump about, yet agree with those a few rows back, are several chips.
std::optional<int> CycleInTemperatures(const std::vector<Sample>& samples) {
  const double adjacent_c = Roughness(samples, Metric::kTempC, 1);
  if (adjacent_c < 0.5) return std::nullopt;
  std::optional<int> best;
  double best_c = 0.5 * adjacent_c;
  for (std::size_t lag = 2; lag <= kMostGpus && 2 * lag <= samples.size(); ++lag) {
    const double change_c = Roughness(samples, Metric::kTempC, lag);
    if (change_c >= best_c) continue;
    best = static_cast<int>(lag);
    best_c = 0.7 * change_c;  // a multiple of the cycle fits as well as the cycle itself
  }
  return best;
}

struct TimeCycle {
  int gpus = 1;
  TimeNs pause_ns = 0;
};

// Rows of one round are close in time, and a pause follows.
std::optional<TimeCycle> CycleInTimes(const Opening& opening) {
  const auto& samples = opening.samples;
  if (samples.size() < 2 || samples[0].time_kind == TimeKind::kNone) return std::nullopt;
  std::vector<TimeNs> steps;
  for (std::size_t i = 1; i < samples.size(); ++i) steps.push_back(samples[i].time - samples[i - 1].time);
  std::vector<TimeNs> sorted = steps;
  std::sort(sorted.rbegin(), sorted.rend());
  const TimeNs pause_ns = sorted[sorted.size() / (std::size_t{2} * kMostGpus)];
  constexpr TimeNs kOneCallNs = 5'000'000;
  if (sorted[0] <= kOneCallNs && opening.whole_file && samples.size() <= kMostGpus) {
    return TimeCycle{static_cast<int>(samples.size()), kNsPerSecond};
  }
  std::vector<std::size_t> starts;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i] > pause_ns / 4) starts.push_back(i + 1);
  }
  const auto size = starts.size() > 1 || sorted.back() <= kOneCallNs ? UsualRoundSize(starts) : std::nullopt;
  return size ? std::optional(TimeCycle{*size, pause_ns}) : std::nullopt;
}

std::optional<int> StatedCount(const TablePlan& plan, std::string_view head) {
  if (!plan.roles.gpu_count || !plan.roles.from_nvidia_smi) return std::nullopt;
  for (io::RowScanner row(head, plan.layout.dialect); row.Next();) {
    const auto count =
        row.Cells().size() == plan.width ? io::ParseInteger(row.Cells()[plan.roles.gpu_count->position]) : 0;
    if (count > 0 && count <= kMostGpus) return static_cast<int>(*count);
  }
  return std::nullopt;
}

}  // namespace

GpuCycle::GpuCycle(io::Input& input, const TablePlan& plan, std::string_view head) {
  const Opening opening = ReadOpening(plan, head);
  const auto by_time = CycleInTimes(opening);
  const auto by_temperature = CycleInTemperatures(opening.samples);
  std::optional<int> gpus = input.Options().gpus_per_host;
  if (!gpus) gpus = StatedCount(plan, head);
  if (!gpus && by_time) {
    const bool whole_seconds = std::all_of(opening.samples.begin(), opening.samples.end(),
                                           [](const Sample& sample) { return sample.time % kNsPerSecond == 0; });
    if (by_time->gpus > 1 && whole_seconds && by_time->pause_ns == kNsPerSecond && !by_temperature &&
        opening.samples.size() > static_cast<std::size_t>(by_time->gpus)) {
      input.Fail(0, fmt::format("no column names the GPU, and each second has {} rows", by_time->gpus), "",
                 fmt::format("Give --gpus-per-host {} if each is a GPU, or 1 if one GPU was sampled that often.",
                             by_time->gpus));
    }
    gpus = by_time->gpus > 1 ? by_time->gpus : by_temperature.value_or(1);
  }
  if (!gpus) gpus = by_temperature;
  if (!gpus) gpus = UsualRoundSize(opening.header_rows);
  gpus_ = gpus.value_or(1);
  if (by_time && by_time->gpus == gpus_) round_break_ns_ = by_time->pause_ns / 4;
  input.Assume(gpus_ == 1 ? "No column names the GPU, so every row is taken to be GPU 0 (--gpus-per-host)."
                          : fmt::format("No column names the GPU, so the rows are taken to cycle through {} GPUs "
                                        "(--gpus-per-host).",
                                        gpus_));
}

int GpuCycle::NextGpu(TimeNs time, bool after_header) {
  if (after_header || (round_break_ns_ && turn_ > 1 && time - previous_time_ > *round_break_ns_)) turn_ = 0;
  previous_time_ = time;
  turn_ %= gpus_;
  return turn_++;
}

}  // namespace gputriage::sources
