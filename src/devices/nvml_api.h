#pragma once

#include <array>
#include <optional>

#include "devices/shared_library.h"

// The part of NVML's binary interface that is used, so that building needs no NVIDIA header.
// tests/devices/nvml_header_check.inc compares it with the real nvml.h.
namespace gputriage::devices::nvml {

using Status = int;
inline constexpr Status kSuccess = 0;
inline constexpr Status kInvalidArgument = 2;
inline constexpr Status kNotSupported = 3;
inline constexpr Status kNoPermission = 4;
inline constexpr Status kInsufficientSize = 7;
inline constexpr Status kInsufficientPower = 8;
inline constexpr Status kDriverNotLoaded = 9;
inline constexpr Status kTimeout = 10;
inline constexpr Status kIrqIssue = 11;
inline constexpr Status kFunctionNotFound = 13;
inline constexpr Status kGpuIsLost = 15;
inline constexpr Status kResetRequired = 16;
inline constexpr Status kBlockedBySystem = 17;
inline constexpr Status kLibraryMismatch = 18;
inline constexpr Status kVersionMismatch = 25;
inline constexpr Status kGpuNotFound = 28;
inline constexpr Status kUnknownError = 999;

constexpr bool IsLost(Status status) {
  return status == kGpuIsLost || status == kResetRequired || status == kGpuNotFound;
}

inline constexpr unsigned kGpuSensor = 0;
inline constexpr unsigned kHwSlowdownThreshold = 1;
inline constexpr unsigned kMaxOperatingThreshold = 3;
inline constexpr unsigned kSmClock = 1;
inline constexpr unsigned kMemoryClock = 2;
inline constexpr unsigned kCorrected = 0;
inline constexpr unsigned kUncorrected = 1;
inline constexpr unsigned kSinceDriverLoad = 0;
inline constexpr unsigned kMostNvlinks = 18;
inline constexpr unsigned kNvlinkAsleep = 2;
inline constexpr unsigned long long kXidEvents = 0x8;

inline constexpr unsigned kPowerCapTimeField = 74;
inline constexpr unsigned kThermalTimeField = 75;
inline constexpr unsigned kMemoryTempField = 82;
inline constexpr unsigned kNvlinkStateField = 165;

struct SlowdownFields {
  unsigned sw_thermal, hw_thermal, power_brake;
};
// NVIDIA renumbered these in CUDA 13.0 Update 1. In each numbering, the other's ids mean power smoothing.
inline constexpr SlowdownFields kSlowdownFields{269, 270, 271};
inline constexpr SlowdownFields kEarlySlowdownFields{251, 252, 253};

enum class ValueType : unsigned {
  kDouble,
  kUnsigned,
  kUnsignedLong,
  kUnsignedLongLong,
  kLongLong,
  kInt,
  kUnsignedShort
};

using Device = struct OpaqueDevice*;
using EventSet = struct OpaqueEventSet*;

template <typename Struct>
constexpr unsigned Version(unsigned number) {
  return static_cast<unsigned>(sizeof(Struct)) | (number << 24U);
}

struct PciInfo {
  std::array<char, 16> legacy_bus_id;
  unsigned domain, bus, device, device_id, subsystem_id;
  std::array<char, 32> bus_id;
};

struct Temperature {
  unsigned version = Version<Temperature>(1);
  unsigned sensor = kGpuSensor;
  int celsius = 0;
};

struct Margin {
  unsigned version = Version<Margin>(1);
  int celsius = 0;
};

struct Utilization {
  unsigned gpu_pct, memory_pct;
};

struct MemoryV1 {
  unsigned long long total, free, used;  // `used` includes what the driver reserves
};

struct Memory {
  unsigned version = Version<Memory>(2);
  unsigned long long total = 0, reserved = 0, free = 0, used = 0;
};

struct FieldValue {
  unsigned field, scope;
  long long time_us, latency_us;
  ValueType type;
  Status status;
  unsigned long long bits;  // a union, of which `type` names the member
};

struct ProcessV1 {
  unsigned id;
  unsigned long long used_bytes;
};

struct Process {
  unsigned id;
  unsigned long long used_bytes;
  unsigned gpu_instance, compute_instance;
};

struct Event {
  Device device;
  unsigned long long type, data;
  unsigned gpu_instance, compute_instance;
};

// X(member, symbol, parameters...)
#define GPUTRIAGE_NVML_FUNCTIONS(X)                                                               \
  X(driver_version, nvmlSystemGetDriverVersion, char*, unsigned)                                  \
  X(count, nvmlDeviceGetCount_v2, unsigned*)                                                      \
  X(handle, nvmlDeviceGetHandleByIndex_v2, unsigned, Device*)                                     \
  X(name, nvmlDeviceGetName, Device, char*, unsigned)                                             \
  X(uuid, nvmlDeviceGetUUID, Device, char*, unsigned)                                             \
  X(serial, nvmlDeviceGetSerial, Device, char*, unsigned)                                         \
  X(pci, nvmlDeviceGetPciInfo_v3, Device, PciInfo*)                                               \
  X(temperature, nvmlDeviceGetTemperatureV, Device, Temperature*)                                 \
  X(old_temperature, nvmlDeviceGetTemperature, Device, unsigned, unsigned*)                       \
  X(margin, nvmlDeviceGetMarginTemperature, Device, Margin*)                                      \
  X(threshold, nvmlDeviceGetTemperatureThreshold, Device, unsigned, unsigned*)                    \
  X(power_mw, nvmlDeviceGetPowerUsage, Device, unsigned*)                                         \
  X(power_limit_mw, nvmlDeviceGetEnforcedPowerLimit, Device, unsigned*)                           \
  X(energy_mj, nvmlDeviceGetTotalEnergyConsumption, Device, unsigned long long*)                  \
  X(utilization, nvmlDeviceGetUtilizationRates, Device, Utilization*)                             \
  X(memory, nvmlDeviceGetMemoryInfo_v2, Device, Memory*)                                          \
  X(old_memory, nvmlDeviceGetMemoryInfo, Device, MemoryV1*)                                       \
  X(clock_mhz, nvmlDeviceGetClockInfo, Device, unsigned, unsigned*)                               \
  X(max_clock_mhz, nvmlDeviceGetMaxClockInfo, Device, unsigned, unsigned*)                        \
  X(fan_pct, nvmlDeviceGetFanSpeed, Device, unsigned*)                                            \
  X(reasons, nvmlDeviceGetCurrentClocksEventReasons, Device, unsigned long long*)                 \
  X(old_reasons, nvmlDeviceGetCurrentClocksThrottleReasons, Device, unsigned long long*)          \
  X(known_reasons, nvmlDeviceGetSupportedClocksEventReasons, Device, unsigned long long*)         \
  X(old_known_reasons, nvmlDeviceGetSupportedClocksThrottleReasons, Device, unsigned long long*)  \
  X(fields, nvmlDeviceGetFieldValues, Device, int, FieldValue*)                                   \
  X(mig_mode, nvmlDeviceGetMigMode, Device, unsigned*, unsigned*)                                 \
  X(ecc_errors, nvmlDeviceGetTotalEccErrors, Device, unsigned, unsigned, unsigned long long*)     \
  X(remapped_rows, nvmlDeviceGetRemappedRows, Device, unsigned*, unsigned*, unsigned*, unsigned*) \
  X(retirement_pending, nvmlDeviceGetRetiredPagesPendingStatus, Device, unsigned*)                \
  X(pcie_generation, nvmlDeviceGetCurrPcieLinkGeneration, Device, unsigned*)                      \
  X(pcie_max_generation, nvmlDeviceGetMaxPcieLinkGeneration, Device, unsigned*)                   \
  X(pcie_width, nvmlDeviceGetCurrPcieLinkWidth, Device, unsigned*)                                \
  X(pcie_max_width, nvmlDeviceGetMaxPcieLinkWidth, Device, unsigned*)                             \
  X(pcie_replays, nvmlDeviceGetPcieReplayCounter, Device, unsigned*)                              \
  X(nvlink_active, nvmlDeviceGetNvLinkState, Device, unsigned, unsigned*)                         \
  X(processes, nvmlDeviceGetComputeRunningProcesses_v3, Device, unsigned*, Process*)              \
  X(create_events, nvmlEventSetCreate, EventSet*)                                                 \
  X(free_events, nvmlEventSetFree, EventSet)                                                      \
  X(watch_events, nvmlDeviceRegisterEvents, Device, unsigned long long, EventSet)                 \
  X(next_event, nvmlEventSetWait_v2, EventSet, Event*, unsigned)                                  \
  X(lock_clocks, nvmlDeviceSetGpuLockedClocks, Device, unsigned, unsigned)                        \
  X(reset_clocks, nvmlDeviceResetGpuLockedClocks, Device)

// A symbol that the driver may lack, which then fails like any other call.
template <typename... Parameters>
struct Function {
  Function(const SharedLibrary& library, const char* symbol) { library.Bind(symbol, pointer); }
  Status operator()(Parameters... arguments) const {
    return pointer != nullptr ? pointer(arguments...) : kFunctionNotFound;
  }

  Status (*pointer)(Parameters...) = nullptr;
};

struct Api {
  SharedLibrary library;
  std::optional<SlowdownFields> slowdown_fields;  // as this driver numbers them, if it has them
  Function<> init{library, "nvmlInit_v2"};
  Function<> shutdown{library, "nvmlShutdown"};
  // nvml.h hides these two behind macros that name their successors.
  Function<Device, unsigned*, ProcessV1*> old_processes{library, "nvmlDeviceGetComputeRunningProcesses"};
  Function<EventSet, Event*, unsigned> old_next_event{library, "nvmlEventSetWait"};
#define GPUTRIAGE_NVML_MEMBER(member, symbol, ...) Function<__VA_ARGS__> member{library, #symbol};
  GPUTRIAGE_NVML_FUNCTIONS(GPUTRIAGE_NVML_MEMBER)
#undef GPUTRIAGE_NVML_MEMBER
};

}  // namespace gputriage::devices::nvml
