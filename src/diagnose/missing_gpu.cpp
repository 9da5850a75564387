#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/parallel.h"
#include "base/text.h"
#include "diagnose/checks.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

using telemetry::DeviceDigest;
using telemetry::HostDigest;
using telemetry::Track;

constexpr double kLeastAbsenceS = 60;
constexpr double kLeastMissedReadings = 3;
constexpr double kLeastBreakS = 300;  // for a GPU that comes back
constexpr std::size_t kHostsOfOneType = 3;

Finding Missing(const HostDigest& host, Severity severity, std::string message) {
  Finding finding;
  finding.kind = "missing_gpu";
  finding.severity = severity;
  finding.host = host.host;
  finding.message = std::move(message);
  finding.action =
      "See on the node whether the driver lists every GPU, and whether one fell off the bus (Xid 79). If one is gone, "
      "drain the node and power-cycle it; if not, check the collector.\n$ nvidia-smi -L\n$ sudo dmesg -T | grep -i xid";
  return finding;
}

void SetAbsentTime(Finding& finding, const Track& track, double gpu_seconds) {
  if (track.clock == telemetry::Clock::kNone || gpu_seconds < kLeastAbsenceS || finding.severity == Severity::kInfo)
    return;
  finding.gpu_hours_lost = gpu_seconds / kSecondsPerHour;
  finding.basis = Basis::kExtrapolated;
  finding.evidence.emplace_back("The cost is the time without readings; it is not lost if only the collector failed.");
}

// A lost GPU may still have its rows, full of errors.
bool HasReading(const telemetry::Bucket& bucket) {
  return bucket.temp_c >= 0 || bucket.power_w >= 0 || bucket.util_pct >= 0 || bucket.sm_clock_mhz >= 0;
}

bool HasReadings(const DeviceDigest& gpu) { return std::ranges::any_of(gpu.buckets, HasReading); }

struct Absence {
  Stretch stretch;
  bool returned = false;
};

// The longest time without this GPU in which a GPU that had been logged beside it went on.
Absence LongestAbsence(const Track& track, const DeviceDigest& gpu, const std::vector<std::size_t>& oldest_in_span) {
  Absence longest;
  Stretch current;
  std::optional<std::size_t> last_present;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    if (HasReading(gpu.buckets[i])) {
      if (current.duration_s >= std::max(kLeastBreakS, longest.stretch.duration_s)) longest = {current, true};
      current = {};
      last_present = i;
    } else if (last_present && oldest_in_span[i] <= *last_present) {
      current.Add(track.spans[i], track.spans[i].rounds);
    }
  }
  return current.duration_s > longest.stretch.duration_s ? Absence{current, false} : longest;
}

// For each span, the earliest span in which any GPU present in it was first seen.
std::vector<std::size_t> OldestInSpan(const Track& track) {
  std::vector<std::size_t> oldest(track.spans.size(), track.spans.size());
  for (const DeviceDigest& gpu : track.devices) {
    std::size_t first = track.spans.size();
    for (std::size_t i = 0; i < track.spans.size(); ++i) {
      if (!HasReading(gpu.buckets[i])) continue;
      first = std::min(first, i);
      oldest[i] = std::min(oldest[i], first);
    }
  }
  return oldest;
}

// Replacing a GPU leaves two devices with one index, which are neighbours in the track.
bool SharesSlot(const Track& track, std::size_t a, std::size_t b) {
  return a < track.devices.size() && b < track.devices.size() && track.devices[a].identity.index &&
         track.devices[a].identity.index == track.devices[b].identity.index;
}

std::size_t SlotCount(const Track& track) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < track.devices.size(); ++i) count += SharesSlot(track, i, i + 1) ? 0 : 1;
  return count;
}

double OwnIntervalS(const DeviceDigest& gpu) {
  double interval_s = 0;
  for (const telemetry::Series& series : gpu.metrics) {
    const telemetry::IntervalTotals covered = series.Covered();
    if (covered.count > 0) interval_s = std::max(interval_s, covered.duration_s / static_cast<double>(covered.count));
  }
  return interval_s;
}

