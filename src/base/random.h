#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace gputriage {

// SplitMix64. The standard distributions differ between libraries, and a seed must give the same result everywhere.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t Next() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    return z ^ (z >> 31);
  }
  std::uint64_t Below(std::uint64_t bound) { return Next() % bound; }
  double Uniform(double low = 0, double high = 1) {
    return low + (high - low) * static_cast<double>(Next() >> 11) * 0x1p-53;
  }
  double Exponential(double mean) { return -mean * std::log1p(-Uniform()); }
  double Normal(double mean = 0, double deviation = 1) {
    const double radius = std::sqrt(Exponential(2));
    return mean + deviation * radius * std::cos(2 * std::numbers::pi * Uniform());
  }

 private:
  std::uint64_t state_;
};

}  // namespace gputriage
