#include "diagnose/cluster/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/random.h"

namespace gputriage::test::cluster {
namespace {

constexpr int kPairGpus = 2 * kGpusPerHost;  // jobs are placed on pairs of hosts, with one problem a pair at most
constexpr int kPairs = kGpus / kPairGpus;
constexpr int kRackGpus = kHostsPerRack * kGpusPerHost;
constexpr int kProblemsPerCluster = 3;

class Planner {
 public:
  explicit Planner(std::uint64_t seed) : plan_{.seed = seed}, random_(seed), free_pairs_(kPairs) {
    std::iota(free_pairs_.begin(), free_pairs_.end(), 0);
  }

  Plan Make() {
    std::vector<Trouble> troubles;
    const std::uint64_t turn = plan_.seed - plan_.seed / 3;
    for (int i = 0; i < kProblemsPerCluster && plan_.seed % 3 != 0; ++i) {
      troubles.push_back(static_cast<Trouble>((turn + 3 * static_cast<std::uint64_t>(i)) % kTroubles));
    }
    if (std::erase(troubles, Trouble::kHotRack) > 0) PlantHotRack();  // first, while a whole rack is free
    for (const Trouble trouble : troubles) Plant(trouble);
    AddLookAlikes();
    while (!free_pairs_.empty()) AddQueue(TakePair(), kPairGpus, random_.Below(2) == 0);
    return plan_;
  }

 private:
  int Between(int low, int high) { return low + static_cast<int>(random_.Below(high - low + 1)); }
  int Onset() { return random_.Below(2) == 0 ? 0 : Between(40, 90); }

  int TakePair() {
    const int pair = free_pairs_[random_.Below(free_pairs_.size())];
    std::erase(free_pairs_, pair);
    return pair * kPairGpus;
  }

  Job& AddJob(int first_gpu, int gpus, int start_minute, int end_minute) {
    return plan_.jobs.emplace_back(Job{.first_gpu = first_gpu,
                                       .gpus = gpus,
                                       .start_minute = start_minute,
                                       .end_minute = std::min(end_minute, kMinutes),
                                       .demand_w = random_.Uniform(500, 780),
                                       .memory_mib = random_.Uniform(30'000, 78'000)});
  }

  // One job after another, with idle minutes between.
  void AddQueue(int first_gpu, int gpus, bool lockstep, int until_minute = kMinutes) {
    for (int minute = Between(0, 8); minute + 10 < until_minute; minute += Between(1, 10)) {
      Job& job = AddJob(first_gpu, gpus, minute, std::min(until_minute, minute + Between(35, 120)));
      job.lockstep = lockstep;
      minute = job.end_minute;
    }
  }

  Job& AddTracedJob(int first_gpu) {
    const int start_minute = Between(2, 25);
    Job& job = AddJob(first_gpu, kPairGpus, start_minute, Between(140, 175));
    job.lockstep = true;
    job.trace = GpuJob{.data_parallel = kPairGpus,
                       .gpus_per_host = kGpusPerHost,
                       .steps = 6,
                       .overlap = random_.Below(2) == 0,
                       .clock_skew = true,
                       .seed = random_.Below(1'000'000),
                       .first_host = first_gpu / kGpusPerHost + 1,
                       .start_epoch_s = kStartEpochS + std::int64_t{60} * Between(100, 135)};
    return job;
  }

  void PlantHotRack() {
    const int first_gpu = Between(0, kGpus / kRackGpus - 1) * kRackGpus;
    for (int gpu = first_gpu; gpu < first_gpu + kRackGpus; gpu += kPairGpus) {
      std::erase(free_pairs_, gpu / kPairGpus);
      AddQueue(gpu, kPairGpus, true);
    }
    plan_.problems.push_back({Trouble::kHotRack, first_gpu, Onset(), random_.Uniform(9, 13)});
  }

