#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "model/gpu_identity.h"
#include "model/sample.h"

namespace gputriage::devices {

struct GpuReading {
  Sample sample{};    // without time or device
  bool lost = false;  // the GPU has fallen off the bus, or needs a reset
};

// State that changes seldom. What the GPU or its driver does not report is left empty.
struct GpuHealth {
  bool lost = false;
  std::optional<bool> mig_enabled;
  std::optional<std::uint64_t> ecc_corrected;  // since the driver was loaded
  std::optional<std::uint64_t> ecc_uncorrected;
  std::optional<std::uint64_t> remapped_rows_corrected;
  std::optional<std::uint64_t> remapped_rows_uncorrected;
  std::optional<bool> remap_pending;  // before Ampere: a page retirement is pending
  std::optional<bool> remap_failed;
  std::optional<unsigned> pcie_generation;      // an idle GPU lowers this to save power
  std::optional<unsigned> pcie_max_generation;  // of this GPU in this slot
  std::optional<unsigned> pcie_width;
  std::optional<unsigned> pcie_max_width;
  std::optional<unsigned> pcie_replays;
  std::optional<unsigned> nvlinks;         // a PCIe card without a bridge has links, and none of them is active
  std::optional<unsigned> nvlinks_active;  // or asleep
  std::optional<std::vector<unsigned>> process_ids;  // compute processes, numbered as the host sees them

  // As the metrics by which `diagnose` judges any other source.
  void AddTo(Sample& sample) const;
};

struct XidEvent {
  std::optional<std::size_t> gpu;  // a position in Nvml::Gpus()
  std::uint64_t code = 0;
};

// The driver said no, and so has certainly changed nothing.
class ClocksRefused : public SystemError {
 public:
  using SystemError::SystemError;
};

// The machine's GPUs, through libnvidia-ml.so.1. `gpu` is a position in Gpus(). Any thread may call any method. A query
// can block for as long as the driver does.
class Nvml {
 public:
  // Throws SystemError, with the remedy, where there is no working driver or no GPU.
  Nvml();
  ~Nvml();
  Nvml(const Nvml&) = delete;
  Nvml& operator=(const Nvml&) = delete;

  // Includes a GPU that was already lost, which has only an index. Leaves out those that this user may not open.
  const std::vector<GpuIdentity>& Gpus() const;
  // Those that are left out.
  const std::vector<int>& ForbiddenIndexes() const;
  // Why a GPU counts as lost, where the driver gave another reason than that for not opening it.
  const std::string& OpenProblem(std::size_t gpu) const;
  std::string DriverVersion() const;

  GpuReading Read(std::size_t gpu) const;
  GpuHealth Health(std::size_t gpu) const;

  // Whether NewXids() has covered this GPU so far.
  bool WatchesXids(std::size_t gpu) const;
  // Those since the last call, or since construction. Does not wait. While a Recorder runs, ask it instead.
  std::vector<XidEvent> NewXids() const;

  // Both throw SystemError, after 2 s at the latest. A call that was given up may still take effect, and until it ends
  // no other is made for that GPU. A lock outlives the process.
  void LockClocks(std::size_t gpu, unsigned lowest_mhz, unsigned highest_mhz) const;
  void ResetClocks(std::size_t gpu) const;

 private:
  struct State;
  std::shared_ptr<State> state_;  // a call that hangs keeps the driver open
};

}  // namespace gputriage::devices
