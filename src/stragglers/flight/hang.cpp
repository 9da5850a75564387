// A hang spreads: a rank that waits in one group is absent from the next. Only one that waits nowhere is to blame.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "stragglers/flight/flight_job.h"
#include "stragglers/rank_text.h"

namespace gputriage::stragglers {
namespace {

using Joined = std::map<int, const FlightEntry*>;

// An operation that some ranks wait in.
struct Stall {
  std::string title;
  std::set<int> waiting;
  std::set<int> absent;    // their dumps show that they never reached it
  std::set<int> undumped;  // members without a dump
  std::set<std::string> operations;
};

struct Progress {
  std::int64_t finished = -1;            // the last collective that all members must have joined
  std::map<int, std::int64_t> enqueued;  // each rank's last
};

Progress ProgressOf(const JoinedGroup& group) {
  Progress progress;
  for (const auto& [sequence, joined] : group.collectives) {
    for (const auto& [rank, entry] : joined) {
      progress.enqueued[rank] = sequence;
      if (IsFinished(*entry) && MakesAllWait(*entry)) progress.finished = sequence;
    }
  }
  return progress;
}

// Whether a rank's dump shows that it never enqueued the collective, and not that its ring has dropped it.
bool NeverEnqueued(const FlightRecord& dump, const Progress& progress, const FlightEntry& awaited) {
  const auto last = progress.enqueued.find(dump.rank);
  if (last != progress.enqueued.end()) return last->second < awaited.sequence && last->second >= progress.finished;
  if (dump.entries.empty()) return progress.finished < 0;
  return dump.entries.front().created < awaited.created;
}

Stall DescribeStall(const FlightJob& job, const JoinedGroup& group, const Progress& progress, const Joined& joined) {
  const FlightEntry& awaited = *joined.begin()->second;
  const bool any_started =
      std::ranges::any_of(joined, [](const auto& pair) { return pair.second->state == FlightState::kStarted; });
  Stall stall;
  stall.title = fmt::format("{} {} of group {}", awaited.operation, awaited.sequence, group.title);
  for (const int rank : group.members) {
    const auto dump = job.dumps.find(rank);
    const auto entry = joined.find(rank);
    if (dump == job.dumps.end()) {
      stall.undumped.insert(rank);
    } else if (entry == joined.end()) {
      if (NeverEnqueued(*dump->second, progress, awaited)) stall.absent.insert(rank);
    } else if (!IsFinished(*entry->second)) {
      const bool gpu_is_behind = any_started && entry->second->state == FlightState::kScheduled;
      (gpu_is_behind ? stall.absent : stall.waiting).insert(rank);
      stall.operations.insert(entry->second->operation);
    }
  }
  return stall;
}

std::optional<Stall> FirstStall(const FlightJob& job, const JoinedGroup& group, const Progress& progress) {
  const auto is_pending = [](const auto& pair) { return !IsFinished(*pair.second); };
  for (auto next = group.collectives.upper_bound(progress.finished); next != group.collectives.end(); ++next) {
    if (std::ranges::any_of(next->second, is_pending)) return DescribeStall(job, group, progress, next->second);
  }
  return std::nullopt;
}

// "send 0->1" and "recv 0<-1" end in the peer's place in the group.
std::optional<int> PeerOf(const FlightRecord& dump, const FlightEntry& entry) {
  const auto place = ParseRank(std::string_view(entry.operation).substr(entry.operation.find_last_of("->") + 1));
  const auto group = dump.groups.find(entry.group);
  if (!place || group == dump.groups.end() || std::ssize(group->second.ranks) <= *place) return std::nullopt;
  return group->second.ranks[static_cast<std::size_t>(*place)];
}

// Those of a batch have no state of their own, so only the ones after a group's last finished entry count.
void AddTransferStalls(const FlightJob& job, const FlightRecord& dump, std::vector<Stall>& stalls) {
  std::map<std::string_view, const FlightEntry*> first_pending;
  for (const FlightEntry& entry : dump.entries) {
    if (IsFinished(entry)) {
      first_pending.erase(entry.group);
    } else if (entry.is_point_to_point) {
      first_pending.try_emplace(entry.group, &entry);
    }
  }
  for (const auto& [group, entry] : first_pending) {
    Stall& stall = stalls.emplace_back();
    stall.title = fmt::format("{} of group {}", entry->operation, group);
    stall.waiting = {dump.rank};
    if (const auto peer = PeerOf(dump, *entry))
      (job.dumps.contains(*peer) ? stall.absent : stall.undumped).insert(*peer);
  }
}

// The ranks whose dumps end before a collective that others finished.
std::set<int> LeftBehind(const Progress& progress) {
  std::set<int> ranks;
  for (const auto& [rank, last] : progress.enqueued) {
    if (last < progress.finished) ranks.insert(rank);
  }
  return ranks;
}

// The hang of those of `suspects` that wait nowhere, named after the operation in which most ranks wait for them.
std::optional<Hang> Blame(const std::vector<Stall>& stalls, const std::set<int>& waiting,
                          std::set<int> Stall::*suspects) {
  std::set<int> culprits;
  const Stall* largest = nullptr;
  for (const Stall& stall : stalls) {
    for (const int rank : stall.*suspects) {
      if (waiting.contains(rank)) continue;
      culprits.insert(rank);
      if (largest == nullptr || stall.waiting.size() > largest->waiting.size()) largest = &stall;
    }
  }
  if (largest == nullptr) return std::nullopt;
  return Hang{largest->title, {culprits.begin(), culprits.end()}, {waiting.begin(), waiting.end()}};
}

// A rank whose GPU has stopped still enqueues. Its oldest pending collective is one that other members have left well
// behind, so it waits for nobody.
std::optional<Hang> BlameStuckGpus(const FlightJob& job) {
  constexpr std::int64_t kLeastLag = 2;
  const auto is_pending = [](const FlightEntry& entry) { return !IsFinished(entry); };
  std::set<int> stuck;
  std::string title;
  for (const JoinedGroup& group : job.groups) {
    std::map<int, const FlightEntry*> oldest;
    std::int64_t front = -1;
    for (const auto& [sequence, joined] : group.collectives) {
      for (const auto& [rank, entry] : joined) {
        if (is_pending(*entry) && oldest.emplace(rank, entry).second) front = sequence;
      }
    }
    for (const auto& [rank, entry] : oldest) {
      const bool is_its_oldest = entry == &*std::ranges::find_if(job.dumps.at(rank)->entries, is_pending);
      if (!is_its_oldest || entry->sequence + kLeastLag > front) continue;
      // A dump that was merely taken earlier would not reach the collective that the others wait in.
      const auto before = group.collectives.find(front - 1);
      if (before == group.collectives.end() || !before->second.contains(rank)) continue;
      stuck.insert(rank);
      const FlightEntry& awaited = *group.collectives.at(front).begin()->second;
      if (title.empty()) title = fmt::format("{} {} of group {}", awaited.operation, front, group.title);
    }
  }
  if (stuck.empty()) return std::nullopt;
  Hang hang{title, {stuck.begin(), stuck.end()}};
  for (const auto& [rank, dump] : job.dumps) {
    if (!stuck.contains(rank) && std::ranges::any_of(dump->entries, is_pending)) hang.waiting_ranks.push_back(rank);
  }
  return hang;
}

std::string WhyNobodyIsNamed(const std::vector<Stall>& stalls) {
  for (const Stall& stall : stalls) {
    if (stall.operations.size() < 2) continue;
    return fmt::format("The ranks called different collectives ({}) as {}, so their code has diverged.",
                       Join({stall.operations.begin(), stall.operations.end()}, ", "), stall.title);
  }
  for (const Stall& stall : stalls) {
    if (stall.undumped.empty()) continue;
    return fmt::format("The {} is unfinished, but there is no dump of {}: too many to tell which is absent.",
                       stall.title, NameRanks(stall.undumped));
  }
  return fmt::format(
      "The {} is unfinished, yet no rank is absent that is not itself waiting: the job was still running, its ranks "
      "wait "
      "for each other, or a GPU or link failed. TORCH_NCCL_ENABLE_TIMING=1 shows whose GPU never started it.",
      stalls.front().title);
}

}  // namespace

HangReport FindHang(const FlightJob& job) {
  std::vector<Stall> stalls;
  std::set<int> behind;
  for (const JoinedGroup& group : job.groups) {
    const Progress progress = ProgressOf(group);
    behind.merge(LeftBehind(progress));
    if (auto stall = FirstStall(job, group, progress)) stalls.push_back(std::move(*stall));
  }
  for (const auto& [rank, dump] : job.dumps) AddTransferStalls(job, *dump, stalls);

  HangReport report;
  if (!behind.empty()) {
    report.doubt = fmt::format(
        "The dump of {} ends before collectives that others left: it was taken earlier, or they timed out waiting for "
        "it.",
        NameRanks(behind));
  }
  if (stalls.empty() || !behind.empty()) return report;

  std::set<int> waiting;
  for (const Stall& stall : stalls) waiting.insert(stall.waiting.begin(), stall.waiting.end());
  report.hang = Blame(stalls, waiting, &Stall::absent);
  const std::size_t undumped = job.ranks.size() - job.dumps.size();
  // Where many dumps are missing, they were more likely not collected than not written.
  if (!report.hang && (undumped == 1 || undumped < job.dumps.size())) {
    report.hang = Blame(stalls, waiting, &Stall::undumped);
    if (report.hang)
      report.evidence.emplace_back("It left no dump, and every rank that did leave one has joined or waits elsewhere.");
  }
  if (const std::optional<Hang> stuck = report.hang ? std::nullopt : BlameStuckGpus(job)) {
    report.hang = stuck;
    report.evidence.emplace_back("Their GPUs never finished earlier collectives, which the other ranks have left.");
    waiting = {stuck->waiting_ranks.begin(), stuck->waiting_ranks.end()};
  }
  if (report.hang) {
    report.evidence.push_back(fmt::format("Waiting: {}.", NameRanks(waiting)));
  } else {
    report.doubt = WhyNobodyIsNamed(stalls);
  }
  return report;
}

}  // namespace gputriage::stragglers
