#include "demo/scenario.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/random.h"

namespace gputriage::demo {
namespace {

constexpr TimeNs kStart = 1'772'438'400 * kNsPerSecond;  // 2026-03-02T08:00:00Z
constexpr int kSlurmNodeCount = 20;
constexpr int kNodeCount = 22;
constexpr int kNodesPerRack = 4;
constexpr int kGpusPerRow = 4;
constexpr std::array<int, 8> kPciBuses = {0x18, 0x2a, 0x3a, 0x5d, 0x9a, 0xab, 0xba, 0xdb};

constexpr Period Minutes(double start_min, double end_min) { return {start_min * 60, end_min * 60}; }

std::string HostName(int number) { return fmt::format("node{:02}", number); }

std::vector<std::string> Hosts(int first, int last) {
  std::vector<std::string> hosts;
  for (int number = first; number <= last; ++number) hosts.push_back(HostName(number));
  return hosts;
}

std::string MakeUuid(Random& random) {
  const std::uint64_t high = random.Next();
  const std::uint64_t low = random.Next();
  return fmt::format("GPU-{:08x}-{:04x}-{:04x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff, high & 0xffff,
                     low >> 48, low & 0xffff'ffff'ffff);
}

Collector CollectorOf(int number) {
  if (number <= 8 || (number > 16 && number <= kSlurmNodeCount)) return Collector::kNvidiaSmi;
  return number <= 10 || number == kNodeCount ? Collector::kDcgmExporter : Collector::kPrometheus;
}

Node MakeNode(int number, Random& random) {
  const int height = (number - 1) % kNodesPerRack;
  Node node{.host = HostName(number),
            .rack = fmt::format("rack{}", (number - 1) / kNodesPerRack + 1),
            .collector = CollectorOf(number),
            .inlet_c = 21.5 + 0.6 * height,
            .in_kubernetes = number > kSlurmNodeCount};
  for (const int bus : kPciBuses) {
    const int index = static_cast<int>(node.gpus.size());
    node.gpus.push_back({.index = index,
                         .uuid = MakeUuid(random),
                         .pci = fmt::format("00000000:{:02X}:00.0", bus),
                         .upstream = index < kGpusPerRow ? std::nullopt : std::optional(index - kGpusPerRow),
                         .resistance_c_per_w = random.Uniform(0.055, 0.060),
                         .power_per_work = random.Uniform(0.98, 1.02)});
  }
  return node;
}

// Besides the training jobs there are healthy nodes that a careless check would blame: node12 has a lowered power
// limit, node13 is half loaded, node15 follows a varying demand, and node16 is idle.
std::vector<Job> MakeJobs() {
  // clang-format off
  return {
      {.id = 4101, .name = "pretrain", .hosts = {"node01", "node02", "node05", "node06"}, .period = Minutes(6, 228),
       .intensity = 1.15, .memory_mib = 74'210, .checkpoint_every_s = 2700},
      {.id = 4102, .name = "finetune", .hosts = Hosts(7, 8), .period = Minutes(12, 105), .intensity = 0.82,
       .util_pct = 97, .memory_mib = 61'880, .profiled_at_s = 1800},
      {.id = 4103, .name = "vision", .hosts = Hosts(9, 11), .period = Minutes(3, 205), .intensity = 1.08,
       .memory_mib = 68'540, .checkpoint_every_s = 3600},
      {.id = 4104, .name = "ablation", .hosts = Hosts(13, 13), .gpus_per_node = 4, .period = Minutes(25, 190),
       .intensity = 0.9, .util_pct = 98, .memory_mib = 40'320},
      {.id = 4105, .name = "embeddings", .hosts = Hosts(14, 14), .period = Minutes(40, 170), .intensity = 0.7,
       .util_pct = 92, .memory_mib = 28'760},
      {.id = 4106, .name = "serving", .hosts = Hosts(15, 15), .period = Minutes(0, 240), .intensity = 0.65,
       .util_pct = 80, .demand_swing = 0.6, .memory_mib = 72'950},
      {.id = 4107, .name = "distill", .hosts = Hosts(12, 12), .period = Minutes(18, 220), .intensity = 1.1,
       .memory_mib = 55'470},
      {.id = 4108, .name = "finetune", .hosts = Hosts(7, 8), .period = Minutes(122, 240), .intensity = 0.88,
       .util_pct = 97, .memory_mib = 64'100},
      {.id = 4109, .name = "pretrain-small", .hosts = Hosts(3, 4), .period = Minutes(6, 228), .intensity = 1.15,
       .memory_mib = 74'210, .checkpoint_every_s = 2700, .profiled_at_s = 4500},
      {.id = 4110, .name = "rlhf", .hosts = Hosts(17, 17), .period = Minutes(8, 240), .intensity = 0.95,
       .memory_mib = 70'120, .hangs_at_s = 130 * 60},
      {.id = 4111, .name = "sweep", .hosts = Hosts(18, 18), .used_gpus_per_node = 1, .period = Minutes(15, 240),
       .intensity = 0.8, .util_pct = 96, .memory_mib = 22'480},
      {.id = 4112, .name = "segmentation", .hosts = Hosts(19, 19), .period = Minutes(10, 240), .intensity = 0.9,
       .memory_mib = 35'900, .is_starved = true},
      {.name = "chat-6d8f7c9b5-x2k4q", .name_space = "inference", .hosts = Hosts(21, 21), .gpus_per_node = 4,
       .period = Minutes(0, 240), .intensity = 0.7, .util_pct = 85, .demand_swing = 0.5, .memory_mib = 73'400},
      {.name = "notebook-0", .name_space = "research", .hosts = Hosts(21, 21), .first_gpu = 4, .gpus_per_node = 2,
       .period = Minutes(20, 240), .intensity = 0, .util_pct = 0, .memory_mib = 14'300},
      {.name = "reranker-train-0", .name_space = "search", .hosts = Hosts(22, 22), .period = Minutes(15, 210),
       .intensity = 0.85, .util_pct = 97, .memory_mib = 58'200},
  };
  // clang-format on
}

Node& PlantOnNode(Scenario& scenario, int number, std::string kind, std::string description) {
  Node& node = scenario.nodes.at(number - 1);
  scenario.planted.push_back({.kind = std::move(kind), .host = node.host, .description = std::move(description)});
  return node;
}

Gpu& PlantOnGpu(Scenario& scenario, int number, int index, std::string kind, std::string description) {
  Node& node = PlantOnNode(scenario, number, std::move(kind), std::move(description));
  scenario.planted.back().gpu = index;
  return node.gpus.at(index);
}

void PlantProblems(Scenario& scenario) {
  Gpu& throttled =
      PlantOnGpu(scenario, 3, 5, "slow_worker", "a badly seated heat sink throttles it, and job 4109 waits for it");
  throttled.resistance_c_per_w = 0.125;

  scenario.planted.push_back({.kind = "hot_rack", .description = "exhaust leaks round to two nodes of rack3"});
  for (const int number : {9, 11}) scenario.nodes.at(number - 1).inlet_c += 8;

  Gpu& hot = PlantOnGpu(scenario, 2, 6, "hot_gpu", "a dusty heat sink, which leaves it just short of slowing");
  hot.resistance_c_per_w = 0.079;

  Gpu& slow = PlantOnGpu(scenario, 5, 2, "clock_deficit", "a chip that runs slower than its peers at the same power");
  slow.power_per_work = 1.5;

  Gpu& braked = PlantOnGpu(scenario, 10, 1, "hardware_throttle", "the power brake is on for 35 minutes");
  braked.power_brake = Minutes(80, 115);

  Gpu& frozen = PlantOnGpu(scenario, 7, 3, "frozen_sensor", "the power reading sticks for an hour");
  frozen.frozen_power_sensor = Minutes(110, 170);

  Node& short_node = scenario.nodes.at(13);
  short_node.lost_gpus = {short_node.gpus.back()};
  short_node.gpus.pop_back();
  PlantOnNode(scenario, 8, "log_gap", "the logger is down for 40 minutes").collector_down = Minutes(45, 85);
}

void PlantFaults(Scenario& scenario) {
  PlantOnNode(scenario, 14, "gpu_fault", "a GPU fell off the bus (Xid 79), killed a job and has not come back");
  scenario.faults.push_back({Fault::Kind::kOffTheBus, HostName(14), 7, -9.2 * kSecondsPerHour});

  PlantOnGpu(scenario, 6, 4, "gpu_fault", "a memory error (Xids 48, 63 and 94) killed one of the node's two jobs");
  scenario.faults.push_back({Fault::Kind::kMemory, HostName(6), 4, -5.4 * kSecondsPerHour});

  PlantOnGpu(scenario, 11, 3, "repeat_offender", "one GPU's firmware hangs (Xid 119) again after every reboot");
  for (const double days_before : {25.3, 20.1, 16.6, 11.2, 8.4, 5.9, 3.3}) {
    scenario.faults.push_back({Fault::Kind::kFirmwareHang, HostName(11), 3, -days_before * kSecondsPerDay});
  }
}

// MakeJobs has the jobs that do it.
void PlantWaste(Scenario& scenario) {
  PlantOnNode(scenario, 17, "hung_job", "job 4110 hangs after two hours, and spins at 100% and 125 W");
  PlantOnNode(scenario, 18, "unused_gpus", "job 4111 uses one of its eight GPUs");
  PlantOnNode(scenario, 19, "starved_job", "job 4112 waits for its input throughout");
  PlantOnNode(scenario, 20, "forgotten_drain", "drained for testing three days ago, and forgotten").drained_at_s =
      -3 * kSecondsPerDay;
  PlantOnNode(scenario, 21, "idle_job", "the pod research/notebook-0 holds two GPUs and does nothing");
}

}  // namespace

const Job* Scenario::HolderOf(const Node& node, const Gpu& gpu, double time_s) const {
  const auto holder = std::ranges::find_if(jobs, [&](const Job& job) {
    return job.period.Contains(time_s) && gpu.index >= job.first_gpu && gpu.index < job.first_gpu + job.gpus_per_node &&
           std::ranges::count(job.hosts, node.host) > 0;
  });
  return holder == jobs.end() ? nullptr : &*holder;
}

Scenario MakeScenario(std::uint64_t seed) {
  Random random(seed);
  Scenario scenario{.seed = seed, .start = kStart, .duration_s = 4 * kSecondsPerHour, .jobs = MakeJobs()};
  for (int number = 1; number <= kNodeCount; ++number) scenario.nodes.push_back(MakeNode(number, random));
  scenario.nodes.at(11).power_limit_w = 500;
  PlantProblems(scenario);
  PlantFaults(scenario);
  PlantWaste(scenario);
  return scenario;
}

}  // namespace gputriage::demo
