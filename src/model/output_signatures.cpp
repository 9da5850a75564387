#include "model/output_signatures.h"

#include <array>

namespace gputriage {

std::span<const OutputSignature> OutputSignatures() {
  using enum Cause;
  using enum Retry;
  using enum Weight;
  constexpr std::string_view kTestNode =
      "Keep the job off that node, and give gputriage the node's kernel log and nvidia-smi -q.";
  constexpr std::string_view kTestLinks =
      "Check the cables and switch ports of the hosts named, with ibstat and the fabric's counters.";
  constexpr std::string_view kDebug = "Mend the program: the line and the stack above it say where.";
  // clang-format off
  static constexpr auto kRows = std::to_array<OutputSignature>({
      {"uncorrectable ECC error|cudaErrorECCUncorrectable", kDecisive, kHardware, kHelpsElsewhere, "an uncorrectable ECC error in a GPU's memory", kTestNode},
      {"uncorrectable NVLink error", kDecisive, kHardware, kHelpsElsewhere, "an uncorrectable NVLink error", kTestNode},
      {"Unable to determine the device handle for|GPU is lost", kDecisive, kHardware, kHelpsElsewhere, "a GPU that left the bus", kTestNode},
      {"DUE TO NODE FAILURE|error: Node failure on ", kDecisive, kHardware, kHelpsElsewhere, "a node's failure", kTestNode},
      {"NET/IB ?: .*(async fatal event|async event ?: port error)", kCause, kNetwork, kHelpsElsewhere, "InfiniBand port errors", kTestLinks},
      {"Got completion .*with (error 12|status=12|status=IBV_WC_RETRY_EXC_ERR)", kCause, kNetwork, kHelps, "InfiniBand retries that ran out, from a bad link or a dead peer", kTestLinks},
      {"Failed to bind NVLink SHARP|system not yet initialized", kCause, kSoftware, kHelpsElsewhere, "a fault of the fabric manager or an NVSwitch", kTestNode},
      {"Call to ibv_reg_mr\\w* failed", kCause, kSoftware, kFailsAgain, "memory that could not be pinned", "Raise the limit on locked memory (ulimit -l) for jobs."},
      {"Driver/library version mismatch|driver version is insufficient|driver on your system is too old", kCause, kSoftware, kFailsAgain, "a driver that does not fit CUDA", "Align the driver and the CUDA libraries."},
      {"No space left on device|Disk quota exceeded", kCause, kSoftware, kFailsAgain, "a full disk or quota", "Free some space where the job writes, /dev/shm included."},
      {"(CUDA|HIP) out of memory|CUDA error: out of memory", kCause, kProgram, kFailsAgain, "a GPU that ran out of memory", "Use a smaller batch or model, or GPUs with more memory."},
      {"Detected \\d+ oom[-_]kill event|task \\d+: Out Of Memory|OOMKilled", kDecisive, kProgram, kFailsAgain, "running out of host memory", "Ask for more memory, or use fewer loader workers."},
      {"device-side assert triggered", kCause, kProgram, kFailsAgain, "an assertion in one of its kernels", kDebug},
      {"illegal memory access|unspecified launch failure|misaligned address", kCause, kProgram, kMayHelp, "a bad memory access on a GPU", "Mend the program, unless the node's kernel log has a hardware Xid at that time."},
      {"found NaN in local|Unexpected result (nan|inf)", kCause, kProgram, kMayHelp, "a result that was not a number", "Look at the data and the learning rate. If one GPU recurs, test that GPU."},
      {"Duplicate GPU detected|Multiple Ranks are using the same GPU", kCause, kProgram, kFailsAgain, "two ranks on one GPU", "Give each rank a GPU of its own."},
      {"socketStartConnect: .*(No route to host|Network is unreachable)|Bootstrap : no socket interface found", kCause, kUnknown, kMayHelp, "a network that NCCL could not reach", "Check NCCL_SOCKET_IFNAME, and that the hosts reach each other on that interface."},
      {"Stale file handle|\\[Errno 5\\] Input/output error|Transport endpoint is not connected: '|Cannot send after transport endpoint shutdown", kCause, kSoftware, kHelps, "an error of the file system", "Check the file server, and the node's kernel log."},
      {"failed \\(exitcode: -9\\)|Signal 9 \\(SIGKILL\\) received|exits with return code = -9|is killed by signal: Killed|task \\d+: Killed", kDeath, kUnknown, kMayHelp, "a SIGKILL to one of its processes",
       "Most often the kernel sent it for want of memory. Give gputriage the node's kernel log and sacct's output."},
      {"failed \\(exitcode: -(11|7)\\)|Signal (11|7) \\(SIG\\w+\\) received|exits with return code = -11|Segmentation fault|Caught signal (11|7) ", kDeath, kUnknown, kMayHelp, "a crash in native code",
       "Set PYTHONFAULTHANDLER=1 to see in which library. If it keeps to one node, test that node."},
      {"Watchdog caught collective operation timeout|Timed out waiting \\d+ms for|watchdog got stuck", kTimeout, kUnknown, kMayHelp, "a collective's timeout",
       "Look for the rank that did not arrive, and at what it was doing. Next time, set TORCH_NCCL_TRACE_BUFFER_SIZE=2000 and TORCH_NCCL_DUMP_ON_TIMEOUT=1, and give gputriage the dumps."},
      {"DUE TO TIME LIMIT", kEnding, kScheduler, kHelps, "its time limit", "Resume it from its last checkpoint, or ask for more time."},
      {"DUE TO (PREEMPTION|JOB REQUEUE)", kEnding, kScheduler, kHelps, "preemption", "Resume it from its last checkpoint."},
      {"Connection (closed by|reset by)|remote process exited|should dump. flag|Broken pipe|closing signal SIGTERM|death signal|"
       "EngineDeadError|died unexpectedly|ChildFailedError|SignalException|Dist(Backend|Network)Error|NCCL (WARN Cuda failure|error|communicator was aborted)|"
       "Got completion .*with (error|status)|Exited with exit code|\\*\\*\\* (JOB|STEP) \\S+ ON \\S+ CANCELLED|\\bKilled\\s*$|"
       "CalledProcessError|Read error \\[|failed \\(exitcode: |is killed by signal|exited unexpectedly|Engine core initialization failed|ProcessExitedException",
       kEcho, kUnknown, kMayHelp, "a failure of which it shows only echoes",
       "Next time, keep every rank's output, and set NCCL_DEBUG=INFO and PYTHONFAULTHANDLER=1. Add sacct's output and the nodes' kernel logs."},
      {"(^|\\]:? ?|\\d: |\\) |\\dZ | std(err|out) F |.log.:.)[\\w.]*[A-Za-z](Error|Exception)(: |$)", kException, kProgram, kFailsAgain, "an exception", kDebug},
  });
  // clang-format on
  return kRows;
}

}  // namespace gputriage
