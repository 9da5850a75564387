#include "thermal/model_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "io/toml_config.h"
#include "stats/descriptive.h"
#include "thermal/heat_fit.h"

namespace gputriage::thermal {
namespace {

using Fits = std::vector<const GpuHeatFit*>;

constexpr int kVersion = 1;
constexpr double kAssumedInletC = 25;
constexpr double kAssumedFastS = 10;

double ResistanceOf(const GpuHeatFit* fit) { return fit->response.ResistanceCPerW(); }

// Of the commonest kind of GPU, by rising resistance.
Fits Comparable(const HeatFits& fits) {
  std::map<std::string, Fits> by_model;
  for (const GpuHeatFit& fit : fits.gpus) {
    if (fit.HasResistance()) by_model[fit.gpu_model].push_back(&fit);
  }
  if (by_model.empty()) {
    throw InputError(
        "there is no heat model to save: no GPU's log shows its temperature following a change of load. Record "
        "temperature and power every second through a minute of idling, five of full load and two more of idling.");
  }
  Fits most = std::ranges::max_element(by_model, {}, [](const auto& entry) { return entry.second.size(); })->second;
  std::ranges::stable_sort(most, {}, ResistanceOf);
  return most;
}

std::string PolesText(const GpuHeatFit& fit, const HeatModel& model) {
  std::string text;
  for (const Pole& pole : model.poles) {
    if (pole.resistance_c_per_w == 0) continue;
    const bool resolved = fit.status == FitStatus::kIdentified && pole.time_constant_s >= fit.span_s;
    text += fmt::format("\n[[pole]]\nresistance_c_per_w = {:.5g}  # fitted\ntime_constant = \"{:.4f}s\"  # {}\n",
                        pole.resistance_c_per_w,
                        resolved ? pole.time_constant_s : std::min(pole.time_constant_s, kAssumedFastS),
                        resolved ? "fitted" : "assumed: the samples do not show it");
  }
  return text;
}

std::string SpreadText(const Fits& fits) {
  if (fits.size() < 2) return fmt::format("resistance_spread = {}  # assumed\n", SavedModel().resistance_spread);
  std::vector<double> resistances(fits.size());
  std::ranges::transform(fits, resistances.begin(), ResistanceOf);
  return fmt::format("resistance_spread = {:.3f}  # fitted\n",
                     std::min(1.0, stats::StandardDeviation(resistances) / stats::Mean(resistances)));
}

}  // namespace

std::string ModelFileText(const HeatFits& fits) {
  const Fits comparable = Comparable(fits);
  // One real GPU: the poles of different GPUs do not correspond, so they cannot be averaged.
  const GpuHeatFit& typical = *comparable[comparable.size() / 2];
  const double inlet_c = typical.inlet_c.value_or(std::min(kAssumedInletC, typical.base_temp_c));
  const HeatModel model = typical.Model(inlet_c);
  const HeatModel assumed;

  std::string text =
      fmt::format("# Heat model: the GPU with the median resistance of {}{}.\n", Count(comparable.size(), "GPU"),
                  typical.gpu_model.empty() ? "" : " named " + Quoted(typical.gpu_model));
  text += fmt::format("# RMS error {:.2f} C. The reference flow is the one during the log.\nversion = {}\n",
                      typical.rmse_without_fans_c, kVersion);
  text += fmt::format("offset_c = {:.2f}  # fitted, above {} inlet of {:.1f} C\n", model.offset_c,
                      typical.inlet_c ? "a measured" : "an assumed", inlet_c);
  text += SpreadText(comparable);
  if (const auto& throttle = typical.throttle) {
    text += fmt::format("slowdown_temp_c = {:.1f}  # {}\n", throttle->slowdown.temp_c,
                        throttle->slowdown.IsAssumed() ? "assumed" : "measured");
  }
  text += fmt::format("convective_share = {}  # assumed for air; {} for a cold plate\nflow_exponent = {}  # assumed\n",
                      assumed.convective_share, HeatModel::ColdPlate().convective_share, assumed.flow_exponent);
  text += fmt::format("leakage_w_per_c = {}  # assumed\nleakage_reference_c = {}  # assumed\n", assumed.leakage_w_per_c,
                      assumed.leakage_reference_c);
  return text + PolesText(typical, model);
}

SavedModel LoadModelFile(const std::string& path) {
  const auto file = io::ConfigTable::Load(path,
                                          {"offset_c", "resistance_spread", "slowdown_temp_c", "convective_share",
                                           "flow_exponent", "leakage_w_per_c", "leakage_reference_c", "pole"},
                                          kVersion);
  SavedModel saved;
  saved.resistance_spread = file.Number("resistance_spread", {0, 1}, saved.resistance_spread);
  saved.slowdown_temp_c = file.Number("slowdown_temp_c", {0, 150}, saved.slowdown_temp_c);
  HeatModel& model = saved.model;
  model.offset_c = file.Number("offset_c", {-100, 100}, model.offset_c);
  model.convective_share = file.Number("convective_share", {0, 1}, model.convective_share);
  model.flow_exponent = file.Number("flow_exponent", {0.1, 2}, model.flow_exponent);
  model.leakage_w_per_c = file.Number("leakage_w_per_c", {0, 10}, model.leakage_w_per_c);
  model.leakage_reference_c = file.Number("leakage_reference_c", {0, 150}, model.leakage_reference_c);

  const auto poles = file.Tables("pole", {"resistance_c_per_w", "time_constant"});
  if (poles.empty() || poles.size() > kMostPoles) {
    file.Fail("pole", fmt::format("must be given 1 to {} times, each as [[pole]]. gputriage thermal --save-model "
                                  "writes such a file",
                                  kMostPoles));
  }
  model.poles = {};
  for (std::size_t i = 0; i < poles.size(); ++i) {
    model.poles[i] = {poles[i].Number("resistance_c_per_w", {1e-9, 10}),
                      poles[i].DurationS("time_constant", {1e-4, 30 * kSecondsPerDay})};
  }
  if (model.ResistanceCPerW() * model.leakage_w_per_c >= 1) {
    file.Fail("leakage_w_per_c", "times the resistance must be below 1, or the GPU would heat without end");
  }
  return saved;
}

}  // namespace gputriage::thermal
