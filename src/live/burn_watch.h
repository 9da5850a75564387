#pragma once

#include <mutex>
#include <vector>

#include "live/recorder.h"
#include "telemetry/burn_verdict.h"

// What NVML says of the GPUs during a burn, in the verdict's terms.
namespace gputriage::live {

inline constexpr const char* kLostByDriver = "the driver lost it";

// Keeps the totals of the recorder's readings. Any thread may call any method.
class BurnWatch {
 public:
  explicit BurnWatch(std::size_t gpus) : totals_(gpus) {}

  void Add(std::size_t gpu, const devices::GpuReading& reading);
  // Means cover only the time for which this is on.
  void Measure(bool on);
  bool Lost(std::size_t gpu) const;
  bool Reached(std::size_t gpu, double temp_c) const;
  void Describe(std::size_t gpu, telemetry::BurnGpu& seen) const;

 private:
  struct Mean {
    double sum = 0;
    double count = 0;
  };
  // A reason can come and go between two readings, and old drivers have no counters: the larger of the two is used.
  struct Throttling {
    std::optional<double> by_reason_s;
    std::optional<double> by_counter_s;
  };
  struct Totals {
    std::optional<Sample> last;
    bool lost = false;
    std::optional<double> max_temp_c;
    Mean temp_c, power_w;
    Throttling thermal, hardware;
  };

  mutable std::mutex mutex_;
  bool measuring_ = false;
  std::vector<Totals> totals_;
};

// Xids, ECC, remapping and links. `under_load` and `test.gpus` are in the order of Nvml::Gpus().
void AddHealth(const RecordingResult& recording, const std::vector<std::optional<devices::GpuHealth>>& under_load,
               telemetry::BurnTest& test);

// A fatal error on one GPU can end all CUDA work in the process. Where the driver shows which GPU had it, the others
// that stopped count as untested.
void ExcuseBystanders(telemetry::BurnTest& test);

}  // namespace gputriage::live
