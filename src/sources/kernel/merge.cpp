#include <algorithm>
#include <tuple>
#include <utility>

#include "base/parallel.h"
#include "sources/kernel/copies.h"
#include "sources/kernel/kernel_log.h"
#include "sources/kernel/last_boot.h"

namespace gputriage::sources {
namespace {

using kernel::Sighting;

// A quiet host writes nothing for a while on either side of a rotation.
constexpr TimeNs kBridgedSilence = kNsPerDay;

struct Place {
  std::uint32_t log = 0;
  std::uint32_t index = 0;
};

// What the logs hold about one host, and then what is made of it.
struct HostParts {
  kernel::NumberedLogs logs;
  std::vector<Place> places;
  std::map<std::pair<Part, std::string>, std::uint32_t> addresses;

  HostLog merged;
  std::vector<LoggedDevice> devices;
  std::vector<Event> messages;
};

// One of the logs, in terms of the merged one.
struct LogPart {
  const KernelLog* log = nullptr;
  std::uint32_t first_text = 0;
  std::vector<std::pair<HostParts*, std::uint32_t>> devices;  // host and address
};

std::vector<Sighting> Gather(const HostParts& host, const std::vector<LogPart>& parts) {
  std::vector<Sighting> sightings;
  sightings.reserve(host.places.size());
  for (const auto [number, index] : host.places) {
    const LogPart& part = parts[number];
    Sighting sighting{.message = part.log->messages[index], .fingerprint = {}, .log = number};
    if (index < part.log->fingerprints.size()) sighting.fingerprint = part.log->fingerprints[index];
    sighting.address = part.devices[sighting.message.device].second;
    sighting.message.text += part.first_text;
    sightings.push_back(sighting);
  }
  return sightings;
}

// Logs without dates add up only where their errors show that they are of different times.
double UndatedSeconds(const HostParts& host, const std::vector<Sighting>& sightings) {
  std::map<std::uint32_t, bool> has_copy;
  for (const Sighting& sighting : sightings) {
    const bool is_xid = (sighting.message.flags & Event::kWithoutXid) == 0;
    if (sighting.message.clock == LogClock::kUptime && is_xid) has_copy[sighting.log] |= sighting.message.count == 0;
  }
  double longest_s = 0;
  double distinct_s = 0;
  for (const auto& [number, log] : host.logs) {
    longest_s = std::max(longest_s, log.undated_s);
    if (const auto found = has_copy.find(number); found != has_copy.end() && !found->second)
      distinct_s += log.undated_s;
  }
  return std::max(longest_s, distinct_s);
}

void MergeCoverage(HostParts& host) {
  HostLog& merged = host.merged;
  merged.lacks_kernel_lines = true;
  for (const auto& [number, log] : host.logs) {
    merged.lacks_kernel_lines = merged.lacks_kernel_lines && log.lacks_kernel_lines;
    for (const auto& [code, remark] : log.remarks) {
      Remark& sum = merged.remarks.try_emplace(code, Remark{0, remark.text}).first->second;
      // Logs that overlap, or that may, hold copies.
      const bool is_apart = sum.when && remark.when && !sum.when->Touches(*remark.when);
      sum.lines = is_apart ? sum.lines + remark.lines : std::max(sum.lines, remark.lines);
      if (remark.when) sum.when = sum.when.value_or(*remark.when).Spanning(*remark.when);
    }
    merged.covered.insert(merged.covered.end(), log.covered.begin(), log.covered.end());
    merged.restarts.insert(merged.restarts.end(), log.restarts.begin(), log.restarts.end());
    merged.boots.insert(merged.boots.end(), log.boots.begin(), log.boots.end());
    merged.cards.insert(merged.cards.end(), log.cards.begin(), log.cards.end());
  }
  std::ranges::sort(merged.boots);
  std::ranges::stable_sort(merged.cards, {}, &CardNaming::from);
  merged.covered = Unite(std::move(merged.covered), kBridgedSilence);
  std::ranges::sort(merged.restarts);
  merged.restarts.erase(std::unique(merged.restarts.begin(), merged.restarts.end()), merged.restarts.end());
}

std::pair<LogClock, TimeNs> MomentOf(const Sighting& sighting) {
  return {sighting.message.clock, sighting.message.time};
}

std::string_view CardName(const GpuIdentity& card) { return card.uuid.empty() ? card.serial : card.uuid; }

// The driver names a card once after each load, so a name holds until the next one, in whichever file that is.
class CardNames {
 public:
  // Cards that have no name are told apart by `unnamed`.
  struct Found {
    const GpuIdentity* card = nullptr;
    std::ptrdiff_t unnamed = 0;
  };

  explicit CardNames(const HostLog& log) : restarts_(log.restarts) {
    for (const CardNaming& naming : log.cards) {
      if (!CardName(naming.card).empty()) names_[naming.card.pci].push_back(&naming);
    }
  }

