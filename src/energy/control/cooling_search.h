#pragma once

#include <array>
#include <optional>

#include "energy/control/heat_forecast.h"

namespace gputriage::control {

inline constexpr double kGpuMarginC = 5;  // below the slowdown point

// What is known about the coming horizon.
struct CoolingOutlook {
  HeatOutlook heat;
  plant::Weather weather;
  double gpu_bias_c = 0;
  double inlet_bias_c = 0;
};

// Prices settings that are held over the horizon. That is longer than the loop's lag, so each is judged by the state
// in which it settles.
class CoolingSearch {
 public:
  CoolingSearch(const plant::Site& model, bool sets_flow);

  plant::CoolingSetting Usual(const plant::Weather& weather) const;
  plant::CoolingSetting Fullest(const plant::Weather& weather) const;

  double HottestGpuC(const plant::CoolingSetting& setting, const CoolingOutlook& outlook) const;
  bool WithinLimits(const plant::CoolingSetting& setting, const CoolingOutlook& outlook) const;

  // The cheapest setting within the limits that gains on the usual one, and risks little if the model errs: of the
  // whole grid, or of the points around `near`. Otherwise the usual one, which only a hot reading overrules.
  plant::CoolingSetting Best(const CoolingOutlook& outlook, const std::optional<plant::CoolingSetting>& near) const;

 private:
  static constexpr std::size_t kDoubts = 4;
  struct Benchmark;

  Benchmark PriceUsual(const CoolingOutlook& outlook) const;
  bool Beats(const Benchmark& usual, const plant::CoolingSetting& setting, double power_w,
             const CoolingOutlook& outlook) const;

  plant::Site model_;
  bool sets_flow_;
  std::array<plant::Site, kDoubts> doubts_;  // the model with errors that favour more cooling, and less
};

}  // namespace gputriage::control
