#include "demo/history.h"

#include <algorithm>
#include <array>
#include <span>

#include "base/random.h"

namespace gputriage::demo {
namespace {

constexpr double kHour = kSecondsPerHour;
constexpr std::size_t kRackNodes = 4;
constexpr int kFirstJobId = 2001;

void AddOutage(const std::string& host, double start_s, const std::string& reason, Random& random, History& history) {
  history.downtimes.push_back({host, {start_s, start_s + random.Uniform(0.5, 3) * kHour}, "DOWN", reason});
}

Run& AddKilledRun(const Fault& fault, const std::string& state, Random& random, History& history) {
  const Period period{fault.time_s - random.Uniform(2, 9) * kHour, fault.time_s + random.Uniform(4, 12)};
  history.runs.push_back(
      {.name = "pretrain", .hosts = {fault.host}, .submit_s = period.start_s - 60, .period = period, .state = state});
  return history.runs.back();
}

// Slurm requeues the job on the two nodes after it. A reboot does not bring the GPU back.
void FallOffTheBus(const Scenario& scenario, const Fault& fault, Random& random, History& history) {
  history.errors.push_back({fault.host, fault.slot, fault.time_s, 79});
  const auto node = std::ranges::find(scenario.nodes, fault.host, &Node::host);
  Run& killed = AddKilledRun(fault, "NODE_FAIL", random, history);
  killed.hosts = {std::prev(node)->host, fault.host};
  Run again = killed;
  again.hosts = {node[1].host, node[2].host};
  again.period = {killed.period.end_s + 150, fault.time_s / 4};
  again.state = "COMPLETED";
  again.requeued = true;
  AddOutage(fault.host, killed.period.end_s, "NHC: nvidia-smi failed", random, history);
  history.runs.push_back(again);
}

// The error is contained, so a job on the node's other GPUs finishes. No reset follows: the remapping stays pending.
void LoseAMemoryRow(const Fault& fault, Random& random, History& history) {
  double time_s = fault.time_s;
  for (const int xid : {48, 63, 94}) {
    history.errors.push_back({fault.host, fault.slot, time_s, xid});
    time_s += random.Uniform(0.05, 0.4);
  }
  Run& killed = AddKilledRun(fault, "FAILED", random, history);
  killed.gpus_per_node = 4;
  Run neighbour = killed;
  neighbour.name = "evaluate";
  neighbour.period.end_s += 2 * kHour;
  neighbour.state = "COMPLETED";
  history.runs.push_back(neighbour);
}

void HangTheFirmware(const Fault& fault, Random& random, History& history) {
  history.errors.push_back({fault.host, fault.slot, fault.time_s, 119});
  const double end_s = AddKilledRun(fault, "FAILED", random, history).period.end_s;
  AddOutage(fault.host, end_s + 40, "NHC: nvidia-smi timed out", random, history);
}

void AddDrains(const Scenario& scenario, Random& random, History& history) {
  const double start_s = kHistoryStartS / 2;
  for (const Node& node : scenario.nodes) {
    if (node.in_kubernetes) continue;
    if (node.drained_at_s)
      history.downtimes.push_back({node.host, {*node.drained_at_s, scenario.duration_s}, "DRAIN", "testing", true});
    const Period period{start_s, start_s + random.Uniform(3, 4) * kHour};
    history.downtimes.push_back({node.host, period, "DRAIN", "planned maintenance: firmware update"});
  }
}

// The longest free stretch of `wanted` that begins with it; empty when a node is taken then.
Period FreePart(const History& history, const std::vector<std::string>& hosts, Period wanted) {
  const auto give_way = [&](const std::string& host, const Period& taken) {
    if (taken.end_s + 30 > wanted.start_s && std::ranges::count(hosts, host) > 0) {
      wanted.end_s = std::min(wanted.end_s, taken.start_s - 120);
    }
  };
  for (const Downtime& downtime : history.downtimes) give_way(downtime.host, downtime.period);
  for (const Run& run : history.runs) {
    for (const std::string& host : run.hosts) give_way(host, run.period);
  }
  return wanted;
}

// Some jobs crash on their own bugs, with Xids that say nothing against the GPU.
void AddOrdinaryRun(Run run, Random& random, History& history) {
  constexpr std::array kNames = {"pretrain", "finetune", "vision", "ablation", "embeddings", "distill", "evaluate"};
  constexpr std::array kOtherEnds = {"FAILED", "TIMEOUT", "CANCELLED by 1207", "OUT_OF_MEMORY"};
  run.name = kNames.at(random.Below(kNames.size()));
  run.submit_s = run.period.start_s - random.Exponential(900);
  const double luck = random.Uniform();
  if (luck < 0.03) {
    const int slot = static_cast<int>(random.Below(4));
    const double time_s = run.period.end_s - 3;
    const bool page_fault = random.Below(2) == 0;
    history.errors.push_back({run.hosts.front(), slot, time_s, page_fault ? 31 : 13});
    if (!page_fault) history.errors.push_back({run.hosts.front(), slot, time_s + 0.02, 43});
    run.state = "FAILED";
  } else if (luck < 0.2) {
    run.state = kOtherEnds.at(random.Below(kOtherEnds.size()));
  }
  history.runs.push_back(std::move(run));
}

// In each round the rack is split into jobs of one, two or four nodes.
void FillRack(std::span<const Node> rack, Random& random, History& history) {
  for (double now_s = kHistoryStartS + 600; now_s < -kHour;) {
    const double round_s = std::min(random.Uniform(2, 12) * kHour, -now_s - 60);
    const std::size_t width = std::size_t{1} << random.Below(3);
    for (std::size_t first = 0; first < rack.size(); first += width) {
      Run run;
      for (const Node& node : rack.subspan(first, width)) run.hosts.push_back(node.host);
      run.period = FreePart(history, run.hosts, {now_s, now_s + round_s * random.Uniform(0.7, 0.99)});
      if (run.period.end_s - run.period.start_s > 600) AddOrdinaryRun(std::move(run), random, history);
    }
    now_s += round_s;
  }
}

void NumberRuns(std::vector<Run>& runs) {
  std::ranges::stable_sort(runs, {}, &Run::submit_s);
  int id = kFirstJobId - 1;
  for (Run& run : runs) run.id = run.requeued ? id : ++id;
}

}  // namespace

History SimulateHistory(const Scenario& scenario) {
  Random random(~scenario.seed);
  History history;
  AddDrains(scenario, random, history);
  for (const Fault& fault : scenario.faults) {
    if (fault.kind == Fault::Kind::kOffTheBus) FallOffTheBus(scenario, fault, random, history);
    if (fault.kind == Fault::Kind::kMemory) LoseAMemoryRow(fault, random, history);
    if (fault.kind == Fault::Kind::kFirmwareHang) HangTheFirmware(fault, random, history);
  }
  for (std::size_t first = 0; first < scenario.nodes.size() && !scenario.nodes[first].in_kubernetes;
       first += kRackNodes) {
    FillRack(std::span(scenario.nodes).subspan(first, kRackNodes), random, history);
  }
  NumberRuns(history.runs);
  for (const Job& job : scenario.jobs) {
    if (!job.name_space.empty()) continue;
    history.runs.push_back({job.id, job.name, job.hosts, job.gpus_per_node, job.period.start_s - 20, job.period,
                            job.period.end_s < scenario.duration_s ? "COMPLETED" : "RUNNING"});
  }
  std::ranges::stable_sort(history.runs, {}, [](const Run& run) { return run.period.start_s; });
  std::ranges::stable_sort(history.errors, {}, &GpuError::time_s);
  std::ranges::stable_sort(history.downtimes, {}, [](const Downtime& downtime) { return downtime.period.start_s; });
  return history;
}

}  // namespace gputriage::demo
