#include <algorithm>
#include <utility>

#include "base/parallel.h"
#include "sources/kernel/copies.h"
#include "sources/kernel/kernel_log.h"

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
  std::vector<std::pair<std::uint32_t, const HostLog*>> logs;
  std::vector<Place> places;
  std::map<std::pair<bool, std::string>, std::uint32_t> addresses;

  HostLog merged;
  std::vector<LoggedDevice> devices;
  std::vector<Event> messages;
};

// One of the logs, in terms of the merged one.
struct Part {
  const KernelLog* log = nullptr;
  std::uint32_t first_text = 0;
  std::vector<std::pair<HostParts*, std::uint32_t>> devices;  // host and address
};

std::vector<Sighting> Gather(const HostParts& host, const std::vector<Part>& parts) {
  std::vector<Sighting> sightings;
  sightings.reserve(host.places.size());
  for (const auto [number, index] : host.places) {
    const Part& part = parts[number];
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
    longest_s = std::max(longest_s, log->undated_s);
    if (const auto found = has_copy.find(number); found != has_copy.end() && !found->second)
      distinct_s += log->undated_s;
  }
  return std::max(longest_s, distinct_s);
}

void MergeCoverage(HostParts& host) {
  HostLog& merged = host.merged;
  for (const auto& [number, log] : host.logs) {
    merged.covered.insert(merged.covered.end(), log->covered.begin(), log->covered.end());
    merged.restarts.insert(merged.restarts.end(), log->restarts.begin(), log->restarts.end());
  }
  merged.covered = Unite(std::move(merged.covered), kBridgedSilence);
  std::ranges::sort(merged.restarts);
  merged.restarts.erase(std::unique(merged.restarts.begin(), merged.restarts.end()), merged.restarts.end());
}

// The driver names a card once after each load, so a name holds until the next one, in whichever file that is.
class CardNames {
 public:
  CardNames(const HostParts& host, const std::vector<Sighting>& sightings, const std::vector<Part>& parts)
      : restarts_(host.merged.restarts), names_(host.addresses.size()) {
    for (const Sighting& sighting : sightings) {
      const std::string& uuid = parts[sighting.log].log->devices[sighting.message.device].identity.uuid;
      std::vector<Naming>& names = names_[sighting.address];
      const Moment moment = MomentOf(sighting);
      if (uuid.empty() || (!names.empty() && names.back().uuid == uuid && names.back().from.first == moment.first))
        continue;
      names.push_back({moment, uuid});
    }
  }

  // For a sighting whose own log had not named the card. Empty when it cannot be told.
  std::string_view Find(const Sighting& sighting) const {
    const std::vector<Naming>& names = names_[sighting.address];
    if (names.empty()) return {};
    const Moment moment = MomentOf(sighting);
    const auto next = std::ranges::upper_bound(names, moment, {}, &Naming::from);
    if (next != names.begin() && std::prev(next)->from.first == moment.first) return std::prev(next)->uuid;
    if (next != names.end() && next->from.first == moment.first) {
      // The card may have been swapped at a restart in between.
      const auto restart = std::ranges::upper_bound(restarts_, moment);
      return restart != restarts_.end() && *restart <= next->from ? std::string_view() : next->uuid;
    }
    const bool one_card = std::ranges::all_of(names, [&](const Naming& name) { return name.uuid == names[0].uuid; });
    return one_card ? names[0].uuid : std::string_view();
  }

  using Moment = std::pair<LogClock, TimeNs>;
  static Moment MomentOf(const Sighting& sighting) { return {sighting.message.clock, sighting.message.time}; }

 private:
  struct Naming {
    Moment from;
    std::string_view uuid;
  };

  const std::vector<Moment>& restarts_;
  std::vector<std::vector<Naming>> names_;  // by address
};

void MergeHost(HostParts& host, const std::vector<Part>& parts) {
  std::vector<Sighting> sightings = Gather(host, parts);
  host.places = {};
  kernel::DiscountCopies(sightings);
  MergeCoverage(host);
  host.merged.undated_s = UndatedSeconds(host, sightings);
  if (!std::ranges::is_sorted(sightings, {}, CardNames::MomentOf)) {
    std::ranges::stable_sort(sightings, {}, CardNames::MomentOf);
  }
  const CardNames names(host, sightings, parts);
  std::map<std::pair<std::uint32_t, std::string_view>, std::uint32_t> numbers;
  host.messages.reserve(sightings.size());
  for (const Sighting& sighting : sightings) {
    if (sighting.message.count == 0) continue;
    const LoggedDevice& device = parts[sighting.log].log->devices[sighting.message.device];
    const std::string_view uuid = device.identity.uuid.empty() ? names.Find(sighting) : device.identity.uuid;
    const auto [number, is_new] = numbers.try_emplace({sighting.address, uuid}, host.devices.size());
    if (is_new) {
      host.devices.push_back(device);
      host.devices.back().host = host.merged.host;
      host.devices.back().identity.uuid = uuid;
    }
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
  std::vector<Part> parts(logs.size());
  std::size_t most_messages = 0;
  for (std::uint32_t number = 0; number < logs.size(); ++number) {
    const KernelLog& log = logs[number];
    Part& part = parts[number];
    part.log = &log;
    part.first_text = static_cast<std::uint32_t>(merged.texts.size());
    merged.texts.insert(merged.texts.end(), log.texts.begin(), log.texts.end());
    for (const HostLog& host : log.hosts) host_named(host.host).logs.emplace_back(number, &host);
    for (const LoggedDevice& device : log.devices) {
      HostParts& host = host_named(device.host);
      const auto address = host.addresses.try_emplace({device.is_switch, device.identity.pci}, host.addresses.size());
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