  // `own` is what the sighting's file had last said of the address.
  Found Find(const Sighting& sighting, const GpuIdentity& own) const {
    const auto address = names_.find(own.pci);
    if (address == names_.end()) return {&own};
    const std::vector<const CardNaming*>& names = address->second;
    const auto moment = MomentOf(sighting);
    const auto after = std::ranges::upper_bound(names, moment, {}, &CardNaming::from);
    const auto on_clock = [&](const CardNaming* name) { return name->from.first == moment.first ? name : nullptr; };
    const CardNaming* last = after == names.begin() ? nullptr : on_clock(*std::prev(after));
    const CardNaming* next = after == names.end() ? nullptr : on_clock(*after);
    if (!CardName(own).empty()) {
      // Within a second, and between files that have no dates, only a file's own order tells.
      const auto close = [&](const CardNaming* name) {
        return name != nullptr && std::abs(name->from.second - moment.second) <= kNsPerSecond;
      };
      const bool holds =
          moment.first == LogClock::kNone || close(last) || close(next) ||
          (moment.first == LogClock::kUptime && (last == nullptr || !RestartBetween(last->from, moment)));
      if (holds) return {&own};
    }
    if (last != nullptr && !RestartBetween(last->from, moment)) return {&last->card};
    if (next != nullptr && !RestartBetween(moment, next->from)) return {&next->card};
    if (last != nullptr && (next == nullptr || CardName(next->card) == CardName(last->card))) return {&last->card};
    // The card may have been swapped at either restart.
    if (next != nullptr) return {nullptr, after - names.begin()};
    const bool one_card = std::ranges::all_of(
        names, [&](const CardNaming* name) { return CardName(name->card) == CardName(names[0]->card); });
    return {one_card ? &names[0]->card : nullptr};
  }

 private:
  using Moment = std::pair<LogClock, TimeNs>;

  bool RestartBetween(Moment from, Moment until) const {
    const auto restart = std::ranges::upper_bound(restarts_, from);
    return restart != restarts_.end() && *restart <= until;
  }

  const std::vector<Moment>& restarts_;
  std::map<std::string_view, std::vector<const CardNaming*>> names_;  // by address
};

void MergeHost(HostParts& host, const std::vector<LogPart>& parts) {
  std::vector<Sighting> sightings = Gather(host, parts);
  host.places = {};
  host.merged.dated_from_boot = kernel::DateFromLastBoot(host.logs, sightings);
  kernel::DiscountCopies(sightings);
  MergeCoverage(host);
  host.merged.undated_s = UndatedSeconds(host, sightings);
  if (!std::ranges::is_sorted(sightings, {}, MomentOf)) std::ranges::stable_sort(sightings, {}, MomentOf);
  const CardNames names(host.merged);
  std::map<std::tuple<std::uint32_t, std::string_view, std::ptrdiff_t>, std::uint32_t> numbers;
  host.messages.reserve(sightings.size());
  for (const Sighting& sighting : sightings) {
    if (sighting.message.count == 0) continue;
    const LoggedDevice& device = parts[sighting.log].log->devices[sighting.message.device];
    const auto [card, unnamed] = names.Find(sighting, device.identity);
    const auto [number, is_new] =
        numbers.try_emplace({sighting.address, card == nullptr ? "" : CardName(*card), unnamed}, host.devices.size());
    if (is_new) host.devices.push_back({host.merged.host, {.pci = device.identity.pci}, device.part});
    if (card != nullptr && !CardName(*card).empty()) host.devices[number->second].identity.Complete(*card);
    host.messages.push_back(sighting.message);
    host.messages.back().device = number->second;
  }
}

void Append(HostParts& host, KernelLog& merged) {
  if (host.logs.empty() && host.messages.empty()) return;
  for (Event message : std::exchange(host.messages, {})) {
    message.device += static_cast<std::uint32_t>(merged.devices.size());
    merged.messages.push_back(message);
  }
  merged.devices.insert(merged.devices.end(), host.devices.begin(), host.devices.end());
  merged.hosts.push_back(std::move(host.merged));
}

}  // namespace

KernelLog MergeKernelLogs(std::vector<KernelLog> logs, const std::map<std::string, std::string>& host_names) {
  std::map<std::string, HostParts> hosts;
  const auto host_named = [&](const std::string& name) -> HostParts& {
    const auto renamed = host_names.find(name);
    return hosts[renamed == host_names.end() ? name : renamed->second];
  };
  KernelLog merged;
  std::vector<LogPart> parts(logs.size());
  std::size_t most_messages = 0;
  for (std::uint32_t number = 0; number < logs.size(); ++number) {
    const KernelLog& log = logs[number];
    LogPart& part = parts[number];
    part.log = &log;
    part.first_text = static_cast<std::uint32_t>(merged.texts.size());
    merged.texts.insert(merged.texts.end(), log.texts.begin(), log.texts.end());
    for (const HostLog& host : log.hosts) host_named(host.host).logs.emplace_back(number, host);
    for (const LoggedDevice& device : log.devices) {
      HostParts& host = host_named(device.host);
      const auto address = host.addresses.try_emplace({device.part, device.identity.pci}, host.addresses.size());
      part.devices.emplace_back(&host, address.first->second);
    }
    for (std::uint32_t index = 0; index < log.messages.size(); ++index) {
      part.devices[log.messages[index].device].first->places.push_back({number, index});
    }
    most_messages += log.messages.size();
  }

  std::vector<HostParts*> ordered;
  for (auto& [name, host] : hosts) {
    host.merged.host = name;
    ordered.push_back(&host);
  }
  ParallelFor(ordered.size(), [&](std::size_t index) { MergeHost(*ordered[index], parts); });
  logs.clear();
  merged.messages.reserve(most_messages);
  for (HostParts* host : ordered) Append(*host, merged);
  return merged;
}

}  // namespace gputriage::sources
