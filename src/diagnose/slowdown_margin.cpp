#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "diagnose/checks.h"
#include "diagnose/wording.h"
#include "telemetry/slowdown_point.h"

namespace gputriage::diagnose {
namespace {


constexpr double kLeastS = 60;
constexpr double kLeastReadings = 5;
constexpr double kLastingShare = 0.05;
constexpr double kLongS = 1800;

double ShareAtOrAbove(const GpuFacts& gpu, double temp_c) {
  const telemetry::TempHistogram& histogram = gpu.device->temp_histogram;
  const double from = std::round(temp_c * telemetry::TempHistogram::kStepsPerDegree) - histogram.first_step;
  double above = 0;
  for (std::size_t i = 0; i < histogram.counts.size(); ++i) {
    if (static_cast<double>(i) >= from) above += static_cast<double>(histogram.counts[i]);
  }
  return above / static_cast<double>(gpu[Metric::kTempC].count);
}

bool IsLasting(const telemetry::Series& temp, double share) {
  const double readings = share * static_cast<double>(temp.count);
  const double duration_s = temp.intervals.empty() ? readings : share * temp.Covered().duration_s;
  return readings >= kLeastReadings && duration_s >= kLeastS && (share >= kLastingShare || duration_s >= kLongS);
}

Verdict Examine(const GpuFacts& gpu) {
  const telemetry::Series& temp = gpu[Metric::kTempC];
  const std::optional<telemetry::SlowdownPoint> point = telemetry::SlowdownPointOf(*gpu.device);
  if (temp.Empty() || !point) return {};
  const bool examined = IsLasting(temp, 1);
  const double near_c = point->temp_c - telemetry::kThinMarginC;
  const double share = ShareAtOrAbove(gpu, near_c);
  const double least_margin_c = gpu[Metric::kTempMarginC].Min().value_or(point->temp_c - temp.max);
  if (share <= 0 || least_margin_c > telemetry::kThinMarginC) return {examined, std::nullopt};

  // A threshold that fits no particular model must be reached, not only approached.
  const bool is_generic = point->source == telemetry::SlowdownPoint::Source::kGeneric;
  const bool is_lasting = IsLasting(temp, is_generic ? ShareAtOrAbove(gpu, point->temp_c) : share);
  const std::string how_close = least_margin_c > 0 ? fmt::format("{:.0f} °C short of", least_margin_c) : "at or past";
  Finding finding = FindingOn(gpu, "low_thermal_margin", is_lasting ? Severity::kWarning : Severity::kInfo,
                              fmt::format("reached {:.0f} °C, {} its {}slowdown point", temp.max, how_close,
                                          point->IsAssumed() ? "assumed " : ""));
  finding.cause = "heat";
  finding.evidence = {point->Describe(), fmt::format("It was at {:.0f} °C or more in {:.0f} of {} readings.", near_c,
                                                     share * static_cast<double>(temp.count), temp.count)};
  finding.action = is_lasting
                       ? "Check this GPU's cooling before a warmer day or a heavier job throttles it."
                       : "This is too little to act on. See whether it lasts, and read the GPU's own thresholds.";
  finding.action += QueryLine(finding.gpu, "TEMPERATURE");
  SetSeenWhere(finding, gpu, [near_c](const telemetry::Bucket& bucket) { return bucket.max_temp_c.Get() >= near_c; });
  return {examined, std::move(finding)};
}

}  // namespace

GpuCheck SlowdownMarginCheck() {
  return {.name = "low_thermal_margin",
          .needs = "a minute of temperatures (and, on AMD, a slowdown_temp_c column)",
          .examine = Examine,
          .on_most_gpus = "ran close to thermal slowdown",
          .host_advice = "Check what the node's GPUs share: inlet temperature, fans or coolant flow."};
}

}  // namespace gputriage::diagnose
