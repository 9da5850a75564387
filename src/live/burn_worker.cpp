#include "live/burn_worker.h"

#include <fmt/core.h>

#include <thread>

#include "devices/transfer_rates.h"

namespace gputriage::live {

using Clock = std::chrono::steady_clock;
using devices::GemmLoad;

std::shared_ptr<BurnWorker> BurnWorker::Start(std::shared_ptr<const devices::Nvml> nvml, std::size_t gpu,
                                              const devices::CudaDevice& device,
                                              std::vector<devices::CudaDevice> neighbours,
                                              const devices::Precision& precision) {
  auto worker = std::make_shared<BurnWorker>();
  std::thread([worker, nvml = std::move(nvml), gpu, device, neighbours = std::move(neighbours), precision]() mutable {
    try {
      const devices::TransferRates rates = MeasureTransfers(devices::Cuda::Load(), device, neighbours);
      worker->own_.seen.from_host_gb_per_s = rates.from_host_gb_per_s;
      worker->own_.seen.to_peer_gb_per_s = rates.to_peer_gb_per_s;
      worker->Run(*nvml, gpu, device, precision);
    } catch (const devices::UnsupportedLoad& error) {
      worker->own_.seen.left_out = error.what();
    } catch (const std::exception& error) {
      worker->own_.seen.death = error.what();
    }
    nvml.reset();
    worker->own_.finished = true;
    worker->Publish();
  }).detach();
  return worker;
}

BurnWorker::Progress BurnWorker::Snapshot() const {
  const std::lock_guard lock(mutex_);
  return published_;
}

void BurnWorker::Run(const devices::Nvml& nvml, std::size_t gpu, const devices::CudaDevice& device,
                     const devices::Precision& precision) {
  GemmLoad load(devices::Cuda::Load(), precision);
  if (!Prepare(load, device)) return;
  while (phase_ == BurnPhase::kPreparing) {
    Publish();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  Sustain(load);
  if (own_.flops > 0) own_.under_load = nvml.Health(gpu);
  load.CheckRemaining();
  Publish(load);
}

bool BurnWorker::Prepare(GemmLoad& load, const devices::CudaDevice& device) {
  const GemmLoad::FirstResult first = load.Prepare(device);
  own_.seen.did_work = first != GemmLoad::FirstResult::kUntouched;
  if (first == GemmLoad::FirstResult::kWrong) {
    own_.seen.wrong_results = true;
    own_.seen.wrong_detail = "its first result failed the check on the CPU";
  }
  own_.prepared = first == GemmLoad::FirstResult::kRight;
  return own_.prepared;
}

// The rate is taken between the ends of steps, so that a GPU with long steps loses no part of one.
void BurnWorker::Sustain(GemmLoad& load) {
  std::optional<Clock::time_point> measured_from;
  double measured_flops = 0;
  while (phase_ != BurnPhase::kStopping) {
    load.Step();
    own_.flops += load.FlopsPerStep();
    if (measured_from) {
      measured_flops += load.FlopsPerStep();
      own_.seen.tflops = measured_flops / std::chrono::duration<double>(Clock::now() - *measured_from).count() / 1e12;
    } else if (phase_ == BurnPhase::kMeasuring) {
      measured_from = Clock::now();
    }
    Publish(load);
  }
}

void BurnWorker::Publish() {
  own_.updated = Clock::now();
  const std::lock_guard lock(mutex_);
  published_ = own_;
}

void BurnWorker::Publish(const GemmLoad& load) {
  own_.seen.memory_share = load.MemoryShare();
  if (load.Checked() > 0) own_.seen.wrong_results = load.Wrong() > 0;
  if (load.Wrong() > 0) own_.seen.wrong_detail = fmt::format("{} of the {} checked", load.Wrong(), load.Checked());
  Publish();
}

}  // namespace gputriage::live
