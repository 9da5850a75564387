#include "stragglers/operations/step_graph.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace gputriage::stragglers::operations {
namespace {

constexpr std::uint32_t kStartRegister = 0;
constexpr std::uint32_t kUnreadRegister = 1;

void RequireSameCollectives(std::span<const Schedule* const> schedules, int stages) {
  for (std::size_t dp_rank = 1; dp_rank < schedules.size(); ++dp_rank) {
    for (std::size_t run = 0; run < stages * kOperationTypes; ++run) {
      const int stage = static_cast<int>(run / kOperationTypes);
      const auto type = static_cast<OperationType>(run % kOperationTypes);
      const int count = schedules[dp_rank]->Count(stage, type);
      if (Has(kDataParallelTypes | SetOf(OperationType::kClip), type) && count != schedules[0]->Count(stage, type)) {
        throw BrokenStep(fmt::format("stage {} has {} {} rows on DP rank {} and {} on DP rank 0", stage, count,
                                     Name(type), dp_rank, schedules[0]->Count(stage, type)));
      }
    }
  }
  for (int stage = 1; stage < stages; ++stage) {
    if (schedules[0]->Count(stage, OperationType::kClip) != schedules[0]->Count(0, OperationType::kClip)) {
      throw BrokenStep(fmt::format("stages 0 and {} differ in their {} rows", stage, Name(OperationType::kClip)));
    }
  }
}

class GraphBuilder {
 public:
  GraphBuilder(std::span<const Schedule* const> schedules, std::size_t last_priced)
      : schedules_(schedules),
        last_priced_(last_priced),
        stages_(static_cast<int>(schedules[0]->starts.size() / kOperationTypes)) {}

  StepGraph Build() {
    RequireSameCollectives(schedules_, stages_);
    NumberOperations();
    FindGroups();
    graph_.nodes.reserve(dp_ranks_.size());
    graph_.registers = kUnreadRegister + 1;
    marks_.assign(dp_ranks_.size(), Mark::kNew);
    registers_.resize(dp_ranks_.size());
    for (const std::uint32_t group : groups_) EmitAfterPredecessors(group);
    return std::move(graph_);
  }

 private:
  enum class Mark : std::uint8_t { kNew, kOpen, kDone };

  std::uint32_t Base(std::uint32_t operation) const { return bases_[dp_ranks_[operation]]; }
  const Slot& SlotOf(std::uint32_t operation) const {
    return schedules_[dp_ranks_[operation]]->slots[operation - Base(operation)];
  }
  std::span<const std::uint32_t> Members(std::uint32_t group) const {
    return {members_.data() + member_starts_[group], members_.data() + member_starts_[group + 1]};
  }

  void NumberOperations() {
    for (std::size_t dp_rank = 0; dp_rank < schedules_.size(); ++dp_rank) {
      bases_.push_back(dp_ranks_.size());
      dp_ranks_.resize(dp_ranks_.size() + schedules_[dp_rank]->slots.size(), dp_rank);
    }
    readers_.resize(dp_ranks_.size());
    for (std::uint32_t operation = 0; operation < dp_ranks_.size(); ++operation) {
      for (const int before : SlotOf(operation).after) {
        if (before != kNoSlot) ++readers_[Base(operation) + before];
      }
    }
  }

  // A group goes by its first operation.
  std::uint32_t GroupOf(std::uint32_t operation) const {
    const Slot& slot = SlotOf(operation);
    if (slot.type == OperationType::kClip) return schedules_[0]->First(0, slot.type) + slot.seq_id;
    if (Has(kDataParallelTypes, slot.type)) return schedules_[0]->First(slot.stage, slot.type) + slot.seq_id;
    return slot.peer == kNoSlot ? operation : std::min(operation, Base(operation) + slot.peer);
  }

  void FindGroups() {
    const std::size_t count = dp_ranks_.size();
    groups_.resize(count);
    member_starts_.assign(count + 1, 0);
    for (std::uint32_t operation = 0; operation < count; ++operation) {
      ++member_starts_[groups_[operation] = GroupOf(operation)];
    }
    std::partial_sum(member_starts_.begin(), member_starts_.end(), member_starts_.begin());
    members_.resize(count);
    for (std::uint32_t operation = count; operation-- > 0;) members_[--member_starts_[groups_[operation]]] = operation;
  }

