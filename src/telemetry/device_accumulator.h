#pragma once

#include <cstdint>
#include <limits>

#include "telemetry/digest.h"
#include "telemetry/lockstep_series.h"

namespace gputriage::telemetry {

// Folds the samples of one device, in time order, into its digest.
class DeviceAccumulator {
 public:
  void Add(const Sample& sample, DeviceDigest& digest, Step& step);
  // The samples since the last call.
  Bucket TakeBucket();
  // The digest's series are complete only after this.
  void Flush(DeviceDigest& digest) { lockstep_.Flush(digest); }

 private:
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

  void AddShares(const Sample& sample, const DeviceDigest& digest, std::uint32_t flags, std::uint32_t known);

  OpenBucket open_;
  LockstepSeries lockstep_;
};

}  // namespace gputriage::telemetry
