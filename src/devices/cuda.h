#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "devices/cuda_api.h"
#include "model/gpu_identity.h"

namespace gputriage::devices {

struct CudaDevice {
  cuda::Device handle = 0;
  GpuIdentity identity;  // never with an index: CUDA numbers GPUs differently from NVML
  int capability_major = 0;
  int capability_minor = 0;
  int compute_mode = 0;
};

// The machine's software or settings cannot run the load on a GPU, which says nothing about the GPU's health.
class UnsupportedLoad : public SystemError {
 public:
  using SystemError::SystemError;
};

// The CUDA driver and cuBLAS, loaded at run time. Failures throw SystemError.
class Cuda {
 public:
  // The libraries stay loaded until the program ends, since a thread may be stuck inside one for ever.
  static const Cuda& Load();

  const cuda::Api& Api() const { return api_; }
  const std::string& BlasName() const { return blas_name_; }
  std::vector<CudaDevice> Devices() const;

  // Throws UnsupportedLoad for a status that is no GPU's fault.
  void Require(cuda::Status status, std::string_view doing) const;

 private:
  Cuda();

  cuda::Api api_;
  std::string blas_name_;
};

}  // namespace gputriage::devices
