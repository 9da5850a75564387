#pragma once

#include <array>

#include "energy/plant/chiller.h"
#include "energy/plant/hall.h"
#include "energy/plant/site.h"

namespace gputriage::plant {

// The water loops behind the CRAH and the CDU, with the economiser, chiller, pumps and tower that cool them.
class WaterSide {
 public:
  WaterSide(const Site& site, double installed_servers);

  // Both return the electric power. `Settle` jumps to the steady state; `Step` advances by one second.
  double Settle(const HallBalance& hall, double supply_setting_c, const Weather& weather);
  double Step(const HallBalance& hall, double supply_setting_c, const Weather& weather, bool chiller_tripped);

  double SupplyC() const { return loops_[site_.liquid ? kCoolant : kAir].supply_c; }
  double RejectedW() const { return rejected_w_; }
  double StoredJ() const;

 private:
  struct Loop {
    double approach_c = 0;  // of the supply above the water
    double capacity_j_per_c = 0;
    double supply_c = 0;
    double target_c = 0;
    double heat_w = 0;
    double free_w = 0;
    double chilled_w = 0;
  };
  static constexpr std::size_t kAir = 0;
  static constexpr std::size_t kCoolant = 1;

  void Aim(const HallBalance& hall, double supply_setting_c, const Weather& weather);
  double FreeShare(const Loop& loop, const Weather& weather) const;
  Chiller ChillerAt(const Weather& weather) const;
  double RemoveHeat(const Weather& weather, bool chiller_tripped);

  const Site& site_;
  double design_w_;
  std::array<Loop, 2> loops_;
  double rejected_w_ = 0;
};

// The setting, within the site's range and, for coolant, clear of the dew point.
double SupplyTargetC(const Site& site, double supply_setting_c, const Weather& weather);

}  // namespace gputriage::plant
