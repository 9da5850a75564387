#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "energy/plant/plant.h"
#include "energy/plant/site.h"

// The equations of servers, racks and air, shared by the plant and its steady state.
namespace gputriage::plant {

struct Fleet {
  std::vector<double> resistance_factors;  // by GPU
  std::vector<double> recirculation;       // by server
  double installed_servers = 0;            // what the plant is sized for
};

Fleet DrawFleet(const Site& site, std::size_t gpu_count);
// One rack without chance in it, in a hall sized for `installed_servers`.
Fleet TypicalRack(const Site& site, double installed_servers);

template <class T>
std::span<T> OfServer(std::span<T> by_gpu, std::size_t server) {
  const std::span<T> rest = by_gpu.subspan(server * kGpusPerServer);
  return rest.size() > kGpusPerServer ? rest.first(kGpusPerServer) : rest;
}

struct Duty {
  double on_share = 0;
  double fed_share = 0;     // of the host's busy power
  double worst_heat_w = 0;  // times its resistance factor, of the GPU that needs the most air
};

Duty DutyOf(const Site& site, std::span<const GpuLoad> load, std::span<const double> resistance_factors);

// Shares of full speed and of full flow.
struct ServerFlow {
  double fan_speed = 0;
  double air = 0;
  double past_gpus = 0;  // air or coolant
};

// What a server's firmware does with its fans.
class Firmware {
 public:
  explicit Firmware(const Site& site);

  ServerFlow Respond(double worst_heat_w, double inlet_c, double coolant_flow, bool failed) const;

 private:
  double SpeedFor(double worst_heat_w, double inlet_c, double flow_per_speed) const;

  const Site& site_;
  double full_resistance_c_per_w_;
  double idle_resistance_c_per_w_;
};

struct CoolantFlow {
  double of_design = 0;
  double in_server = 0;  // the valves of servers that are off are shut
};

CoolantFlow CoolantFlowFor(const Site& site, const Fleet& fleet, std::span<const GpuLoad> load,
                           std::optional<double> setting);

// Over all servers. Counts, cubes and flows are in whole servers at full speed.
struct ServerTotals {
  double on = 0;
  double fed = 0;
  double gpu_w = 0;
  double fan_speed_cubed = 0;
  double air = 0;
  double recirculated_air = 0;

  void Add(const Duty& duty, const ServerFlow& flow, double recirculation) {
    const double on_share = duty.on_share;
    on += on_share;
    fed += duty.fed_share;
    fan_speed_cubed += on_share * flow.fan_speed * flow.fan_speed * flow.fan_speed;
    air += on_share * flow.air;
    recirculated_air += on_share * flow.air * recirculation;
  }
};

struct HallBalance {
  PowerFlows power;  // of cooling, only the CRAH and CDU
  double air_heat_w = 0;
  double coolant_heat_w = 0;
  double flow = 0;        // of the CRAH or, under liquid cooling, the CDU
  double starvation = 0;  // the share of the servers' air that the CRAH does not supply
  double hot_aisle_rise_c = 0;

  double InletRiseC(double recirculation) const;  // above the supply
};

HallBalance BalanceHall(const Site& site, const Fleet& fleet, const ServerTotals& totals,
                        std::optional<double> flow_setting, const CoolantFlow& coolant);

}  // namespace gputriage::plant
