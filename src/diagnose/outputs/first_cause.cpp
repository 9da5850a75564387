#include "diagnose/outputs/first_cause.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <set>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "model/output_signatures.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kMostSuspects = 8;

Weight WeightOf(const OutputError& error) { return OutputSignatures()[error.signature].weight; }

// In one file the earliest wins, since what follows a timeout or the scheduler's signal is its echo. Only hardware that
// reports its own failure, or the kernel's kill, outranks that. Between files the order is unknown, so the weight
// decides.
const OutputError* DecidingError(const JobOutput& output, bool is_known_to_have_failed) {
  const auto is_sure = [](const OutputError& error) { return !error.may_be_survived; };
  if (!is_known_to_have_failed && std::ranges::none_of(output.errors, is_sure)) return nullptr;
  const auto standing = [](const OutputError* error) {
    const Weight weight = WeightOf(*error);
    const int tier = weight >= Weight::kEcho ? 3 : error->may_be_survived ? 2 : weight == Weight::kDecisive ? 0 : 1;
    return std::tuple(tier, error->may_be_survived, error->first.number);
  };
  std::map<std::string_view, const OutputError*> by_file;
  for (const OutputError& error : output.errors) {
    const OutputError*& best = by_file.try_emplace(error.first.file, &error).first->second;
    best = std::ranges::min(best, &error, {}, standing);
  }
  const auto best = std::ranges::min_element(by_file, {}, [&](const auto& file) {
    return std::tuple(std::get<0>(standing(file.second)), WeightOf(*file.second), file.second->first.time);
  });
  return best == by_file.end() ? nullptr : best->second;
}

// The ranks of the job, where its output does not state them. A launcher that was given more GPUs than spoke, by a few,
// is taken to have used them.
int RankCount(const JobAccount& job, int highest_rank) {
  if (job.Output().world_size > highest_rank) return job.Output().world_size;
  const int held = job.Record() != nullptr ? job.Record()->gpus.value_or(0) : 0;
  return held > highest_rank && held <= highest_rank + 2 ? held : highest_rank + 1;
}

using Places = std::map<std::pair<std::int64_t, std::string>, std::set<int>>;

// The ranks of one group that are not where the others are.
void CompareGroup(const Places& places, JobFailure& failure) {
  if (places.size() < 2 || !failure.suspects.empty()) return;
  const auto& [earliest, ranks] = *places.begin();
  const std::int64_t lag = std::next(places.begin())->first.first - earliest.first;
  // The watchdog's first line names no group, and numbers far apart are those of two groups.
  constexpr std::int64_t kMostLag = 16;
  if (lag > kMostLag) return;
  const bool is_diverged = lag == 0;
  if (is_diverged && earliest.second.empty()) return;  // it has merely finished what the others wait for
  const std::set<int>& odd =
      is_diverged ? std::ranges::min_element(places, {}, [](const auto& place) { return place.second.size(); })->second
                  : ranks;
  failure.suspects.assign(odd.begin(), odd.end());
  // Of two equal camps, either may be the one that strayed.
  if (const std::set<int>& others = std::next(places.begin())->second;
      is_diverged && places.size() == 2 && ranks.size() == others.size())
    failure.suspects.insert(failure.suspects.end(), others.begin(), others.end());
  failure.suspicion = is_diverged               ? JobFailure::Suspicion::kElsewhere
                      : earliest.second.empty() ? JobFailure::Suspicion::kAbsent
                                                : JobFailure::Suspicion::kBehind;
}

