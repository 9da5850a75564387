#include "energy/control/heat_forecast.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace gputriage::control {
namespace {

constexpr double kUpperQuantile = 0.9;
constexpr double kUpperMargin = 1.1;  // a minute's mean hides its peaks

double Upper(std::vector<double>& values) {
  const auto place = values.begin() + std::lround(kUpperQuantile * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

}  // namespace

FleetHeat SummariseHeat(std::span<const plant::GpuLoad> load, double unknown_w) {
  double on = 0;
  double known = 0;
  double total_w = 0;
  double hottest_w = 0;
  for (const plant::GpuLoad& gpu : load) {
    on += gpu.on ? 1 : 0;
    if (!gpu.on || !std::isfinite(gpu.power_w)) continue;
    known += 1;
    total_w += gpu.power_w;
    hottest_w = std::max(hottest_w, gpu.power_w);
  }
  if (on == 0) return {{0, 0}, 0};
  const double on_share = on / static_cast<double>(load.size());
  return known == 0 ? FleetHeat{{unknown_w, on_share}, unknown_w} : FleetHeat{{total_w / known, on_share}, hottest_w};
}

HeatOutlook HeatForecast::Update(double time_s, const FleetHeat& now) {
  recent_.push_back({time_s, now});
  while (recent_.front().time_s < time_s - horizon_s_) recent_.pop_front();
  std::vector<double> means_w;
  std::vector<double> hottest_w;
  double smoothed_w = recent_.front().heat.mean.gpu_power_w;
  for (const Sample& sample : recent_) {
    means_w.push_back(sample.heat.mean.gpu_power_w);
    hottest_w.push_back(sample.heat.hottest_gpu_w);
    smoothed_w = std::lerp(smoothed_w, means_w.back(), 0.3);
  }
  HeatOutlook outlook{.expected = now};
  outlook.expected.mean.gpu_power_w = smoothed_w;
  outlook.upper.mean = {kUpperMargin * std::max(Upper(means_w), now.mean.gpu_power_w), now.mean.on_share};
  outlook.upper.hottest_gpu_w = kUpperMargin * std::max(Upper(hottest_w), now.hottest_gpu_w);
  return outlook;
}

}  // namespace gputriage::control
