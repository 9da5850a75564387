#include "energy/simulation/sensors.h"

#include <algorithm>
#include <cmath>

namespace gputriage::simulation {
namespace {

constexpr double kTempNoiseC = 0.5;
constexpr double kMeterNoise = 0.01;
constexpr double kPowerNoise = 0.03;

}  // namespace

Sensors::Sensors(std::uint64_t seed, const plant::Plant& plant)
    : random_(seed), gpu_temps_c_(plant.GpuTempsC().begin(), plant.GpuTempsC().end()), next_gpu_temps_c_(gpu_temps_c_) {
  cooling_.facility_w = 0;
  cooling_.load.resize(gpu_temps_c_.size());
  cooling_.gpu_temps_c.resize(gpu_temps_c_.size());
  cooling_.inlet_temps_c.assign(plant.InletTempsC().begin(), plant.InletTempsC().end());
}

void Sensors::Sample(const plant::Plant& plant, std::span<const plant::GpuLoad> load, const plant::PowerFlows& power,
                     bool stuck) {
  gpu_temps_c_ = next_gpu_temps_c_;
  const std::span<const double> temps_c = plant.GpuTempsC();
  for (std::size_t gpu = 0; gpu < load.size(); ++gpu) {
    if (!stuck || gpu >= plant::kGpusPerServer)
      next_gpu_temps_c_[gpu] = std::floor(temps_c[gpu] + 0.5 + random_.Uniform(-kTempNoiseC, kTempNoiseC));
    cooling_.gpu_temps_c[gpu] = std::max(cooling_.gpu_temps_c[gpu], gpu_temps_c_[gpu]);
    cooling_.load[gpu] = {cooling_.load[gpu].power_w + load[gpu].power_w, load[gpu].on};
  }
  const std::span<const double> inlets_c = plant.InletTempsC();
  for (std::size_t server = stuck ? 1 : 0; server < inlets_c.size(); ++server) {
    cooling_.inlet_temps_c[server] = inlets_c[server] + random_.Uniform(-kTempNoiseC, kTempNoiseC);
  }
  cooling_.supply_c = plant.SupplyC() + random_.Uniform(-kTempNoiseC, kTempNoiseC) / 2;
  building_.facility_w = power.FacilityW() * random_.Uniform(1 - kMeterNoise, 1 + kMeterNoise);
  building_.gpu_w = power.gpu_w * random_.Uniform(1 - kMeterNoise, 1 + kMeterNoise);
  cooling_.facility_w += building_.facility_w;
  ++samples_;
}

control::BuildingObservation Sensors::ObserveBuilding(double time_s) const {
  return {time_s, building_.facility_w, building_.gpu_w, std::ranges::max(cooling_.inlet_temps_c)};
}

void Sensors::ObserveInstances(std::vector<Server>& servers, double time_s,
                               std::vector<control::InstanceObservation>& observations) {
  observations.clear();
  for (Server& server : servers) {
    if (server.ready_at_s > time_s) continue;
    const serving::Instance& engine = server.engine;
    server.tracker.Add(engine.Metrics(time_s), time_s);
    control::InstanceObservation& seen = observations.emplace_back(server.tracker.Load());
    seen.id = server.first_gpu;
    seen.gpus = engine.Gpus();
    seen.temp_c = std::ranges::max(GpuTempsC().subspan(server.first_gpu, engine.Gpus()));
  }
}

control::CoolingObservation Sensors::ObserveCooling(double time_s, const plant::Weather& weather) {
  control::CoolingObservation observation = cooling_;
  observation.time_s = time_s;
  observation.weather = weather;
  for (plant::GpuLoad& gpu : observation.load)
    gpu.power_w *= gpu.on ? random_.Uniform(1 - kPowerNoise, 1 + kPowerNoise) / samples_ : 0;
  std::ranges::fill(cooling_.load, plant::GpuLoad());
  std::ranges::fill(cooling_.gpu_temps_c, 0);
  observation.facility_w /= samples_;
  cooling_.facility_w = samples_ = 0;
  return observation;
}

}  // namespace gputriage::simulation