void ExplainTimeout(const JobAccount& job, JobFailure& failure) {
  std::set<int> waiting;
  std::set<int> interrupted;  // while they waited, by another rank's timeout
  for (const CollectiveTimeout& timeout : job.Output().timeouts) {
    if (timeout.rank && timeout.operation.empty() && !timeout.sequence) interrupted.insert(*timeout.rank);
    if (timeout.operation.empty()) continue;
    if (failure.waited_s == 0) failure.waited_s = timeout.waited_s;
    if (timeout.rank) waiting.insert(*timeout.rank);
  }
  failure.waiting_ranks = waiting.size();
  if (waiting.empty()) return;
  waiting.merge(interrupted);

  std::map<std::string_view, Places> groups;
  std::set<std::pair<std::string_view, int>> placed;
  for (const CollectiveTimeout& timeout : job.Output().timeouts) {
    // A rank that is idle in this group and waits in another is a victim there. Sends and receives are numbered apart,
    // and so are the groups that a line does not name.
    const bool is_comparable =
        timeout.rank && timeout.sequence &&
        (timeout.operation.empty()
             ? !waiting.contains(*timeout.rank)
             : timeout.operation != "SEND" && timeout.operation != "RECV" && timeout.operation != "COALESCED") &&
        (!timeout.group.empty() || *timeout.rank == timeout.rank_in_group);
    if (is_comparable && placed.emplace(timeout.group, *timeout.rank).second)
      groups[timeout.group][{*timeout.sequence, timeout.operation}].insert(*timeout.rank);
  }
  for (const auto& [group, places] : groups) CompareGroup(places, failure);
  if (failure.suspicion == JobFailure::Suspicion::kAbsent) return;

  const int ranks = RankCount(job, *waiting.rbegin());
  const std::size_t silent = static_cast<std::size_t>(ranks) - waiting.size();
  // The first rank to abort takes others with it before they print, so many silent ranks single out nobody.
  if (silent == 0 || silent > kMostSuspects || 3 * silent > waiting.size()) return;
  failure.suspects.clear();
  for (int rank = 0; rank < ranks; ++rank) {
    if (!waiting.contains(rank)) failure.suspects.push_back(rank);
  }
  failure.suspicion = JobFailure::Suspicion::kSilent;
}

void SeatRank(const JobAccount& job, int rank, JobFailure& failure) {
  if (const auto seat = job.Output().seats.find(rank); seat != job.Output().seats.end()) {
    failure.seat = seat->second;
  } else if (const Allocation* record = job.Record(); record != nullptr && !record->nodes.empty()) {
    const int gpus = record->gpus.value_or(0);
    const auto nodes = static_cast<int>(record->nodes.size());
    const int world_size = job.Output().world_size;
    if (rank >= gpus || gpus % nodes != 0 || (world_size > 0 && world_size != gpus)) return;
    failure.seat.host = job.HostOfNode(static_cast<std::size_t>(rank / (gpus / nodes)));
    failure.is_seated_by_node_list = nodes > 1;
  }
}

}  // namespace

std::string CommonHost(const std::map<std::string, std::size_t>& counts) {
  std::vector<std::pair<std::size_t, std::string>> ranked;
  ranked.reserve(counts.size());
  for (const auto& [host, count] : counts) ranked.emplace_back(count, host);
  std::ranges::sort(ranked, std::greater());
  return ranked.size() == 1 || (ranked.size() > 1 && 2 * ranked[0].first >= 3 * ranked[1].first) ? ranked[0].second
                                                                                                 : "";
}

std::optional<JobFailure> FirstCauseOf(const JobAccount& job) {
  const JobOutput& output = job.Output();
  const OutputError* error = DecidingError(output, job.Record() != nullptr && job.Record()->state == "FAILED");
  if (error == nullptr) return std::nullopt;
  JobFailure failure{.job = output.job_id, .signature = error->signature, .line = error->first};
  std::map<std::string, std::size_t> hosts;
  for (const OutputError& like : output.errors) {
    if (like.signature != error->signature) continue;
    for (const auto& [name, count] : like.hosts)
      hosts[output.hosts_by_address.contains(name) ? output.hosts_by_address.at(name) : name] += count;
  }
  for (const auto& [host, count] : hosts) failure.hosts.push_back(host);
  const Weight weight = WeightOf(*error);
  if (weight == Weight::kTimeout) {
    ExplainTimeout(job, failure);
    if (failure.suspects.size() == 1) SeatRank(job, failure.suspects[0], failure);
  } else if (OutputSignatures()[error->signature].cause == Cause::kNetwork) {
    failure.seat.host = CommonHost(hosts);
  } else if (weight <= Weight::kDeath) {
    if (error->first.rank) SeatRank(job, *error->first.rank, failure);
    // Slurm names a failed node in only one of its lines.
    const bool takes_other_line = error->first.host.empty() && !error->first.rank && hosts.size() == 1;
    const std::string& host = takes_other_line ? hosts.begin()->first : error->first.host;
    if (!host.empty() && !SameHost(host, failure.seat.host)) {
      failure.seat = {host};
      failure.is_seated_by_node_list = false;
    }
  }
  return failure;
}

}  // namespace gputriage::diagnose
