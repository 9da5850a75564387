#include "stragglers/operations/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

namespace gputriage::stragglers::operations {
namespace {

using enum OperationType;
using Slots = std::vector<int>;

constexpr double kStrayMarginS = 50e-6;

struct Transfer {
  OperationType type;
  OperationType pass;
  bool sends;
  int peer_offset;  // in chunks of the whole model
};
constexpr Transfer kSendOn{kForwardSend, kForward, true, 1};
constexpr Transfer kReceiveOn{kForwardReceive, kForward, false, -1};
constexpr Transfer kSendBack{kBackwardSend, kBackward, true, -1};
constexpr Transfer kReceiveBack{kBackwardReceive, kBackward, false, 1};

class ScheduleBuilder {
 public:
  ScheduleBuilder(std::vector<const Operation*>& rows, const JobShape& shape) : rows_(rows), shape_(shape) {}

  Schedule Build() {
    PlaceRows();
    for (int stage = 0; stage < shape_.stages; ++stage) RequireWholeStage(stage);
    for (int stage = 0; stage < shape_.stages; ++stage) {
      const Slots passes = InTimeOrder(stage, {kForward, kBackward});
      Chain(passes);
      HoldFirstBackwardTransfers(stage, passes);
      if (shape_.data_parallel) LinkDataParallel(stage, passes);
      LinkEndOfStep(stage, passes);
      const int next = (stage + 1) % shape_.stages;
      Pair(stage, LinkTransfers(stage, kSendOn), LinkTransfers(next, kReceiveOn));
      Pair(stage, LinkTransfers(next, kSendBack), LinkTransfers(stage, kReceiveBack));
    }
    if (shape_.stages > 1) Pair(0, InTimeOrder(0, {kEmbeddingReduce}), InTimeOrder(Last(), {kEmbeddingReduce}));
    return std::move(schedule_);
  }

 private:
  int Last() const { return shape_.stages - 1; }
  double Start(int slot) const { return rows_[slot]->start_s; }
  double End(int slot) const { return Start(slot) + rows_[slot]->duration_s; }
  int Chunk(int slot) const { return std::max<int>(rows_[slot]->chunk, 0); }
  int ModelChunk(int slot) const {
    const Operation& row = *rows_[slot];
    return row.model_chunk >= 0 ? row.model_chunk : Chunk(slot) * shape_.stages + row.stage;
  }

  [[noreturn]] void Fail(int stage, std::string_view problem) const {
    throw BrokenStep(fmt::format("DP rank {}, stage {} {}", rows_[0]->dp_rank, stage, problem));
  }

  void PlaceRows() {
    schedule_.starts.assign(shape_.stages * kOperationTypes + 1, 0);
    for (const Operation* row : rows_) ++schedule_.starts[Schedule::Run(row->stage, row->type) + 1];
    std::partial_sum(schedule_.starts.begin(), schedule_.starts.end(), schedule_.starts.begin());
    schedule_.slots.resize(rows_.size());
    std::vector<const Operation*> placed(rows_.size());
    for (const Operation* row : rows_) {
      if (row->seq_id >= schedule_.Count(row->stage, row->type)) {
        Fail(row->stage, fmt::format("lacks a {} row before seq_id {}", Name(row->type), row->seq_id));
      }
      const int slot = schedule_.First(row->stage, row->type) + row->seq_id;
      if (placed[slot] != nullptr) Fail(row->stage, fmt::format("has {} {} twice", Name(row->type), row->seq_id));
      placed[slot] = row;
      schedule_.slots[slot] = {.stage = row->stage, .type = row->type, .seq_id = row->seq_id};
    }
    rows_ = std::move(placed);
  }

  void RequireWholeStage(int stage) const {
    for (const OperationType type : {kForward, kBackward, kOptimizer}) {
      if (schedule_.Count(stage, type) == 0) Fail(stage, fmt::format("has no {} row", Name(type)));
    }
    const int forward = schedule_.Count(stage, kForward);
    const int backward = schedule_.Count(stage, kBackward);
    if (forward != backward) Fail(stage, fmt::format("has {} forward and {} backward passes", forward, backward));
  }

  Slots InTimeOrder(int stage, std::initializer_list<OperationType> types) const {
    const auto earlier = [&](int a, int b) {
      return std::tie(rows_[a]->start_s, rows_[a]->seq_id, rows_[a]->type) <
             std::tie(rows_[b]->start_s, rows_[b]->seq_id, rows_[b]->type);
    };
    Slots slots;
    for (const OperationType type : types) {
      const int count = schedule_.Count(stage, type);
      slots.resize(slots.size() + count);
      const auto added = slots.end() - count;
      std::iota(added, slots.end(), schedule_.First(stage, type));
      if (!std::is_sorted(added, slots.end(), earlier)) std::sort(added, slots.end(), earlier);
      std::inplace_merge(slots.begin(), added, slots.end(), earlier);
    }
    return slots;
  }

  void Link(int before, int slot) {
    for (std::int32_t& place : schedule_.slots[slot].after) {
      if (place == kNoSlot) place = before;
      if (place == before) return;
    }
    Fail(rows_[slot]->stage, fmt::format("has a {} row that fits no known schedule", Name(rows_[slot]->type)));
  }

  void Chain(const Slots& slots) {
    for (std::size_t i = 1; i < slots.size(); ++i) Link(slots[i - 1], slots[i]);
  }

