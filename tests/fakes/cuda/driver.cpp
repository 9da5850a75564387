// A fake libcuda.so.1. fake_gpu.h says how to steer it.
#include <bit>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <thread>
#include <vector>

#include "../nvml_settings.h"
#include "devices/cuda_api.h"
#include "fake_gpu.h"

namespace gputriage::devices::cuda {
namespace {

constexpr std::size_t kMemoryBytes = 128 << 10;
constexpr Status kLaunchFailed = 719;
constexpr Status kUnknownError = 999;

struct Machine {
  test::fake_nvml::Settings settings;
  std::vector<int> visible;  // NVML's indices
};

Machine& Node() {
  static auto* const machine = new Machine;
  return *machine;
}

thread_local int current_gpu = -1;
thread_local std::size_t used_bytes = 0;
thread_local std::map<Pointer, std::size_t> allocated_bytes;
thread_local bool broken = false;

Status TakeTime(const char* setting) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(fakeCudaSetting(setting, 2)));
  return kSuccess;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

double fakeCudaSetting(const char* name, double otherwise) { return Node().settings.Get(current_gpu, name, otherwise); }

void fakeCudaBreakContext() { broken = true; }

Status cuInit(unsigned /*flags*/) {
  Node().settings.Restart();
  for (int gpu = static_cast<int>(fakeCudaSetting("gpus", 8)) - 1; gpu >= 0; --gpu) {
    if (Node().settings.Get(gpu, "cuda_hidden") + Node().settings.Get(gpu, "lost") == 0) Node().visible.push_back(gpu);
  }
  return static_cast<Status>(fakeCudaSetting("cuda_init_status", 0));
}
Status cuDriverGetVersion(int* version) {
  *version = static_cast<int>(fakeCudaSetting("cuda_version", 13000));
  return kSuccess;
}
Status cuGetErrorName(Status /*status*/, const char** name) {
  *name = "CUDA_ERROR_FAKE";
  return kSuccess;
}
Status cuDeviceGetCount(int* count) {
  *count = static_cast<int>(Node().visible.size());
  return kSuccess;
}
Status cuDeviceGet(Device* device, int ordinal) {
  *device = ordinal;
  return kSuccess;
}
Status cuDeviceGetUuid_v2(Uuid* uuid, Device device) {
  *uuid = {0xfa, 0x4e, 0, 0, 0, 0, 0x40, 0, 0x80};
  uuid->back() = static_cast<unsigned char>(Node().visible.at(device));
  return kSuccess;
}
Status cuDeviceGetPCIBusId(char* text, int size, Device device) {
  return std::snprintf(text, size, "0000:%02X:00.0", 0x10 + Node().visible.at(device)) > 0 ? kSuccess : 1;
}
Status cuDeviceGetAttribute(int* value, int attribute, Device device) {
  const char* name = attribute == kComputeCapabilityMajor ? "capability"
                     : attribute == kComputeMode          ? "compute_mode"
                                                          : "capability_minor";
  *value = static_cast<int>(
      Node().settings.Get(Node().visible.at(device), name, attribute == kComputeCapabilityMajor ? 9 : 0));
  return kSuccess;
}
Status cuDevicePrimaryCtxSetFlags_v2(Device /*device*/, unsigned /*flags*/) { return kSuccess; }
Status cuCtxSynchronize() { return broken ? kLaunchFailed : kSuccess; }
Status cuDevicePrimaryCtxRetain(Handle* context, Device device) {
  const int gpu = Node().visible.at(device);
  if (Node().settings.Get(gpu, "compute_mode") == kModeProhibited) return kUnknownError;
  if (const auto status = static_cast<Status>(Node().settings.Get(gpu, "retain_status"))) return status;
  *context = &Node().visible.at(device);
  return kSuccess;
}
Status cuDevicePrimaryCtxRelease_v2(Device /*device*/) { return kSuccess; }
Status cuCtxSetCurrent(Handle context) {
  current_gpu = *static_cast<int*>(context);
  return kSuccess;
}
Status cuMemGetInfo_v2(std::size_t* free_bytes, std::size_t* total_bytes) {
  *free_bytes = kMemoryBytes - used_bytes;
  *total_bytes = kMemoryBytes;
  return kSuccess;
}
Status cuMemAlloc_v2(Pointer* pointer, std::size_t bytes) {
  if (static_cast<double>(used_bytes + bytes) > fakeCudaSetting("memory_share", 1) * kMemoryBytes) return kOutOfMemory;
  used_bytes += bytes;
  *pointer = std::bit_cast<Pointer>(new char[bytes]);
  allocated_bytes[*pointer] = bytes;
  return kSuccess;
}
Status cuMemFree_v2(Pointer pointer) {
  used_bytes -= allocated_bytes[pointer];
  delete[] std::bit_cast<char*>(pointer);
  return kSuccess;
}
Status cuMemsetD8_v2(Pointer to, unsigned char value, std::size_t bytes) {
  std::memset(std::bit_cast<void*>(to), value, bytes);
  return kSuccess;
}
Status cuMemcpyHtoD_v2(Pointer to, const void* from, std::size_t bytes) {
  std::memcpy(std::bit_cast<void*>(to), from, bytes);
  return kSuccess;
}
Status cuMemAllocHost_v2(void** pointer, std::size_t bytes) {
  *pointer = new char[bytes];
  return kSuccess;
}
Status cuMemFreeHost(void* pointer) {
  delete[] static_cast<char*>(pointer);
  return kSuccess;
}
Status cuMemcpyHtoDAsync_v2(Pointer /*to*/, const void* /*from*/, std::size_t /*bytes*/, Handle /*stream*/) {
  return TakeTime("upload_ms");
}
Status cuCtxEnablePeerAccess(Handle /*peer*/, unsigned /*flags*/) { return kSuccess; }
Status cuCtxDisablePeerAccess(Handle /*peer*/) { return kSuccess; }
Status cuMemcpyPeer(Pointer /*to*/, Handle /*to_context*/, Pointer /*from*/, Handle /*from_context*/,
                    std::size_t /*bytes*/) {
  return TakeTime("peer_ms");
}
Status cuMemcpyDtoH_v2(void* to, Pointer from, std::size_t bytes) {
  std::memcpy(to, std::bit_cast<void*>(from), bytes);
  return kSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace gputriage::devices::cuda
