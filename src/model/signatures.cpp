#include "model/signatures.h"

#include <array>

namespace gputriage {

std::span<const Signature> Signatures() {
  using enum Gravity;
  using enum Part;
  using enum Remedy;
  // clang-format off
  static constexpr auto kRows = std::to_array<Signature>({
      {"VRM:", "NVRM: .*(RmInitAdapter|rm_init_adapter) failed", kGpu, kCritical, "RmInitAdapter", "GPU failed to initialise", kRebootNode},
      {"VRM:", "NVRM: API mismatch", kSoftware, kCritical, "API mismatch", "the driver and its libraries are of different versions", kAlignVersions},

      {"mdgp", "amdgpu.*(Saved bad pages \\d+ reaches threshold|RAS records:\\d+ exceed threshold)", kGpu, kLasting, "amdgpu bad pages", "too much memory has been retired", kTestOrReplace},
      {"mdgp", "amdgpu.*(\\b[1-9]\\d* (new )?uncorrectable hardware errors|uncorrectable hardware error\\()", kGpu, kCritical, "amdgpu RAS", "uncorrectable hardware error", kResetGpu},
      {"mdgp", "amdgpu.*device lost from bus", kGpu, kCritical, "amdgpu lost", "GPU lost from PCIe", kPowerCycle},
      {"mdgp", "amdgpu.*(GPU reset\\(\\d+\\) failed|ASIC reset failed|GPU Recovery Failed)", kGpu, kCritical, "amdgpu reset failed", "GPU could not be reset", kRebootNode},
      {"mdgp", "amdgpu.*Fatal error during GPU init", kGpu, kCritical, "amdgpu init", "GPU failed to initialise", kRebootNode},
      {"mdgp", "amdgpu.*GPU reset begin", kGpu, kWarning, "amdgpu reset", "GPU was reset", kRestartJob},
      {"mdgp", "amdgpu.*ring \\S+ timeout, but soft recovered", kGpu, kProgram, "amdgpu ring", "a program's queue stalled and was recovered"},
      {"mdgp", "amdgpu.*ring \\S+ timeout", kGpu, kWarning, "amdgpu timeout", "a queue of the GPU timed out", kRestartJob},
      {"mdgp", "amdgpu.*retry page fault", kGpu, kProgram, "amdgpu page fault", "a program used a bad GPU address"},
      {"mdgp", "amdgpu.*\\b[1-9]\\d* (new )?(correctable|deferred) hardware errors", kGpu, kRemark, "amdgpu RAS corrected", "corrected or deferred GPU errors", kWatchCount},

      {"AER:", "^(kernel: )?(nvidia|amdgpu) \\S+ AER: can't recover", kGpu, kCritical, "AER GPU", "GPU could not recover from a PCIe error", kReseatCard},
      {"AER:", "AER: ([Dd]evice recovery failed|(Multiple )?Uncorrect\\w+ \\(Fatal\\))", kPcieLink, kCritical, "AER fatal", "fatal PCIe error", kReseatCard},
      {"Bus ", "PCIe Bus Error: severity=Uncorrect\\w+ \\(Fatal\\)", kPcieLink, kCritical, "AER fatal link", "fatal PCIe error", kReseatCard},
      {"Bus ", "PCIe Bus Error: severity=Uncorrect", kPcieLink, kWarning, "AER non-fatal", "uncorrected PCIe error", kPlanReseating},
      {"Bus ", "PCIe Bus Error: severity=Correct", kPcieLink, kRemark, "AER corrected", "corrected PCIe errors", kPlanReseating},
      {"PC: ", "DPC: containment event", kPcieLink, kCritical, "DPC", "a PCIe link was shut off after an error", kReseatCard},
      {"iehp", "pciehp.*Slot\\(.*\\): (Link Down|Card not present)", kPcieLink, kWarning, "PCIe slot", "a card left its slot", kFindGpu},

      {"mlx5", "mlx5.*health recovery succeeded", kNetwork, kRecovery, "mlx5 recovered", "the adapter recovered"},
      {"mlx5", "mlx5.*Fatal error \\d+ detected", kNetwork, kCritical, "mlx5 fatal", "the adapter failed", kMendNetwork},
      {"mlx5", "mlx5.*health compromised", kNetwork, kCritical, "mlx5 health", "the adapter's firmware failed", kMendNetwork},
      {"mlx5", "mlx5.*Port module event\\[error\\]", kNetwork, kWarning, "mlx5 module", "a cable or its optics failed", kCheckCable},
      {"mlx5", "mlx5.*: Link down", kNetwork, kRemark, "mlx5 link", "network links that went down", kCheckCable},

      {"EDAC", "EDAC MC\\d+: [1-9]\\d* UE ", kHostMemory, kLasting, "EDAC UE", "uncorrectable error in a DIMM", kReplaceDimm},
      {"EDAC", "EDAC MC\\d+: [1-9]\\d* CE ", kHostMemory, kRemark, "EDAC CE", "corrected errors in a DIMM", kWatchCount},
      {"SIGB", "Sending SIGBUS .*hardware memory corruption", kHostMemory, kLasting, "memory failure", "corrupt host memory killed a process", kReplaceDimm},
      {"e Er", "Hardware Error\\]: (event severity: fatal|CPU \\d+: Machine Check Exception)", kKernel, kCritical, "MCE fatal", "fatal machine check", kReadEventLog},
      {"e Er", "mce: \\[Hardware Error\\]: (Machine check events logged|CPU \\d+: Machine Check)", kKernel, kRemark, "MCE", "machine check events", kWatchCount},
      {" Kil", "Memory cgroup out of memory: Killed process", kKernel, kProgram, "OOM", "a process passed its memory limit and was killed"},
      {" Kil", "Out of memory.*: Killed process", kKernel, kWarning, "node OOM", "the whole node ran out of memory", kLimitMemory},
      {" LOC", "hard LOCKUP on cpu", kKernel, kCritical, "hard lockup", "a processor locked up", kReadEventLog},
      {"ocku", "soft lockup - CPU#\\d+ stuck", kKernel, kWarning, "soft lockup", "a processor was stuck", kReadStack},
      {": ta", "INFO: task .* blocked for more than", kKernel, kWarning, "hung task", "a process was blocked in the kernel", kReadStack},

      {"e nv", "nvme nvme\\d+: (Disabling device after reset failure|Removing after probe failure)", kStorage, kCritical, "NVMe lost", "a drive stopped answering", kMendStorage},
      {"e nv", "nvme nvme\\d+: .*(timeout, reset controller|controller is down)", kStorage, kWarning, "NVMe reset", "a drive had to be reset", kCheckStorage},
      {"ad-o", "Remounting filesystem read-only", kStorage, kCritical, "read-only", "a file system became read-only", kMendStorage},
      {"XFS ", "XFS .*Shutting down filesystem", kStorage, kCritical, "XFS shutdown", "a file system was shut down", kMendStorage},
      {"fs e", "EXT4-fs error", kStorage, kWarning, "EXT4 error", "a file system is damaged", kCheckStorage},
      {"I/O ", "Buffer I/O error on dev(ice)? (sd|nvme|md|dm-|vd)", kStorage, kWarning, "I/O error", "a drive could not be read or written", kCheckStorage},
      {"fs: ", "nfs: server \\S+ not responding", kStorage, kWarning, "NFS stall", "a file server did not answer", kCheckStorage},
      {"fs: ", "nfs: server \\S+ OK", kStorage, kRecovery, "NFS back", "the file server answers again"},

      {"abri", "fabric manager .*version .*don't match", kSoftware, kCritical, "fabric manager mismatch", "the fabric manager and the driver are of different versions", kAlignVersions},
      {"Swit", "detected NVSwitch fatal error|NVSwitches don't match with any supported", kSoftware, kCritical, "fabric manager NVSwitch", "the fabric manager cannot use the NVSwitches", kRestartFabric},
      {"abri", "Failed to start (nvidia-fabricmanager.service - )?NVIDIA fabric manager", kSoftware, kWarning, "fabric manager", "the fabric manager did not start", kRestartFabric},
      {"abri", "Started (nvidia-fabricmanager.service - )?NVIDIA fabric manager", kSoftware, kRecovery, "fabric manager started", "the fabric manager runs"},
      {"Swit", "detected NVSwitch non-fatal error", kSoftware, kRemark, "NVSwitch non-fatal", "non-fatal NVSwitch errors", kWatchCount},
      {"y NV", "Failed to query NVIDIA devices", kSoftware, kWarning, "persistenced", "the persistence daemon found no GPU", kCheckDriver},
      {"ccl.", "segfault at .* in libnccl\\.so", kKernel, kProgram, "NCCL segfault", "a process crashed inside NCCL"},

      {"VRM:", "NVRM: .*(?i:\\b(error|failed|failure|fatal)\\b)", kSoftware, kRemark, "NVRM", "driver errors of an unknown kind", kLookUpLine},
      {"mdgp", "amdgpu.*(\\*ERROR\\*|\\b[Ff]ailed\\b|\\b[Ff]atal\\b)", kSoftware, kRemark, "amdgpu", "driver errors of an unknown kind", kLookUpLine},
  });
  // clang-format on
  return kRows;
}

}  // namespace gputriage
