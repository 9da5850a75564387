#include "faults/analysis/xid_catalog.h"

#include <algorithm>
#include <array>
#include <functional>

namespace gputriage::faults {
namespace {

using enum Action;
using enum Category;

// The actions are those of NVIDIA's Xid catalog of October 2025. The names and categories are this project's own.
constexpr auto kCatalog = std::to_array<XidFacts>({
    {8, "channel hung until the watchdog fired", kUser, kRestartApp},
    {11, "bad command stream", kUser, kRestartApp},
    {13, "kernel raised a compute exception", kUser, kRestartApp},
    {14, "test event", kUser, kNone},
    {25, "illegal command stream", kUser, kRestartApp},
    {31, "bad address seen by the MMU", kUser, kRestartApp},
    {32, "command fetch engine rejected the stream", kUser, kRestartApp},
    {37, "firmware method fault", kUser, kNone},
    {38, "firmware watchdog fault", kUser, kNone},
    {39, "copy engine 0 fault", kHardware, kRestartApp},
    {40, "copy engine 1 fault", kHardware, kRestartApp},
    {41, "copy engine 2 fault", kHardware, kRestartApp},
    {43, "channel stopped after a program fault", kUser, kNone},
    {44, "fault while switching context", kHardware, kNone},
    {45, "channel torn down after another event", kUser, kDependsOnDetails, true},
    {46, "GPU timed out", kHardware, kResetGpu},
    {47, "video encoder 0 fault", kHardware, kContactVendor},
    {48, "uncorrectable ECC error", kMemory, kDependsOnDetails},
    {54, "power cable missing", kHardware, kInspectHardware},
    {56, "display engine fault", kHardware, kContactVendor},
    {57, "memory interface setup failed", kMemory, kContactVendor},
    {58, "unstable video memory", kMemory, kContactVendor},
    {59, "power controller fault", kHardware, kContactVendor},
    {60, "security engine fault", kHardware, kRestartApp},
    {61, "power controller breakpoint", kHardware, kContactVendor},
    {62, "power controller halted", kHardware, kResetGpu},
    {63, "row or page marked for replacement", kMemory, kNone},
    {64, "row or page replacement failed", kMemory, kResetGpu},
    {65, "video encoder 1 fault", kHardware, kContactVendor},
    {66, "driver touched a forbidden register", kUser, kNone},
    {67, "driver access check failed", kUser, kNone},
    {68, "video decoder 0 fault", kHardware, kRestartApp},
    {69, "invalid graphics class command", kUser, kRestartApp},
    {70, "copy engine 3 fault", kHardware, kRestartApp},
    {71, "copy engine 4 fault", kHardware, kRestartApp},
    {72, "copy engine 5 fault", kHardware, kRestartApp},
    {73, "video encoder 2 fault", kHardware, kContactVendor},
    {74, "NVLink fault", kInterconnect, kDependsOnDetails},
    {75, "copy engine 6 fault", kHardware, kRestartApp},
    {76, "copy engine 7 fault", kHardware, kRestartApp},
    {77, "copy engine 8 fault", kHardware, kRestartApp},
    {78, "virtual GPU failed to start", kUser, kUpdateSoftware},
    {79, "GPU lost from PCIe", kHardware, kRebootNode},
    {80, "command data failed its checksum", kHardware, kRestartApp},
    {81, "VGA subsystem fault", kHardware, kContactVendor},
    {82, "JPEG decoder 0 fault", kHardware, kRestartApp},
    {83, "video decoder 1 fault", kHardware, kRestartApp},
    {84, "video decoder 2 fault", kHardware, kRestartApp},
    {85, "copy engine 9 fault", kHardware, kRestartApp},
    {86, "optical flow engine 0 fault", kHardware, kRestartApp},
    {88, "video decoder 3 fault", kHardware, kRestartApp},
    {89, "video decoder 4 fault", kHardware, kRestartApp},
    {90, "L2 cache fault", kMemory, kContactVendor},
    {92, "too many corrected ECC errors", kMemory, kNone},
    {93, "InfoROM written too often", kHardware, kNone},
    {94, "memory error confined to one process", kMemory, kRestartApp},
    {95, "memory error not confined", kMemory, kResetGpu},
    {96, "video decoder 5 fault", kHardware, kRestartApp},
    {97, "video decoder 6 fault", kHardware, kRestartApp},
    {98, "video decoder 7 fault", kHardware, kRestartApp},
    {99, "JPEG decoder 1 fault", kHardware, kRestartApp},
    {100, "JPEG decoder 2 fault", kHardware, kRestartApp},
    {101, "JPEG decoder 3 fault", kHardware, kRestartApp},
    {102, "JPEG decoder 4 fault", kHardware, kRestartApp},
    {103, "JPEG decoder 5 fault", kHardware, kRestartApp},
    {104, "JPEG decoder 6 fault", kHardware, kRestartApp},
    {105, "JPEG decoder 7 fault", kHardware, kRestartApp},
    {106, "management bus test message", kUser, kNone},
    {107, "silent management bus test message", kUser, kNone},
    {108, "NVLink remote address translation fault", kInterconnect, kNone},
    {109, "context switch timed out", kHardware, kResetGpu},
    {110, "security fault", kHardware, kResetGpu},
    {119, "GSP did not answer", kHardware, kResetGpu},
    {120, "GSP firmware fault", kHardware, kResetGpu},
    {121, "CPU-GPU link error", kInterconnect, kNone},
    {122, "power controller could not read SPI flash", kHardware, kContactVendor},
    {123, "power controller could not write SPI flash", kHardware, kContactVendor},
    {124, "power controller could not erase SPI flash", kHardware, kContactVendor},
    {125, "InfoROM file system fault", kHardware, kContactVendor},
    {126, "copy engine 10 fault", kHardware, kRestartApp},
    {127, "copy engine 11 fault", kHardware, kRestartApp},
    {128, "copy engine 12 fault", kHardware, kRestartApp},
    {129, "copy engine 13 fault", kHardware, kRestartApp},
    {130, "copy engine 14 fault", kHardware, kRestartApp},
    {131, "copy engine 15 fault", kHardware, kRestartApp},
    {132, "copy engine 16 fault", kHardware, kRestartApp},
    {133, "copy engine 17 fault", kHardware, kRestartApp},
    {134, "copy engine 18 fault", kHardware, kRestartApp},
    {135, "copy engine 19 fault", kHardware, kRestartApp},
    {136, "NVLink failed to train", kInterconnect, kResetGpu},
    {137, "NVLink access not permitted", kUser, kNone},
    {139, "optical flow engine 1 fault", kHardware, kRestartApp},
    {140, "ECC error the driver could not handle", kMemory, kResetGpu},
    {141, "fast launch path fault", kUser, kNone},
    {142, "video encoder 3 fault", kHardware, kContactVendor},
    {143, "GPU failed to initialise", kHardware, kResetGpu},
    {144, "NVLink 5 fault in the SAW unit", kInterconnect, kDependsOnDetails},
    {145, "NVLink 5 fault in the RLW unit", kInterconnect, kDependsOnDetails},
    {146, "NVLink 5 fault in the TLW unit", kInterconnect, kDependsOnDetails},
    {147, "NVLink 5 fault in the TREX unit", kInterconnect, kDependsOnDetails},
    {148, "NVLink 5 fault in the NVLPW unit", kInterconnect, kDependsOnDetails},
    {149, "NVLink 5 fault in the NETIR unit", kInterconnect, kDependsOnDetails},
    {150, "NVLink 5 fault in the MSE unit", kInterconnect, kDependsOnDetails},
    {151, "encryption key rotation failed", kUser, kRestartVm},
    {152, "DLA address fault", kHardware, kNone},
    {153, "DLA timed out", kHardware, kNone},
    {154, "required recovery step changed", kUser, kUnstated, true},
    {155, "NVLink fault raised by software", kInterconnect, kResetGpu},
    {156, "on-chip unit retired", kHardware, kResetGpu},
    {157, "on-chip unit could not be retired", kHardware, kNone},
    {158, "fatal GPU timeout", kHardware, kResetGpu},
    {159, "coherent CPU link fault", kInterconnect, kDependsOnDetails},
    {160, "memory channel marked for repair", kMemory, kNone},
    {161, "memory channel repair failed", kMemory, kNone},
    {162, "power smoothing back on", kUser, kNone},
    {163, "power smoothing off", kHardware, kUnstated},
    {164, "power smoothing circuit nearly worn out", kHardware, kUnstated},
    {165, "power smoothing circuit worn out", kHardware, kUnstated},
    {166, "traffic before NVLink encryption was ready", kInterconnect, kUnstated},
    {167, "fatal PCIe timeout", kHardware, kUnstated},
    {168, "usable memory reduced", kMemory, kUnstated},
    {169, "security engine halted", kHardware, kUnstated},
    {170, "secure NVLink fault", kInterconnect, kUnstated},
    {171, "uncorrectable error was in DRAM", kMemory, kUnstated, true},
    {172, "uncorrectable error was in SRAM", kMemory, kUnstated, true},
    {173, "CPU-GPU link failed", kInterconnect, kUnstated},
    {174, "process killed silently on channel reset", kUser, kUnstated},
    {175, "memory subsystem fault", kMemory, kUnstated},
    {176, "corrected PCIe errors", kHardware, kUnstated},
});
static_assert(std::ranges::is_sorted(kCatalog, std::less(), &XidFacts::code));

}  // namespace

XidFacts LookUpXid(std::uint32_t code) {
  const auto* found = std::ranges::lower_bound(kCatalog, code, std::less(), &XidFacts::code);
  return found != kCatalog.end() && found->code == code ? *found : XidFacts{code, "not in the catalogue"};
}

std::string_view Name(Category category) {
  constexpr std::array kNames = {"memory", "hardware", "interconnect", "host", "user", "unknown"};
  return kNames[static_cast<std::size_t>(category)];
}

std::string_view Name(Action action) {
  constexpr std::array kNames = {
      "none",           "unstated",           "restart_app", "restart_vm",  "update_software",
      "contact_vendor", "depends_on_details", "reset_gpu",   "reboot_node", "inspect_hardware"};
  return kNames[static_cast<std::size_t>(action)];
}

}  // namespace gputriage::faults
