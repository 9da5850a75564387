#include "energy/serving/calibration/starting_point.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "energy/serving/calibration/prediction.h"
#include "stats/descriptive.h"

namespace gputriage::serving {
namespace {

std::optional<double> ValueOf(const Measurement& point, Figure figure) {
  const auto found = std::ranges::find(point.readings, figure, &Reading::figure);
  return found == point.readings.end() ? std::nullopt : std::optional(found->value);
}

void SetRange(std::span<const Measurement> points, StartingPoint& start) {
  std::set<int> sizes;
  std::set<double> clocks;
  std::set<double> timed_clocks;
  for (const Measurement& point : points) {
    sizes.insert(point.tp);
    clocks.insert(point.clock_mhz);
    for (const Reading& reading : point.readings) {
      if (IsTime(reading.figure)) timed_clocks.insert(point.clock_mhz);
      start.fits_energy |= !IsTime(reading.figure);
      start.fits_idle |= reading.figure == Figure::kPower;
    }
  }
  start.fits_time = !timed_clocks.empty();
  if (start.fits_time) clocks = timed_clocks;
  Profile& profile = start.profile;
  profile.sizes.assign(sizes.begin(), sizes.end());
  profile.lowest_mhz = *clocks.begin();
  profile.highest_mhz = *clocks.rbegin();
  if (!start.fits_time) return;
  profile.knee = std::clamp(profile.KneeMhz() / profile.highest_mhz, 0.4, 0.9);
  profile.reference_mhz = profile.highest_mhz;
  profile.corrections.clear();
}

void SetMemory(std::span<const Measurement> points, StartingPoint& start) {
  Profile& profile = start.profile;
  double longest = 1;
  for (const Measurement& point : points)
    longest = std::max(longest, point.load.prompt_tokens + point.load.output_tokens + 1);
  const int smallest = profile.sizes.front();
  if (profile.KvCapacityTokens(smallest) < longest) {
    profile.model_bytes = smallest * profile.usable_bytes_per_gpu / 2;
    profile.kv_bytes_per_token = std::min(profile.kv_bytes_per_token, profile.model_bytes / (longest + 1));
  }
  start.assumptions.push_back(
      fmt::format("The model takes {:.0f} GB, a token of KV cache {:.0f} kB, and a GPU offers {:.0f} GB and draws at "
                  "most {:.0f} W. "
                  "Correct these in the profile, or give them with --profile.",
                  profile.model_bytes / 1e9, profile.kv_bytes_per_token / 1e3, profile.usable_bytes_per_gpu / 1e9,
                  profile.power_limit_w));
}

// Measured over predicted. TTFT is left out, since it has no bound while the model is too slow for the load.
double MedianRatio(const Profile& profile, std::span<const Measurement> points, bool of_time) {
  const Prediction prediction = Predict(profile, points, {.requests = 200});
  auto predicted = prediction.values.begin();
  std::vector<double> ratios;
  for (const Measurement& point : points) {
    for (const Reading& reading : point.readings) {
      const double ratio = reading.value / *predicted++;
      if (IsTime(reading.figure) == of_time && reading.figure != Figure::kTtft && std::isfinite(ratio))
        ratios.push_back(ratio);
    }
  }
  return ratios.empty() ? 1 : stats::Median(ratios);
}

Profile Rescaled(Profile profile, std::span<const Measurement> points) {
  const double limit_w = profile.power_limit_w;
  profile.power_limit_w = INFINITY;
  // Latency under load grows faster than an iteration's time, so full steps would overshoot.
  for (int step = 0; step < 10; ++step) {
    const double factor = std::pow(MedianRatio(profile, points, true), 0.4);
    profile = profile.SlowerBy(factor, factor);
  }
  profile = profile.SlowerBy(1, MedianRatio(profile, points, false));
  profile.power_limit_w = limit_w;
  return profile;
}

}  // namespace

double HighestPowerW(std::span<const Measurement> points) {
  std::vector<double> powers_w;
  for (const Measurement& point : points) {
    const auto time_s = ValueOf(point, Figure::kIterationTime);
    const auto energy_j = ValueOf(point, Figure::kIterationEnergy);
    if (time_s && energy_j) powers_w.push_back(*energy_j / *time_s / point.tp);
    if (const auto power_w = ValueOf(point, Figure::kPower)) powers_w.push_back(*power_w / (point.tp * point.pp));
  }
  return powers_w.empty() ? 0 : stats::Quantile(powers_w, 0.99);  // one wild reading must not set it
}

StartingPoint FindStartingPoint(std::span<const Measurement> points, const std::optional<Profile>& base) {
  const Profile given = base.value_or(Profile());
  StartingPoint start{given};
  SetRange(points, start);
  Profile& profile = start.profile;
  const double highest_w = HighestPowerW(points);
  const bool over_limit = highest_w > 1.05 * given.power_limit_w;
  if (over_limit) profile.power_limit_w = std::min(1e6, std::ceil(1.1 * highest_w));
  SetMemory(points, start);
  profile = Rescaled(profile, points);
  if (start.fits_energy && !start.fits_idle) {
    const double scale = (base && !over_limit) || highest_w == 0 ? 1 : highest_w / given.power_limit_w;
    profile.static_w = std::clamp(scale * given.static_w, 0.01, 1e4);
    profile.clocked_w = std::min(scale * given.clocked_w, 1e4);
    start.assumptions.push_back(fmt::format(
        "A sweep does not show idle power, so it is that of {}{}. To fit it, add a power table with idle rows.",
        given.name, scale == 1 ? "" : ", scaled to the highest power measured"));
  }
  return start;
}

}  // namespace gputriage::serving
