#include "diagnose/waste/waste.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>

#include "base/parallel.h"
#include "base/text.h"
#include "diagnose/waste/job_waste.h"

namespace gputriage::diagnose {
namespace {

constexpr double kLeastWarnedGpuHours = 4;
constexpr std::size_t kLeastCasesToJoin = 3;

struct HostWatch {
  std::vector<std::pair<std::uint32_t, WatchedGpu>> held;  // with the run
  std::array<std::vector<WatchedGpu>, 2> unowned;          // while they spun: after work, and before any
};

HostWatch WatchHost(const ledger::Machine& machine, std::uint32_t number, const ledger::Survey& survey) {
  HostWatch watch;
  if (!machine.HasDatedTelemetry()) return watch;
  const ledger::Tenancies tenancies = AssignSlots(machine);
  for (std::uint32_t device = 0; device < survey.gpus.size(); ++device) {
    const telemetry::DeviceDigest& card = machine.Track().devices[device];
    if (card[Metric::kUtilPct].Empty()) continue;
    const std::uint32_t slot = machine.slots.of_device[device];
    const WatchedGpu gpu{number, slot, SeenDuring(card), 1, &survey, &survey.gpus[device].spells};
    for (const ledger::Tenancy& tenancy : tenancies[slot]) {
      WatchedGpu part = gpu;
      part.when = tenancy.when.Within(gpu.when);
      part.share = tenancy.share.value_or(1);
      if (!part.when.Empty() && tenancy.holding != ledger::Holding::kUnknown)
        watch.held.emplace_back(tenancy.run, part);
    }
    for (const ledger::Spell& spell : gpu.spells->spinning) {
      const auto owns = [&](const ledger::Tenancy& tenancy) {
        return tenancy.holding != ledger::Holding::kUnknown &&
               2 * tenancy.when.Within(spell.when).DurationS() > spell.when.DurationS();
      };
      if (std::ranges::any_of(tenancies[slot], owns)) continue;
      watch.unowned.at(spell.worked_until ? 0 : 1).emplace_back(gpu).when = {
          spell.when.from, std::min(spell.when.until + kNsPerHour, gpu.when.until)};
    }
  }
  return watch;
}

double WastedGpuHours(const Finding& finding) {
  const auto& waste = std::get<Waste>(finding.symptom);
  return waste.wasted_gpus * waste.duration_s / kSecondsPerHour;
}

Finding JoinCases(std::vector<Finding> cases) {
  SortFindings(cases, WastedGpuHours);
  const Finding& worst = cases.front();
  Finding joined{
      .kind = worst.kind,
      .severity = worst.severity,
      .cause = worst.cause,
      .subject = fmt::format("{}/{}{}", worst.owner.value_or(""), Name(worst.kind), worst.resolution ? "/ended" : ""),
      .resolution = worst.resolution,
      .scheduler = worst.scheduler,
      .owner = worst.owner};
  const auto& largest = std::get<Waste>(worst.symptom);
  Waste waste{.job = largest.job, .jobs = cases.size(), .wasted_gpus = largest.wasted_gpus > 0 ? 1.0 : 0.0};
  for (Finding& part : cases) {
    waste.duration_s += WastedGpuHours(part) * kSecondsPerHour;
    if (const auto seen = part.Seen()) joined.SetSeen(joined.Seen().value_or(*seen).Spanning(*seen));
    joined.job_ids.push_back(part.job_ids.front());
    part.job_ids.clear();
    joined.Absorb(std::move(part));
  }
  joined.symptom = std::move(waste);
  return joined;
}

// A hang that goes on needs its own command, and a case that outweighs its owner's others its own finding.
void AddByOwner(std::vector<Finding> cases, std::vector<Finding>& findings) {
  constexpr double kLargeGpuHours = 100;
  std::map<std::tuple<std::string, Kind, State, Severity>, std::vector<Finding>> alike;
  std::vector<Finding> kept;
  for (Finding& finding : cases) {
    const bool stands_alone =
        !finding.owner || finding.remedy == Remedy::kCancelJob || WastedGpuHours(finding) >= kLargeGpuHours;
    const auto key = std::tuple(finding.owner.value_or(""), finding.kind, finding.Status(), finding.severity);
    (stands_alone ? kept : alike[key]).push_back(std::move(finding));
  }
  for (auto& [key, group] : alike) {
    if (group.size() >= kLeastCasesToJoin) group = {JoinCases(std::move(group))};
    std::ranges::move(group, std::back_inserter(kept));
  }
  for (Finding& finding : kept) {
    if (WastedGpuHours(finding) < kLeastWarnedGpuHours && finding.remedy != Remedy::kCancelJob)
      finding.severity = Severity::kInfo;
    findings.push_back(std::move(finding));
  }
}

}  // namespace

Check CheckWaste(const Evidence& evidence, const ledger::Cluster& cluster, std::span<const ledger::Survey> surveys,
                 std::vector<Finding>& findings) {
  std::vector<HostWatch> hosts(surveys.size());
  ParallelFor(hosts.size(), [&](std::size_t i) {
    hosts[i] = WatchHost(cluster.machines[i], static_cast<std::uint32_t>(i), surveys[i]);
  });
  const std::vector<Allocation>& jobs = evidence.records.jobs.jobs;
  std::vector<std::vector<WatchedGpu>> gpus(jobs.size());
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    for (const auto& [run, gpu] : std::exchange(hosts[i].held, {})) gpus[run].push_back(gpu);
    std::ranges::move(hosts[i].unowned, std::back_inserter(gpus));
  }
  const auto watched = static_cast<std::size_t>(
      std::count_if(gpus.begin(), gpus.begin() + std::ssize(jobs), [](const auto& own) { return !own.empty(); }));
  // The wait of a job that a fault killed is the fault's.
  for (const faults::KilledJob& killed : evidence.faults.killed_jobs) {
    if (!killed.direct) gpus[killed.job].clear();
  }
  std::vector<std::vector<Finding>> found(gpus.size());
  ParallelFor(gpus.size(), [&](std::size_t i) {
    const bool is_run = i < jobs.size();
    if (!gpus[i].empty())
      found[i] = FindWaste(is_run ? &jobs[i] : nullptr, is_run ? std::optional<std::uint32_t>(i) : std::nullopt,
                           gpus[i], cluster);
  });
  std::vector<Finding> cases;
  for (std::vector<Finding>& own : found) std::ranges::move(own, std::back_inserter(cases));
  Check check{"waste", cases.empty() ? CheckStatus::kPassed : CheckStatus::kFound,
              fmt::format("Examined {} of {}.", watched, Count(jobs.size(), "job"))};
  if (watched == 0 && cases.empty())
    check = {check.name, CheckStatus::kNotChecked,
             "It needs dated utilisation, with job records or with job or pod labels."};
  AddByOwner(std::move(cases), findings);
  return check;
}

}  // namespace gputriage::diagnose
