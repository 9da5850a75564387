#include "demo/slurm_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace gputriage::demo {
namespace {

constexpr std::size_t kHostPrefixSize = 4;  // "node"

std::string SlurmTime(const Scenario& scenario, double time_s) {
  return FormatIsoTime(scenario.TimeAt(std::floor(time_s))).substr(0, 19);
}

// "node[01-02,05-06]"
std::string NodeList(const std::vector<std::string>& hosts) {
  if (hosts.size() == 1) return hosts.front();
  const auto digits = [&](std::size_t i) { return hosts[i].substr(kHostPrefixSize); };
  std::vector<std::string> ranges;
  for (std::size_t first = 0, last = 0; first < hosts.size(); first = ++last) {
    while (last + 1 < hosts.size() && std::stoi(digits(last + 1)) == std::stoi(digits(last)) + 1) ++last;
    ranges.push_back(digits(first) + (last > first ? "-" + digits(last) : ""));
  }
  return fmt::format("{}[{}]", hosts.front().substr(0, kHostPrefixSize), Join(ranges, ","));
}

// How a job and its batch step end.
struct Ending {
  std::string job_exit;
  std::string step_state;
  std::string step_exit;
};

Ending EndingOf(const std::string& state) {
  if (state == "COMPLETED" || state == "RUNNING") return {"0:0", state, "0:0"};
  if (state == "FAILED") return {"1:0", state, "1:0"};
  if (state == "OUT_OF_MEMORY") return {"0:125", state, "0:125"};
  return {"0:0", "CANCELLED", "0:15"};
}

// "User|Account|Partition". Each kind of job is one made-up user's.
std::string_view OwnerColumns(std::string_view job_name) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kOwners = {{
      {"pretrain", "amara|language|train"},
      {"pretrain-small", "bo|language|train"},
      {"finetune", "chen|language|train"},
      {"rlhf", "chen|language|train"},
      {"distill", "bo|language|batch"},
      {"vision", "dalia|vision|train"},
      {"segmentation", "emil|vision|batch"},
      {"ablation", "farid|science|batch"},
      {"sweep", "farid|science|batch"},
      {"embeddings", "greta|product|batch"},
      {"serving", "greta|product|serve"},
  }};
  const auto* owner = std::ranges::find_if(kOwners, [&](const auto& entry) { return entry.first == job_name; });
  return owner != kOwners.end() ? owner->second : "hana|science|batch";
}

int GpusOf(const Scenario& scenario, const Run& run) {
  int gpus = 0;
  for (const Node& node : scenario.nodes) {
    if (std::ranges::count(run.hosts, node.host) == 0) continue;
    std::size_t usable = node.gpus.size() + node.lost_gpus.size();
    for (const Fault& fault : scenario.faults) {
      usable -= fault.kind == Fault::Kind::kOffTheBus && fault.host == node.host && fault.time_s < run.period.start_s;
    }
    gpus += std::min(run.gpus_per_node, static_cast<int>(usable));
  }
  return gpus;
}

}  // namespace

std::string SacctRecords(const Scenario& scenario, const History& history) {
  std::string text =
      "JobID|JobIDRaw|State|ExitCode|DerivedExitCode|Submit|Start|End|ElapsedRaw|NNodes|NodeList|AllocTRES|"
      "User|Account|Partition|JobName\n";
  for (const Run& run : history.runs) {
    const Ending ending = EndingOf(run.state);
    const std::string start = SlurmTime(scenario, run.period.start_s);
    const std::string end = run.state == "RUNNING" ? "Unknown" : SlurmTime(scenario, run.period.end_s);
    const std::string times =
        fmt::format("{}|{}|{:.0f}", start, end, std::floor(run.period.end_s) - std::floor(run.period.start_s));
    const auto resources = [](int gpus, std::size_t nodes) {
      return fmt::format("cpu={},gres/gpu:h100={},gres/gpu={},mem={}G,node={}", 12 * gpus, gpus, gpus, 200 * gpus,
                         nodes);
    };
    const int gpus = GpusOf(scenario, run);
    const double submit_s = run.requeued ? run.period.start_s - 130 : run.submit_s;  // a requeue resets it
    text += fmt::format("{0}|{0}|{1}|{2}|0:0|{3}|{4}|{5}|{6}|{7}|{8}|{9}\n", run.id, run.state, ending.job_exit,
                        SlurmTime(scenario, submit_s), times, run.hosts.size(), NodeList(run.hosts),
                        resources(gpus, run.hosts.size()), OwnerColumns(run.name), run.name);
    text += fmt::format("{0}.batch|{0}.batch|{1}|{2}||{3}|{4}|1|{5}|{6}||{7}||batch\n", run.id, ending.step_state,
                        ending.step_exit, start, times, run.hosts.front(),
                        resources(std::min(gpus, run.gpus_per_node), 1), Split(OwnerColumns(run.name), '|')[1]);
  }
  return text;
}

std::string SacctmgrEvents(const Scenario& scenario, const History& history) {
  std::string text = "Cluster|NodeName|TimeStart|TimeEnd|State|Reason|User\n";
  for (const Downtime& downtime : history.downtimes) {
    text += fmt::format("demo|{}|{}|{}|{}|{}|root(0)\n", downtime.host, SlurmTime(scenario, downtime.period.start_s),
                        downtime.is_open ? "Unknown" : SlurmTime(scenario, downtime.period.end_s), downtime.state,
                        downtime.reason);
  }
  return text;
}

}  // namespace gputriage::demo
