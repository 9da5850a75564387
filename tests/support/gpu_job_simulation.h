#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/gpu_job.h"

// What happens in a GpuJob, in nanoseconds on one true clock. It shares nothing with the replay that it tests.
namespace gputriage::test::gpu_job {

struct Group {
  std::string name;
  std::string description;
  std::vector<int> ranks;
};

struct Communication {
  std::string name;  // allreduce, send or recv
  Group group;
  std::int64_t elements = 0;
  std::optional<int> peer;
};

struct Kernel {
  std::string name;  // empty for communication
  std::optional<Communication> communication;
  int stream = 0;
  std::int64_t launch_ns = 0;
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;
};

struct HostStep {
  std::int64_t start_ns = 0;
  std::int64_t loaded_ns = 0;
  std::int64_t synchronize_ns = 0;
  std::int64_t end_ns = 0;
};

struct RankHistory {
  std::vector<Group> groups;
  std::vector<HostStep> steps;
  std::vector<Kernel> kernels;  // in launch order
};

inline constexpr std::int64_t kLaunchCallNs = 6000;

std::vector<RankHistory> Simulate(const GpuJob& job);

}  // namespace gputriage::test::gpu_job
