#include "energy/control/limit_keeper.h"

#include <algorithm>

#include "energy/plant/steady.h"
#include "stats/descriptive.h"

namespace gputriage::control {
namespace {

// A burst may borrow this much, so the mean is held under the limit by as much in a minute.
constexpr double kMostRoomS = 0.9;
constexpr double kLimitPeriodS = 60;
constexpr double kLookAheadS = 10;
// The ceiling falls from the highest clock to the lowest over the last degrees under the inlet limit.
constexpr double kInletBandC = 1;
constexpr double kInletMemoryS = 20;

// The wet bulb that 0.4% of the year's hours exceed, which ASHRAE gives as a design condition.
plant::Weather WorstWeather(const plant::Site& site) {
  plant::Weather weather = site.weather;
  if (site.wet_bulb_series_c.values) weather.wet_bulb_c = stats::Quantile(*site.wet_bulb_series_c.values, 0.996);
  return weather;
}

}  // namespace

LimitKeeper::LimitKeeper(plant::Site site, int gpus, bool coordinated)
    : site_(std::move(site)), gpus_(gpus), coordinated_(coordinated), room_s_(kMostRoomS) {}

double LimitKeeper::GpuShareW(double limit_w) {
  if (limit_w == share_of_limit_w_) return share_w_;
  const plant::Weather worst = WorstWeather(site_);
  double fits_w = 0;
  for (double step_w = site_.design_gpu_w; step_w > 0.5;) {
    const plant::PowerFlows server = plant::SteadyServer(site_, {fits_w + step_w}, {site_.usual_supply_c}, worst).power;
    if (server.FacilityW() * gpus_ / plant::kGpusPerServer <= limit_w) fits_w += step_w;
    step_w /= 2;
  }
  share_of_limit_w_ = limit_w;
  return share_w_ = std::max(1.0, fits_w * gpus_);
}

void LimitKeeper::Add(const BuildingObservation& now) {
  const double limit_w = (1 - kMostRoomS / kLimitPeriodS) *
                         std::min(site_.PowerLimitWAt(now.time_s), site_.PowerLimitWAt(now.time_s + kLookAheadS));
  double over = -1;
  if (std::isfinite(limit_w)) {
    // A watt of the GPUs costs about this many at the meter.
    constexpr double kMeterWPerGpuW = 1.3;
    over = (coordinated_ ? now.facility_w - limit_w : kMeterWPerGpuW * (now.gpu_w - GpuShareW(limit_w))) / limit_w;
  }
  room_s_ = std::clamp(room_s_ - over, 0.0, kMostRoomS);
  if (coordinated_ && site_.IsShortOfCooling()) {
    const double wanted = std::clamp((site_.max_inlet_c - now.hottest_inlet_c) / kInletBandC, 0.0, 1.0);
    inlet_ceiling_ += (wanted - inlet_ceiling_) / kInletMemoryS;
  }
}

double LimitKeeper::Ceiling() const {
  // Neither has to be quite full for the highest clock.
  return std::min({1.0, 1.5 * room_s_ / kMostRoomS, 1.05 * inlet_ceiling_});
}

}  // namespace gputriage::control
