#include "faults/analysis/incidents.h"
#include "model/signatures.h"

#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

namespace gputriage::faults {
namespace {

// A hung GPU repeats itself slowly: the driver prints one GSP timeout in 30, and each takes up to 45 s.
constexpr TimeNs kBlockedSilenceNs = kNsPerHour;
constexpr TimeNs kChainSilenceNs = 60 * kNsPerSecond;
// Switches report a lost GPU some 12 s after it goes.
constexpr TimeNs kSpreadNs = 30 * kNsPerSecond;

template <typename Item>
void AddOnce(std::vector<Item>& items, const Item& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

bool IsOfPcieLink(const GpuError& error) {
  const Signature* signature = SignatureOf(error.code.number);
  return signature != nullptr && signature->part == Part::kPcieLink;
}

Origin OriginOf(const GpuError& error) {
  if (error.injected) return Origin::kInjected;
  if (error.IsFailure()) return Origin::kHardware;
  if (error.category == Category::kHost) return Origin::kHost;
  const bool harmless_follower =
      error.follows_another && error.action < Action::kDependsOnDetails && error.category == Category::kUser;
  return harmless_follower || (error.category == Category::kUser && !error.follows_another) ? Origin::kUser
                                                                                            : Origin::kUnknown;
}

void Extend(Incident& incident, const GpuError& error) {
  const Origin origin = OriginOf(error);
  // A program's fault just before a hardware error is its symptom, not its cause.
  const bool injected = incident.origin == Origin::kInjected && error.follows_another;
  const bool explains_more =
      std::pair(error.follows_another, origin) < std::pair(incident.cause.follows_another, incident.origin);
  // Of lines other than Xids, the gravest says most.
  const bool is_graver = incident.cause.code.family == Code::Family::kSignature && origin == incident.origin &&
                         !error.follows_another && error.action > incident.cause.action;
  if (incident.errors++ == 0 || (explains_more && !injected) || is_graver) {
    incident.cause = error;
    incident.origin = origin;
  }
  incident.last = std::max(incident.last, error.last);
  incident.action = std::max(incident.action, error.action);
  if (error.demand >= 0 || error.action > Action::kNone) incident.demand = error.demand;
  AddOnce(incident.chain, error.code);
  AddOnce(incident.devices, error.device);
}

// Builds the incidents of one host on one clock.
class HostIncidents {
 public:
  HostIncidents(std::vector<Incident>& incidents, const HostLog* log, LogClock clock)
      : incidents_(incidents), begin_(incidents.size()) {
    if (log == nullptr) return;
    for (const auto& [restart_clock, time] : log->restarts) {
      if (restart_clock == clock && clock != LogClock::kNone) restarts_.push_back(time);
    }
    std::ranges::sort(restarts_);
  }

  void Add(const GpuError& error) {
    std::optional<std::size_t> joined = OnSameDevice(error);
    if (!joined) joined = SpreadFromAnother(error);
    if (!joined && error.demand == 0 && error.action == Action::kNone) {
      // It ends what came before, however long ago, and is nothing by itself.
      if (const auto last = latest_.find(error.device); last != latest_.end()) incidents_[last->second].demand = 0;
      return;
    }
    if (!joined) {
      joined = incidents_.size();
      incidents_.push_back({.first = error.first, .last = error.last});
    }
    Incident& incident = incidents_[*joined];
    Extend(incident, error);
    incident.restarted_since = !restarts_.empty() && restarts_.back() > incident.last;
    latest_[error.device] = *joined;
  }

 private:
  bool RestartBetween(TimeNs from, TimeNs until) const {
    const auto next = std::ranges::upper_bound(restarts_, from);
    return next != restarts_.end() && *next <= until;
  }

  std::optional<std::size_t> OnSameDevice(const GpuError& error) const {
    const auto found = latest_.find(error.device);
    if (found == latest_.end()) return std::nullopt;
    const Incident& incident = incidents_[found->second];
    const bool soon = error.first - incident.last <= (incident.Blocks() ? kBlockedSilenceNs : kChainSilenceNs);
    return soon && !RestartBetween(incident.last, error.first) ? std::optional(found->second) : std::nullopt;
  }

  std::optional<std::size_t> SpreadFromAnother(const GpuError& error) const {
    if (error.clock == LogClock::kNone) return std::nullopt;
    for (std::size_t i = incidents_.size(); i > begin_ && error.first - incidents_[i - 1].first <= kSpreadNs; --i) {
      const Incident& incident = incidents_[i - 1];
      const bool is_echo =
          incident.origin == Origin::kHardware && (error.category == Category::kInterconnect || error.follows_another);
      // A GPU that leaves the bus shows at its PCIe port too, before or after.
      if ((IsOfPcieLink(incident.cause) && error.IsFailure()) || (IsOfPcieLink(error) && incident.cause.IsFailure()))
        return i - 1;
      // Two GPUs' memories do not fail as one.
      if (is_echo || (incident.cause.code == error.code && error.category != Category::kMemory)) return i - 1;
    }
    return std::nullopt;
  }

  std::vector<Incident>& incidents_;
  std::size_t begin_;
  std::vector<TimeNs> restarts_;
  std::unordered_map<std::uint32_t, std::size_t> latest_;  // by device
};

}  // namespace

std::string_view Name(Origin origin) {
  constexpr std::array kNames = {"hardware", "host", "unknown", "user", "injected"};
  return kNames[static_cast<std::size_t>(origin)];
}

bool Incident::Has(std::uint32_t xid) const {
  return std::ranges::find(chain, Code{Code::Family::kXid, xid}) != chain.end();
}

std::vector<std::string> Incident::Labels() const {
  std::vector<std::string> labels;
  labels.reserve(chain.size());
  for (const Code& code : chain) labels.push_back(code.Label());
  return labels;
}

std::vector<Incident> FindIncidents(const std::vector<GpuError>& errors, const KernelLog& log) {
  std::map<std::string_view, const HostLog*> logs;
  for (const HostLog& host : log.hosts) logs[host.host] = &host;
  std::vector<Incident> incidents;
  for (auto error = errors.begin(); error != errors.end();) {
    HostIncidents host(incidents, logs[log.devices[error->device].host], error->clock);
    for (const std::uint32_t same = error->host; error != errors.end() && error->host == same; ++error)
      host.Add(*error);
  }
  return incidents;
}

MemoryRecovery FollowMemoryRecovery(const std::vector<Incident>& incidents) {
  MemoryRecovery recovery;
  for (const Incident& incident : incidents) {
    const bool remapped = incident.Has(63);
    const bool remap_failed = incident.Has(64);
    const bool uncontained = incident.Has(95);
    const bool contained = incident.Has(94) && !uncontained;
    // A remapping alone may follow corrected errors, which are not logged.
    if (!incident.Has(48) && !incident.Has(140) && !remap_failed && !contained && !uncontained) continue;
    ++recovery.incidents;
    recovery.remapped += remapped ? 1 : 0;
    recovery.remap_failed += remap_failed ? 1 : 0;
    recovery.contained += contained ? 1 : 0;
    recovery.uncontained += uncontained ? 1 : 0;
    recovery.recovered += (remapped || contained) && !remap_failed && !uncontained && !incident.Has(140) ? 1 : 0;
  }
  return recovery;
}

}  // namespace gputriage::faults
