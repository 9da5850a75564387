#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <tuple>
#include <vector>

#include "diagnose/faults/fault_findings.h"

namespace gputriage::diagnose {
namespace {

// Loggers and exporters stamp their lines a little apart.
constexpr TimeNs kSameErrorNs = 120 * kNsPerSecond;

// The gauge shows only between which readings the error came. A job that failed on that GPU then dates it better.
TimeNs DateOf(const telemetry::XidChange& change, const GpuIdentity& gpu, const ledger::Machine& machine,
              const JobTable& jobs) {
  std::optional<TimeNs> date;
  for (const ledger::Stay& stay : machine.stays) {
    const std::optional<TimeNs> failed = faults::FailureTime(jobs.jobs[stay.run]);
    if (!failed || !change.between.Contains(*failed) || change.between.DurationS() > kSecondsPerHour) continue;
    if (std::ranges::any_of(stay.seats, [&](const HeldGpu* seat) { return seat->gpu.SameGpu(gpu); })) return *failed;
    if (!date && stay.seats.empty()) date = failed;
  }
  return date.value_or(change.between.until);
}

}  // namespace

void AddGaugeEvents(const telemetry::Fleet& fleet, FaultRecords& records) {
  const auto has_changes = [](const telemetry::HostDigest& host) {
    return host.gpus.clock == telemetry::Clock::kUtc &&
           std::ranges::any_of(host.gpus.devices, [](const auto& gpu) { return !gpu.xid_changes.empty(); });
  };
  if (std::ranges::none_of(fleet, has_changes)) return;
  const ledger::Cluster cluster(fleet, records);
  KernelLog& log = records.log;
  std::vector<std::optional<std::uint32_t>> machines;
  for (const LoggedDevice& device : log.devices) machines.push_back(cluster.Find(device.host));
  std::vector<std::vector<Event>> logged(fleet.size());
  for (const Event& event : log.messages) {
    if (machines[event.device] && *machines[event.device] < fleet.size())
      logged[*machines[event.device]].push_back(event);
  }

  const auto no_text = static_cast<std::uint32_t>(log.texts.size());
  log.texts.emplace_back();
  for (std::uint32_t host = 0; host < fleet.size(); ++host) {
    if (!has_changes(fleet[host])) continue;
    const ledger::Machine& machine = cluster.machines[host];
    for (const telemetry::DeviceDigest& gpu : fleet[host].gpus.devices) {
      std::uint32_t device = 0;
      while (device < machines.size() &&
             !(machines[device] == host && log.devices[device].identity.SameGpu(gpu.identity)))
        ++device;
      for (const telemetry::XidChange& change : gpu.xid_changes) {
        const auto is_it = [&](const Event& event) {
          return event.code == change.code &&
                 (event.clock != LogClock::kUtc || change.between.Widened(kSameErrorNs).Contains(event.time));
        };
        if (std::ranges::any_of(logged[host], is_it)) continue;
        if (device == machines.size()) {
          // The job records' spelling lets their jobs be blamed.
          log.devices.push_back({machine.log != nullptr       ? machine.log->host
                                 : machine.slurm_name.empty() ? machine.name
                                                              : machine.slurm_name,
                                 gpu.identity});
          machines.emplace_back(host);
        }
        log.messages.push_back({.time = DateOf(change, gpu.identity, machine, records.jobs),
                                .device = device,
                                .code = change.code,
                                .text = no_text,
                                .clock = LogClock::kUtc});
      }
    }
  }
  std::ranges::stable_sort(log.messages, std::less(), [&](const Event& event) {
    return std::tuple(std::string_view(log.devices[event.device].host), event.clock, event.time);
  });
}

}  // namespace gputriage::diagnose
