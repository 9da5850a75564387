#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "energy/plant/site.h"

namespace gputriage::plant {

// Supply air or coolant, and the CRAH's fans or the CDU's pumps.
struct CoolingSetting {
  double supply_c = 22;
  std::optional<double> flow;  // a share of design flow; unset: it follows the servers' demand
};

struct GpuLoad {
  double power_w = 0;                // without leakage, which the plant adds
  bool on = false;                   // a server's host, fans and airflow count in proportion to its GPUs that are on
  std::optional<double> busy_share;  // of the time. The host follows it; without it, it is guessed from the power
};

// The parts add up to the facility's power.
struct PowerFlows {
  double gpu_w = 0;  // with leakage
  double host_w = 0;
  double server_fan_w = 0;
  double cooling_w = 0;  // CRAH or CDU, pumps, chiller, tower
  double loss_w = 0;     // power supplies and UPS

  double FacilityW() const { return gpu_w + host_w + server_fan_w + cooling_w + loss_w; }
};

struct Faults {
  std::optional<int> failed_fan_server;
  bool chiller_tripped = false;
  double weather_offset_c = 0;
};

// Servers of eight GPUs in racks, and the plant that cools them. The last server may be a part of one.
class Plant {
 public:
  // Starts in the steady state of `load`.
  Plant(const Site& site, std::span<const GpuLoad> load, const CoolingSetting& setting);
  ~Plant();

  // Advances by one second, ending at `time_s` from the site's start.
  PowerFlows Step(double time_s, std::span<const GpuLoad> load, const CoolingSetting& setting, const Faults& faults);

  std::span<const double> GpuTempsC() const;
  std::span<const double> InletTempsC() const;  // by server
  double SupplyC() const;                       // as delivered
  double Flow() const;

  // For the energy balance: what left for the outdoors in the last step, and the heat in the water loops above 0 °C.
  double RejectedW() const;
  double StoredJ() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gputriage::plant
