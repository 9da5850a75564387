#include "ingest/fault_loader.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "ingest/host_names.h"
#include "ingest/kubernetes_server.h"
#include "ingest/read_account.h"
#include "sources/job_output/job_output.h"
#include "sources/kernel/kernel_log.h"
#include "sources/kubernetes/cluster_history.h"
#include "sources/kubernetes/kubectl_json.h"
#include "sources/kubernetes/state_files.h"
#include "sources/slurm/node_events.h"
#include "sources/slurm/sacct.h"
#include "sources/tables/fault_history.h"
#include "sources/tables/inventory.h"
#include "sources/tables/lifetimes.h"

namespace gputriage::ingest {
namespace {

// What the files hold before merging: each list has a place for each file.
struct Parts {
  explicit Parts(std::size_t files)
      : logs(files), jobs(files), histories(files), inventories(files), lifetimes(files) {}

  std::vector<KernelLog> logs;
  std::vector<sources::SacctExport> jobs;
  std::vector<OutageHistory> histories;
  std::vector<std::vector<InventoryRow>> inventories;
  std::vector<LifetimeTable> lifetimes;
  std::vector<sources::kubernetes::Sightings> sightings{logs.size()};
  std::vector<Inspections> inspections{logs.size()};
  std::vector<JobOutput> outputs{logs.size()};
};

TimeNs ModificationTime(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? status.st_mtime * kNsPerSecond : 0;
}

template <typename Records>
Records Required(Records records, const io::Input& input) {
  RequireRecords(input);
  return records;
}

void ReadPart(const InputFile& file, io::Input& input, std::optional<int> year, Parts& parts, std::size_t place) {
  const std::string_view format = file.format->name;
  if (const sources::InspectionFormat* inspection = file.format->inspection) {
    Inspections found{std::string(inspection->check)};
    inspection->read(input, found);
    found.ForEachHost([&](std::string& host) { host = host.empty() ? file.host : Printable(host); });
    parts.inspections[place] = Required(std::move(found), input);
  } else if (format == kKernelLogFormat) {
    parts.logs[place] = sources::ReadKernelLog(input, {.fallback_host = file.host,
                                                       .file_time = ModificationTime(file.path),
                                                       .year = year,
                                                       .fold_s = std::min(file.coalesce_s, FaultOptions().coalesce_s)});
  } else if (format == kJobOutputFormat) {
    parts.outputs[place] = sources::ReadJobOutput(input, ModificationTime(file.path));
  } else if (format == kSacctFormat) {
    parts.jobs[place] = Required(sources::ReadSacct(input), input);
  } else if (format == kSacctJsonFormat) {
    parts.jobs[place] = Required(sources::ReadSacctJson(input), input);
  } else if (format == kScontrolJobsFormat) {
    parts.jobs[place] = Required(sources::ReadScontrolJobs(input), input);
  } else if (format == kJobLinesFormat) {
    parts.jobs[place] = Required(sources::ReadJobLines(input), input);
  } else if (format == kNodeEventsFormat) {
    parts.histories[place] = Required(sources::ReadNodeEvents(input), input);
  } else if (format == kHistoryJsonFormat) {
    parts.histories[place] = Required(sources::ReadHistoryJson(input), input);
  } else if (format == kHistoryCsvFormat) {
    parts.histories[place] = Required(sources::ReadHistoryCsv(input), input);
  } else if (format == kInventoryFormat) {
    parts.inventories[place] = Required(sources::ReadInventory(input), input);
  } else if (format == kLifetimesFormat) {
    parts.lifetimes[place] = Required(sources::ReadLifetimes(input), input);
  } else if (format == kKubectlFormat) {
    parts.sightings[place] = Required(sources::kubernetes::ReadKubectlJson(input), input);
  } else if (format == kStateMetricsFormat) {
    parts.sightings[place] = Required(sources::kubernetes::ReadStateMetrics(input), input);
  } else if (format == kKubernetesServerFormat) {
    parts.sightings[place] = ReadKubernetesServer(input);
  }
}

// Its files make sense only together, so they share the last place.
void AddKubernetes(Parts& parts, Provenance& provenance) {
  auto cluster = sources::kubernetes::Reconstruct(std::move(parts.sightings), provenance);
  for (const Allocation& pod : cluster.pods.jobs) parts.jobs.back().keys.push_back({.submit = pod.start});
  parts.jobs.back().table = std::move(cluster.pods);
  parts.histories.back() = std::move(cluster.outages);
  parts.inventories.back() = std::move(cluster.nodes);
  if (!cluster.conditions.empty()) parts.inspections.back() = {"nodes_in_service", std::move(cluster.conditions)};
}

// A node that the user's own inventory lists is not counted again.
void PreferOwnInventory(std::vector<InventoryRow>& inventory) {
  std::set<std::string> listed;
  std::set<std::string> in_kubernetes;
  for (const InventoryRow& row : inventory)
    (row.scheduler == Scheduler::kKubernetes ? in_kubernetes : listed).insert(row.host);
  std::erase_if(inventory, [&](const InventoryRow& row) {
    return row.scheduler == Scheduler::kKubernetes && listed.contains(row.host);
  });
  for (InventoryRow& row : inventory) {
    if (!row.scheduler && in_kubernetes.contains(row.host)) row.scheduler = Scheduler::kKubernetes;
  }
}

std::set<std::string> HostNames(Parts& parts) {
  std::set<std::string> names;
  for (std::size_t i = 0; i < parts.logs.size(); ++i) {
    for (const HostLog& log : parts.logs[i].hosts) names.insert(log.host);
    names.insert(parts.jobs[i].table.hosts.begin(), parts.jobs[i].table.hosts.end());
    for (const Outage& outage : parts.histories[i].outages) names.insert(outage.host);
    for (const InventoryRow& row : parts.inventories[i]) names.insert(row.host);
    parts.inspections[i].ForEachHost([&](const std::string& host) { names.insert(host); });
  }
  return names;
}

std::map<std::string, std::string> NameMachines(const std::vector<InputFile>& files, const std::set<std::string>& names,
                                                telemetry::Fleet* fleet) {
  std::set<std::string> path_names;
  for (const InputFile& file : files) path_names.insert(file.host);
  HostRegister hosts;
  for (const std::string& name : names) hosts.Add(files.front().HostCalled(name), path_names.contains(name));
  if (fleet != nullptr) {
    hosts.Add(*fleet);
    hosts.Rename(*fleet);
  }
  const auto united = hosts.Names();
  std::map<std::string, std::string> machines;
  for (const std::string& name : names) machines[name] = united.at(files.front().HostCalled(name));
  return machines;
}

}  // namespace

bool IsFromKubernetes(const InputFile& file) {
  const std::string_view format = file.format->name;
  return format == kKubectlFormat || format == kStateMetricsFormat || format == kKubernetesServerFormat;
}

FaultRecords LoadFaultRecords(const std::vector<InputFile>& files, std::optional<int> year, Provenance& provenance,
                              telemetry::Fleet* fleet) {
  const std::vector<InputFile> own = OfKind(files, InputKind::kFaults);
  Parts parts(own.size() + 1);
  ReadAccount account;
  account.ReadAll(own, [&](std::size_t i, io::Input& input) { ReadPart(own[i], input, year, parts, i); });
  std::move(account).WriteTo(provenance);
  AddKubernetes(parts, provenance);
  const auto host_names = NameMachines(own, HostNames(parts), fleet);
  std::erase_if(parts.logs, [](const KernelLog& part) { return part.hosts.empty(); });
  const TimeWindow window = own.empty() ? TimeWindow() : own.front().options.window;
  const auto is_log = [](const InputFile& file) { return file.format->name == kKernelLogFormat; };
  if (parts.logs.empty() && (window.since || window.until) && std::ranges::any_of(own, is_log))
    provenance.warnings.emplace_back("No line of the kernel logs lies between --since and --until.");
  KernelLog log = sources::MergeKernelLogs(std::move(parts.logs), host_names);
  if (std::ranges::any_of(log.hosts, &HostLog::dated_from_boot)) {
    provenance.assumptions.emplace_back(
        "Errors that have only an uptime, and that the host's dated log does not reach, are dated from the last boot "
        "in that log.");
  }
  auto inventory = sources::MergeInventories(std::move(parts.inventories), host_names);
  PreferOwnInventory(inventory);
  JobTable jobs = sources::MergeJobs(std::move(parts.jobs), host_names, window, &provenance);
  std::vector<JobOutput> outputs = sources::MergeOutputs(std::move(parts.outputs), jobs);
  std::erase_if(parts.inspections, [](const Inspections& one) { return one.check.empty(); });
  for (Inspections& one : parts.inspections) one.ForEachHost([&](std::string& host) { host = host_names.at(host); });
  return {.log = std::move(log),
          .jobs = std::move(jobs),
          .history = sources::MergeHistories(std::move(parts.histories), host_names),
          .inventory = std::move(inventory),
          .lifetimes = sources::MergeLifetimes(std::move(parts.lifetimes)),
          .inspections = std::move(parts.inspections),
          .outputs = std::move(outputs)};
}

}  // namespace gputriage::ingest
