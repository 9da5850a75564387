#pragma once

#include <cmath>
#include <functional>

#include "live/control/control_config.h"
#include "live/control/readings.h"

namespace gputriage::live {

// From the nodes' readings to the cooling's setting. It reads no clock and touches no device.
class GlobalLayer {
 public:
  // Gives the plant's present supply set-point, where it can be read.
  using ReadSupplyC = std::function<std::optional<double>()>;

  GlobalLayer(const ControlConfig& config, bool apply, ReadSupplyC read_supply_c);

  void Note(const LoopReading& reading);
  void Step(double now_s, double step_s);

  // Empty while the cooling is to be handed back.
  const std::optional<plant::CoolingSetting>& Advice() const { return advice_; }
  bool CoolingIsShort() const { return advice_ && controller_.CoolingIsShort(); }
  // Why there is no advice, in a sentence.
  const std::string& Trouble() const { return trouble_; }
  // Modelled, against the present set-point, so it means something only while advising.
  double SavedJ() const { return saved_j_; }

 private:
  struct Watch {
    double at_s = -HUGE_VAL;  // of its last whole reading
    NodeReading last;
    // By GPU, since the last decision.
    std::vector<double> power_sums_w;
    std::vector<double> highest_c;
    double samples = 0;
  };

  std::string FindTrouble(double now_s) const;
  double ColdestC() const;
  control::CoolingObservation TakeObservation(double now_s);
  void Decide(double now_s);

  const ControlConfig& config_;
  bool apply_;
  control::Controller controller_;
  ReadSupplyC read_supply_c_;
  std::vector<Watch> watches_;
  plant::Weather weather_;
  double metered_sum_w_ = 0;  // since the last decision
  double metered_readings_ = 0;
  double dew_point_at_s_ = -HUGE_VAL;
  double decided_at_s_ = -HUGE_VAL;
  bool hot_ = false;
  bool decided_hot_ = false;
  std::optional<plant::CoolingSetting> advice_;
  std::string trouble_;
  double saving_w_ = 0;
  double saved_j_ = 0;
};

}  // namespace gputriage::live
