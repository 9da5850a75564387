#include "thermal/heat_fit.h"

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/parallel.h"
#include "stats/descriptive.h"
#include "thermal/pole_search.h"

namespace gputriage::thermal {
namespace {

using telemetry::DeviceDigest;

constexpr std::size_t kFewestSpans = 30;
constexpr double kLeastSwingC = 5;  // of the modelled temperature; sensors report whole degrees
constexpr double kLeastPowerSwing = 0.2;
constexpr double kLeastExplained = 0.5;
constexpr double kMostResistanceError = 0.1;  // standard error, as a share
constexpr double kColdestBaseC = -10;
constexpr std::size_t kErrorBatches = 10;

struct Errors {
  double rms_c = 0;
  double long_run_variance = 0;  // from the means of batches, so that slow drift counts in full
  double explained = 0;          // of the temperature's variance
};

Errors ErrorsOf(const std::vector<double>& model_c, const DeviceDigest& gpu, std::span<const std::size_t> spans) {
  const auto count = static_cast<double>(spans.size());
  double squares = 0;
  double batch_squares = 0;
  double temp_sum = 0;
  double temp_squares = 0;
  for (std::size_t batch = 0, at = 0; batch < kErrorBatches; ++batch) {
    double sum = 0;
    for (; at < spans.size() * (batch + 1) / kErrorBatches; ++at) {
      const double temp_c = gpu.buckets[spans[at]].temp_c;
      const double error_c = temp_c - model_c[spans[at]];
      sum += error_c;
      squares += error_c * error_c;
      temp_sum += temp_c;
      temp_squares += temp_c * temp_c;
    }
    batch_squares += sum * sum;
  }
  const double variation = temp_squares - temp_sum * temp_sum / count;
  return {std::sqrt(squares / count), std::max(squares, batch_squares) / count,
          variation > 0 ? 1 - squares / variation : 0};
}

struct Extent {
  double low = 0;
  double high = 0;
};

// Without the highest and lowest hundredth: one stray reading is no change of load.
Extent ExtentOf(const std::vector<double>& values, std::span<const std::size_t> spans) {
  std::vector<double> used(spans.size());
  std::ranges::transform(spans, used.begin(), [&](std::size_t i) { return values[i]; });
  const auto skipped = static_cast<std::ptrdiff_t>(used.size() / 100 + 1);
  std::ranges::nth_element(used, used.begin() + skipped);
  const double low = used[skipped];
  std::ranges::nth_element(used, used.end() - 1 - skipped);
  return {low, *(used.end() - 1 - skipped)};
}

FitStatus StatusOf(const GpuHeatFit& fit, const Errors& errors, double resistance_variance, Extent power_w,
                   telemetry::Clock clock) {
  const double resistance = fit.response.ResistanceCPerW();
  const double swing_w = power_w.high - power_w.low;
  if (swing_w <= kLeastPowerSwing * power_w.high) return FitStatus::kSteadyLoad;
  if (errors.explained < kLeastExplained || resistance <= 0) {
    return errors.rms_c < 1 ? FitStatus::kSteadyLoad : FitStatus::kPoorFit;
  }
  if (resistance * swing_w < kLeastSwingC) return FitStatus::kSteadyLoad;
  if (std::sqrt(resistance_variance * errors.long_run_variance) > kMostResistanceError * resistance) {
    return FitStatus::kSteadyLoad;
  }
  if (fit.base_temp_c < kColdestBaseC) return FitStatus::kPoorFit;
  const bool resolved = clock != telemetry::Clock::kNone && fit.response.poles.back().time_constant_s >= fit.span_s;
  return resolved ? FitStatus::kIdentified : FitStatus::kNoTimeConstants;
}

std::optional<ThrottleOutlook> OutlookOf(const GpuHeatFit& fit, const DeviceDigest& gpu, double highest_w) {
  const auto slowdown = telemetry::SlowdownPointOf(gpu);
  if (!slowdown || slowdown->temp_c <= fit.base_temp_c) return std::nullopt;
  const double inlet_c = fit.inlet_c.value_or(0);
  const HeatModel model = fit.Model(inlet_c);
  const double limit_w = gpu[Metric::kPowerLimitW].Max().value_or(0);
  ThrottleOutlook outlook{.slowdown = *slowdown,
                          .power_w = model.PowerForW(slowdown->temp_c, {inlet_c}),
                          .full_power_w = limit_w > 0 ? limit_w : highest_w};
  outlook.extrapolated = outlook.power_w > highest_w || gpu[Metric::kTempC].max < slowdown->temp_c - kThinMarginC;
  outlook.inlet_rise_c = model.InletForC(slowdown->temp_c, outlook.full_power_w) - inlet_c;
  if (fit.inlet_c) outlook.inlet_c = inlet_c + outlook.inlet_rise_c;
  return outlook;
}

GpuHeatFit FitGpu(const LagGrid& grid, const HostDrive& host, const DeviceDigest& gpu) {
  GpuHeatFit fit{.gpu_model = gpu.identity.model, .span_s = host.span_s};
  const GpuDrive drive(host, gpu);
  const std::span<const std::size_t> spans = drive.usable;
  if (spans.size() < kFewestSpans) return fit;

  const std::size_t early_count = spans.size() * 2 / 3;
  FoundResponses found = SearchPoles(grid, host, drive, gpu, early_count);
  const Errors errors = ErrorsOf(Predict(found.whole.response, host, drive), gpu, spans);
  fit.response = std::move(found.whole.response);
  fit.with_fans = std::move(found.whole.with_fans);
  fit.rmse_without_fans_c = errors.rms_c;
  fit.rmse_c = fit.with_fans ? ErrorsOf(Predict(*fit.with_fans, host, drive), gpu, spans).rms_c : errors.rms_c;
  const HeatResponse early = found.early.with_fans.value_or(found.early.response);
  fit.forecast_rmse_c = ErrorsOf(Predict(early, host, drive), gpu, spans.subspan(early_count)).rms_c;
  if (fit.response.follows_inlet) fit.inlet_c = stats::Mean(host.inlet_c);
  fit.base_temp_c = fit.response.constant_c + fit.inlet_c.value_or(0);

  const Extent power_w = ExtentOf(drive.power_w, spans);
  fit.status = StatusOf(fit, errors, found.whole.resistance_variance, power_w, host.track->clock);
  if (fit.HasResistance()) fit.throttle = OutlookOf(fit, gpu, power_w.high);
  return fit;
}

std::optional<double> MeanOf(const std::vector<GpuHeatFit>& fits, std::optional<double> GpuHeatFit::*figure) {
  std::vector<double> values;
  for (const GpuHeatFit& fit : fits) {
    if (const std::optional<double>& value = fit.*figure) values.push_back(*value);
  }
  return values.empty() ? std::nullopt : std::optional(stats::Mean(values));
}

}  // namespace

std::string_view Name(FitStatus status) {
  constexpr std::array<std::string_view, 5> kNames = {"identified", "no_time_constants", "steady_load", "poor_fit",
                                                      "too_few_readings"};
  return kNames.at(static_cast<std::size_t>(status));
}

HeatModel GpuHeatFit::Model(double at_inlet_c) const {
  HeatModel model{.poles = {}, .offset_c = base_temp_c - at_inlet_c, .leakage_w_per_c = 0};
  std::ranges::copy(response.poles, model.poles.begin());
  const double with_others = response.ResistanceCPerW() / model.ResistanceCPerW();
  for (Pole& pole : model.poles) pole.resistance_c_per_w *= with_others;
  return model;
}

HeatFits FitHeatModels(std::span<const telemetry::HostDigest* const> hosts) {
  std::vector<std::size_t> first_gpu = {0};
  for (const telemetry::HostDigest* host : hosts) first_gpu.push_back(first_gpu.back() + host->gpus.devices.size());
  HeatFits fits{.gpus = std::vector<GpuHeatFit>(first_gpu.back())};
  ParallelFor(hosts.size(), [&](std::size_t host) {
    const HostDrive drive(*hosts[host]);
    const LagGrid grid(drive);
    ParallelFor(drive.track->devices.size(), [&](std::size_t device) {
      GpuHeatFit& fit = fits.gpus[first_gpu[host] + device] = FitGpu(grid, drive, drive.track->devices[device]);
      fit.host = host;
      fit.device = device;
    });
  });
  fits.rmse_c = MeanOf(fits.gpus, &GpuHeatFit::rmse_c);
  fits.forecast_rmse_c = MeanOf(fits.gpus, &GpuHeatFit::forecast_rmse_c);
  return fits;
}

}  // namespace gputriage::thermal