  void PlantSlowWorker(Problem& problem, int first_gpu) {
    Job& job = AddTracedJob(first_gpu);
    GpuJob trace = job.trace.value_or(GpuJob{});
    problem.job = static_cast<int>(plan_.jobs.size()) - 1;
    problem.size = problem.trouble == Trouble::kWorkerClock ? random_.Uniform(0.55, 0.8) : random_.Uniform(0.5, 0.68);
    trace.faulty_rank = problem.gpu - first_gpu;
    trace.fault = JobFault::kSlowGpu;  // by how much follows from the physics
    if (problem.trouble == Trouble::kWorkerLink || problem.trouble == Trouble::kWorkerLoader) {
      const bool is_link = problem.trouble == Trouble::kWorkerLink;
      trace.fault = is_link ? JobFault::kSlowLink : JobFault::kSlowLoader;
      trace.fault_factor = is_link ? random_.Uniform(6, 10) : random_.Uniform(8, 16);
      // Errors come in bursts. A link that slowed a job's only group in every step would leave nothing to compare with.
      trace.fault_every = is_link ? 3 : 1;
      job.stall_slowdown = TrueSlowdown(trace);
      problem.onset_minute = job.start_minute;
      problem.gpu_hours_lost = job.gpus * (job.end_minute - job.start_minute) / 60.0 * (1 - 1 / job.stall_slowdown);
    }
    job.trace = trace;
  }

  void PlantFatalXid(Problem& problem, int first_gpu) {
    problem.onset_minute = Between(60, 170);
    Job& job = AddJob(first_gpu, kPairGpus, Between(0, 30), problem.onset_minute);
    job.lockstep = job.failed = true;
    job.xid = std::vector{48, 95, 119}[random_.Below(3)];
    problem.job = static_cast<int>(plan_.jobs.size()) - 1;
    problem.gpu_hours_lost = job.gpus * (job.end_minute - job.start_minute) / 60.0;
  }

  // The GPU is idle when it goes, and its neighbours work on.
  void PlantMissingGpu(Problem& problem, int first_gpu) {
    problem.onset_minute = Between(30, 140);
    problem.gpu_hours_lost = (kMinutes - problem.onset_minute) / 60.0;
    for (int gpu = first_gpu; gpu < first_gpu + kPairGpus; ++gpu) {
      AddQueue(gpu, 1, false, gpu == problem.gpu ? problem.onset_minute - 5 : kMinutes);
    }
  }

  void Plant(Trouble trouble) {
    const int first_gpu = TakePair();
    Problem problem{.trouble = trouble, .gpu = first_gpu + Between(0, kPairGpus - 1)};
    problem.onset_minute = Onset();
    if (trouble == Trouble::kHotGpu || trouble == Trouble::kThrottledGpu) {
      problem.size = trouble == Trouble::kHotGpu ? random_.Uniform(9, 13) : random_.Uniform(0.5, 0.68);
      AddQueue(first_gpu, kPairGpus, false);
    } else if (trouble == Trouble::kFatalXid) {
      PlantFatalXid(problem, first_gpu);
    } else if (trouble == Trouble::kMissingGpu) {
      PlantMissingGpu(problem, first_gpu);
    } else {
      PlantSlowWorker(problem, first_gpu);
    }
    plan_.problems.push_back(problem);
  }

  void AddLookAlikes() {
    AddTracedJob(TakePair());

    // Unlike jobs share a host, one so heavy that the power cap holds its clock well down.
    const int shared = TakePair();
    AddJob(shared, 1, 0, kMinutes).demand_w = random_.Uniform(900, 1000);
    for (int gpu = shared + 1; gpu < shared + kGpusPerHost; ++gpu) AddQueue(gpu, 1, false);

    // On the next host a user's bug raises an Xid, another job fails without one, and then the host lies idle.
    Job& buggy = AddJob(shared + kGpusPerHost, kGpusPerHost, 3, Between(15, 40));
    buggy.failed = true;
    buggy.xid = random_.Below(2) == 0 ? 13 : 31;
    AddJob(shared + kGpusPerHost, kGpusPerHost, 45, Between(60, 100)).failed = true;
  }

  Plan plan_;
  Random random_;
  std::vector<int> free_pairs_;
};

}  // namespace

Plan MakePlan(std::uint64_t seed) { return Planner(seed).Make(); }

std::string HostName(int gpu) { return fmt::format("node{:02}", gpu / kGpusPerHost + 1); }
std::string RackName(int gpu) { return fmt::format("rack{}", gpu / kRackGpus + 1); }
std::string JobId(int job) { return std::to_string(4400 + job); }

}  // namespace gputriage::test::cluster
