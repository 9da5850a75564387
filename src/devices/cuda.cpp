#include "devices/cuda.h"

#include <fmt/core.h>

#include "base/error.h"
#include "devices/shared_library.h"

namespace gputriage::devices {
namespace {

struct Library {
  SharedLibrary shared;
  std::string name;

  template <typename Function>
  void Bind(Function*& function, const std::string& symbol) const {
    if (shared.Bind(symbol.c_str(), function)) return;
    // Drivers before CUDA 11.4 have only the first version, which differs only under MIG.
    if (symbol == "cuDeviceGetUuid_v2" && shared.Bind("cuDeviceGetUuid", function)) return;
    throw SystemError(fmt::format("{} lacks {}. CUDA 11 or later is needed.", name, symbol));
  }
};

Library OpenDriver() {
  std::string why_not;
  if (const auto driver = SharedLibrary::Open("libcuda.so.1", why_not)) return {*driver, "libcuda.so.1"};
  throw SystemError(fmt::format(
      "the CUDA driver cannot be loaded ({}). Install NVIDIA's driver; a container needs its compute capability.",
      why_not));
}

// The newest cuBLAS that the driver can run: one of a later major version loads, and then fails on every GPU.
Library OpenBlas(const Library& driver) {
  cuda::Status (*driver_version)(int*) = nullptr;
  driver.Bind(driver_version, "cuDriverGetVersion");
  int version = 0;
  if (driver_version(&version) != cuda::kSuccess) throw SystemError("the CUDA driver does not tell its version.");
  const int newest = version / 1000;
  for (const char* folder : {"", "/usr/local/cuda/lib64/"}) {
    for (int major = newest; major >= 11; --major) {
      const std::string name = fmt::format("{}libcublas.so.{}", folder, major);
      std::string why_not;
      if (const auto blas = SharedLibrary::Open(name, why_not)) return {*blas, name};
    }
  }
  throw SystemError(
      fmt::format("no cuBLAS was found from version 11 up to this driver's CUDA {0}. Install it, or put the "
                  "folder of libcublas.so.{0} on LD_LIBRARY_PATH.",
                  newest));
}

std::string UuidText(const cuda::Uuid& bytes) {
  std::string text = "GPU";
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const bool starts_group = at == 0 || at == 4 || at == 6 || at == 8 || at == 10;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", bytes[at]);
  }
  return NormalizeUuid(text);
}

}  // namespace

const Cuda& Cuda::Load() {
  static const Cuda* const loaded = new Cuda();
  return *loaded;
}

Cuda::Cuda() {
  Library library = OpenDriver();
#define GPUTRIAGE_BIND(member, symbol, parameters) library.Bind(api_.member, #symbol);
  GPUTRIAGE_CUDA_FUNCTIONS(GPUTRIAGE_BIND)
  Require(api_.init(0), "starting CUDA");
  library = OpenBlas(library);
  GPUTRIAGE_CUBLAS_FUNCTIONS(GPUTRIAGE_BIND)
#undef GPUTRIAGE_BIND
  blas_name_ = library.name;
}

std::vector<CudaDevice> Cuda::Devices() const {
  int count = 0;
  Require(api_.device_count(&count), "counting CUDA devices");
  std::vector<CudaDevice> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CudaDevice device;
    // One that does not answer is left out, and the caller finds it missing.
    if (api_.device(&device.handle, ordinal) != cuda::kSuccess ||
        api_.device_attribute(&device.capability_major, cuda::kComputeCapabilityMajor, device.handle) !=
            cuda::kSuccess) {
      continue;
    }
    cuda::Uuid uuid{};
    if (api_.device_uuid(&uuid, device.handle) == cuda::kSuccess) device.identity.uuid = UuidText(uuid);
    std::array<char, 32> pci{};
    if (api_.device_pci(pci.data(), pci.size() - 1, device.handle) == cuda::kSuccess)
      device.identity.pci = NormalizePci(pci.data());
    devices.push_back(std::move(device));
  }
  return devices;
}

void Cuda::Require(cuda::Status status, std::string_view doing) const {
  if (status == cuda::kSuccess) return;
  const char* name = nullptr;
  if (api_.error_name(status, &name) != cuda::kSuccess || name == nullptr) name = "an unknown error";
  throw SystemError(fmt::format("{} failed with {} ({})", doing, name, status));
}

void Cuda::RequireBlas(cuda::Status status, std::string_view doing) {
  if (status != cuda::kSuccess) throw SystemError(fmt::format("{} failed with cuBLAS status {}", doing, status));
}

}  // namespace gputriage::devices
