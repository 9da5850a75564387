// A fake libnvidia-ml.so.1 with H100-like GPUs. nvml_settings.h says how to steer it.
#include <unistd.h>

#include <cstdio>

#include "devices/nvml_api.h"
#include "nvml_settings.h"

namespace gputriage::devices::nvml {

struct OpaqueDevice {
  int index = 0;
  double energy_j = 1e6;
  double energy_until_s = 0;
  unsigned delivered_xid = 0;
};

namespace {

#ifdef FAKE_OLD_DRIVER
constexpr bool kOld = true;
#else
constexpr bool kOld = false;
#endif
constexpr unsigned long long kMib = 1 << 20;

struct Machine {
  test::fake_nvml::Settings settings;
  std::array<OpaqueDevice, 64> devices;
  std::mutex counters;
};

// Never destroyed: a thread may still be hanging in here when the program exits.
Machine& Node() {
  static auto* const machine = new Machine;
  return *machine;
}

unsigned Get(Device device, const char* name, double otherwise = 0) {
  return static_cast<unsigned>(Node().settings.Get(device != nullptr ? device->index : -1, name, otherwise));
}

Status Reach(Device device) {
  if (Get(device, "crash") != 0) std::abort();
  while (Get(device, "hang") != 0) usleep(20'000);
  return Get(device, "lost") != 0 ? kGpuIsLost : static_cast<Status>(Get(device, "status"));
}

template <typename Target, typename Value>
Status Give(Device device, Target* target, const Value& value) {
  const Status status = Reach(device);
  if (status == kSuccess) *target = value;
  return status;
}

Status GiveEnergy(Device device, unsigned long long* energy_mj) {
  if (const Status status = Reach(device)) return status;
  const std::lock_guard lock(Node().counters);
  const double now_s = Node().settings.ElapsedS();
  device->energy_j += Get(device, "power", 400) * (now_s - device->energy_until_s);
  device->energy_until_s = now_s;
  *energy_mj = static_cast<unsigned long long>(device->energy_j * 1000);
  return kSuccess;
}

template <typename Entry>
Status GiveProcesses(Device device, unsigned* count, Entry* entries) {
  const unsigned room = *count;
  if (const Status status = Give(device, count, Get(device, "processes"))) return status;
  if (*count > room) return kInsufficientSize;
  for (unsigned i = 0; i < *count; ++i) entries[i] = {.id = 4000 + i, .used_bytes = kMib};
  return kSuccess;
}

Status Lock(Device device, unsigned clock_mhz) {
  if (const Status status = Reach(device)) return status;
  if (Get(device, "refuse_writes") != 0) return kNoPermission;
  Node().settings.Set(device->index, "locked", clock_mhz);
  return kSuccess;
}

std::pair<unsigned, unsigned> DriverVersion() {
  return {Get(nullptr, "driver", kOld ? 470 : 580), Get(nullptr, "driver_minor", kOld ? 10 : 95)};
}

// The ids are written out as in nvml.h 12.9 and 13.2, so that a wrong one in the program shows.
void Answer(Device device, FieldValue& value) {
  const auto put = [&](ValueType type, unsigned long long bits) {
    value.status = kSuccess;
    value.type = type;
    value.bits = bits;
  };
  const auto put_time = [&](const char* name) {
    put(ValueType::kUnsignedLongLong, Get(device, name) * 1'000'000'000ULL);
  };
  constexpr unsigned long long kUndefined = 0xdeadbeef00000000;  // the rest of the union
  value.status = kInvalidArgument;
  if (value.field == 74) put_time("power_cap_s");
  if (value.field == 75) put_time("thermal_s");
  if (value.field == 82) put(ValueType::kUnsigned, kUndefined | Get(device, "mem_temp", 65));
  if (kOld) return;
  if (value.field == 165)
    put(ValueType::kUnsigned, value.scope < Get(device, "nvlinks_down")     ? 0
                              : value.scope < Get(device, "nvlinks_asleep") ? 2
                                                                            : 1);
  if (value.field < 251) return;
  put(ValueType::kUnsigned, 1);  // a setting of power smoothing
  const auto version = DriverVersion();
  if (version.first < 575) return;
  const unsigned first = version < std::pair(580U, 82U) ? 251 : 269;
  if (value.field == first) put_time("thermal_s");
  if (value.field == first + 1) put_time("hw_thermal_s");
  if (value.field == first + 2) put_time("brake_s");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming): NVIDIA's names
extern "C" {

Status nvmlInit_v2() {
  Node().settings.Restart();
  for (std::size_t i = 0; i < Node().devices.size(); ++i) Node().devices[i] = {.index = static_cast<int>(i)};
  return static_cast<Status>(Get(nullptr, "init_status"));
}
Status nvmlShutdown() { return kSuccess; }
Status nvmlSystemGetDriverVersion(char* text, unsigned size) {
  const auto [major, minor] = DriverVersion();
  return std::snprintf(text, size, "%u.%u.01", major, minor) > 0 ? kSuccess : kTimeout;
}
Status nvmlDeviceGetCount_v2(unsigned* count) {
  *count = Get(nullptr, "gpus", 8);
  return kSuccess;
}
Status nvmlDeviceGetHandleByIndex_v2(unsigned index, Device* handle) {
  Device device = &Node().devices.at(index);
  return Get(device, "hidden") != 0 ? kNoPermission : Give(device, handle, device);
}
Status nvmlDeviceGetName(Device device, char* text, unsigned size) {
  (void)std::snprintf(text, size, "NVIDIA H100 80GB HBM3");
  return Reach(device);
}
Status nvmlDeviceGetUUID(Device device, char* text, unsigned size) {
  (void)std::snprintf(text, size, "GPU-fa4e0000-0000-4000-8000-%012x", device->index);
  return Reach(device);
}
Status nvmlDeviceGetSerial(Device device, char* text, unsigned size) {
  (void)std::snprintf(text, size, "0324%09d", device->index);
  return Reach(device);
}
Status nvmlDeviceGetPciInfo_v3(Device device, PciInfo* pci) {
  *pci = {.bus = 0x10U + static_cast<unsigned>(device->index)};
  (void)std::snprintf(pci->bus_id.data(), pci->bus_id.size(), "00000000:%02X:00.0", pci->bus);
  return Reach(device);
}

Status nvmlDeviceGetTemperature(Device device, unsigned /*sensor*/, unsigned* celsius) {
  return Give(device, celsius, Get(device, "temp", 60));
}
Status nvmlDeviceGetTemperatureThreshold(Device device, unsigned kind, unsigned* celsius) {
  return Give(device, celsius,
              kind == kMaxOperatingThreshold ? Get(device, "max_operating", 87)
              : kind == kHwSlowdownThreshold ? 89U
                                             : 95U);
}
Status nvmlDeviceGetPowerUsage(Device device, unsigned* mw) {
  return Give(device, mw, Get(device, "power", 400) * 1000);
}
Status nvmlDeviceGetEnforcedPowerLimit(Device device, unsigned* mw) {
  return Give(device, mw, Get(device, "power_limit", 700) * 1000);
}
Status nvmlDeviceGetTotalEnergyConsumption(Device device, unsigned long long* mj) { return GiveEnergy(device, mj); }
Status nvmlDeviceGetUtilizationRates(Device device, Utilization* busy) {
  const unsigned util_pct = Get(device, "util", 100);
  return Get(device, "mig") != 0 ? kNotSupported : Give(device, busy, Utilization{util_pct, util_pct / 2});
}
Status nvmlDeviceGetMemoryInfo(Device device, MemoryV1* memory) {
  return Get(device, "mig") != 0 ? kNoPermission
                                 : Give(device, memory, MemoryV1{81559 * kMib, 80059 * kMib, 1500 * kMib});
}
Status nvmlDeviceGetClockInfo(Device device, unsigned kind, unsigned* mhz) {
  const unsigned locked = Get(device, "locked");
  return Give(device, mhz, kind == kMemoryClock ? 2619 : locked != 0 ? locked : Get(device, "clock", 1980));
}
Status nvmlDeviceGetMaxClockInfo(Device device, unsigned kind, unsigned* mhz) {
  return Give(device, mhz, kind == kMemoryClock ? 2619U : 1980U);
}
Status nvmlDeviceGetFanSpeed(Device /*device*/, unsigned* /*pct*/) { return kNotSupported; }
Status nvmlDeviceGetCurrentClocksThrottleReasons(Device device, unsigned long long* bits) {
  return Give(device, bits, Get(device, "reasons"));
}
Status nvmlDeviceGetSupportedClocksThrottleReasons(Device device, unsigned long long* bits) {
  return Give(device, bits, 0x1ffU);
}
Status nvmlDeviceGetFieldValues(Device device, int count, FieldValue* values) {
  for (int i = 0; i < count; ++i) Answer(device, values[i]);
  return Reach(device);
}

Status nvmlDeviceGetMigMode(Device device, unsigned* current, unsigned* pending) {
  *pending = Get(device, "mig");
  return Give(device, current, *pending);
}
Status nvmlDeviceGetTotalEccErrors(Device device, unsigned kind, unsigned /*since*/, unsigned long long* count) {
  return Give(device, count, Get(device, kind == kCorrected ? "ecc_corrected" : "ecc_uncorrected"));
}
Status nvmlDeviceGetRemappedRows(Device device, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                                 unsigned* failed) {
  *corrected = 0;
  *pending = Get(device, "remap_pending");
  *failed = Get(device, "remap_failed");
  return Give(device, uncorrected, Get(device, "remapped_rows"));
}
Status nvmlDeviceGetCurrPcieLinkGeneration(Device device, unsigned* generation) {
  return Give(device, generation, Get(device, "pcie_generation", 5));
}
Status nvmlDeviceGetMaxPcieLinkGeneration(Device device, unsigned* generation) { return Give(device, generation, 5U); }
Status nvmlDeviceGetCurrPcieLinkWidth(Device device, unsigned* lanes) {
  return Give(device, lanes, Get(device, "pcie_width", 16));
}
Status nvmlDeviceGetMaxPcieLinkWidth(Device device, unsigned* lanes) { return Give(device, lanes, 16U); }
Status nvmlDeviceGetPcieReplayCounter(Device device, unsigned* count) { return Give(device, count, 0U); }
Status nvmlDeviceGetNvLinkState(Device device, unsigned link, unsigned* active) {
  if (link >= Get(device, "nvlinks", 18)) return kNotSupported;
  return Give(device, active, link >= Get(device, "nvlinks_down") && link >= Get(device, "nvlinks_asleep") ? 1U : 0U);
}
Status nvmlDeviceGetComputeRunningProcesses(Device device, unsigned* count, ProcessV1* entries) {
  return GiveProcesses(device, count, entries);
}

Status nvmlEventSetCreate(EventSet* events) {
  *events = reinterpret_cast<EventSet>(&Node());
  return kSuccess;
}
Status nvmlEventSetFree(EventSet /*events*/) { return kSuccess; }
Status nvmlDeviceRegisterEvents(Device device, unsigned long long kinds, EventSet /*events*/) {
  if (const unsigned status = Get(device, "register_status")) return static_cast<Status>(status);
  return kinds == kXidEvents ? Reach(device) : kNotSupported;
}
Status nvmlEventSetWait_v2(EventSet /*events*/, Event* event, unsigned /*timeout_ms*/) {
  if (const unsigned status = Get(nullptr, "wait_status")) return static_cast<Status>(status);
  const std::lock_guard lock(Node().counters);
  for (unsigned i = 0, count = Get(nullptr, "gpus", 8); i < count; ++i) {
    Device device = &Node().devices.at(i);
    const unsigned xid = Get(device, "xid");
    if (xid == device->delivered_xid) continue;
    device->delivered_xid = xid;
    if (xid == 0) continue;
    *event = {.device = device, .type = kXidEvents, .data = xid};
    return kSuccess;
  }
  return kTimeout;
}

Status nvmlDeviceSetGpuLockedClocks(Device device, unsigned lowest_mhz, unsigned highest_mhz) {
  return lowest_mhz > highest_mhz ? kInvalidArgument : Lock(device, highest_mhz);
}
Status nvmlDeviceResetGpuLockedClocks(Device device) { return Lock(device, 0); }

#ifndef FAKE_OLD_DRIVER
Status nvmlDeviceGetTemperatureV(Device device, Temperature* temperature) {
  if (temperature->version != 0x100000c) return kVersionMismatch;
  return Give(device, &temperature->celsius, static_cast<int>(Get(device, "temp", 60)));
}
Status nvmlDeviceGetMarginTemperature(Device device, Margin* margin) {
  if (margin->version != 0x1000008) return kVersionMismatch;
  return Give(device, &margin->celsius, 87 - static_cast<int>(Get(device, "temp", 60)));
}
Status nvmlDeviceGetMemoryInfo_v2(Device device, Memory* memory) {
  if (memory->version != 0x2000028) return kVersionMismatch;
  if (Get(device, "mig") != 0) return kNoPermission;
  return Give(device, memory,
              Memory{.total = 81559 * kMib, .reserved = 500 * kMib, .free = 80059 * kMib, .used = 1000 * kMib});
}
Status nvmlDeviceGetCurrentClocksEventReasons(Device device, unsigned long long* bits) {
  return nvmlDeviceGetCurrentClocksThrottleReasons(device, bits);
}
Status nvmlDeviceGetSupportedClocksEventReasons(Device device, unsigned long long* bits) {
  return nvmlDeviceGetSupportedClocksThrottleReasons(device, bits);
}
Status nvmlDeviceGetComputeRunningProcesses_v3(Device device, unsigned* count, Process* entries) {
  return GiveProcesses(device, count, entries);
}
#endif

}  // extern "C"
// NOLINTEND(readability-identifier-naming)

}  // namespace gputriage::devices::nvml
