#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/text.h"
#include "model/output_signatures.h"
#include "report/findings/words.h"

namespace gputriage::report {
namespace {

// Each makes a command to paste, or nothing.
using MakeCommand = std::string (*)(const Finding& finding, std::string_view argument);

std::string Run(const Finding& /*finding*/, std::string_view command) { return std::string(command); }

std::string Query(const Finding& finding, std::string_view sections) {
  const std::string id = finding.gpu.index ? std::to_string(*finding.gpu.index) : finding.gpu.uuid;
  return fmt::format("nvidia-smi -q -d {}{}", sections, id.empty() ? "" : " -i " + ShellQuote(Printable(id)));
}

// Slurm expands brackets, lists, paths and ALL, so a command could reach other nodes than the one meant.
bool IsOneNode(std::string_view node) {
  const auto is_plain = [](char c) { return IsLetter(c) || IsDigit(c) || c == '-' || c == '_' || c == '.'; };
  return !node.empty() && std::ranges::all_of(node, is_plain) && !EqualsIgnoreCase(node, "all");
}

std::string Drain(const Finding& finding, std::string_view reason) {
  if (!IsOneNode(finding.node)) return "";
  if (finding.scheduler == Scheduler::kKubernetes) return "kubectl cordon -- " + finding.node;
  if (const auto* fault = std::get_if<DeviceFault>(&finding.symptom); fault != nullptr && reason.empty())
    reason = fault->code;
  return fmt::format("scontrol update NodeName={} State=DRAIN Reason={}", finding.node,
                     ShellQuote(Printable(reason.empty() ? "faulty GPU" : reason)));
}

std::string Resume(const Finding& finding, std::string_view /*argument*/) {
  if (!IsOneNode(finding.node)) return "";
  return finding.scheduler == Scheduler::kKubernetes
             ? "kubectl uncordon -- " + finding.node
             : fmt::format("scontrol update NodeName={} State=RESUME", finding.node);
}

std::string Cancel(const Finding& finding, std::string_view /*argument*/) {
  const std::string& job = std::get<Waste>(finding.symptom).job;
  const std::vector<std::string_view> parts = Split(job, '/');
  if (finding.scheduler == Scheduler::kKubernetes)
    return parts.size() == 2 && IsOneNode(parts[0]) && IsOneNode(parts[1])
               ? fmt::format("kubectl delete pod --namespace={} -- {}", parts[0], parts[1])
               : "";
  return !job.empty() && IsDigit(job[0]) && job.find_first_not_of("0123456789_+") == std::string::npos
             ? "scancel " + job
             : "";
}

struct RemedyWords {
  Remedy remedy;
  std::string_view advice;
  MakeCommand command = nullptr;
  std::string_view argument;
};

constexpr auto kRemedies = std::to_array<RemedyWords>({
    {Remedy::kNothingNow, "Nothing is needed now."},
    {Remedy::kWatchThrottling, "This is too little to act on. See whether it recurs under load.", Query,
     "TEMPERATURE,PERFORMANCE"},
    {Remedy::kWatchHardwareFlag, "A change of clock can raise this flag for a moment. See whether it recurs.", Query,
     "POWER,PERFORMANCE"},
    {Remedy::kWatchMargin, "This is too little to act on. See whether it lasts, and read the GPU's own thresholds.",
     Query, "TEMPERATURE"},
    {Remedy::kWatchExcess, "Nothing yet. See whether the excess grows."},
    {Remedy::kWatchFault, "NVIDIA advises no action. Watch whether it comes back."},
    {Remedy::kLogLonger, "Log this node for longer, with its model, power limit, memory in use and throttle reasons.",
     Run, kCollectCommand},
    {Remedy::kLogUnderLoad,
     "A GPU whose job has just ended looks the same. Log some minutes under steady load before acting."},
    {Remedy::kMendGpuCooling,
     "Drain the node and check this GPU's cooling: airflow or coolant flow, heat sink and thermal paste.", Drain,
     "thermal throttling"},
    {Remedy::kMendNodeCooling, "Drain the node and check what its GPUs share: inlet temperature, fans or coolant flow.",
     Drain, "thermal throttling"},
    {Remedy::kCheckGpuCooling, "Check this GPU's cooling before a warmer day or a heavier job throttles it.", Query,
     "TEMPERATURE"},
    {Remedy::kCheckNodeCooling,
     "Check what the node's GPUs share: the fans, the inlet temperature or the coolant flow."},
    {Remedy::kCheckHeatSink,
     "The rest of the node does not share this, so check this GPU's thermal paste, heat sink or cold plate at the next "
     "stop."},
    {Remedy::kPlanCleaning, "Plan to clean its heat sink or renew its thermal paste before it throttles."},
    {Remedy::kCheckInlet,
     "Its inlet is warm: look for recirculating exhaust, a missing blanking panel or a warm supply."},
    {Remedy::kCheckFans, "Its inlet does not explain this: check its fans, filters or coolant flow."},
    {Remedy::kCheckRackCooling,
     "Check the cooling that they share: the CRAH or CDU, the aisle's containment, or the rack's manifold. Draining "
     "nodes will not fix it."},
    {Remedy::kMendPower, "Drain the node and check its power supplies, the GPUs' power cables and the BMC's event log.",
     Drain, "GPU hardware slowdown"},
    {Remedy::kRaisePowerLimit, "If the lower limit is not intended, raise it with nvidia-smi -pl.", Query, "POWER"},
    {Remedy::kResetClocks, "If a clock setting is not intended, reset it with nvidia-smi -rgc and -rac.", Query,
     "CLOCK"},
    {Remedy::kFindClockCause,
     "Look on the node for a locked clock or a lower power limit. If there is neither, run one job on this GPU and on "
     "a peer; if it is still slower, drain the node.",
     Query, "CLOCK,POWER,PERFORMANCE"},
    {Remedy::kCheckSensor,
     "Do not trust this sensor's figures of this time. Read it on the node: if it moves there, restart the collector; "
     "if not, reset the GPU once it is free.",
     Query, "POWER,TEMPERATURE"},
    {Remedy::kRestartCollector,
     "Do not trust this node's figures of this time. Restart its collector, which is the likely cause."},
    {Remedy::kFindGpu,
     "See on the node whether the driver lists every GPU, and whether one fell off the bus (Xid 79). If one is gone, "
     "drain the node and power-cycle it; if not, check the collector.",
     Run, "nvidia-smi -L; sudo dmesg -T | grep -i xid"},
    {Remedy::kPowerCycle, "Drain the node and power-cycle it. If the GPU stays away, reseat or replace it.", Drain,
     "GPU off the bus"},
    {Remedy::kReplaceGpu,
     "A row could not be remapped, so the memory cannot heal itself. Drain the node and have the GPU replaced.", Drain,
     "failed row remap"},
    {Remedy::kTestOrReplace, "Drain the node and have this part tested or replaced.", Drain, "repeated GPU faults"},
    {Remedy::kTestBeforeLongJobs,
     "Have this part tested before it takes more long jobs, since it keeps failing. Give --fleet-gpus or an inventory "
     "to learn whether that can be chance."},
    {Remedy::kCheckThatItWorks,
     "Check that the GPU works now, and replace it if this comes back. The logs show neither that it is still down nor "
     "that it was mended.",
     Run, "nvidia-smi -L"},
    {Remedy::kInspectHardware, "Drain the node and check the GPU's power cables and seating.", Drain},
    {Remedy::kRebootNode,
     "Drain and reboot the node. If it happens again, check the GPU's seating, power and cooling, then replace it.",
     Drain},
    {Remedy::kResetGpu, "Drain the node, then reset the GPU or reboot.", Drain},
    {Remedy::kResetToRemap, "Drain the node, and reset the GPU once its jobs end, so that the bad memory is set aside.",
     Drain},
    {Remedy::kDiagnoseLinks, "Drain the node, reset the GPU, and run NVIDIA's diagnostics on it and its links.", Drain},
    {Remedy::kContactVendor, "NVIDIA asks for a report to its support.", Run, "sudo nvidia-bug-report.sh"},
    {Remedy::kAwaitReset, "No hurry: the remapping takes effect at the GPU's next reset."},
    {Remedy::kLookUpCode, "NVIDIA's catalogue of October 2025 gives no action. Look the code up in the current one."},
    {Remedy::kRestartJob, "Restart the job. The GPU needs nothing unless this comes back."},
    {Remedy::kCheckLogger, "Nothing is known of this time. See whether the node restarted or only its logger stopped.",
     Run, "last -x reboot shutdown"},
    {Remedy::kCheckSharedLogging,
     "Nothing is known of this time. Check what these hosts share: the collector, the network or the power feed."},
    {Remedy::kCancelJob,
     "See whether its output has stopped too. If so, cancel it, and have it restarted from its last checkpoint.",
     Cancel},
    {Remedy::kResumeNode, "Ask whoever took it out whether it is still needed. If not, put it back in service.",
     Resume},
    {Remedy::kAlignVersions,
     "Install the same version of the driver, its libraries and the fabric manager, and reboot. Until then, drain the "
     "node.",
     Drain, "driver version mismatch"},
    {Remedy::kLoadDriver,
     "See whether the driver's module is built for this kernel and loaded. Until it is, drain the node.", Run,
     "dkms status; sudo dmesg -T | grep -i nvrm"},
    {Remedy::kRestartFabric, "CUDA cannot start on this node without the fabric manager. Read its log, and restart it.",
     Run, "journalctl -u nvidia-fabricmanager -n 50"},
    {Remedy::kReseatCard,
     "Drain the node and power-cycle it. If this comes back, reseat the card and check its riser and power cables.",
     Drain, "PCIe fault"},
    {Remedy::kPlanReseating, "Reseat the card, and check its riser and the slot's settings, at the next stop."},
    {Remedy::kCompareWithPlatform, "Compare it with a like node, or with what the platform is built for."},
    {Remedy::kDrainPeers,
     "Let the jobs that use this GPU's peers end, and drain the node until the driver withdraws its demand.", Drain},
    {Remedy::kMendNetwork, "Drain the node and power-cycle it. If this comes back, update or replace the adapter.",
     Drain, "network adapter fault"},
    {Remedy::kCheckCable,
     "Check this port's cable, its optics and the switch's port. Jobs across nodes suffer until then.", Run, "ibstat"},
    {Remedy::kReplaceDimm, "Drain the node and have that DIMM replaced.", Drain, "host memory error"},
    {Remedy::kReadEventLog, "Read the BMC's event log to find the part, and have it tested.", Run,
     "sudo ipmitool sel elist"},
    {Remedy::kReadStack,
     "Read the stack that follows this line in the log, to see which driver it was in. Reboot if it goes on."},
    {Remedy::kLimitMemory, "Give jobs memory limits, and keep some memory for the system."},
    {Remedy::kMendStorage, "Drain the node, and check or replace the drive.", Drain, "storage fault"},
    {Remedy::kCheckStorage, "Check the drive or the file server that the line names."},
    {Remedy::kWatchCount, "Nothing yet. See whether they become more frequent."},
    {Remedy::kLookUpLine, "Look the line up, if something is amiss on this node."},
    {Remedy::kLeaveToOwner, "Leave the node as it is. The program's owner should debug it."},
    {Remedy::kFollowTest, "Drain the node, do what the test's message says, and run the test again.", Drain,
     "DCGM diagnostic failed"},
    {Remedy::kRepeatTest, "Do what the test's message says, and run the test again."},
    {Remedy::kHalveTheTest,
     "Run the test on each half of its nodes, and then of their GPUs, until the one to blame is left. Look at its "
     "links and its kernel log."},
    {Remedy::kExamineNode, "Give gputriage this node's kernel log and nvidia-smi -q, to learn why.", Run,
     "sudo dmesg -T > dmesg.txt; nvidia-smi -q > smi.txt"},
    {Remedy::kDrainAndExamine, "Drain the node, and give gputriage its kernel log and nvidia-smi -q to find the part.",
     Drain, "kills jobs"},
    {Remedy::kCheckDriver, "See whether nvidia-smi hangs too. If so, drain and reboot the node.", Run,
     "timeout 20 nvidia-smi -L"},
});

std::string AdviceToOwner(const Finding& finding, const Waste& waste) {
  const std::string owner = !finding.owner ? "its owner"
                            : finding.scheduler == Scheduler::kKubernetes
                                ? "the owners of the namespace " + *finding.owner
                                : *finding.owner;
  if (finding.kind == Kind::kStarvedJob)
    return fmt::format(
        "Ask {} to look at the input pipeline: the data loader's workers, the storage and the CPUs for each GPU.",
        owner);
  if (finding.kind == Kind::kUnusedGpus && waste.jobs == 1)
    return fmt::format("Ask {} to request {:g} of the {:g} GPUs, or to make the program use them all.", owner,
                       waste.held_gpus - waste.wasted_gpus, waste.held_gpus);
  if (finding.kind == Kind::kUnusedGpus)
    return fmt::format("Ask {} to request only the GPUs that the program uses.", owner);
  if (finding.kind == Kind::kHungJob && waste.wasted_gpus == 0)
    return fmt::format("Ask {} whether the program's output shows progress.", owner);
  if (finding.kind == Kind::kHungJob)
    return fmt::format("Ask {} to set a timeout on collectives, so that a hang ends the job.", owner);
  return fmt::format(
      "Ask {} {}.", owner,
      finding.resolution ? "to hold GPUs only while they are needed" : "whether the GPUs are still needed");
}

std::string StatedAdvice(const Finding& finding) {
  if (const auto* waste = std::get_if<Waste>(&finding.symptom)) return AdviceToOwner(finding, *waste);
  if (const auto* failure = std::get_if<StoredWords>(&finding.symptom)) return failure->action;
  if (const auto* failure = std::get_if<JobFailure>(&finding.symptom))
    return failure->is_killed_by_fault || !finding.coinciding.empty()
               ? "Run it again. The node's own finding says what to do with the node."
               : std::string(OutputSignatures()[failure->signature].advice);
  if (const auto* stalls = std::get_if<PeriodicStalls>(&finding.symptom))
    return stalls->are_checkpoints
               ? "Write checkpoints in the background, less often, or to faster storage."
               : "Look at what the program does at that interval: evaluation, logging or garbage collection.";
  if (std::holds_alternative<SlowerSteps>(finding.symptom))
    return finding.coinciding.empty()
               ? "Look for what changed on its nodes at that time. Their telemetry and kernel logs may show it."
               : "Restart it from a checkpoint on other nodes. The node's own finding says what to do with the node.";
  const auto* slow = std::get_if<SlowJob>(&finding.symptom);
  if (slow == nullptr) return "";
  if (slow->fix.empty()) return "Look at the worker map and the slowdown by operation: gputriage stragglers --html.";
  return slow->predicted_speedup
             ? fmt::format("{} Predicted: {:.2f} times as fast.", slow->fix, *slow->predicted_speedup)
             : slow->fix;
}

// The node restarted, but a GPU that stays away logs nothing, just like one that is well.
bool MayStillBeLost(const Finding& finding) {
  const auto* fault = std::get_if<DeviceFault>(&finding.symptom);
  return fault != nullptr && finding.resolution == Resolution::kRestarted &&
         (fault->code == "Xid 79" || fault->code == "off the bus");
}

}  // namespace

std::vector<Step> ActionOf(const Finding& finding) {
  if (MayStillBeLost(finding))
    return {{"Nothing that was read shows that the GPU came back. See on the node whether the driver lists it."},
            {"nvidia-smi -L", true}};
  const auto* words = std::ranges::find(kRemedies, finding.remedy, &RemedyWords::remedy);
  std::vector<Step> steps = {{words == kRemedies.end() ? StatedAdvice(finding) : std::string(words->advice)}};
  if (words != kRemedies.end() && words->command != nullptr)
    steps.push_back({words->command(finding, words->argument), true, words->command == Drain});
  if (const auto* stored = std::get_if<StoredWords>(&finding.symptom); stored != nullptr && words == kRemedies.end())
    steps.push_back({stored->command, true});
  std::erase_if(steps, [](const Step& step) { return step.text.empty(); });
  return steps;
}

}  // namespace gputriage::report
