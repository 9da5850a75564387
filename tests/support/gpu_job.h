#pragma once

#include <cstdint>
#include <string>

namespace gputriage::test {

enum class JobFault { kNone, kSlowGpu, kSlowLoader, kSlowLink };

// A synthetic training job. A healthy step takes about 100 ms a pipeline stage.
struct GpuJob {
  int data_parallel = 8;
  int stages = 1;  // rank = stage * data_parallel + DP rank, as in Megatron-LM
  int gpus_per_host = 4;
  int steps = 6;
  bool overlap = true;      // communication runs beside compute
  bool clock_skew = false;  // the hosts' clocks differ by tens of milliseconds
  bool old_format = false;  // as in 2023: ncclKernel names, whole microseconds, no groups or collective arguments
  std::uint64_t seed = 1;   // the noise does not depend on the fault
  int first_host = 1;       // the hosts are node01, node02 and so on from this number
  std::int64_t start_epoch_s = 1'772'439'312;

  JobFault fault = JobFault::kNone;
  int faulty_rank = 0;
  double fault_factor = 1;  // on the rank's kernels, its loader's pause, or every transfer that it takes part in
  int fault_every = 1;      // the fault shows in the last of every so many steps
};

// Writes a PyTorch profiler trace for each rank into `folder`, and returns the job's true duration in seconds.
double WriteGpuJob(const GpuJob& job, const std::string& folder);

// The job's duration over that of the same job without its fault.
double TrueSlowdown(const GpuJob& job);

}  // namespace gputriage::test
