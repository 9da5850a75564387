#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "telemetry/digest.h"
#include "telemetry/slowdown_point.h"
#include "thermal/heat_model.h"
#include "thermal/heat_response.h"

namespace gputriage::thermal {

enum class FitStatus {
  kIdentified,
  kNoTimeConstants,  // resistance and base are known, but the samples are too coarse or have no time
  kSteadyLoad,       // the load never varied enough
  kPoorFit,          // power does not explain the temperature
  kTooFewReadings,
};
std::string_view Name(FitStatus status);

// Where the GPU would settle at its slowdown temperature, with its whole node loaded alike and cooled as in the log.
struct ThrottleOutlook {
  SlowdownPoint slowdown;
  double power_w = 0;
  bool extrapolated = true;  // the log never came near that temperature
  double full_power_w = 0;   // the power limit, or else the highest power in the log
  double inlet_rise_c = 0;   // that would throttle it at full power; negative if it already would
  std::optional<double> inlet_c;
};

struct GpuHeatFit {
  std::size_t host = 0;    // among those given to FitHeatModels
  std::size_t device = 0;  // in that host's track
  std::string gpu_model;
  FitStatus status = FitStatus::kTooFewReadings;
  HeatResponse response;
  // Follows the log better where the fans answer the node's load, and then gives the errors. Fans have a top speed, so
  // nothing is extrapolated from it.
  std::optional<HeatResponse> with_fans;
  double rmse_without_fans_c = 0;
  std::optional<double> rmse_c;
  std::optional<double> forecast_rmse_c;  // on the last third, when fitted to the rest
  double span_s = 0;                      // a pole faster than this is only known to be so
  double base_temp_c = 0;                 // at no power and the mean inlet temperature
  std::optional<double> inlet_c;          // the mean, where the model follows it
  std::optional<ThrottleOutlook> throttle;

  // Otherwise the parameters describe this log only, and must not be shown or used.
  bool HasResistance() const { return status == FitStatus::kIdentified || status == FitStatus::kNoTimeConstants; }
  // Without leakage, which measured power includes. Needs HasResistance.
  HeatModel Model(double at_inlet_c) const;
};

struct HeatFits {
  std::vector<GpuHeatFit> gpus;  // every GPU, by host
  std::optional<double> rmse_c;  // means over the GPUs that have one
  std::optional<double> forecast_rmse_c;
};

HeatFits FitHeatModels(std::span<const telemetry::HostDigest* const> hosts);

// The text of a model file with the typical GPU. Throws InputError when no GPU's resistance is known.
std::string ModelFileText(const HeatFits& fits);

}  // namespace gputriage::thermal
