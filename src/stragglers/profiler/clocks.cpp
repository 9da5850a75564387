#include "stragglers/profiler/clocks.h"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "stats/descriptive.h"

namespace gputriage::stragglers::profiler {
namespace {

constexpr TimeNs kClockToleranceNs = 100'000;
// Members of a collective end some microseconds apart even on one clock.
constexpr TimeNs kLeastOffsetNs = 20'000;
constexpr TimeNs kSuspectOffsetNs = 1'000'000'000;
constexpr double kMostImpossibleShare = 0.02;
// Some offset makes any one or two matches look possible.
constexpr std::size_t kFewestCollectives = 3;

using Offsets = std::vector<std::optional<TimeNs>>;  // by clock

// For each worker, the first worker that shares its clock.
std::vector<std::size_t> ClockOwners(const Window& window, bool trust_host_names) {
  std::map<std::string_view, std::size_t> first_on_host;
  std::vector<std::size_t> owners;
  for (const RankWindow& rank : window.ranks) {
    const std::size_t worker = owners.size();
    const bool shared = trust_host_names && !rank.trace->host.empty();
    owners.push_back(shared ? first_on_host.emplace(rank.trace->host, worker).first->second : worker);
  }
  return owners;
}

// Members end almost together, so a clock's offset is the median difference from the ends on clocks already known.
bool ExtendOffsets(const Window& window, const std::vector<std::size_t>& owners, Pattern pattern, Offsets& offsets) {
  std::map<std::size_t, std::vector<double>> differences;
  for (const Collective& collective : window.collectives) {
    if (window.At(collective.members.front()).pattern != pattern) continue;
    const auto known =
        std::ranges::find_if(collective.members, [&](Member m) { return offsets[owners[m.worker]].has_value(); });
    if (known == collective.members.end()) continue;
    const TimeNs end = window.At(*known).end - offsets[owners[known->worker]].value_or(0);
    for (const Member member : collective.members) {
      const std::size_t clock = owners[member.worker];
      if (!offsets[clock]) differences[clock].push_back(static_cast<double>(window.At(member).end - end));
    }
  }
  for (auto& [clock, values] : differences) {
    const auto offset = static_cast<TimeNs>(stats::Median(std::move(values)));
    offsets[clock] = std::abs(offset) < kLeastOffsetNs ? 0 : offset;
  }
  return !differences.empty();
}

void SetOffsets(Window& window, bool trust_host_names) {
  const std::vector<std::size_t> owners = ClockOwners(window, trust_host_names);
  Offsets offsets(owners.size());
  for (std::size_t worker = 0; worker < owners.size(); ++worker) {
    bool growing = !offsets[owners[worker]];
    if (growing) offsets[owners[worker]] = 0;
    while (growing) {
      growing = ExtendOffsets(window, owners, Pattern::kBlocking, offsets) ||
                ExtendOffsets(window, owners, Pattern::kPointToPoint, offsets);
    }
    window.ranks[worker].clock_offset = offsets[owners[worker]].value_or(0);
  }
}

// A send can finish into a buffer before its receive starts, but no receive finishes before its send starts.
bool IsImpossible(const Window& window, const Collective& collective) {
  const Member first = collective.members.front();
  const Pattern pattern = window.At(first).pattern;
  if (pattern != Pattern::kPointToPoint) return pattern == Pattern::kBlocking && !MembersMeet(window, collective);
  const Member last = collective.members.back();
  const auto [send, receive] = window.At(first).operation == "send" ? std::pair(first, last) : std::pair(last, first);
  return window.End(receive) + kClockToleranceNs < window.Start(send);
}

std::size_t CountImpossible(const Window& window) {
  return std::ranges::count_if(window.collectives, [&](const Collective& c) { return IsImpossible(window, c); });
}

void ReportOffsets(const Window& window, JobAnalysis& analysis) {
  TimeNs largest = 0;
  for (const RankWindow& rank : window.ranks) largest = std::max(largest, std::abs(rank.clock_offset));
  if (largest == 0) return;
  const double largest_ms = static_cast<double>(largest) / 1e6;
  analysis.assumptions.push_back(fmt::format(
      "Clocks were shifted by up to {:.3f} ms, so that the members of a collective end together.", largest_ms));
  if (largest > kSuspectOffsetNs) {
    analysis.warnings.push_back(
        fmt::format("The ranks' clocks differ by up to {:.1f} s. Check that all these traces come from one run.",
                    largest_ms / 1e3));
  }
}

}  // namespace

bool MembersMeet(const Window& window, const Collective& collective) {
  TimeNs latest_start = std::numeric_limits<TimeNs>::min();
  TimeNs earliest_end = std::numeric_limits<TimeNs>::max();
  for (const Member member : collective.members) {
    latest_start = std::max(latest_start, window.Start(member));
    earliest_end = std::min(earliest_end, window.End(member));
  }
  return earliest_end + kClockToleranceNs >= latest_start;
}

void AlignClocks(Window& window, JobAnalysis& analysis) {
  const std::size_t shared = std::ranges::count_if(window.collectives, [&](const Collective& collective) {
    return collective.members.size() > 1 && window.At(collective.members.front()).pattern != Pattern::kOneWay;
  });
  if (shared < kFewestCollectives) {
    throw CannotTell(
        fmt::format("The traced ranks wait for each other in only {} collectives, and at least {} are "
                    "needed. Record more steps, on every rank.",
                    shared, kFewestCollectives));
  }
  SetOffsets(window, true);
  // Containers on different machines can have one host name.
  if (const std::size_t by_host = CountImpossible(window); by_host > 0) {
    SetOffsets(window, false);
    if (CountImpossible(window) >= by_host) SetOffsets(window, true);
  }
  if (const std::size_t impossible = CountImpossible(window); impossible > 0) {
    const std::string fact =
        fmt::format("In {} of {} matched collectives one rank finishes before another starts, which is impossible.",
                    impossible, shared);
    if (static_cast<double>(impossible) > kMostImpossibleShare * static_cast<double>(shared)) {
      throw CannotTell(fact + " Events are missing, or the traces are not of the same steps of one run.");
    }
    analysis.warnings.push_back(fact + " Nobody is blamed for the waiting in those.");
  }
  ReportOffsets(window, analysis);
}

}  // namespace gputriage::stragglers::profiler
