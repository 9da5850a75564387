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
  const std::vector<int> ours = {
      kSuccess, kSuccess, kOutOfMemory, kBlasArchMismatch, kBlasNotSupported, kNoTranspose, kDefaultAlgorithm,
      kReal32,  kReal64,  kRealBf16,    kCompute32,        kCompute64,        kComputeTf32, kComputeCapabilityMajor};
  const std::vector<int> theirs = {CUDA_SUCCESS,
                                   CUBLAS_STATUS_SUCCESS,
                                   CUDA_ERROR_OUT_OF_MEMORY,
                                   CUBLAS_STATUS_ARCH_MISMATCH,
                                   CUBLAS_STATUS_NOT_SUPPORTED,
                                   CUBLAS_OP_N,
                                   CUBLAS_GEMM_DEFAULT,
                                   CUDA_R_32F,
                                   CUDA_R_64F,
                                   CUDA_R_16BF,
                                   CUBLAS_COMPUTE_32F,
                                   CUBLAS_COMPUTE_64F,
                                   CUBLAS_COMPUTE_32F_FAST_TF32,
                                   CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR};
  EXPECT_EQ(ours, theirs);
}

}  // namespace
}  // namespace gputriage::devices::cuda
#else
TEST(CudaHeaders, AreCompared) { GTEST_SKIP() << "the CUDA toolkit's headers are not installed"; }
#endif