  // A receive after the last pass began, or a send before the first one ended, belongs to no pass.
  void RemoveStrays(Slots& slots, int stage, const Transfer& transfer) const {
    const int first = schedule_.First(stage, transfer.pass);
    double latest_start_s = Start(first);
    double earliest_end_s = End(first);
    for (int pass = first; pass < first + schedule_.Count(stage, transfer.pass); ++pass) {
      latest_start_s = std::max(latest_start_s, Start(pass));
      earliest_end_s = std::min(earliest_end_s, End(pass));
    }
    std::erase_if(slots, [&](int slot) {
      return transfer.sends ? End(slot) < earliest_end_s - kStrayMarginS : Start(slot) > latest_start_s + kStrayMarginS;
    });
  }

  // Returns the transfers that have a peer.
  Slots LinkTransfers(int stage, const Transfer& transfer) {
    Slots slots = InTimeOrder(stage, {transfer.type});
    Chain(slots);
    RemoveStrays(slots, stage, transfer);
    const int count = static_cast<int>(slots.size());
    const int passes = schedule_.Count(stage, transfer.pass);
    const bool at_an_end = stage == 0 || stage == Last();
    if (count != passes && !(at_an_end && (count == 0 || count == passes - 1))) {
      Fail(stage, fmt::format("has {} {} rows for {} passes", count, Name(transfer.type), passes));
    }
    const int first_pass = schedule_.First(stage, transfer.pass);
    int pass = first_pass + (!transfer.sends && count == passes - 1 ? 1 : 0);
    Slots real;
    real.reserve(slots.size());
    for (const int slot : slots) {
      if (transfer.sends) {
        Link(pass, slot);
      } else {
        Link(slot, pass);
        if (pass > first_pass) Link(pass - 1, slot);
      }
      const int peer_chunk = ModelChunk(pass++) + transfer.peer_offset;
      if (peer_chunk >= 0 && peer_chunk < shape_.chunks * shape_.stages) real.push_back(slot);
    }
    return real;
  }

  void Pair(int stage, const Slots& one_end, const Slots& other_end) {
    if (one_end.size() != other_end.size()) {
      const OperationType type = rows_[one_end.empty() ? other_end[0] : one_end[0]]->type;
      Fail(stage, fmt::format("and its peer disagree on their {} transfers: {} at one end and {} at the other",
                              Name(type), one_end.size(), other_end.size()));
    }
    for (std::size_t i = 0; i < one_end.size(); ++i) {
      schedule_.slots[one_end[i]].peer = other_end[i];
      schedule_.slots[other_end[i]].peer = one_end[i];
    }
  }

  void HoldFirstBackwardTransfers(int stage, const Slots& passes) {
    const auto backward = std::ranges::find(passes, kBackward, [&](int slot) { return rows_[slot]->type; });
    if (backward - passes.begin() < 2) return;
    for (const OperationType type : {kBackwardReceive, kBackwardSend}) {
      if (schedule_.Count(stage, type) > 0) Link(*(backward - 2), schedule_.First(stage, type));
    }
  }

  void LinkDataParallel(int stage, const Slots& passes) {
    const Slots stream = InTimeOrder(stage, {kAllGather, kReduceScatter});
    Chain(stream);
    std::map<int, int> last_gather, first_scatter, first_forward, last_backward;  // by chunk
    for (const int slot : stream) {
      const bool gathers = rows_[slot]->type == kAllGather;
      int& known = (gathers ? last_gather : first_scatter).try_emplace(Chunk(slot), slot).first->second;
      known = gathers ? std::max(known, slot) : std::min(known, slot);
    }
    for (const int slot : passes) {
      const bool forward = rows_[slot]->type == kForward;
      int& known = (forward ? first_forward : last_backward).try_emplace(Chunk(slot), slot).first->second;
      if (!forward && End(slot) >= End(known)) known = slot;
    }
    for (const auto& [chunk, gather] : last_gather) {
      if (first_forward.contains(chunk)) Link(gather, first_forward[chunk]);
    }
    for (const auto& [chunk, scatter] : first_scatter) {
      if (Overlaps() && last_backward.contains(chunk)) Link(last_backward[chunk], scatter);
    }
  }

  bool Overlaps() const { return shape_.data_parallel && Has(shape_.types, kSeparateReduce); }

  void LinkEndOfStep(int stage, const Slots& passes) {
    Slots chain{*std::max_element(passes.rbegin(), passes.rend(), [&](int a, int b) { return End(a) < End(b); })};
    const auto append = [&](OperationType type) {
      for (int i = 0; i < schedule_.Count(stage, type); ++i) chain.push_back(schedule_.First(stage, type) + i);
    };
    append(kGc);
    const std::size_t first_after_gc = chain.size();
    append(kLayerNormReduce);
    if (stage == 0 || stage == Last()) append(kEmbeddingReduce);
    if (shape_.data_parallel) append(Overlaps() ? kSeparateReduce : kReduceScatter);
    append(kClip);
    append(kOptimizer);
    Chain(chain);
    const int scatters = schedule_.Count(stage, kReduceScatter);
    if (Overlaps() && scatters > 0) Link(schedule_.First(stage, kReduceScatter) + scatters - 1, chain[first_after_gc]);
  }

  std::vector<const Operation*>& rows_;
  const JobShape& shape_;
  Schedule schedule_;
};

}  // namespace

Schedule BuildSchedule(std::vector<const Operation*>& rows, const JobShape& shape) {
  return ScheduleBuilder(rows, shape).Build();
}

}  // namespace gputriage::stragglers::operations
