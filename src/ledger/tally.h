#pragma once

#include <array>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "model/claim.h"

namespace gputriage::ledger {

struct Prices {
  std::optional<double> per_gpu_hour;
  std::optional<double> per_kwh;
  std::vector<std::pair<std::string, double>> per_gpu_hour_by_model;  // by a part of the model's name, such as "H100"

  bool Empty() const { return !per_gpu_hour && !per_kwh && per_gpu_hour_by_model.empty(); }
  // With `per_gpu_hour` that of this model.
  Prices For(std::string_view model) const;
  // What is not priced counts as nothing.
  double Of(double seconds, double joules) const {
    return seconds / kSecondsPerHour * per_gpu_hour.value_or(0) + joules / kJoulesPerKwh * per_kwh.value_or(0);
  }
};

// GPU time, energy and money on each line of the ledger.
struct Tally {
  std::array<double, kLedgerLineCount> seconds{};
  std::array<double, kLedgerLineCount> joules{};
  std::array<double, kLedgerLineCount> money{};

  double Seconds(LedgerLine line) const { return seconds[static_cast<std::size_t>(line)]; }
  double TotalS() const { return std::accumulate(seconds.begin(), seconds.end(), 0.0); }
  double TotalJ() const { return std::accumulate(joules.begin(), joules.end(), 0.0); }

  void Add(const Tally& other) {
    for (std::size_t line = 0; line < kLedgerLineCount; ++line) {
      seconds[line] += other.seconds[line];
      joules[line] += other.joules[line];
      money[line] += other.money[line];
    }
  }
};

// What the readings showed. Each amount goes with the GPU-seconds in which it was known.
struct GpuTime {
  double seen_s = 0;
  double energy_j = 0;
  double energy_known_s = 0;
  double idle_s = 0;
  double util_pct_s = 0;
  double util_known_s = 0;
  double throttled_s = 0;  // by heat or the hardware, while not idle
  double throttled_known_s = 0;

  void Add(const GpuTime& other, double times = 1) {
    for (const auto amount :
         {&GpuTime::seen_s, &GpuTime::energy_j, &GpuTime::energy_known_s, &GpuTime::idle_s, &GpuTime::util_pct_s,
          &GpuTime::util_known_s, &GpuTime::throttled_s, &GpuTime::throttled_known_s}) {
      this->*amount += other.*amount * times;
    }
  }

  std::optional<double> EnergyKwh() const { return IfKnown(energy_known_s, energy_j / kJoulesPerKwh); }
  std::optional<double> IdleHours() const { return IfKnown(util_known_s, idle_s / kSecondsPerHour); }
  std::optional<double> MeanUtilPct() const { return IfKnown(util_known_s, util_pct_s / util_known_s); }
  std::optional<double> ThrottledHours() const { return IfKnown(throttled_known_s, throttled_s / kSecondsPerHour); }

 private:
  static std::optional<double> IfKnown(double known_s, double amount) {
    return known_s > 0 ? std::optional(amount) : std::nullopt;
  }
};

}  // namespace gputriage::ledger
