#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "demo/cluster.h"

namespace gputriage::demo {

// Seconds since the scenario's start.
struct Period {
  double start_s = 0;
  double end_s = 0;

  bool Contains(double time_s) const { return time_s >= start_s && time_s < end_s; }
};

struct Gpu {
  int index = 0;
  std::string uuid;
  std::string pci;
  std::optional<int> upstream;  // position in Node::gpus of the GPU whose exhaust this one breathes
  double resistance_c_per_w = 0;
  double power_per_work = 1;  // above 1, the chip needs more power for the same clock
  Period power_brake;
  Period frozen_power_sensor;
};

enum class Collector { kNvidiaSmi, kDcgmExporter, kPrometheus };

struct Node {
  std::string host;
  std::string rack;
  Collector collector = Collector::kNvidiaSmi;
  double inlet_c = 0;
  double power_limit_w = 700;
  std::vector<Gpu> gpus;
  std::vector<Gpu> lost_gpus;  // off the bus since before the telemetry starts
  Period collector_down;
  bool in_kubernetes = false;          // and not in Slurm
  std::optional<double> drained_at_s;  // for a test, and never resumed
};

// A Slurm job, or a pod.
struct Job {
  int id = 0;
  std::string name;
  std::string name_space;  // of a pod
  std::vector<std::string> hosts;
  int first_gpu = 0;
  int gpus_per_node = 8;
  int used_gpus_per_node = 8;
  Period period;
  double intensity = 1;  // at 1, a typical GPU at full clock draws its rated power; above, it meets the power cap
  double util_pct = 100;
  double demand_swing = 0;  // the share by which the load falls at its quietest
  double memory_mib = 0;
  double checkpoint_every_s = 0;        // 0 for never
  std::optional<double> profiled_at_s;  // when the PyTorch profiler records a few of its steps
  std::optional<double> hangs_at_s;
  bool is_starved = false;
};

// A hardware fault in the weeks before the telemetry.
struct Fault {
  enum class Kind { kOffTheBus, kMemory, kFirmwareHang };

  Kind kind = Kind::kOffTheBus;
  std::string host;
  int slot = 0;  // the GPU's index when the node has all of them
  double time_s = 0;
};

// What the cluster is and what happens to it, before any physics or file format.
struct Scenario {
  std::uint64_t seed = 0;
  TimeNs start = 0;
  double duration_s = 0;
  std::vector<Node> nodes;
  std::vector<Job> jobs;
  std::vector<Fault> faults;
  std::vector<PlantedProblem> planted;

  TimeNs TimeAt(double time_s) const { return start + FromSeconds(time_s); }
  // Null while the GPU is free.
  const Job* HolderOf(const Node& node, const Gpu& gpu, double time_s) const;
};

// The seed chooses each chip's character and the noise. The layout, jobs and problems are always the same.
Scenario MakeScenario(std::uint64_t seed);

}  // namespace gputriage::demo
