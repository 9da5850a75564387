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
  constexpr std::string_view kLessMemory = "Ask for more memory, or use fewer loader workers.";
  constexpr std::string_view kLogMore =
      "Next time, keep every rank's output, and set NCCL_DEBUG=INFO and PYTHONFAULTHANDLER=1. Add sacct's output and "
      "the nodes' kernel logs.";
  constexpr std::string_view kTryElsewhere =
      "Run it on other nodes. If it works there, give gputriage this node's kernel log and nvidia-smi -q.";
  // clang-format off
  static constexpr auto kRows = std::to_array<OutputSignature>({
      {"uncorrectable ECC error|cudaErrorECCUncorrectable", kDecisive, kHardware, kHelpsElsewhere, "an uncorrectable ECC error in a GPU's memory", kTestNode},
      {"uncorrectable NVLink error", kDecisive, kHardware, kHelpsElsewhere, "an uncorrectable NVLink error", kTestNode},
      {"Unable to determine the device handle for|GPU is lost", kDecisive, kHardware, kHelpsElsewhere, "a GPU that left the bus", kTestNode},
      {"DUE TO NODE FAILURE|error: Node failure on ", kDecisive, kHardware, kHelpsElsewhere, "a node's failure", kTestNode},
      {"\\*\\*\\* .* UNCORRECTABLE MEMORY ERROR", kDecisive, kHardware, kHelpsElsewhere, "an uncorrectable error in a node's memory", kTestNode},
      {"NET/IB ?: .*(async fatal event|async \\w* ?event ?: (port error|local catastrophic error))", kCause, kNetwork, kHelpsElsewhere, "InfiniBand port errors", kTestLinks},
      {"Got completion .*with (error 12|status=12|status=IBV_WC_RETRY_EXC_ERR)|Transport retry count exceeded", kCause, kNetwork, kHelps, "InfiniBand retries that ran out, from a bad link or a dead peer", kTestLinks},
      {"NET/OFI Request .*completed with error", kCause, kNetwork, kHelps, "a transfer over EFA or Slingshot that failed, from a bad link or a dead peer",
       "Check that the hosts named reach each other over that fabric, and look at their adapters' counters."},
      {"Got completion .*with (error 4,|status=4 |status=IBV_WC_LOC_PROT_ERR)", kCause, kSoftware, kFailsAgain, "an InfiniBand adapter that could not reach a GPU's memory",
       "Check that PCIe ACS is off on these nodes, and that nvidia-peermem is loaded."},
      {"Failed to bind NVLink SHARP|system not yet initialized", kCause, kSoftware, kHelpsElsewhere, "a fault of the fabric manager or an NVSwitch", kTestNode},
      {"Call to ibv_(reg_mr\\w*|create_[cq][qp]) failed|NET/OFI Unable to register memory", kCause, kSoftware, kFailsAgain, "memory that could not be pinned", "Raise the limit on locked memory (ulimit -l) for jobs. If there is none, check the adapter's driver and NCCL's plugin."},
      {"Driver/library version mismatch|driver version is insufficient|driver on your system is too old|unsupported display driver / cuda driver", kCause, kSoftware, kFailsAgain, "a driver that does not fit CUDA", "Align the driver and the CUDA libraries."},
      {"insufficient shared memory \\(shm\\)|workers are out of shared memory|Error while (creating|attaching to) shared memory segment", kCause, kSoftware, kFailsAgain, "too little shared memory",
       "Give the job a larger /dev/shm, or use fewer loader workers."},
      {"No space left on device|Disk quota exceeded|PytorchStreamWriter failed writing file|inline_container.*unexpected pos", kCause, kSoftware, kFailsAgain, "a full disk or quota", "Free some space where the job writes, /dev/shm included."},
      {"(CUDA|HIP) out of memory|(CUDA|HIP) error: out of memory|Cuda failure (2 )?'out of memory|Failed to CUDA calloc|CUBLAS_STATUS_ALLOC_FAILED|RESOURCE_EXHAUSTED: Out of memory", kCause, kProgram, kFailsAgain,
       "a GPU that ran out of memory", "Use a smaller batch or model, or GPUs with more memory."},
      {"Detected \\d+ oom[-_]kill event|tasks? [\\d,-]+: Out Of Memory|OOMKilled|Exceeded job memory limit|TERM_MEMLIMIT: |PBS: job killed: v?mem", kDecisive, kProgram, kFailsAgain, "running out of host memory", kLessMemory},
      {"killed due to the node running low on memory|DefaultCPUAllocator: (can't allocate|not enough)|std::bad_alloc|\\b(_Array)?MemoryError(: |$)|\\[Errno 12\\] Cannot allocate", kCause, kProgram, kFailsAgain, "running out of host memory", kLessMemory},
      {"device-side assert triggered|thread: \\[[\\d,]+\\] Assertion .* failed", kCause, kProgram, kFailsAgain, "an assertion in one of its kernels", kDebug},
      {"illegal memory access|misaligned address|Memory access fault by GPU", kCause, kProgram, kMayHelp, "a bad memory access on a GPU", "Mend the program, unless the node's kernel log has a hardware fault at that time."},
      {"Invalid access of peer GPU memory|unspecified launch failure|HW Exception by GPU|(CUDA error: |Cuda failure (\\d+ )?')(unknown error|the launch timed out|an illegal instruction)|CU(BLAS|DNN)_STATUS_(EXECUTION_FAILED|INTERNAL_ERROR)", kCause, kUnknown, kMayHelp,
       "an error on a GPU that either the program or the GPU can cause", kTryElsewhere},
      {"busy or unavailable|CUDA unknown error|No (CUDA|HIP) GPUs are available|no CUDA-capable device is detected$|CUDA driver initialization failed|Found no NVIDIA driver|no GPUs found|Unexpected error from cudaGetDeviceCount|nvidia-container-cli: (initialization|device) error", kCause, kUnknown, kMayHelp,
       "a GPU that it could not open", "Check that the job asks for GPUs, and that no other process holds them. If so, give gputriage the node's kernel log and nvidia-smi -q."},
      {"found (NaN|Inf) in local|Unexpected result (nan|inf)|loss scale already at minimum", kCause, kProgram, kMayHelp, "a result that was not a number", "Look at the data and the learning rate. If one GPU recurs, test that GPU."},
      {"Duplicate GPU detected|Multiple Ranks are using the same GPU", kCause, kProgram, kFailsAgain, "two ranks on one GPU", "Give each rank a GPU of its own."},
      {"(Error: |failed to listen).*([Aa]ddress already in use|EADDRINUSE)", kCause, kProgram, kMayHelp, "a port that was already in use", "Start one launcher on each node, and give each job a port of its own."},
      {"srun: error: (Task launch for \\S+ failed|Application launch failed|task \\d+ launch failed|Unable to (create step|allocate resources|confirm allocation))|error: (execve\\(\\): \\S+/slurm_script|TaskProlog failed)", kCause, kUnknown, kMayHelp,
       "a step that Slurm could not start", "Check that the step asks for no more than the job holds. If so, slurmd's log on its nodes says why."},
      {"error: (pyxis: (couldn't start container|failed to import|container start failed)|spank: required plugin)|FATAL: +(container creation failed|could not open image)", kCause, kUnknown, kMayHelp,
       "a container or a Slurm plugin that could not start", "Check the image's name and its mounts. If they work on other nodes, slurmd's log on this one says why."},
      {"error: execve\\(\\): |\\.py: error: |: can't open file '|python[\\d.]*: (command not found|No module named)|(torchrun|deepspeed|accelerate|vllm): command not found|error while loading shared libraries", kCause, kProgram, kFailsAgain,
       "a command that could not start", "Mend the command, or the environment that the job's script sets up."},
      {"socketStartConnect: .*(No route to host|Network is unreachable)|(WARN |^)Call to ibv_modify_qp failed|Bootstrap : no socket interface found|Gloo connectFullMesh failed|gloo.*(Connection refused|connect .*Connection timed out|No route to host)", kCause, kUnknown, kMayHelp, "a network that its ranks could not reach",
       "Check NCCL_SOCKET_IFNAME, NCCL_IB_HCA and GLOO_SOCKET_IFNAME, and that the hosts reach each other on those interfaces."},
      {"Stale file handle|\\[Errno 5\\] Input/output error|Transport endpoint is not connected: '|Cannot send after transport endpoint shutdown", kCause, kSoftware, kHelps, "an error of the file system", "Check the file server, and the node's kernel log."},
      {"failed \\(exitcode: -9\\)|Signal 9 \\(SIGKILL\\) received|(return code =|terminated with code) -9\\b|(is killed by signal:|tasks? [\\d,-]+:|line \\d+: +\\d+) Killed|(died with <Signals.|terminated with signal )SIGKILL|exited on signal 9\\b|(^|\\]|: )Killed\\s*$", kDeath, kUnknown, kMayHelp,
       "a SIGKILL to one of its processes", "Most often the kernel sent it for want of memory. Give gputriage the node's kernel log and sacct's output."},
      {"failed \\(exitcode: -(11|7|4)\\)|Signal (11|7|4) \\(SIG\\w+\\) received|(return code =|terminated with code) -(11|7|4)\\b|Segmentation fault|Caught signal (11|7) |(died with <Signals.|terminated with signal |\\*\\*\\* )SIGSEGV|"
       "(Bus error|Illegal instruction) +\\(core dumped|double free or corruption", kDeath, kUnknown, kMayHelp, "a crash in native code",
       "Set PYTHONFAULTHANDLER=1 to see in which library. If it keeps to one node, test that node."},
      {"Child process with PID \\d+ terminated with code|Worker proc \\S+ died unexpectedly", kDeath, kUnknown, kMayHelp, "the end of a worker that did not say why", kLogMore},
      {"Watchdog caught collective operation timeout|Timeout at NCCL work|Timed out waiting \\d+ms for|watchdog got stuck|due to (a collective timeout|ProcessGroupNCCL watchdog hang)|failed to pass monitoredBarrier", kTimeout, kUnknown, kMayHelp, "a collective's timeout",
       "Look for the rank that did not arrive, and at what it was doing. Next time, set TORCH_NCCL_TRACE_BUFFER_SIZE=2000 and TORCH_NCCL_DUMP_ON_TIMEOUT=1, and give gputriage the dumps."},
      {"client socket has timed out|Timed out (after \\d+ seconds waiting for|initializing process group)|RendezvousTimeoutError(:|$)|Timeout waiting for key|[Ee]rror: (Socket Timeout|wait timeout after)", kTimeout, kUnknown, kMayHelp, "a wait for ranks that never connected",
       "Check that every node started its ranks, and that all can reach MASTER_ADDR. One rank may also have been busy for too long, as with loading data."},
      {"DUE TO TIME LIMIT|salloc: Job \\d+ has exceeded its time limit|TERM_RUNLIMIT: |PBS: job killed: walltime", kEnding, kScheduler, kHelps, "its time limit", "Resume it from its last checkpoint, or ask for more time."},
      {"DUE TO (PREEMPTION|JOB REQUEUE)", kEnding, kScheduler, kHelps, "preemption", "Resume it from its last checkpoint."},
      {"\\*\\*\\* JOB \\S+ ON \\S+ CANCELLED AT \\S+ (DUE to SIGNAL \\w+ )?\\*\\*\\*", kEnding, kScheduler, kHelps, "a request to cancel it", "If you did not cancel it, sacct's State says who did."},
      // CUDA's complaints about a call are the program's. Any other of its errors may come from the GPU or the driver.
      {"(Error|exception|what\\(\\)): +((CUDA|HIP) (driver )?error|cuda runtime error \\(\\d+\\) |Triton Error \\[CUDA\\]): "
       "(invalid |no kernel image|operation |too many |out of memory|the provided PTX|device kernel image|CUBLAS_STATUS_(INVALID_VALUE|NOT_SUPPORTED))", kException, kProgram, kFailsAgain, "a call that CUDA refused", kDebug},
      {"(Error|exception|what\\(\\)): +((CUDA|HIP) (driver )?error: |cuda runtime error |Triton Error \\[CUDA\\]: |NVML_SUCCESS == )|\\bNVMLError_\\w+: ", kException, kUnknown, kMayHelp,
       "an error on a GPU that either the program or the GPU can cause", kTryElsewhere},
      {"closing signal SIG|death signal|ChildFailedError|SignalException|Exited with exit code|\\*\\*\\* (JOB|STEP) \\S+ ON \\S+ (CANCELLED|FAILED)|failed \\(exitcode: |exits with return code = -?[1-9]|"
       "Process(Exited|Raised)Exception|EngineDeadError|EngineCore (encountered a fatal error|failed to start)|Engine core initialization failed|taking the entire process down|Some NCCL operations have failed|HYDRA_FULL_ERROR=1 for|"
       "Root Cause \\(first observed failure|RuntimeError: '(accelerate[ -]launch|torchrun|deepspeed) |srun: Job step aborted|"
       "srun: error: .*tasks? [\\d,-]+: |(mpirun|prterun) (noticed|detected) that|failed with return ?code|terminate called |Aborted +\\(core dumped|Fatal Python error|Check failure stack trace|exited with non-zero status|Job entrypoint command failed|(^|\\]: )KeyboardInterrupt",
       kExit, kUnknown, kMayHelp, "a failure of which it shows only echoes", kLogMore},
      {"Connection (closed by|reset by)|remote process exited|should dump. flag|Broken pipe|died unexpectedly|Dist(Backend|Network|Store)Error|Rendezvous(Connection|Closed|State)Error:|"
       "NCCL (WARN Cuda failure|[Ee]rror|communicator was aborted)|nccl(UnhandledCuda|System|Internal|Remote)Error|Got completion .*with (error|status)|CalledProcessError|Read error \\[|is killed by signal|exited unexpectedly|"
       "Caught \\w+ in (DataLoader worker|replica|pin memory)|RayTaskError|RayActorError|ActorDiedError|WorkerCrashedError|CheckpointException|WorkerProc initialization failed|stack trace (above )?for the root cause|"
       "in coordination service: .*heartbeat timeout|A worker died or was killed while|mlx5: \\S+ got completion with error|RuntimeError: cancelled|BrokenProcessPool|(^|\\]:? |\\) )(_?queue\\.Empty|EOFError$|ConnectionRefusedError)",
       kEcho, kUnknown, kMayHelp, "a failure of which it shows only echoes", kLogMore},
      {"(ConnectionError|ReadTimeout|ConnectTimeout|(Read|Connect)TimeoutError|MaxRetryError|URLError|gaierror|ChunkedEncodingError|CommError): |Error: (429|50\\d) (Client|Server) Error", kException, kUnknown, kMayHelp,
       "a request to another server that failed", "Check that the nodes can reach that server, or fetch what the job needs before it starts."},
      {"(^|\\]:? ?|\\) )(asyncio\\.(exceptions\\.)?)?TimeoutError(: |$)|DataLoader timed out|Engine iteration timed out|Error: DEADLINE_EXCEEDED|Error: \\[Errno 110\\]", kException, kUnknown, kMayHelp, "a wait that timed out", "Look at what it waited for: the stack above the line says where."},
      {"(^ *|\\]:? ?|[\\d>]: ?|^[\\w.-]+: |[|)] +|\\dZ | std(err|out) F |.log.:.)([\\w.]*[A-Za-z]Error|[\\w.]*Exception)(: |:?\\s*$|\\\\n)", kException, kProgram, kFailsAgain, "an exception", kDebug},
  });
  // clang-format on
  return kRows;
}

}  // namespace gputriage
