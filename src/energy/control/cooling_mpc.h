#pragma once

#include <cmath>
#include <memory>
#include <optional>
#include <vector>

#include "energy/plant/plant.h"

namespace gputriage::control {

// Delayed and noisy. A reading may be NaN, or stuck.
struct CoolingObservation {
  double time_s = 0;
  std::vector<plant::GpuLoad> load;   // each GPU's mean measured power since the last observation
  std::vector<double> gpu_temps_c;    // each GPU's highest reading since then
  std::vector<double> inlet_temps_c;  // by server
  double supply_c = 0;
  plant::Weather weather;
  double facility_w = NAN;   // its mean since then; NaN without a meter
  bool stores_cold = false;  // a limit is about to bind, so the supply is to be as cold as it may
};

struct CoolingDecision {
  plant::CoolingSetting setting;
  bool feasible = true;  // false: full cooling is not enough, so clocks must come down
};

// Chooses supply temperature and flow, once a minute, for the least facility power within the temperature limits.
class CoolingMpc {
 public:
  CoolingMpc(const plant::Site& model, int gpu_count, bool sets_flow = true);
  ~CoolingMpc();

  CoolingDecision Decide(const CoolingObservation& observation);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gputriage::control
