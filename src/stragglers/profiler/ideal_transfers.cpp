#include <algorithm>
#include <map>
#include <set>

#include "stats/descriptive.h"
#include "stragglers/profiler/model.h"

namespace gputriage::stragglers::profiler {
namespace {

// Transfers vary by themselves. Only one that takes this many times as long as its like is held against the link.
constexpr double kSlowTransferRatio = 1.5;

// Transfers that should take equally long. A group inside one host is not held up as an example to one across hosts.
struct Likeness {
  std::optional<int> peer_set;
  std::string_view role;  // of the process group
  int position = 0;
  std::string_view operation;
  std::optional<std::int64_t> elements;
  std::size_t members = 0;
  std::size_t hosts = 0;

  auto operator<=>(const Likeness&) const = default;
};

struct Transfer {
  std::vector<Node*> ends;
  double recorded_s = 0;
};

using Workers = std::vector<std::size_t>;
using Siblings = std::map<Workers, std::vector<Transfer>>;

std::string_view GroupDescription(const RankTrace& trace, const CollectiveArguments& arguments) {
  const auto group = std::ranges::find(trace.groups, trace.names[arguments.group], &ProcessGroup::name);
  return group == trace.groups.end() ? std::string_view() : group->description;
}

Likeness LikenessOf(const Window& window, const Collective& collective, const std::vector<int>& peer_sets) {
  const Member first = collective.members.front();
  const Communication& communication = window.At(first);
  std::set<std::string_view> hosts;
  for (const Member member : collective.members) hosts.insert(window.ranks[member.worker].trace->host);
  Likeness likeness{.peer_set = peer_sets[first.worker],
                    .position = communication.position,
                    .operation = communication.operation,
                    .members = collective.members.size(),
                    .hosts = hosts.size()};
  if (!communication.arguments) return likeness;
  likeness.elements = communication.arguments->input_elements;
  likeness.role = GroupDescription(*window.ranks[first.worker].trace, *communication.arguments);
  // Groups of one role that move as much are alike even where their ranks do different work, as in two stages.
  if (likeness.elements && !likeness.role.empty() && communication.pattern == Pattern::kBlocking) {
    likeness.peer_set = std::nullopt;
    likeness.position = communication.position_in_group;
  }
  return likeness;
}

void SetIdeal(const Transfer& transfer, double ideal_s) {
  for (Node* end : transfer.ends) end->cost_s[kMeanIdeal] = end->cost_s[kMedianIdeal] = ideal_s;
}

// Gives the members of each blocking collective their median, and sorts the transfers by likeness.
void Collect(const Window& window, Graph& graph, const std::vector<int>& peer_sets,
             std::map<Likeness, Siblings>& alike) {
  for (const Collective& collective : window.collectives) {
    Transfer transfer;
    Workers workers;
    std::vector<double> costs_s;
    for (const Member member : collective.members) {
      const NodeId end = graph.communications[member.worker][member.index].end;
      if (end == kNoNode) continue;
      transfer.ends.push_back(&graph.nodes[end]);
      workers.push_back(member.worker);
      costs_s.push_back(graph.nodes[end].cost_s[kRecorded]);
    }
    const Pattern pattern = window.At(collective.members.front()).pattern;
    if (workers.size() < 2 || pattern == Pattern::kOneWay) continue;
    transfer.recorded_s = stats::Median(costs_s);
    if (pattern == Pattern::kBlocking) SetIdeal(transfer, transfer.recorded_s);
    // Waiting for a rank that was not traced looks like transfer time, and says nothing about a link.
    if (collective.complete) alike[LikenessOf(window, collective, peer_sets)][workers].push_back(std::move(transfer));
  }
}

void EvenOutSiblings(const Siblings& siblings, std::map<Workers, SlowGroup>& slow) {
  std::vector<double> typical_s;
  for (const auto& [workers, transfers] : siblings) {
    std::vector<double> times_s(transfers.size());
    std::ranges::transform(transfers, times_s.begin(), &Transfer::recorded_s);
    typical_s.push_back(stats::LowMedian(std::move(times_s)));
  }
  const double usual_s = stats::LowMedian(typical_s);
  if (usual_s <= 0) return;
  std::size_t sibling = 0;
  for (const auto& [workers, transfers] : siblings) {
    const bool slow_as_a_rule = typical_s[sibling++] > kSlowTransferRatio * usual_s;
    for (const Transfer& transfer : transfers) {
      if (transfer.recorded_s <= kSlowTransferRatio * usual_s) continue;
      SetIdeal(transfer, usual_s);
      SlowGroup& group = slow[workers];
      ++group.transfers;
      group.recorded_s += transfer.recorded_s;
      group.usual_s += usual_s;
      group.against_siblings = group.against_siblings || slow_as_a_rule;
    }
  }
}

}  // namespace

void EvenOutTransfers(Model& model) {
  std::map<Likeness, Siblings> alike;
  for (std::size_t i = 0; i < model.windows.size(); ++i)
    Collect(model.windows[i], model.graphs[i], model.peer_sets, alike);
  std::map<Workers, SlowGroup> slow;
  for (const auto& [likeness, siblings] : alike) EvenOutSiblings(siblings, slow);
  for (auto& [workers, group] : slow) {
    group.workers = workers;
    model.slow_groups.push_back(std::move(group));
  }
  std::ranges::stable_sort(model.slow_groups, {},
                           [](const SlowGroup& group) { return group.usual_s - group.recorded_s; });
}

}  // namespace gputriage::stragglers::profiler