  // Depth first, which finishes one DP rank before the next and so keeps few registers alive.
  void EmitAfterPredecessors(std::uint32_t root) {
    constexpr std::size_t kEdges = Slot().after.size();
    Open(root);
    while (!path_.empty()) {
      const std::uint32_t group = path_.back().first;
      const std::size_t edge = path_.back().second++;
      if (edge == Members(group).size() * kEdges) {
        Emit(group);
        path_.pop_back();
        continue;
      }
      const std::uint32_t member = Members(group)[edge / kEdges];
      const int before = SlotOf(member).after[edge % kEdges];
      if (before != kNoSlot) Open(groups_[Base(member) + before]);
    }
  }

  void Open(std::uint32_t group) {
    if (marks_[group] == Mark::kDone) return;
    if (marks_[group] == Mark::kOpen) {
      const Slot& slot = SlotOf(group);
      throw BrokenStep(fmt::format("its operations wait for each other in a cycle, through {} {} of stage {}",
                                   Name(slot.type), slot.seq_id, slot.stage));
    }
    marks_[group] = Mark::kOpen;
    path_.emplace_back(group, 0);
  }

  // A replay reads for all members before it writes for any, so they may take the registers that they free.
  void Emit(std::uint32_t group) {
    marks_[group] = Mark::kDone;
    const std::size_t first = graph_.nodes.size();
    for (const std::uint32_t member : Members(group)) graph_.nodes.push_back(ReadingNode(member));
    for (StepGraph::Node& node : std::span(graph_.nodes).subspan(first)) {
      const bool is_final = SlotOf(node.operation).type == OperationType::kOptimizer;
      if (is_final) ++readers_[node.operation];
      node.end_register = registers_[node.operation] = readers_[node.operation] > 0 ? TakeRegister() : kUnreadRegister;
      if (is_final) graph_.final_registers.push_back(node.end_register);
    }
    graph_.group_ends.push_back(graph_.nodes.size());
  }

  StepGraph::Node ReadingNode(std::uint32_t operation) {
    const Slot& slot = SlotOf(operation);
    const std::size_t worker = std::min<std::size_t>(dp_ranks_[operation], last_priced_) * stages_ + slot.stage;
    const std::size_t kind = slot.seq_id == 0 && slot.type == OpeningType(slot.stage) ? kOpeningKind : Index(slot.type);
    StepGraph::Node node{.operation = operation, .price = static_cast<std::uint32_t>(worker * kKinds + kind)};
    std::uint32_t source = kStartRegister;
    for (std::size_t i = 0; i < slot.after.size(); ++i) {
      if (slot.after[i] != kNoSlot) {
        const std::uint32_t before = Base(operation) + slot.after[i];
        source = registers_[before];
        if (--readers_[before] == 0) free_registers_.push_back(source);
      }
      node.after_registers[i] = source;
    }
    return node;
  }

  std::uint32_t TakeRegister() {
    if (free_registers_.empty()) return graph_.registers++;
    const std::uint32_t taken = free_registers_.back();
    free_registers_.pop_back();
    return taken;
  }

  std::span<const Schedule* const> schedules_;
  std::size_t last_priced_;
  int stages_;
  std::vector<std::uint32_t> bases_;                                    // by DP rank
  std::vector<std::uint32_t> dp_ranks_, groups_, readers_, registers_;  // by operation
  std::vector<std::uint32_t> member_starts_, members_, free_registers_;
  std::vector<Mark> marks_;
  std::vector<std::pair<std::uint32_t, std::size_t>> path_;  // groups, each with its next edge
  StepGraph graph_;
};

}  // namespace

StepGraph BuildStepGraph(std::span<const Schedule* const> schedules, std::size_t last_priced) {
  return GraphBuilder(schedules, last_priced).Build();
}

}  // namespace gputriage::stragglers::operations
