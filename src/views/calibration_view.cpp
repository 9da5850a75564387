#include "views/calibration_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "energy/serving/profile_file.h"

namespace gputriage::views {
namespace {

using serving::Accuracy;
using serving::Calibration;
using serving::Experiment;
using serving::Figure;

struct Quantity {
  Experiment experiment;
  Figure figure;
  const char* key;
  const char* title;
};

constexpr std::array kQuantities = std::to_array<Quantity>({
    {Experiment::kIteration, Figure::kIterationTime, "iteration_time", "Iteration time"},
    {Experiment::kIteration, Figure::kIterationEnergy, "iteration_energy", "Iteration energy"},
    {Experiment::kServing, Figure::kTtft, "ttft", "TTFT"},
    {Experiment::kServing, Figure::kTpot, "tpot", "TPOT"},
    {Experiment::kServing, Figure::kTokenGap, "token_gap", "Token gap"},
    {Experiment::kServing, Figure::kPower, "serving_power", "Serving power"},
    {Experiment::kPrefill, Figure::kPower, "prefill_power", "Prefill and idle power"},
});

std::string ErrorText(const Accuracy& accuracy) {
  std::vector<std::string> parts;
  if (const auto time_pct = accuracy.Time().mean_pct) parts.push_back(fmt::format("{:.1f}% in time", *time_pct));
  if (const auto energy_pct = accuracy.Energy().mean_pct)
    parts.push_back(fmt::format("{:.1f}% in energy", *energy_pct));
  return Join(parts, " and ");
}

std::vector<std::string> Answer(const Calibration& calibration) {
  const serving::Profile& profile = calibration.fitted.profile;
  std::vector<std::string> answer = {fmt::format("The profile matches {} at {} with a mean error of {}.",
                                                 Count(calibration.points, "measurement"),
                                                 Count(calibration.clocks, "clock"), ErrorText(calibration.fit))};
  if (!calibration.cross_validation.comparisons.empty())
    answer.push_back(
        fmt::format("At clocks left out of the fit, the error is {}.", ErrorText(calibration.cross_validation)));
  if (!calibration.check.comparisons.empty())
    answer.push_back(fmt::format("On the measurements given with --check, it is {}.", ErrorText(calibration.check)));
  answer.push_back(fmt::format("It covers {:.0f} to {:.0f} MHz and up to {} tokens in an iteration.",
                               profile.lowest_mhz, profile.highest_mhz,
                               WithThousands(profile.largest_measured.tokens)));
  return answer;
}

report::Value AccuracyData(const Accuracy& accuracy) {
  if (accuracy.comparisons.empty()) return std::nullopt;
  report::Array quantities;
  for (const Quantity& quantity : kQuantities) {
    if (const auto size = accuracy.Of(quantity.experiment, quantity.figure); size.readings > 0) {
      quantities.emplace_back(report::Object{{"name", quantity.key},
                                             {"readings", size.readings},
                                             {"error_pct", size.mean_pct},
                                             {"p95_error_pct", size.p95_pct}});
    }
  }
  return report::Object{{"time_error_pct", accuracy.Time().mean_pct},
                        {"energy_error_pct", accuracy.Energy().mean_pct},
                        {"quantities", quantities}};
}

report::Table ErrorTable(const Calibration& calibration, bool for_csv) {
  report::Table table;
  table.columns = {{"Quantity"}, {"Readings", 0}, {"Fitted %"}, {"Clock left out %"}, {"Check %"}};
  if (for_csv)
    table.columns = {{"name"}, {"readings"}, {"fit_error_pct"}, {"cross_validation_error_pct"}, {"check_error_pct"}};
  for (const auto& [experiment, figure, key, title] : kQuantities) {
    const auto fit = calibration.fit.Of(experiment, figure);
    const auto check = calibration.check.Of(experiment, figure);
    if (fit.readings + check.readings == 0) continue;
    table.rows.push_back({for_csv ? key : title, fit.readings, fit.mean_pct,
                          calibration.cross_validation.Of(experiment, figure).mean_pct, check.mean_pct});
  }
  return table;
}

report::ScatterChart ErrorChart(const Accuracy& accuracy, const std::string& title) {
  report::ScatterChart chart{.title = title, .x_title = "Clock (MHz)", .y_title = "Predicted over measured (%)"};
  for (const Quantity& quantity : kQuantities) {
    report::Points points{.name = quantity.title};
    for (const serving::Comparison& comparison : accuracy.comparisons) {
      if (comparison.experiment != quantity.experiment || comparison.figure != quantity.figure) continue;
      points.x.push_back(static_cast<float>(comparison.clock_mhz));
      points.y.push_back(static_cast<float>(comparison.error_pct));
    }
    if (!points.x.empty()) chart.series.push_back(std::move(points));
  }
  return chart;
}

report::ScatterChart ClockChart(const serving::Profile& profile) {
  report::ScatterChart chart{.title = "What a lower clock costs and saves (fitted)",
                             .x_title = "Clock (MHz)",
                             .y_title = "Share of that at the highest clock (%)"};
  const double most_tokens = profile.largest_measured.tokens;
  for (const serving::Batch& batch : {serving::Batch{1, 1000, 1}, serving::Batch{most_tokens}}) {
    const std::string size = Count(static_cast<std::size_t>(batch.tokens), "token");
    report::Points time{.name = "Time, " + size, .joined = true};
    report::Points energy{.name = "Energy, " + size, .joined = true};
    const auto cost_at = [&](double clock_mhz) { return profile.Iteration(profile.sizes.front(), clock_mhz, batch); };
    constexpr int kSteps = 30;
    for (int step = 0; step <= kSteps; ++step) {
      const double clock_mhz = profile.lowest_mhz + (profile.highest_mhz - profile.lowest_mhz) * step / kSteps;
      time.x.push_back(static_cast<float>(clock_mhz));
      time.y.push_back(static_cast<float>(100 * cost_at(clock_mhz).time_s / cost_at(profile.highest_mhz).time_s));
      energy.y.push_back(static_cast<float>(100 * cost_at(clock_mhz).energy_j / cost_at(profile.highest_mhz).energy_j));
    }
    energy.x = time.x;
    chart.series.insert(chart.series.end(), {time, energy});
  }
  return chart;
}

report::Object ProfileData(const serving::FittedProfile& fitted) {
  const serving::Profile& profile = fitted.profile;
  report::Object data = {{"sizes", profile.sizes},
                         {"reference_mhz", profile.reference_mhz},
                         {"lowest_mhz", profile.lowest_mhz},
                         {"highest_mhz", profile.highest_mhz},
                         {"fitted", fitted.fitted_keys}};
  for (const serving::Parameter& parameter : serving::ProfileParameters())
    data.push_back({std::string(parameter.key), profile.*parameter.member});
  return data;
}

}  // namespace

report::View CalibrationView(const Calibration& calibration) {
  report::View view{.command = "calibrate", .title = "Latency and power against clock", .answer = Answer(calibration)};
  view.sections.push_back({.id = "errors", .title = "Mean absolute error", .blocks = {ErrorTable(calibration, false)}});
  report::Section charts{.id = "clock",
                         .title = "Against the clock",
                         .blocks = {ClockChart(calibration.fitted.profile)},
                         .page_only = true};
  for (const auto& [accuracy, title] : {std::pair{&calibration.fit, "Errors of the fit"},
                                        {&calibration.cross_validation, "Errors at clocks left out"},
                                        {&calibration.check, "Errors on the check"}}) {
    if (!accuracy->comparisons.empty()) charts.blocks.emplace_back(ErrorChart(*accuracy, title));
  }
  view.sections.push_back(std::move(charts));
  view.csv = ErrorTable(calibration, true);
  view.data = {{"fit", AccuracyData(calibration.fit)},
               {"cross_validation", AccuracyData(calibration.cross_validation)},
               {"check", AccuracyData(calibration.check)},
               {"profile", ProfileData(calibration.fitted)}};
  view.provenance.warnings = calibration.warnings;
  view.provenance.assumptions = calibration.fitted.assumptions;
  return view;
}

}  // namespace gputriage::views
