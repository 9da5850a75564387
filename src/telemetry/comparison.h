#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "stats/descriptive.h"
#include "telemetry/run_table.h"

namespace gputriage::telemetry {

// What is compared. Power is per node, and energy is for the whole run.
enum class Quantity {
  kDurationS,
  kGpuPowerW,
  kNodePowerW,
  kNonGpuPowerW,
  kGpuEnergyKwh,
  kNodeEnergyKwh,
  kTflopsPerGpu,
  kSamplesPerS,
  kGflopsPerNodeW,
  kGflopsPerGpuW,
  kMeanTempC,
  kMaxTempC,
  kSpreadC,
  kThrottledPct,
};
inline constexpr std::size_t kQuantityCount = static_cast<std::size_t>(Quantity::kThrottledPct) + 1;

// One way of setting the other side against the baseline. Positive is better.
struct Figure {
  enum class Kind { kReduction, kReductionPct, kGainPct };

  std::string_view key;
  Quantity quantity;
  Kind kind;
};

inline constexpr auto kFigures = std::to_array<Figure>({
    {"duration_reduction_pct", Quantity::kDurationS, Figure::Kind::kReductionPct},
    {"gpu_power_reduction_w", Quantity::kGpuPowerW, Figure::Kind::kReduction},
    {"node_power_reduction_w", Quantity::kNodePowerW, Figure::Kind::kReduction},
    {"node_power_reduction_pct", Quantity::kNodePowerW, Figure::Kind::kReductionPct},
    {"non_gpu_power_reduction_w", Quantity::kNonGpuPowerW, Figure::Kind::kReduction},
    {"gpu_energy_reduction_pct", Quantity::kGpuEnergyKwh, Figure::Kind::kReductionPct},
    {"node_energy_reduction_pct", Quantity::kNodeEnergyKwh, Figure::Kind::kReductionPct},
    {"flops_gain_pct", Quantity::kTflopsPerGpu, Figure::Kind::kGainPct},
    {"samples_per_s_gain_pct", Quantity::kSamplesPerS, Figure::Kind::kGainPct},
    {"flops_per_watt_gain_pct", Quantity::kGflopsPerNodeW, Figure::Kind::kGainPct},
    {"flops_per_gpu_watt_gain_pct", Quantity::kGflopsPerGpuW, Figure::Kind::kGainPct},
    {"mean_temp_reduction_c", Quantity::kMeanTempC, Figure::Kind::kReduction},
    {"max_temp_reduction_c", Quantity::kMaxTempC, Figure::Kind::kReduction},
    {"spread_reduction_c", Quantity::kSpreadC, Figure::Kind::kReduction},
    {"throttled_reduction_pct", Quantity::kThrottledPct, Figure::Kind::kReduction},
});

struct Estimate {
  std::optional<double> value;
  std::optional<stats::Interval> interval;  // from repeats or from pairs, never from a run's own samples
};
using Estimates = std::array<Estimate, kFigures.size()>;
const Estimate& EstimateOf(const Estimates& estimates, std::string_view key);

// The repeats of one workload on one side.
struct Side {
  std::vector<const RunRow*> rows;
  std::array<std::optional<double>, kQuantityCount> means;

  const std::optional<double>& operator[](Quantity quantity) const { return means[static_cast<std::size_t>(quantity)]; }
};

struct Pair {
  std::string name;
  Side baseline;
  Side other;
  Estimates estimates;
};

struct Comparison {
  std::string baseline_name;
  std::string other_name;
  std::vector<Pair> pairs;  // in the order of the table
  Estimates mean;           // each pair counts once
  std::vector<std::string> unpaired;
};

struct ComparisonDesign {
  std::string
      by;  // the label that tells the sides apart; empty: the first row is the baseline and the second the other
  std::string baseline;
  std::vector<std::string> pair_by;
};

// Points into `table`. Throws UsageError when the labels do not make two sides.
Comparison CompareRuns(const RunTable& table, const ComparisonDesign& design);

// Sentences on what else differs between the sides.
std::vector<std::string> FindConfounders(const Comparison& comparison, const RunTable& table);

}  // namespace gputriage::telemetry
