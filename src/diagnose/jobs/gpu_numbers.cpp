#include "diagnose/jobs/gpu_numbers.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <set>
#include <span>

#include "base/parallel.h"
#include "ledger/activity.h"

namespace gputriage::diagnose {
namespace {

// A job takes a while to reach its GPUs, and lets go of them at once.
constexpr TimeNs kFirstUseNs = 300 * kNsPerSecond;
constexpr TimeNs kLastUseNs = 60 * kNsPerSecond;

bool IsNumbered(const HeldGpu& seat) { return seat.gpu.index && seat.gpu.uuid.empty() && !seat.by_label; }

std::set<int> NumbersOf(const ledger::Stay& stay) {
  std::set<int> numbers;
  for (const HeldGpu* seat : stay.seats) {
    if (IsNumbered(*seat)) numbers.insert(seat->gpu.index.value_or(0));
  }
  return numbers;
}

// What Slurm's numbers mean on one host.
struct Numbering {
  enum class Kind : std::uint8_t { kIndexes, kMinors, kEither, kNeither };

  Kind kind = Kind::kIndexes;
  std::map<int, int> index_by_minor;  // where the two differ

  int AsMinor(int number) const { return index_by_minor.contains(number) ? index_by_minor.at(number) : number; }
  std::set<int> AsMinors(const std::set<int>& numbers) const {
    std::set<int> indexes;
    for (const int number : numbers) indexes.insert(AsMinor(number));
    return indexes;
  }
};

// The indexes of the GPUs whose use begins with the stay, and ends with it or with the log.
std::set<int> GpusInStep(const ledger::Machine& machine, const ledger::Activity& activity, const ledger::Stay& stay) {
  const TimeNs slack_ns = FromSeconds(activity.pace_s + 5);
  const Interval log = machine.Track().Whole();
  const Interval when = stay.when.Within(log);
  const auto begins_with_it = [&](const ledger::Stay& other) {
    return &other != &stay && std::abs(other.when.from - when.from) <= kFirstUseNs + slack_ns &&
           std::abs(other.when.Within(log).until - when.until) <= kLastUseNs + slack_ns;
  };
  std::set<int> indexes;
  if (when.from <= log.from + slack_ns || when.until - when.from < kFirstUseNs + 2 * slack_ns ||
      std::ranges::any_of(machine.stays, begins_with_it))
    return indexes;
  for (std::size_t slot = 0; slot < machine.slots.Count(); ++slot) {
    const std::span<const Interval> uses = ledger::Overlapping(activity.slots[slot].uses, when.Widened(-slack_ns));
    const std::optional<int> index = machine.Track().devices[machine.slots.cards[slot].back()].identity.index;
    if (index && !uses.empty() &&
        Interval{when.from, when.from + kFirstUseNs}.Widened(slack_ns).Contains(uses.front().from) &&
        Interval{when.until - kLastUseNs, when.until}.Widened(slack_ns).Contains(uses.back().until))
      indexes.insert(*index);
  }
  return indexes;
}

Numbering FindNumbering(const ledger::Machine& machine, const std::map<std::string, int>& minors) {
  using enum Numbering::Kind;
  Numbering numbering;
  if (std::ranges::all_of(machine.stays, [](const ledger::Stay& stay) { return NumbersOf(stay).empty(); }))
    return numbering;
  for (const telemetry::DeviceDigest& gpu : machine.Track().devices) {
    const auto minor = minors.find(gpu.identity.uuid);
    if (minor != minors.end() && gpu.identity.index && gpu.identity.index != minor->second)
      numbering.index_by_minor[minor->second] = *gpu.identity.index;
  }
  const ledger::Activity activity = ActivityOf(machine);
  int telling = 0;
  int as_indexes = 0;
  int as_minors = 0;
  for (const ledger::Stay& stay : machine.stays) {
    const std::set<int> numbers = NumbersOf(stay);
    if (numbers.empty() || numbers.size() >= machine.slots.Count() || activity.observed.empty()) continue;
    const std::set<int> in_step = GpusInStep(machine, activity, stay);
    if (in_step.empty() || in_step.size() > numbers.size()) continue;
    ++telling;
    as_indexes += std::ranges::includes(numbers, in_step) ? 1 : 0;
    as_minors += std::ranges::includes(numbering.AsMinors(numbers), in_step) ? 1 : 0;
  }
  if (5 * std::max(as_indexes, as_minors) < 4 * telling) {
    numbering.kind = kNeither;
  } else if (!numbering.index_by_minor.empty() && as_minors >= as_indexes) {
    numbering.kind = as_minors > as_indexes ? kMinors : kEither;
  }
  return numbering;
}

}  // namespace

bool HasGpuNumbers(const JobTable& jobs) {
  return std::ranges::any_of(jobs.jobs,
                             [](const Allocation& job) { return std::ranges::any_of(job.held_gpus, IsNumbered); });
}

Renumbering SettleGpuNumbers(const telemetry::Fleet& fleet, const std::map<std::string, int>& minors,
                             FaultRecords& records) {
  using enum Numbering::Kind;
  const ledger::Cluster cluster(fleet, records);
  std::vector<Numbering> numberings(fleet.size());
  ParallelFor(fleet.size(), [&](std::size_t i) { numberings[i] = FindNumbering(cluster.machines[i], minors); });
  Renumbering renumbering;
  for (std::uint32_t host = 0; host < fleet.size(); ++host) {
    const Numbering& numbering = numberings[host];
    if (numbering.kind == kIndexes) continue;
    (numbering.kind == kMinors ? renumbering.by_minor : renumbering.set_aside).push_back(fleet[host].host);
    const auto is_here = [&](const HeldGpu& seat) {
      return cluster.MachineOfNode(seat.node) == host && IsNumbered(seat);
    };
    for (const ledger::Stay& stay : cluster.machines[host].stays) {
      // The stay's own seats point into the list that is changed here.
      std::vector<HeldGpu>& seats = records.jobs.jobs[stay.run].held_gpus;
      std::set<int> numbers;
      for (HeldGpu& seat : seats) {
        if (!is_here(seat)) continue;
        numbers.insert(seat.gpu.index.value_or(0));
        if (numbering.kind == kMinors) seat.gpu.index = numbering.AsMinor(seat.gpu.index.value_or(0));
      }
      if (numbering.kind == kNeither || (numbering.kind == kEither && numbering.AsMinors(numbers) != numbers))
        std::erase_if(seats, is_here);
    }
  }
  return renumbering;
}

}  // namespace gputriage::diagnose
