#include "ingest/earlier_gpus.h"

#include <algorithm>
#include <optional>

#include "ingest/file_head.h"

namespace gputriage::ingest {
namespace {

using telemetry::EarlierGpu;

// A host that has been silent for longer is taken to be retired.
constexpr TimeNs kLongestHostSilenceNs = 7 * kNsPerDay;

bool StandsFor(const GpuIdentity& a, const GpuIdentity& b) { return InSameSlot(a, b) || a.SameGpu(b); }

std::optional<Interval> SpanOfGpus(const std::vector<EarlierGpu>& gpus) {
  std::optional<Interval> span;
  for (const EarlierGpu& gpu : gpus) span = span.value_or(gpu.seen).Spanning(gpu.seen);
  return span;
}

// Returns when the GPUs that still report were seen earlier.
std::optional<Interval> NoteVanished(const std::vector<EarlierGpu>& earlier, telemetry::HostDigest& host) {
  std::vector<EarlierGpu> staying;
  for (const EarlierGpu& gpu : earlier) {
    const bool stays = std::ranges::any_of(
        host.gpus.devices, [&](const telemetry::DeviceDigest& now) { return StandsFor(now.identity, gpu.identity); });
    (stays ? staying : host.vanished).push_back(gpu);
  }
  const std::optional<Interval> witnessed = SpanOfGpus(staying);
  // GPUs that were logged one after the other say nothing about each other.
  std::erase_if(host.vanished, [&](const EarlierGpu& gpu) {
    return host.is_filtered || !witnessed || witnessed->from > gpu.seen.until;
  });
  return witnessed;
}

}  // namespace

void EarlierGpus::Add(const std::string& host, const EarlierGpu& gpu) {
  std::vector<EarlierGpu>& gpus = by_host_[host];
  const auto known =
      std::ranges::find_if(gpus, [&](const EarlierGpu& other) { return StandsFor(other.identity, gpu.identity); });
  if (known == gpus.end()) {
    gpus.push_back(gpu);
  } else {
    *known = {gpu.seen.until > known->seen.until ? gpu.identity : known->identity, known->seen.Spanning(gpu.seen)};
  }
}

void EarlierGpus::FindVanished(const std::map<std::string, std::string>& names, TimeNs since, telemetry::Fleet& fleet,
                               ReadAccount& account) const {
  EarlierGpus united;
  for (const auto& [host, gpus] : by_host_) {
    for (const EarlierGpu& gpu : gpus) united.Add(names.at(host), gpu);
  }
  TimeNs others_began = since;
  for (telemetry::HostDigest& host : fleet) {
    const auto own = united.by_host_.extract(host.host);
    if (own.empty() || host.gpus.clock != telemetry::Clock::kUtc) continue;
    if (const auto witnessed = NoteVanished(own.mapped(), host)) others_began = std::min(others_began, witnessed->from);
  }
  if (std::ranges::any_of(fleet, &telemetry::HostDigest::is_filtered)) return;
  for (const auto& [host, gpus] : united.by_host_) {
    const TimeNs last = SpanOfGpus(gpus).value_or(Interval()).until;
    if (last < others_began || since - last > kLongestHostSilenceNs) continue;
    account.Warn("Its readings end before --since while other hosts' go on, so nothing is known of its GPUs.", host);
    account.Append({.empty_stretches = {host + " after " + FormatIsoTime(last) + " (no readings)"}});
  }
}

}  // namespace gputriage::ingest
