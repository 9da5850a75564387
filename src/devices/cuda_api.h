#pragma once

#include <array>
#include <cstddef>

// The part of the CUDA driver API and of cuBLAS (11 or later) that is used, declared here so that building needs no
// toolkit. tests/devices/cuda_header_test.cpp compares it with the toolkit's headers.
namespace gputriage::devices::cuda {

using Status = int;
using Device = int;
using Pointer = unsigned long long;  // NOLINT(google-runtime-int): as CUdeviceptr
using Handle = void*;
using Uuid = std::array<unsigned char, 16>;

inline constexpr Status kSuccess = 0;
inline constexpr Status kOutOfMemory = 2;
inline constexpr Status kStubLibrary = 34;
inline constexpr Status kDeviceUnavailable = 46;
inline constexpr Status kNoDevice = 100;
inline constexpr Status kNotLicensed = 102;
inline constexpr Status kSystemNotReady = 802;
inline constexpr Status kDriverMismatch = 803;
inline constexpr Status kCompatNotSupported = 804;
inline constexpr Status kFirstMpsError = 805;
inline constexpr Status kLastMpsError = 810;
inline constexpr Status kBlasAllocFailed = 3;

inline constexpr int kNoTranspose = 0;
inline constexpr int kDefaultAlgorithm = -1;
inline constexpr int kReal32 = 0;
inline constexpr int kReal64 = 1;
inline constexpr int kRealBf16 = 14;
inline constexpr int kCompute32 = 68;
inline constexpr int kCompute64 = 70;
inline constexpr int kComputeTf32 = 77;
inline constexpr int kComputeCapabilityMajor = 75;
inline constexpr int kComputeCapabilityMinor = 76;
inline constexpr int kComputeMode = 20;
inline constexpr int kModeProhibited = 2;
inline constexpr int kModeExclusive = 3;
inline constexpr int kYieldWhileWaiting = 2;

// NOLINTBEGIN(bugprone-macro-parentheses): these lists expand to declarations
// X(member, symbol, parameters). Every function returns a Status.
#define GPUTRIAGE_CUDA_FUNCTIONS(X)                                                  \
  X(init, cuInit, (unsigned))                                                        \
  X(error_name, cuGetErrorName, (Status, const char**))                              \
  X(device_count, cuDeviceGetCount, (int*))                                          \
  X(device, cuDeviceGet, (Device*, int))                                             \
  X(device_uuid, cuDeviceGetUuid_v2, (Uuid*, Device))                                \
  X(device_pci, cuDeviceGetPCIBusId, (char*, int, Device))                           \
  X(device_attribute, cuDeviceGetAttribute, (int*, int, Device))                     \
  X(set_context_flags, cuDevicePrimaryCtxSetFlags_v2, (Device, unsigned))            \
  X(retain_context, cuDevicePrimaryCtxRetain, (Handle*, Device))                     \
  X(release_context, cuDevicePrimaryCtxRelease_v2, (Device))                         \
  X(set_context, cuCtxSetCurrent, (Handle))                                          \
  X(synchronize, cuCtxSynchronize, ())                                               \
  X(memory_info, cuMemGetInfo_v2, (std::size_t*, std::size_t*))                      \
  X(allocate, cuMemAlloc_v2, (Pointer*, std::size_t))                                \
  X(free, cuMemFree_v2, (Pointer))                                                   \
  X(fill, cuMemsetD8_v2, (Pointer, unsigned char, std::size_t))                      \
  X(upload, cuMemcpyHtoD_v2, (Pointer, const void*, std::size_t))                    \
  X(pin, cuMemAllocHost_v2, (void**, std::size_t))                                   \
  X(unpin, cuMemFreeHost, (void*))                                                   \
  X(start_upload, cuMemcpyHtoDAsync_v2, (Pointer, const void*, std::size_t, Handle)) \
  X(enable_peer, cuCtxEnablePeerAccess, (Handle, unsigned))                          \
  X(disable_peer, cuCtxDisablePeerAccess, (Handle))                                  \
  X(copy_to_peer, cuMemcpyPeer, (Pointer, Handle, Pointer, Handle, std::size_t))     \
  X(download, cuMemcpyDtoH_v2, (void*, Pointer, std::size_t))

#define GPUTRIAGE_CUBLAS_FUNCTIONS(X)                                                                                \
  X(create, cublasCreate_v2, (Handle*))                                                                              \
  X(destroy, cublasDestroy_v2, (Handle))                                                                             \
  X(gemm, cublasGemmEx,                                                                                              \
    (Handle, int, int, int, int, int, const void*, const void*, int, int, const void*, int, int, const void*, void*, \
     int, int, int, int))                                                                                            \
  X(saxpy, cublasSaxpy_v2, (Handle, int, const float*, const float*, int, float*, int))                              \
  X(daxpy, cublasDaxpy_v2, (Handle, int, const double*, const double*, int, double*, int))                           \
  X(sasum, cublasSasum_v2, (Handle, int, const float*, int, float*))                                                 \
  X(dasum, cublasDasum_v2, (Handle, int, const double*, int, double*))

struct Api {
#define GPUTRIAGE_DECLARE(member, symbol, parameters) Status(*member) parameters = nullptr;
  GPUTRIAGE_CUDA_FUNCTIONS(GPUTRIAGE_DECLARE)
  GPUTRIAGE_CUBLAS_FUNCTIONS(GPUTRIAGE_DECLARE)
#undef GPUTRIAGE_DECLARE
};
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace gputriage::devices::cuda
