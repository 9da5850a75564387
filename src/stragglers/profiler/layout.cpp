#include "stragglers/profiler/layout.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "stragglers/profiler/clocks.h"

namespace gputriage::stragglers::profiler {
namespace {

// The rank's place in the first group whose description starts with one of these, tried in order.
std::optional<int> PlaceInGroup(const RankTrace& trace, std::initializer_list<std::string_view> descriptions) {
  for (const std::string_view description : descriptions) {
    for (const ProcessGroup& group : trace.groups) {
      if (!ToLower(group.description).starts_with(description)) continue;
      const auto place = std::ranges::find(group.ranks, trace.rank.value_or(-1));
      if (place != group.ranks.end()) return static_cast<int>(place - group.ranks.begin());
    }
  }
  return std::nullopt;
}

}  // namespace

Worker DescribeWorker(const RankTrace& trace) {
  // Megatron's names, then those of PyTorch's device mesh.
  return {.rank = trace.rank.value_or(0),
          .dp_rank = PlaceInGroup(trace, {"data_parallel", "mesh_dp"}),
          .stage = PlaceInGroup(trace, {"pipeline", "mesh_pp"}),
          .host = trace.host,
          .gpu = {.index = trace.device_index, .model = trace.device_model}};
}

std::vector<int> FindPeerSets(const Window& window, const std::vector<Worker>& workers) {
  std::map<std::pair<std::optional<int>, std::vector<std::string_view>>, int> numbers;
  std::vector<int> sets;
  for (std::size_t worker = 0; worker < workers.size(); ++worker) {
    std::vector<std::string_view> series;
    for (const Communication& communication : window.ranks[worker].communications) {
      // In a ring, some ranks send first and others receive first.
      series.push_back(
          communication.pattern == Pattern::kPointToPoint && workers[worker].stage ? "" : communication.operation);
    }
    const int next = static_cast<int>(numbers.size());
    sets.push_back(numbers.emplace(std::pair(workers[worker].stage, std::move(series)), next).first->second);
  }
  return sets;
}

void AddWaits(const Window& window, std::vector<Worker>& workers) {
  for (const Collective& collective : window.collectives) {
    const std::vector<Member>& members = collective.members;
    if (members.size() < 2 || window.At(members.front()).pattern != Pattern::kBlocking) continue;
    if (!MembersMeet(window, collective)) continue;
    const Member last = *std::ranges::max_element(members, {}, [&](Member member) { return window.Start(member); });
    for (const Member member : members) {
      Worker& worker = workers[member.worker];
      worker.wait_s = worker.wait_s.value_or(0) + static_cast<double>(window.Start(last) - window.Start(member)) / 1e9;
      worker.times_last = worker.times_last.value_or(0) + (member.worker == last.worker ? 1 : 0);
    }
  }
}

}  // namespace gputriage::stragglers::profiler
