// Compares devices/cuda_api.h with the CUDA toolkit's headers, where they are installed.
#include <gtest/gtest.h>

#include "devices/cuda_api.h"

#if __has_include(<cublas_v2.h>)
#include <cublas_v2.h>
#include <cuda.h>

#include <type_traits>

namespace gputriage::devices::cuda {
namespace {

// A type as our declarations spell it: enumerations are int, and handles are void*.
template <typename T>
struct Plain {
  using Type = std::conditional_t<std::is_enum_v<T> && sizeof(T) == sizeof(int), int, T>;
};
template <>
struct Plain<CUcontext> {
  using Type = Handle;
};
template <>
struct Plain<CUstream> {
  using Type = Handle;
};
template <>
struct Plain<cublasHandle_t> {
  using Type = Handle;
};
template <>
struct Plain<CUcontext*> {
  using Type = Handle*;
};
template <>
struct Plain<cublasHandle_t*> {
  using Type = Handle*;
};
template <>
struct Plain<CUuuid*> {
  using Type = Uuid*;
};

template <typename Result, typename... Parameters>
auto PlainSignature(Result (*)(Parameters...)) -> typename Plain<Result>::Type (*)(typename Plain<Parameters>::Type...);

// cublasGemmEx has an inline overload for old code. This picks the one that the library exports.
using GemmEx = cublasStatus_t (*)(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                                  const void*, cudaDataType, int, const void*, cudaDataType, int, const void*, void*,
                                  cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
template <typename Function>
Function* Pick(Function* function);
template <typename = void>
GemmEx Pick(GemmEx function);

TEST(CudaHeaders, SignaturesAreTheToolkits) {
#define GPUTRIAGE_COMPARE(member, symbol, parameters) \
  EXPECT_TRUE((std::is_same_v<decltype(PlainSignature(Pick(symbol))), decltype(Api::member)>)) << #symbol;
  GPUTRIAGE_CUDA_FUNCTIONS(GPUTRIAGE_COMPARE)
  GPUTRIAGE_CUBLAS_FUNCTIONS(GPUTRIAGE_COMPARE)
#undef GPUTRIAGE_COMPARE
  EXPECT_EQ(sizeof(Uuid), sizeof(CUuuid));
}

TEST(CudaHeaders, ConstantsAreTheToolkits) {
  const std::vector<std::pair<int, int>> constants = {
      {kSuccess, CUDA_SUCCESS},
      {kSuccess, CUBLAS_STATUS_SUCCESS},
      {kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY},
      {kStubLibrary, CUDA_ERROR_STUB_LIBRARY},
      {kDeviceUnavailable, CUDA_ERROR_DEVICE_UNAVAILABLE},
      {kNoDevice, CUDA_ERROR_NO_DEVICE},
      {kNotLicensed, CUDA_ERROR_DEVICE_NOT_LICENSED},
      {kSystemNotReady, CUDA_ERROR_SYSTEM_NOT_READY},
      {kDriverMismatch, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH},
      {kCompatNotSupported, CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE},
      {kFirstMpsError, CUDA_ERROR_MPS_CONNECTION_FAILED},
      {kLastMpsError, CUDA_ERROR_MPS_CLIENT_TERMINATED},
      {kBlasAllocFailed, CUBLAS_STATUS_ALLOC_FAILED},
      {kNoTranspose, CUBLAS_OP_N},
      {kDefaultAlgorithm, CUBLAS_GEMM_DEFAULT},
      {kReal32, CUDA_R_32F},
      {kReal64, CUDA_R_64F},
      {kRealBf16, CUDA_R_16BF},
      {kCompute32, CUBLAS_COMPUTE_32F},
      {kCompute64, CUBLAS_COMPUTE_64F},
      {kComputeTf32, CUBLAS_COMPUTE_32F_FAST_TF32},
      {kComputeCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
      {kComputeCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
      {kComputeMode, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE},
      {kModeProhibited, CU_COMPUTEMODE_PROHIBITED},
      {kModeExclusive, CU_COMPUTEMODE_EXCLUSIVE_PROCESS},
      {kYieldWhileWaiting, CU_CTX_SCHED_YIELD}};
  for (std::size_t at = 0; at < constants.size(); ++at) EXPECT_EQ(constants[at].first, constants[at].second) << at;
}

}  // namespace
}  // namespace gputriage::devices::cuda
#else
TEST(CudaHeaders, AreCompared) { GTEST_SKIP() << "the CUDA toolkit's headers are not installed"; }
#endif
