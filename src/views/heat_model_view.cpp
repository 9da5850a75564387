#include "views/heat_model_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.h"
#include "report/wording.h"
#include "stats/descriptive.h"
#include "views/telemetry_charts.h"

namespace gputriage::views {
namespace {

using report::Array;
using report::Object;
using report::Value;
using thermal::FitStatus;
using thermal::GpuHeatFit;
using thermal::HeatFits;
using Hosts = std::span<const telemetry::HostDigest* const>;
using Fits = std::vector<const GpuHeatFit*>;

constexpr std::size_t kMostRows = 256;
constexpr std::size_t kMostChartedHosts = 12;
constexpr std::size_t kMostChartsPerHost = 16;
constexpr const char* kCollect =
    "nvidia-smi --query-gpu=timestamp,index,name,temperature.gpu,power.draw,power.limit --format=csv -l 1";

const telemetry::DeviceDigest& GpuOf(Hosts hosts, const GpuHeatFit& fit) {
  return hosts[fit.host]->gpus.devices[fit.device];
}

Value IfKnown(const GpuHeatFit& fit, double value) { return fit.HasResistance() ? Value(value) : Value(); }

std::optional<double> TimeConstantS(const GpuHeatFit& fit, const thermal::Pole& pole) {
  if (fit.status != FitStatus::kIdentified || pole.time_constant_s < fit.span_s) return std::nullopt;
  return pole.time_constant_s;
}

Value PoleData(const GpuHeatFit& fit, const thermal::Pole& pole) {
  return Object{{"resistance_c_per_w", pole.resistance_c_per_w}, {"time_constant_s", TimeConstantS(fit, pole)}};
}

Value ThrottleData(const std::optional<thermal::ThrottleOutlook>& throttle) {
  if (!throttle) return {};
  return Object{{"slowdown_temp_c", throttle->slowdown.temp_c},
                {"slowdown_assumed", throttle->slowdown.IsAssumed()},
                {"power_w", throttle->power_w},
                {"extrapolated", throttle->extrapolated},
                {"full_power_w", throttle->full_power_w},
                {"inlet_rise_c", throttle->inlet_rise_c},
                {"inlet_temp_c", throttle->inlet_c}};
}

Object GpuData(Hosts hosts, const GpuHeatFit& fit) {
  Array poles;
  Value others;
  if (fit.HasResistance()) {
    for (const thermal::Pole& pole : fit.response.poles) poles.push_back(PoleData(fit, pole));
    if (fit.response.others) others = PoleData(fit, *fit.response.others);
  }
  return {{"host", hosts[fit.host]->host},
          {"gpu", GpuOf(hosts, fit).identity.index},
          {"gpu_uuid", report::TextOrNull(GpuOf(hosts, fit).identity.uuid)},
          {"status", Name(fit.status)},
          {"rmse_c", fit.rmse_c},
          {"forecast_rmse_c", fit.forecast_rmse_c},
          {"rmse_without_fans_c", fit.with_fans ? Value(fit.rmse_without_fans_c) : Value()},
          {"resistance_c_per_w", IfKnown(fit, fit.response.ResistanceCPerW())},
          {"base_temp_c", IfKnown(fit, fit.base_temp_c)},
          {"inlet_temp_c", fit.inlet_c},
          {"poles", std::move(poles)},
          {"other_gpus", std::move(others)},
          {"throttle", ThrottleData(fit.throttle)}};
}

// "for 3 GPUs the load never varied enough", for each status but the best.
std::string Shortfalls(const HeatFits& fits) {
  const std::map<FitStatus, const char*> reasons = {
      {FitStatus::kNoTimeConstants, "the samples are too coarse, or lack the times, to give time constants"},
      {FitStatus::kSteadyLoad, "the load never varied enough to identify a model"},
      {FitStatus::kPoorFit, "power alone does not explain the temperature"},
      {FitStatus::kTooFewReadings, "there are too few readings of both temperature and power"}};
  std::vector<std::string> parts;
  for (const auto& [status, reason] : reasons) {
    const auto count = static_cast<std::size_t>(std::ranges::count(fits.gpus, status, &GpuHeatFit::status));
    if (count > 0) parts.push_back(fmt::format("for {} {}", Count(count, "GPU"), reason));
  }
  return Join(parts, "; ");
}

std::string ThrottleSentence(Hosts hosts, const GpuHeatFit& fit) {
  if (!fit.throttle) return "";
  const thermal::ThrottleOutlook& outlook = *fit.throttle;
  std::string inlet =
      fmt::format(", or at {:.0f} W with an inlet {:.0f} °C warmer", outlook.full_power_w, outlook.inlet_rise_c);
  if (outlook.inlet_rise_c < 0) inlet = fmt::format(", short of its full {:.0f} W", outlook.full_power_w);
  return fmt::format(" {} {} has the least room: it would reach slowdown ({:.0f} °C{}) at about {:.0f} W{}{}.",
                     hosts[fit.host]->host, GpuOf(hosts, fit).identity.Label(), outlook.slowdown.temp_c,
                     outlook.slowdown.IsAssumed() ? ", assumed" : "", std::round(outlook.power_w / 10) * 10, inlet,
                     outlook.extrapolated ? " (extrapolated)" : "");
}

// Of the GPUs with a model: a flat log is followed closely by anything.
std::string Answer(Hosts hosts, const Fits& known) {
  std::vector<double> resistances;
  std::vector<double> errors_c;
  std::vector<double> forecast_errors_c;
  for (const GpuHeatFit* fit : known) {
    resistances.push_back(fit->response.ResistanceCPerW());
    errors_c.push_back(fit->rmse_c.value_or(0));
    forecast_errors_c.push_back(fit->forecast_rmse_c.value_or(0));
  }
  return fmt::format(
             "Heat models fitted to {} give a median of {:.1f} °C for each 100 W. They err by {:.1f} °C RMS, and by "
             "{:.1f} °C on a later stretch that they were not fitted to.",
             Count(known.size(), "GPU"), 100 * stats::Median(resistances), stats::Mean(errors_c),
             stats::Mean(forecast_errors_c)) +
         ThrottleSentence(hosts, *known.front());
}

Array Row(Hosts hosts, const GpuHeatFit& fit) {
  std::vector<std::string> lags;
  for (const thermal::Pole& pole : fit.response.poles) {
    const auto lag_s = TimeConstantS(fit, pole);
    if (lag_s) lags.push_back(fmt::format("{:.{}f}", *lag_s, *lag_s < 10 ? 1 : 0));
  }
  const auto& throttle = fit.throttle;
  return {hosts[fit.host]->host,
          GpuOf(hosts, fit).identity.Label(),
          100 * fit.response.ResistanceCPerW(),
          fit.base_temp_c,
          report::TextOrNull(Join(lags, ", ")),
          fit.rmse_c,
          fit.forecast_rmse_c,
          throttle ? Value(fmt::format("{:.0f}{}", throttle->power_w, throttle->extrapolated ? "*" : "")) : Value(),
          throttle ? Value(throttle->inlet_rise_c) : Value()};
}

report::Section TableSection(Hosts hosts, const Fits& known) {
  report::Table table{.columns = {{"Host"},
                                  {"GPU"},
                                  {"°C/100 W"},
                                  {"Base °C"},
                                  {"Lags s"},
                                  {"RMS °C", 2},
                                  {"Later °C", 2},
                                  {"Throttle W"},
                                  {"Inlet room °C", 0}},
                      .terminal_rows = 8};
  for (std::size_t i = 0; i < std::min(known.size(), kMostRows); ++i) table.rows.push_back(Row(hosts, *known[i]));
  std::string note =
      "Later is the error on the last third when fitted to the rest. Throttling assumes a node loaded alike and "
      "cooled as in the log; * is extrapolated. Inlet room is at the power limit, or else the highest power logged.";
  if (known.size() > kMostRows)
    note += fmt::format(" The table has the {} with least room; --json has all.", kMostRows);
  return {.id = "heat-model", .title = "Heat model (fitted)", .blocks = {std::move(table), report::Paragraph{note}}};
}

report::Section HostSection(Hosts hosts, const HeatFits& fits, std::size_t index) {
  const telemetry::HostDigest& host = *hosts[index];
  report::Section section{.id = fmt::format("heat-model:{}", index),
                          .title = host.host,
                          .page_only = true,
                          .group = "Model against measurement"};
  const thermal::HostDrive drive(host);
  for (const GpuHeatFit& fit : fits.gpus) {
    if (fit.host != index || !fit.rmse_c || section.blocks.size() == kMostChartsPerHost) continue;
    const telemetry::DeviceDigest& gpu = GpuOf(hosts, fit);
    report::LineChart chart = ChartAgainstModel(
        host.gpus, gpu, thermal::Predict(fit.with_fans.value_or(fit.response), drive, thermal::GpuDrive(drive, gpu)));
    chart.title =
        fmt::format("{}: {:.2f} °C RMS, {}", gpu.identity.Label(), *fit.rmse_c, report::Spaced(Name(fit.status)));
    section.blocks.emplace_back(std::move(chart));
  }
  return section;
}

// Those with a model, least room first.
Fits KnownByRoom(const HeatFits& fits) {
  Fits known;
  for (const GpuHeatFit& fit : fits.gpus) {
    if (fit.HasResistance()) known.push_back(&fit);
  }
  std::ranges::stable_sort(
      known, {}, [](const GpuHeatFit* fit) { return fit->throttle ? fit->throttle->inlet_rise_c : HUGE_VAL; });
  return known;
}

void AddHostSections(Hosts hosts, const HeatFits& fits, const Fits& known, report::View& view) {
  std::vector<std::size_t> shown;
  for (const GpuHeatFit* fit : known) {
    if (shown.size() == kMostChartedHosts) break;
    if (std::ranges::find(shown, fit->host) != shown.end()) continue;
    shown.push_back(fit->host);
    view.sections.push_back(HostSection(hosts, fits, fit->host));
  }
}

}  // namespace

void AddHeatModels(Hosts hosts, const HeatFits& fits, bool with_page, report::View& view) {
  Array gpus;
  gpus.reserve(fits.gpus.size());
  for (const GpuHeatFit& fit : fits.gpus) gpus.emplace_back(GpuData(hosts, fit));
  Object model = {{"rmse_c", fits.rmse_c}, {"forecast_rmse_c", fits.forecast_rmse_c}};
  model.push_back({"gpus", std::move(gpus)});
  view.data.push_back({"model", std::move(model)});

  const Fits known = KnownByRoom(fits);
  std::string shortfalls = fits.gpus.empty() ? "there are no GPU readings" : Shortfalls(fits);
  if (known.empty()) {
    view.answer.push_back("There is no heat model: " + shortfalls + ".");
    view.checks.push_back({"heat_model", CheckStatus::kNotChecked, shortfalls, kCollect});
    return;
  }
  view.checks.push_back({"heat_model", CheckStatus::kPassed,
                         "fitted to " + Count(known.size(), "GPU") + (shortfalls.empty() ? "" : "; " + shortfalls)});
  if (!shortfalls.empty()) shortfalls = " But " + shortfalls + ".";
  view.answer.push_back(Answer(hosts, known) + shortfalls);
  view.sections.push_back(TableSection(hosts, known));
  if (with_page) AddHostSections(hosts, fits, known, view);
}

}  // namespace gputriage::views
