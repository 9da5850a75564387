#include "views/summary_text.h"

#include <fmt/core.h>

#include <utility>

#include "base/text.h"

namespace gputriage::views {
namespace {

using telemetry::Energy;
using telemetry::EnergyMethod;
using telemetry::GpuFigures;
using telemetry::RunSummary;
using telemetry::Throttle;

std::string FormatPower(double power_w) {
  return power_w < 10'000 ? WithThousands(power_w) + " W" : WithThousands(power_w / 1000, 1) + " kW";
}

std::string FormatEnergy(double joules) {
  const double kwh = joules / kJoulesPerKwh;
  return kwh < 100 ? fmt::format("{:.3g} kWh", kwh) : WithThousands(kwh) + " kWh";
}

std::string DescribeEnergy(const Energy& energy, std::optional<double> coverage) {
  std::string text = FormatEnergy(energy.joules);
  if (energy.method == EnergyMethod::kCounter) text += ", from the energy counter";
  if (energy.method == EnergyMethod::kTrapezoid) text += ", from power readings by the trapezoid rule";
  if (energy.method == EnergyMethod::kMixed) text += ", partly from counters and partly by the trapezoid rule";
  if (energy.method == EnergyMethod::kStated) text += ", as stated for the whole run";
  if (energy.counter_resets > 0) text += fmt::format(" ({})", Count(energy.counter_resets, "reset"));
  if (coverage) text += fmt::format(", covering {:.{}f}% of the time", *coverage * 100, *coverage < 0.9995 ? 1 : 0);
  if (const double in_gaps_j = energy.in_gaps_j.value_or(0); in_gaps_j > 0) {
    text += fmt::format(". The counter gained another {} during gaps in the log", FormatEnergy(in_gaps_j));
  }
  return text + ".";
}

std::string GpuEnergy(const GpuFigures& figures) {
  if (figures.energy) return "GPU energy: " + DescribeEnergy(*figures.energy, figures.energy_coverage);
  if (figures.samples == 0) return "";
  if (!figures.duration_s) return "Duration and energy are unknown, as the log has no times. Give --interval for them.";
  return figures.mean_power_w ? "Energy is unknown: it takes two readings in a row." : "";
}

std::string NodePower(const RunSummary& run) {
  std::string text;
  if (run.node.mean_power_w) {
    text = fmt::format("Node power: {} on average", FormatPower(*run.node.mean_power_w));
    if (run.hosts.size() > 1) text += fmt::format(" per node, on {} of {}", run.node.metered_count, run.hosts.size());
    text += ". ";
  }
  if (run.figures.samples == 0 && run.node.mean_inlet_temp_c)
    text += fmt::format("Inlet air: {:.1f} °C. ", *run.node.mean_inlet_temp_c);
  if (run.node.energy) text += "Node energy: " + DescribeEnergy(*run.node.energy, run.node.energy_coverage);
  return std::string(Trim(text));
}

std::string Throttling(const GpuFigures& figures) {
  std::vector<std::string> parts;
  for (const auto& [why, words] :
       {std::pair(Throttle::kThermal, "heat"), std::pair(Throttle::kHardware, "hardware slowdown"),
        std::pair(Throttle::kPowerCap, "the power cap")}) {
    const auto& time = figures.Throttled(why);
    if (!time || time->share <= 0) continue;
    parts.push_back(time->share < 0.001 ? fmt::format("under 0.1% by {}", words)
                                        : fmt::format("{:.1f}% by {}", time->share * 100, words));
  }
  return parts.empty() ? "" : fmt::format("GPU time throttled: {}.", Join(parts, ", "));
}

std::string Work(const RunFacts& facts) {
  std::vector<std::string> parts;
  if (facts.flops) parts.push_back(fmt::format("{:.3g} FLOPs", *facts.flops));
  if (facts.samples) parts.push_back(WithThousands(*facts.samples) + " samples");
  if (facts.tokens) parts.push_back(WithThousands(*facts.tokens) + " tokens");
  return Join(parts, ", ");
}

std::string Throughput(const RunSummary& run) {
  const auto rate = [](double value) { return value < 100 ? fmt::format("{:.3g}", value) : WithThousands(value); };
  std::vector<std::string> parts;
  if (run.tflops_per_gpu) {
    const bool derived = run.tflops_source == telemetry::Source::kDerived;
    parts.push_back(rate(*run.tflops_per_gpu) + " TFLOP/s per GPU" + (derived ? " (work / duration / GPUs)" : ""));
  }
  if (run.samples_per_s) parts.push_back(rate(*run.samples_per_s) + " samples/s");
  return Join(parts, ", ");
}

std::string StatedEstimates(const RunFacts& facts) {
  std::vector<std::string> parts;
  if (facts.host_energy_kwh)
    parts.push_back(FormatEnergy(*facts.host_energy_kwh * kJoulesPerKwh) + " for GPUs, CPUs and memory");
  if (facts.co2_kg) parts.push_back(fmt::format("{:.3g} kg of CO2", *facts.co2_kg));
  return Join(parts, ", ");
}

std::string IdlePower(const RunFacts& facts) {
  std::vector<std::string> parts;
  if (facts.idle_gpu_power_w) parts.push_back(FormatPower(*facts.idle_gpu_power_w) + " per GPU");
  if (facts.idle_node_power_w) parts.push_back(FormatPower(*facts.idle_node_power_w) + " for the node");
  return Join(parts, ", ");
}

std::string KeysAndValues(const std::map<std::string, std::string>& texts) {
  std::vector<std::string> parts;
  parts.reserve(texts.size());
  for (const auto& [key, text] : texts) parts.push_back(Printable(fmt::format("{}={}", key, text)));
  return Join(parts, ", ");
}

}  // namespace

std::string Scope(const RunSummary& run) {
  std::string text = run.hosts.size() == 1 ? run.hosts.front().host : Count(run.hosts.size(), "host");
  if (run.figures.gpu_count > 0) {
    const std::string gpus = Count(run.figures.gpu_count, "GPU");
    text = run.gpu_count_source == telemetry::Source::kSampled ? fmt::format("{} on {}", gpus, text) : gpus;
  } else if (run.hosts.empty()) {
    text = "A run";
  }
  if (const double duration_s = run.figures.duration_s.value_or(0); duration_s > 0) {
    return fmt::format("{} over {}{}", text, FormatDuration(duration_s),
                       run.duration_source == telemetry::Source::kStated ? " (as stated)" : "");
  }
  return text;
}

std::string PowerAndHeat(const RunSummary& run) {
  const GpuFigures& figures = run.figures;
  const bool is_one = figures.gpu_count == 1;
  std::vector<std::string> parts;
  if (figures.mean_power_w && figures.total_power_w) {
    parts.push_back(is_one ? fmt::format("drew {} on average", FormatPower(*figures.mean_power_w))
                           : fmt::format("drew {} each on average ({} in all)", FormatPower(*figures.mean_power_w),
                                         FormatPower(*figures.total_power_w)));
  } else if (figures.total_power_w) {
    parts.push_back(fmt::format("drew {} in all on average", FormatPower(*figures.total_power_w)));
  }
  if (!parts.empty() && run.power_source == telemetry::Source::kDerived) parts.back() += " by the stated energy";
  if (figures.mean_temp_c && figures.max_temp_c) {
    parts.push_back(
        fmt::format("ran at {:.0f} °C, with a peak of {:.0f} °C", *figures.mean_temp_c, *figures.max_temp_c));
  }
  return parts.empty() ? "" : fmt::format("The {} {}.", is_one ? "GPU" : "GPUs", Join(parts, " and "));
}

std::vector<std::string> EnergyAndThrottling(const RunSummary& run) {
  std::vector<std::string> sentences = {GpuEnergy(run.figures), NodePower(run), Throttling(run.figures)};
  std::erase(sentences, "");
  return sentences;
}

std::vector<std::string> StatedFacts(const RunSummary& run) {
  const RunFacts& facts = run.facts;
  std::vector<std::string> sentences;
  for (const auto& [title, text] :
       {std::pair("Work", Work(facts)), std::pair("Throughput", Throughput(run)),
        std::pair("Estimated by the logging tool", StatedEstimates(facts)), std::pair("Idle power", IdlePower(facts)),
        std::pair("Labels", KeysAndValues(facts.labels)), std::pair("Setup", KeysAndValues(facts.setup))}) {
    if (!text.empty()) sentences.push_back(fmt::format("{}: {}.", title, text));
  }
  return sentences;
}

}  // namespace gputriage::views
