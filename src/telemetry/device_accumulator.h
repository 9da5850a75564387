#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <vector>

#include "telemetry/digest.h"
#include "telemetry/series_update.h"

namespace gputriage::telemetry {

// Folds the samples of one device, in time order, into its digest.
class DeviceAccumulator {
 public:
  void Add(const Sample& sample, DeviceDigest& digest, Step& step);
  // The samples since the last call.
  Bucket TakeBucket();
  // Writes the reason series, which are held in a cheaper form until now.
  void FlushReasons(DeviceDigest& digest);

 private:
  // NVML's reasons, then "thermal" and "hardware".
  static constexpr std::size_t kFlagCount = reason::kCount + 2;

  struct Mean {
    double sum = 0;
    std::uint32_t count = 0;

    void Add(double value) {
      sum += value;
      ++count;
    }
    float Get() const { return count > 0 ? static_cast<float>(sum / count) : kNoValue; }
  };

  struct OpenBucket {
    std::uint32_t samples = 0;
    Mean temp_c, power_w, util_pct, sm_clock_mhz, thermal, hardware, power_cap;
    double max_temp_c = 0;
    double max_power_w = 0;
    double min_sm_clock_mhz = std::numeric_limits<double>::infinity();
  };

  // A stretch of samples that report the same reasons. Flags are mostly off, so one series keeps the time for all and
  // only active flags cost anything.
  struct FlagRun {
    std::uint32_t known = 0;
    std::uint32_t first = 0;
    std::uint32_t last = 0;
    Series pace;
    std::array<std::uint64_t, kFlagCount> active_samples{};
    std::vector<std::array<double, kFlagCount>> active_s_by_class;  // from class -1 up
  };

  void AddShares(const Sample& sample, const DeviceDigest& digest, std::uint32_t flags, std::uint32_t known);
  void AddFlags(TimeNs time, std::uint32_t flags, Step& step);

  OpenBucket open_;
  FlagRun run_;
};

}  // namespace gputriage::telemetry
