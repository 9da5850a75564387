#include "telemetry/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "stats/welch.h"

namespace gputriage::telemetry {
namespace {

using Number = std::optional<double>;

// Below this, a log's energy leaves out too much of the run, and mean power times duration is nearer the truth.
constexpr double kLeastCoverage = 0.95;

Number Product(Number a, Number b, double scale = 1) { return a && b ? Number(*a * *b * scale) : std::nullopt; }
Number Ratio(Number a, Number b, double scale = 1) { return a && b && *b > 0 ? Number(*a / *b * scale) : std::nullopt; }
Number FirstOf(Number a, Number b) { return a ? a : b; }

Number QuantityOf(const RunRow& row, Quantity quantity) {
  const auto get = [&](const std::string& key) {
    return row.metrics.contains(key) ? Number(row.metrics.at(key)) : std::nullopt;
  };
  const double hosts = std::max(1.0, get("host_count").value_or(1));
  const Number gpus_per_host = Ratio(get("gpu_count"), hosts);
  const Number gpu_w = FirstOf(Ratio(get("total_gpu_power_w"), hosts), Product(get("mean_gpu_power_w"), gpus_per_host));
  const auto energy_kwh = [&](const std::string& of, Number power_w) {
    const Number estimated = Product(power_w, get("duration_s"), hosts / kJoulesPerKwh);
    return get(of + "_energy_coverage").value_or(1) < kLeastCoverage ? estimated
                                                                     : FirstOf(get(of + "_energy_kwh"), estimated);
  };
  switch (quantity) {
    case Quantity::kDurationS:
      return get("duration_s");
    case Quantity::kGpuPowerW:
      return gpu_w;
    case Quantity::kNodePowerW:
      return get("mean_node_power_w");
    case Quantity::kNonGpuPowerW:
      return gpu_w && get("mean_node_power_w") ? Number(*get("mean_node_power_w") - *gpu_w) : std::nullopt;
    case Quantity::kGpuEnergyKwh:
      return energy_kwh("gpu", gpu_w);
    case Quantity::kNodeEnergyKwh:
      return energy_kwh("node", get("mean_node_power_w"));
    case Quantity::kTflopsPerGpu:
      return get("tflops_per_gpu");
    case Quantity::kSamplesPerS:
      return get("samples_per_s");
    case Quantity::kGflopsPerNodeW:
      // Without a GPU count the gain is still right, provided that the sides have the same number.
      return Ratio(Product(get("tflops_per_gpu"), gpus_per_host.value_or(1)), get("mean_node_power_w"), 1000);
    case Quantity::kGflopsPerGpuW:
      return Ratio(get("tflops_per_gpu"), FirstOf(Ratio(gpu_w, gpus_per_host), get("mean_gpu_power_w")), 1000);
    case Quantity::kMeanTempC:
      return get("mean_gpu_temp_c");
    case Quantity::kMaxTempC:
      return get("max_gpu_temp_c");
    case Quantity::kSpreadC:
      return get("mean_spread_c");
    case Quantity::kThrottledPct:
      return Product(get("throttled_thermal_share"), 100);
  }
  return std::nullopt;
}

std::vector<double> Repeats(const Side& side, Quantity quantity) {
  std::vector<double> values;
  for (const RunRow* row : side.rows) {
    if (const Number value = QuantityOf(*row, quantity)) values.push_back(*value);
  }
  return values;
}

Estimate Measure(const Figure& figure, const Pair& pair) {
  std::vector<double> before = Repeats(pair.baseline, figure.quantity);
  std::vector<double> after = Repeats(pair.other, figure.quantity);
  if (before.empty() || after.empty()) return {};
  if (figure.kind == Figure::Kind::kReduction)
    return {stats::Mean(before) - stats::Mean(after), stats::WelchInterval(before, after)};
  if (std::ranges::min(before) <= 0 || std::ranges::min(after) < 0) return {};
  const double sign = figure.kind == Figure::Kind::kGainPct ? 100 : -100;
  const double ratio = stats::Mean(after) / stats::Mean(before);
  Estimate estimate{sign * (ratio - 1)};
  if (std::ranges::min(after) == 0) return estimate;
  // A ratio's error is that of the difference of the logarithms.
  for (std::vector<double>* values : {&before, &after})
    std::ranges::transform(*values, values->begin(), [](double value) { return std::log(value); });
  if (const auto logs = stats::WelchInterval(after, before)) {
    const double factor = std::exp((logs->high - logs->low) / 2);
    const auto [low, high] = std::minmax({sign * (ratio / factor - 1), sign * (ratio * factor - 1)});
    estimate.interval = {low, high};
  }
  return estimate;
}

const std::string& LabelOf(const RunRow& row, const std::string& label, std::string_view flag) {
  std::vector<std::string> known;
  for (const auto& [name, value] : row.labels) {
    if (EqualsIgnoreCase(name, label)) return value;
    known.push_back(name);
  }
  throw UsageError(fmt::format("{}: the run {} has no label {}. {}", flag, Quoted(row.name), Quoted(label),
                               known.empty() ? "Labels come from --runs, --label-pattern or record --label."
                                             : "It has " + ListSome(known, 8) + "."));
}

void NameSides(const RunTable& table, const ComparisonDesign& design, Comparison& comparison) {
  std::vector<std::string> values;
  for (const RunRow& row : table.rows) {
    const std::string& value = LabelOf(row, design.by, "--by");
    if (std::ranges::none_of(values, [&](const std::string& seen) { return EqualsIgnoreCase(seen, value); }))
      values.push_back(value);
  }
  if (values.size() != 2)
    throw UsageError(
        fmt::format("--by {} must split the runs into two sides, but they are {}.", design.by, ListSome(values, 8)));
  if (EqualsIgnoreCase(values[1], design.baseline)) std::swap(values[0], values[1]);
  if (!EqualsIgnoreCase(values[0], design.baseline))
    throw UsageError(fmt::format("--baseline must be {} or {}.", values[0], values[1]));
  comparison.baseline_name = values[0];
  comparison.other_name = values[1];
}

void PairByLabels(const RunTable& table, const ComparisonDesign& design, Comparison& comparison) {
  NameSides(table, design, comparison);
  for (const RunRow& row : table.rows) {
    std::vector<std::string> parts;
    parts.reserve(design.pair_by.size());
    for (const std::string& label : design.pair_by) parts.push_back(LabelOf(row, label, "--pair"));
    const std::string name = parts.empty() ? "all runs" : Join(parts, ", ");
    const auto found =
        std::ranges::find_if(comparison.pairs, [&](const Pair& pair) { return EqualsIgnoreCase(pair.name, name); });
    Pair& pair = found != comparison.pairs.end() ? *found : comparison.pairs.emplace_back(Pair{.name = name});
    (EqualsIgnoreCase(LabelOf(row, design.by, "--by"), comparison.baseline_name) ? pair.baseline : pair.other)
        .rows.push_back(&row);
  }
  std::erase_if(comparison.pairs, [&](const Pair& pair) {
    const bool lone = pair.baseline.rows.empty() || pair.other.rows.empty();
    if (lone) comparison.unpaired.push_back(pair.name);
    return lone;
  });
  if (comparison.pairs.empty()) throw UsageError("--pair: no workload was run on both sides.");
}

}  // namespace

const Estimate& EstimateOf(const Estimates& estimates, std::string_view key) {
  return estimates.at(static_cast<std::size_t>(std::ranges::find(kFigures, key, &Figure::key) - kFigures.begin()));
}

Comparison CompareRuns(const RunTable& table, const ComparisonDesign& design) {
  Comparison comparison;
  if (!design.by.empty()) {
    PairByLabels(table, design, comparison);
  } else if (table.rows.size() == 2) {
    comparison = {.baseline_name = table.rows[0].name, .other_name = table.rows[1].name};
    comparison.pairs = {
        {.name = comparison.other_name, .baseline = {{table.rows.data()}}, .other = {{&table.rows[1]}}}};
  } else {
    throw UsageError(fmt::format("compare needs two different runs, or --by and --baseline; there {} {}.",
                                 table.rows.size() == 1 ? "is" : "are", table.rows.size()));
  }
  for (Pair& pair : comparison.pairs) {
    for (Side* side : {&pair.baseline, &pair.other}) {
      for (std::size_t i = 0; i < kQuantityCount; ++i) {
        const std::vector<double> values = Repeats(*side, static_cast<Quantity>(i));
        if (!values.empty()) side->means[i] = stats::Mean(values);
      }
    }
    std::ranges::transform(kFigures, pair.estimates.begin(),
                           [&](const Figure& figure) { return Measure(figure, pair); });
  }
  for (std::size_t i = 0; i < kFigures.size(); ++i) {
    std::vector<double> values;
    for (const Pair& pair : comparison.pairs) {
      if (!pair.estimates[i].value) continue;
      values.push_back(*pair.estimates[i].value);
      comparison.mean[i] = pair.estimates[i];
    }
    if (values.size() > 1) comparison.mean[i] = {stats::Mean(values), stats::MeanInterval(values)};
  }
  return comparison;
}

}  // namespace gputriage::telemetry
