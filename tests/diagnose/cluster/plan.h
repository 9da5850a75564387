#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/gpu_job.h"

// A seeded synthetic cluster with planted problems. It shares nothing with the product's heat model or demo.
namespace gputriage::test::cluster {

inline constexpr int kHosts = 16;
inline constexpr int kHostsPerRack = 4;
inline constexpr int kGpusPerHost = 8;
inline constexpr int kGpus = kHosts * kGpusPerHost;  // numbered host by host
inline constexpr int kMinutes = 180;                 // with a reading each minute
inline constexpr std::int64_t kStartEpochS = 1'772'445'600;

enum class Trouble {
  kHotGpu,
  kThrottledGpu,
  kWorkerHeat,
  kWorkerPowerCap,
  kWorkerClock,
  kWorkerLink,
  kWorkerLoader,
  kHotRack,
  kFatalXid,
  kMissingGpu,
};
inline constexpr int kTroubles = 10;

struct Problem {
  Trouble trouble = Trouble::kHotGpu;
  int gpu = 0;  // for a rack, its first
  int onset_minute = 0;
  double size = 0;  // °C, or a share of the healthy power or clock, or a factor on time
  int job = -1;     // the one that it slows or kills
  std::optional<double> gpu_hours_lost;
};

struct Job {
  int first_gpu = 0;
  int gpus = 0;
  int start_minute = 0;
  int end_minute = 0;
  double demand_w = 0;  // at full clock, were there no power limit
  double memory_mib = 0;
  bool lockstep = false;  // its GPUs wait for the slowest
  bool failed = false;
  int xid = 0;  // logged as it ends
  std::optional<GpuJob> trace;
  double stall_slowdown = 1;  // from a loader or a link
};

struct Plan {
  std::uint64_t seed = 0;
  std::vector<Job> jobs;
  std::vector<Problem> problems;
};

// Every third seed is healthy. The others have three problems each, taking the kinds in turn.
Plan MakePlan(std::uint64_t seed);

std::string HostName(int gpu);
std::string RackName(int gpu);
std::string JobId(int job);

}  // namespace gputriage::test::cluster
