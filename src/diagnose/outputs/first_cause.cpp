#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "diagnose/outputs/outputs.h"
#include "model/output_signatures.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kMostSuspects = 8;

// Compares the ranks of the group that timed out first.
void ExplainTimeout(const JobOutput& output, JobFailure& failure) {
  const CollectiveTimeout& first = output.timeouts.front();
  failure.waited_s = first.waited_s;
  std::map<int, const CollectiveTimeout*> by_rank;
  bool is_whole_job = first.group.empty();
  for (const CollectiveTimeout& timeout : output.timeouts) {
    if (timeout.group != first.group) continue;
    by_rank.try_emplace(timeout.line.rank.value_or(timeout.rank_in_group), &timeout);
    is_whole_job = is_whole_job && timeout.line.rank.value_or(timeout.rank_in_group) == timeout.rank_in_group;
  }
  std::map<std::pair<std::optional<std::int64_t>, std::string>, std::vector<int>> places;
  for (const auto& [rank, timeout] : by_rank) places[{timeout->sequence, timeout->operation}].push_back(rank);
  failure.waiting_ranks = by_rank.size();
  std::vector<int> silent;
  for (int rank = 0; is_whole_job && rank < output.world_size; ++rank) {
    if (!by_rank.contains(rank)) silent.push_back(rank);
  }
  // The first rank to abort takes others with it before they print, so many silent ranks single out nobody.
  if (!silent.empty() && silent.size() <= kMostSuspects && 3 * silent.size() <= by_rank.size()) {
    failure.suspects = silent;
    failure.suspicion = JobFailure::Suspicion::kSilent;
  } else if (places.size() > 1 && is_whole_job && first.sequence) {
    const bool is_diverged = places.begin()->first.first == std::next(places.begin())->first.first;
    const auto fewest =
        std::ranges::min_element(places, std::less(), [](const auto& place) { return place.second.size(); });
    failure.suspects = (is_diverged ? fewest : places.begin())->second;
    failure.suspicion = is_diverged ? JobFailure::Suspicion::kElsewhere : JobFailure::Suspicion::kBehind;
  }
}

// The host that most of the network's errors have in common.
std::string CommonHost(const OutputError& error) {
  std::vector<std::pair<std::size_t, std::string>> counts;
  for (const auto& [host, count] : error.hosts) counts.emplace_back(count, host);
  std::ranges::sort(counts, std::greater());
  return counts.size() == 1 || (counts.size() > 1 && 2 * counts[0].first >= 3 * counts[1].first) ? counts[0].second
                                                                                                 : "";
}

}  // namespace

std::optional<JobFailure> FirstCauseOf(const JobOutput& output) {
  // A cause and an unknown exception weigh the same, so the earlier wins. What comes after a timeout or the scheduler's
  // signal is its echo.
  const auto weight = [](const OutputError& error) { return OutputSignatures()[error.signature].weight; };
  const auto standing = [&](const OutputError& error) {
    const Weight own = weight(error);
    return std::pair(own == Weight::kDecisive ? 0 : own == Weight::kEcho ? 2 : 1, error.first.number);
  };
  const auto error = std::ranges::min_element(output.errors, std::less(), standing);
  if (error == output.errors.end()) return std::nullopt;
  JobFailure failure{.job = output.job_id, .file = output.file, .signature = error->signature, .line = error->first};
  for (const auto& [host, count] : error->hosts) failure.hosts.push_back(host);
  if (weight(*error) == Weight::kTimeout && !output.timeouts.empty()) ExplainTimeout(output, failure);
  const std::optional<int> rank = weight(*error) != Weight::kTimeout ? error->first.rank
                                  : failure.suspects.size() == 1     ? std::optional(failure.suspects[0])
                                                                     : std::nullopt;
  const Cause cause = OutputSignatures()[error->signature].cause;
  if (const auto seat = rank ? output.seats.find(*rank) : output.seats.end();
      seat != output.seats.end() && cause != Cause::kNetwork) {
    failure.seat = seat->second;
  } else if (weight(*error) <= Weight::kCause) {
    failure.seat.host = cause == Cause::kNetwork ? CommonHost(*error) : error->first.host;
  }
  return failure;
}

}  // namespace gputriage::diagnose