// GPUs that stop answering while the rest of their host goes on, as one finding.
std::optional<Finding> FindVanished(const HostDigest& host) {
  const Track& track = host.gpus;
  if (std::ranges::none_of(track.devices, HasReadings)) return std::nullopt;
  const std::vector<std::size_t> oldest_in_span = OldestInSpan(track);
  Finding finding = Missing(host, Severity::kWarning, "");
  Stretch all = {.first_time = track.rounds.last_time, .last_time = track.rounds.first_time};
  for (std::size_t i = 0; i < track.devices.size(); ++i) {
    const DeviceDigest& gpu = track.devices[i];
    if (SharesSlot(track, i, i + 1) || SharesSlot(track, i, i - 1)) continue;
    Absence absence = LongestAbsence(track, gpu, oldest_in_span);
    const bool never = !HasReadings(gpu);
    for (std::size_t span = 0; never && span < track.spans.size(); ++span)
      absence.stretch.Add(track.spans[span], track.spans[span].rounds);
    const Stretch& absent = absence.stretch;
    if (absent.readings < kLeastMissedReadings ||
        absent.duration_s < std::max(kLeastAbsenceS, kLeastMissedReadings * OwnIntervalS(gpu)))
      continue;
    const std::string_view how = absence.returned ? "and then came back" : "up to the end of the log";
    finding.evidence.push_back(
        fmt::format("{} gave no readings for {}, {}.", gpu.identity.Label(), HowLong(track, absent.duration_s), how));
    finding.gpu = gpu.identity;
    all = {all.duration_s + absent.duration_s, 0, std::min(all.first_time, absent.first_time),
           std::max(all.last_time, absent.last_time)};
  }
  if (finding.evidence.empty()) return std::nullopt;
  if (finding.evidence.size() == 1) {
    finding.message =
        fmt::format("{} {} went missing while the node's other GPUs kept reporting.", host.host, finding.gpu.Label());
  } else {
    finding.message =
        fmt::format("{} GPUs of {} went missing while the others kept reporting.", finding.evidence.size(), host.host);
    finding.gpu = {};
  }
  finding.subject = "vanished";
  SetSeen(finding, track, all.first_time, all.last_time);
  SetAbsentTime(finding, track, all.duration_s);
  return finding;
}

std::vector<int> SkippedIndexes(const Track& track, std::size_t usual) {
  std::set<int> present;
  for (const DeviceDigest& gpu : track.devices) {
    if (gpu.identity.index) present.insert(*gpu.identity.index);
  }
  std::vector<int> skipped;
  for (int index = 0; !present.empty() && index < *present.rbegin() && index < static_cast<int>(usual); ++index) {
    if (!present.contains(index)) skipped.push_back(index);
  }
  return skipped;
}

using HostsByCount = std::map<std::size_t, std::size_t>;

// A host with fewer GPUs than most hosts of its model.
std::optional<Finding> FindShort(const HostDigest& host, const HostsByCount& peers) {
  const auto [usual, usual_hosts] = *std::ranges::max_element(
      peers, std::less(), [](const auto& entry) { return std::pair(entry.second, entry.first); });
  const std::size_t count = SlotCount(host.gpus);
  if (count >= usual) return std::nullopt;
  const std::vector<int> skipped = SkippedIndexes(host.gpus, usual);
  const bool may_be_smaller_type =
      skipped.empty() && (count * 2 <= usual || (count % 2 == 0 && peers.at(count) >= kHostsOfOneType));
  if (may_be_smaller_type && peers.at(count) > 1) return std::nullopt;

  Finding finding = Missing(host, may_be_smaller_type ? Severity::kInfo : Severity::kWarning,
                            fmt::format("{} has {} where its peers have {}.", host.host, Count(count, "GPU"), usual));
  finding.evidence.push_back(
      fmt::format("{} with the same model reported {} GPUs.", Count(usual_hosts, "host"), usual));
  if (may_be_smaller_type) finding.evidence.emplace_back("It may be a smaller type of node.");
  // Without a hole in the numbers there is no telling which: the driver renumbers the GPUs that it finds.
  for (const int index : skipped) finding.evidence.push_back(fmt::format("GPU {} is not in the log.", index));
  if (skipped.size() == 1 && count + 1 == usual) finding.gpu.index = skipped.front();
  const telemetry::Series& rounds = host.gpus.rounds;
  SetSeen(finding, host.gpus, rounds.first_time, rounds.last_time);
  SetAbsentTime(finding, host.gpus, static_cast<double>(usual - count) * rounds.Covered().duration_s);
  return finding;
}

}  // namespace

Check CheckMissingGpus(const telemetry::Fleet& fleet, std::vector<Finding>& findings) {
  std::map<std::string_view, HostsByCount> by_model;
  for (const HostDigest& host : fleet) {
    if (!host.gpus.Empty()) ++by_model[host.gpus.devices.front().identity.model][SlotCount(host.gpus)];
  }
  std::vector<std::optional<Finding>> vanished(fleet.size());
  ParallelFor(fleet.size(), [&](std::size_t i) { vanished[i] = FindVanished(fleet[i]); });

  const std::size_t before = findings.size();
  std::size_t with_peers = 0;
  for (std::size_t i = 0; i < fleet.size(); ++i) {
    if (fleet[i].gpus.Empty()) continue;
    const HostsByCount& peers = by_model.at(fleet[i].gpus.devices.front().identity.model);
    if (peers.size() > 1 || peers.begin()->second > 1) ++with_peers;
    for (std::optional<Finding> finding : {vanished[i], FindShort(fleet[i], peers)}) {
      if (finding) findings.push_back(std::move(*finding));
    }
  }

  Check check = {.name = "missing_gpu",
                 .status = CheckStatus::kPassed,
                 .detail = fmt::format("Compared the GPU counts of {}.", Count(with_peers, "host")),
                 .collect = ""};
  if (with_peers == 0) {
    check.status = CheckStatus::kNotChecked;
    check.detail =
        "It needs the log of another host with the same model; without one, only a GPU that vanishes mid-log is seen.";
    check.collect = kCollectCommand;
  }
  if (findings.size() > before) check.status = CheckStatus::kFound;
  return check;
}

}  // namespace gputriage::diagnose
