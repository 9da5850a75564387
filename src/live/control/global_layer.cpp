#include "live/control/global_layer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "energy/plant/steady.h"

namespace gputriage::live {
namespace {

constexpr double kAboveDewPointC = 2;

bool IsWhole(const NodeReading& reading, std::size_t gpu_count) {
  return reading.gpus.size() == gpu_count &&
         std::ranges::all_of(reading.gpus, [](const GpuState& gpu) { return gpu.temp_c && gpu.power_w; });
}

control::ControllerSettings CoolingOnly(const ControlConfig& config) {
  control::ControllerSettings settings{.sets_cooling = true, .sets_flow = config.sets_flow, .coordinated = true};
  for (const NodeConfig& node : config.loop.nodes) settings.fleet_gpus += static_cast<int>(node.gpu_count);
  return settings;
}

}  // namespace

GlobalLayer::GlobalLayer(const ControlConfig& config, bool apply, ReadSupplyC read_supply_c)
    : config_(config),
      apply_(apply),
      controller_({}, config.site, CoolingOnly(config)),
      read_supply_c_(std::move(read_supply_c)),
      watches_(config.loop.nodes.size()),
      weather_(config.site.weather) {}

void GlobalLayer::Note(const LoopReading& reading) {
  if (reading.dew_point_c) {
    weather_.dew_point_c = *reading.dew_point_c;
    dew_point_at_s_ = reading.asked_at_s;
  }
  // A setting that was only advised cannot show its gain on the meter.
  if (apply_ && reading.facility_w) {
    metered_sum_w_ += *reading.facility_w;
    ++metered_readings_;
  }
  hot_ = false;
  for (std::size_t i = 0; i < watches_.size(); ++i) {
    const NodeReading& node = reading.nodes[i];
    Watch& watch = watches_[i];
    if (IsWhole(node, config_.loop.nodes[i].gpu_count)) {
      watch.at_s = reading.asked_at_s - node.age_s;
      watch.last = node;
      watch.power_sums_w.resize(node.gpus.size());
      watch.highest_c.resize(node.gpus.size());
      for (std::size_t gpu = 0; gpu < node.gpus.size(); ++gpu) {
        watch.power_sums_w[gpu] += node.gpus[gpu].power_w.value_or(0);
        watch.highest_c[gpu] = std::max(watch.highest_c[gpu], node.gpus[gpu].temp_c.value_or(0));
      }
      ++watch.samples;
    }
    const auto hot = [&](const GpuState& gpu) { return NearLimit(gpu.temp_c.value_or(0), config_.site.slowdown_c); };
    hot_ = hot_ || std::ranges::any_of(node.gpus, hot) || std::ranges::any_of(watch.last.gpus, hot);
  }
}

double GlobalLayer::ColdestC() const {
  const plant::Site& site = config_.site;
  return site.liquid ? std::max(site.min_supply_c, weather_.dew_point_c + kAboveDewPointC) : site.min_supply_c;
}

std::string GlobalLayer::FindTrouble(double now_s) const {
  const LoopConfig& loop = config_.loop;
  for (std::size_t i = 0; i < watches_.size(); ++i) {
    if (now_s - watches_[i].at_s <= loop.stale_after_s) continue;
    return fmt::format("Rack {} is stale: node {} gives no plausible temperature and power for exactly {}.",
                       Quoted(loop.nodes[i].rack), Quoted(loop.nodes[i].name), Count(loop.nodes[i].gpu_count, "GPU"));
  }
  if (config_.site.liquid && now_s - dew_point_at_s_ > loop.stale_after_s) return "The dew point is stale.";
  return ColdestC() > config_.site.max_supply_c ? "The dew point is too high for any permitted supply temperature."
                                                : "";
}

control::CoolingObservation GlobalLayer::TakeObservation(double now_s) {
  control::CoolingObservation observation{
      .time_s = now_s,
      .supply_c = read_supply_c_().value_or(NAN),
      .weather = weather_,
      .facility_w = metered_readings_ > 0 ? metered_sum_w_ / metered_readings_ : NAN};
  metered_sum_w_ = metered_readings_ = 0;
  for (Watch& watch : watches_) {
    for (std::size_t gpu = 0; gpu < watch.last.gpus.size(); ++gpu) {
      const GpuState& last = watch.last.gpus[gpu];
      // The model's servers have eight GPUs, whatever the nodes have.
      if (observation.load.size() % plant::kGpusPerServer == 0) observation.inlet_temps_c.push_back(NAN);
      observation.inlet_temps_c.back() = std::fmax(observation.inlet_temps_c.back(), watch.last.inlet_c.value_or(NAN));
      observation.load.push_back(
          {watch.samples > 0 ? watch.power_sums_w[gpu] / watch.samples : last.power_w.value_or(0), true});
      observation.gpu_temps_c.push_back(std::max(watch.highest_c[gpu], last.temp_c.value_or(0)));
    }
    std::ranges::fill(watch.power_sums_w, 0);
    std::ranges::fill(watch.highest_c, 0);
    watch.samples = 0;
  }
  return observation;
}

void GlobalLayer::Decide(double now_s) {
  const control::CoolingObservation observation = TakeObservation(now_s);
  decided_at_s_ = now_s;
  decided_hot_ = hot_;
  advice_ = controller_.Cool(observation);
  if (hot_ || !advice_) advice_ = {ColdestC(), config_.sets_flow ? std::optional(config_.site.max_flow) : std::nullopt};

  const auto gpus = static_cast<double>(observation.load.size());
  plant::ServerLoad mean;
  for (const plant::GpuLoad& gpu : observation.load) mean.gpu_power_w += gpu.power_w / gpus;
  const auto facility_w = [&](const plant::CoolingSetting& setting) {
    return plant::SteadyServer(config_.site, mean, setting, weather_).power.FacilityW() * gpus / plant::kGpusPerServer;
  };
  saving_w_ = facility_w({std::isfinite(observation.supply_c) ? observation.supply_c : config_.site.usual_supply_c}) -
              facility_w(*advice_);
}

void GlobalLayer::Step(double now_s, double step_s) {
  trouble_ = FindTrouble(now_s);
  if (!trouble_.empty()) {
    advice_.reset();
    return;
  }
  if (!advice_ || (hot_ && !decided_hot_) || now_s - decided_at_s_ >= control::Controller::kCoolingPeriodS)
    Decide(now_s);
  // The dew point may rise between decisions.
  if (advice_) advice_->supply_c = std::max(advice_->supply_c, ColdestC());
  saved_j_ += saving_w_ * step_s;
}

}  // namespace gputriage::live
