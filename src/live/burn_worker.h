#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "devices/cublas_load.h"
#include "devices/nvml.h"
#include "telemetry/burn_verdict.h"

namespace gputriage::live {

enum class BurnPhase { kPreparing, kWarmingUp, kMeasuring, kStopping };

// Loads one GPU on a thread of its own. The thread shares ownership, because a hung GPU never lets it return.
class BurnWorker {
 public:
  struct Progress {
    bool prepared = false;
    bool finished = false;
    double flops = 0;
    telemetry::BurnGpu seen;                       // work, results, rate and death
    std::optional<devices::GpuHealth> under_load;  // an idle GPU lowers its PCIe generation
    std::chrono::steady_clock::time_point updated = std::chrono::steady_clock::now();
  };

  static std::shared_ptr<BurnWorker> Start(std::shared_ptr<const devices::Nvml> nvml, std::size_t gpu,
                                           const devices::CudaDevice& device,
                                           std::vector<devices::CudaDevice> neighbours,
                                           const devices::Precision& precision);

  void Enter(BurnPhase phase) { phase_ = phase; }
  Progress Snapshot() const;

 private:
  void Run(const devices::Nvml& nvml, std::size_t gpu, const devices::CudaDevice& device,
           const devices::Precision& precision);
  bool Prepare(devices::GemmLoad& load, const devices::CudaDevice& device);
  void Sustain(devices::GemmLoad& load);
  void Publish();
  void Publish(const devices::GemmLoad& load);

  std::atomic<BurnPhase> phase_ = BurnPhase::kPreparing;
  Progress own_;  // the thread's
  mutable std::mutex mutex_;
  Progress published_;
};

}  // namespace gputriage::live
