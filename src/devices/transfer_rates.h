#pragma once

#include <optional>
#include <span>

#include "devices/cuda.h"

namespace gputriage::devices {

// Each is unset where a call failed. The load that follows shows whether the GPU is to blame.
struct TransferRates {
  std::optional<double> from_host_gb_per_s;
  std::optional<double> to_peer_gb_per_s;  // the best, so that one bad GPU does not taint its neighbours
};

// GPUs take turns, since neighbours share a PCIe switch.
TransferRates MeasureTransfers(const Cuda& cuda, const CudaDevice& device, std::span<const CudaDevice> peers);

}  // namespace gputriage::devices
