#pragma once

#include "base/random.h"
#include "energy/control/cooling_mpc.h"
#include "energy/control/limit_keeper.h"
#include "energy/control/observation.h"
#include "energy/simulation/cluster.h"

namespace gputriage::simulation {

// All that the controller learns of the simulated cluster passes through here, and comes out late and noisy.
class Sensors {
 public:
  Sensors(std::uint64_t seed, const plant::Plant& plant);

  // Once a second. With `stuck`, the first server's sensors repeat themselves.
  void Sample(const plant::Plant& plant, std::span<const plant::GpuLoad> load, const plant::PowerFlows& power,
              bool stuck);

  // Of the instances that have started, in the cluster's order.
  void ObserveInstances(std::vector<Server>& servers, double time_s,
                        std::vector<control::InstanceObservation>& observations);
  control::BuildingObservation ObserveBuilding(double time_s) const;
  // Covers the samples since the last call.
  control::CoolingObservation ObserveCooling(double time_s, const plant::Weather& weather);

  std::span<const double> GpuTempsC() const { return gpu_temps_c_; }

 private:
  Random random_;
  std::vector<double> gpu_temps_c_;  // a second old
  std::vector<double> next_gpu_temps_c_;
  control::CoolingObservation cooling_;
  control::BuildingObservation building_;
  double samples_ = 0;
};

}  // namespace gputriage::simulation
