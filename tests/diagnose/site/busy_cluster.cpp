#include "diagnose/site/busy_cluster.h"

#include <algorithm>
#include <array>
#include <vector>

#include "base/random.h"

namespace gputriage::test::site {
namespace {

constexpr int kBusyUntilS = 5 * kDayS;
constexpr int kBusyStepS = 2 * kMinuteS;
constexpr int kGapFromS = 2 * kDayS + 3 * kHourS;
constexpr int kGapUntilS = kGapFromS + 2 * kHourS;
constexpr int kDrainedNode = 3;
constexpr int kDrainFromS = 3 * kDayS;
constexpr int kDrainUntilS = 4 * kDayS;
constexpr int kSlurmNodes = 6;

enum class Habit { kWorks, kNeverWorks, kStopsWorking, kUsesOneGpu, kHangs };

struct Tenant {
  std::string id;
  std::string owner;
  int start_s = 0;
  int end_s = 0;
  int start_up_s = 0;
  std::vector<int> gpus{};
  Habit habit = Habit::kWorks;
  int power_w = 0;
  int memory_mib = 0;
  const char* state = "COMPLETED";
};

std::string SlurmTime(int time_s) { return IsoTime(time_s + 2 * kHourS).substr(0, 19); }

Habit HabitOf(int user, Random& random) {
  constexpr std::array kBadHabits = {Habit::kNeverWorks, Habit::kStopsWorking, Habit::kUsesOneGpu, Habit::kHangs};
  return user < 4 && random.Uniform() < 0.6 ? kBadHabits.at(user) : Habit::kWorks;
}

// First come, first served, on any GPUs that are free.
std::vector<Tenant> Schedule(const Node& node, Random& random) {
  constexpr std::array kSizes = {1, 1, 1, 2, 2, 3, 4, 4, 8};
  std::vector<int> free_from_s(node.gpus);
  std::vector<Tenant> tenants;
  for (int now_s = 0, number = 0;; ++number) {
    const int size = std::min(node.gpus, kSizes.at(random.Below(kSizes.size())));
    std::vector<int> sorted = free_from_s;
    std::ranges::sort(sorted);
    now_s = std::max(now_s, sorted[size - 1]) + 5 + static_cast<int>(random.Exponential(400));
    const int user = static_cast<int>(random.Below(9));
    const int length_s = 30 * kMinuteS + static_cast<int>(random.Exponential(4 * kHourS));
    if (node.number == kDrainedNode && now_s < kDrainUntilS && now_s + length_s > kDrainFromS)
      now_s = kDrainUntilS + 60;
    if (now_s >= kBusyUntilS - kHourS) return tenants;
    const int id = 1000 * node.number + number;
    Tenant tenant{
        .id = number % 5 == 0 ? std::to_string(1000 * node.number) + "_" + std::to_string(number) : std::to_string(id),
        .owner = "user" + std::to_string(user),
        .start_s = now_s,
        .end_s = std::min(now_s + length_s, kBusyUntilS - 60),
        .start_up_s = static_cast<int>(random.Uniform(20, 240)),
        .habit = HabitOf(user, random),
        .power_w = 380 + 19 * (number % 16),
        .memory_mib = static_cast<int>(random.Uniform(8000, 78000))};
    if (tenant.habit == Habit::kHangs && length_s < 3 * kHourS) tenant.habit = Habit::kWorks;
    if (number % 11 == 10 && tenants.back().end_s < now_s) {
      tenants.back().state = "REQUEUED";
      tenant.id = tenants.back().id;
      tenant.owner = tenants.back().owner;
    }
    while (std::ssize(tenant.gpus) < size) {
      const auto gpu = static_cast<int>(random.Below(node.gpus));
      if (free_from_s[gpu] > now_s) continue;
      free_from_s[gpu] = tenant.end_s;
      tenant.gpus.push_back(gpu);
    }
    tenants.push_back(tenant);
  }
}

void Behave(const Tenant& tenant, Slot& slot) {
  const bool is_second_half = 2 * slot.time_s > tenant.start_s + tenant.end_s;
  slot.power_w = tenant.power_w;
  slot.memory_mib = tenant.memory_mib;
  if (slot.time_s < tenant.start_s + tenant.start_up_s || tenant.habit == Habit::kNeverWorks ||
      (tenant.habit == Habit::kUsesOneGpu && slot.index != tenant.gpus[0])) {
    slot.Free();
    slot.line = "idle";
  } else if (tenant.habit == Habit::kStopsWorking && is_second_half) {
    slot.Idle();
  } else if (tenant.habit == Habit::kHangs && is_second_half) {
    slot.util_pct = 100;
    slot.power_w = 125;
    slot.line = "hung";
  }
}

bool IsInGap(int time_s) { return time_s >= kGapFromS && time_s < kGapUntilS; }

const Tenant* Holder(const std::vector<Tenant>& tenants, int gpu, int time_s) {
  for (const Tenant& tenant : tenants) {
    if (tenant.start_s > time_s) break;
    if (time_s < tenant.end_s && std::ranges::count(tenant.gpus, gpu) > 0) return &tenant;
  }
  return nullptr;
}

Slot SlotAt(const Tenant* holder, int gpu, int time_s) {
  Slot slot{.index = gpu, .time_s = time_s};
  holder != nullptr ? Behave(*holder, slot) : slot.Free();
  return slot;
}

std::string SeriesRows(const Node& node, const Slot& slot, const Tenant* pod) {
  const std::string start = IsoTime(slot.time_s) + "," + node.name + "," + std::to_string(slot.index) +
                            ",NVIDIA H100 80GB HBM3," + (pod != nullptr ? pod->owner + ",pod-" + pod->id : ",") +
                            ",DCGM_FI_DEV_";
  const double power_w = slot.power_w + slot.time_s / kBusyStepS % 7 * 0.31;
  return start + "POWER_USAGE," + std::to_string(power_w) + "\n" + start + "GPU_UTIL," + std::to_string(slot.util_pct) +
         "\n" + start + "FB_USED," + std::to_string(slot.memory_mib) + "\n";
}

void WriteSlurmNode(const Node& node, const std::vector<Tenant>& jobs, const ScratchDir& dir, BusyTruth& truth) {
  Site site{.until_s = kBusyUntilS, .step_s = kBusyStepS};
  site.plant = [&](Slot& slot) {
    const Tenant* job = Holder(jobs, slot.index, slot.time_s);
    job != nullptr ? Behave(*job, slot) : slot.Free();
    slot.logged = !IsInGap(slot.time_s);
    if (!slot.logged && job != nullptr) slot.line = "unobserved";
    if (node.number == kDrainedNode && slot.During(kDrainFromS, kDrainUntilS)) slot.line = "down";
    if (job == nullptr) return;
    truth.by_user[job->owner].gpu_hours[slot.line] += static_cast<double>(kBusyStepS) / kHourS;
  };
  dir.Write(node.name + ".csv", Observe(site, node, truth.whole).Text());
  // A reading stands until the next, so a job's energy is that of the readings which stood while it ran.
  for (const Tenant& job : jobs) {
    for (int time_s = job.start_s / kBusyStepS * kBusyStepS; time_s < job.end_s; time_s += kBusyStepS) {
      const double hours = 1.0 * (std::min(time_s + kBusyStepS, job.end_s) - std::max(time_s, job.start_s)) / kHourS;
      for (const int gpu : job.gpus) {
        truth.by_job[job.id].gpu_hours["held"] += hours;
        if (!IsInGap(time_s))
          truth.by_job[job.id].kwh["held"] += hours * SlotAt(Holder(jobs, gpu, time_s), gpu, time_s).power_w / 1000;
      }
    }
  }
}

void WritePodNode(const Node& node, const std::vector<Tenant>& pods, const ScratchDir& dir, BusyTruth& truth) {
  std::string text = "timeUtc,Hostname,gpu,modelName,namespace,pod,metric,value\n";
  for (int time_s = 0; time_s <= kBusyUntilS; time_s += kBusyStepS) {
    for (int gpu = 0; gpu < node.gpus; ++gpu) {
      const Tenant* pod = Holder(pods, gpu, time_s);
      const Slot slot = SlotAt(pod, gpu, time_s);
      const char* line = IsInGap(time_s) ? "unobserved" : slot.line;
      const double hours = time_s < kBusyUntilS ? static_cast<double>(kBusyStepS) / kHourS : 0;
      truth.whole.gpu_hours[line] += hours;
      if (pod != nullptr) truth.by_namespace[pod->owner].gpu_hours[line] += hours;
      if (!IsInGap(time_s)) text += SeriesRows(node, slot, pod);
    }
  }
  dir.Write(node.name + ".csv", text);
}

}  // namespace

BusyTruth WriteBusyCluster(std::uint64_t seed, const ScratchDir& dir) {
  Random random(seed);
  BusyTruth truth;
  std::string sacct = "JobID|User|Account|State|ExitCode|Start|End|ElapsedRaw|NodeList|AllocTRES\n";
  for (int number = 1; number <= kSlurmNodes + 2; ++number) {
    const Node node{.number = number, .gpus = number <= kSlurmNodes ? 8 : 4};
    const std::vector<Tenant> tenants = Schedule(node, random);
    if (number > kSlurmNodes) {
      WritePodNode(node, tenants, dir, truth);
      continue;
    }
    WriteSlurmNode(node, tenants, dir, truth);
    for (const Tenant& job : tenants) {
      sacct += job.id + "|" + job.owner + "|physics|" + job.state + "|0:0|" + SlurmTime(job.start_s) + "|" +
               SlurmTime(job.end_s) + "|" + std::to_string(job.end_s - job.start_s) + "|" + node.name +
               "|cpu=8,gres/gpu=" + std::to_string(job.gpus.size()) + ",node=1\n";
    }
  }
  dir.Write("sacct.txt", sacct);
  dir.Write("events.txt", "NodeName|TimeStart|TimeEnd|State|Reason\n" + Node{.number = kDrainedNode}.name + "|" +
                              SlurmTime(kDrainFromS) + "|" + SlurmTime(kDrainUntilS) + "|DRAIN|fan failure\n");
  return truth;
}

}  // namespace gputriage::test::site
