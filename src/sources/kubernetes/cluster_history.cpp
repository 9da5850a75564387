#include "sources/kubernetes/cluster_history.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.h"
#include "sources/kubernetes/gpu_resources.h"
#include "sources/tables/inventory.h"

namespace gputriage::sources::kubernetes {
namespace {

// Sightings this close together leave no time unwatched. A kubelet's heartbeats are five minutes apart.
constexpr TimeNs kCloseSightingsNs = 900 * kNsPerSecond;
// A new node is NotReady while it starts.
constexpr TimeNs kLongestJoiningNs = 1800 * kNsPerSecond;

Sightings Pool(std::vector<Sightings> files) {
  Sightings all;
  for (Sightings& file : files) {
    std::ranges::move(file.pods, std::back_inserter(all.pods));
    for (const auto& [name_space, time] : file.pods_listed)
      all.pods_listed[name_space] = std::max(all.pods_listed[name_space], time);
    all.nodes_listed = std::max(all.nodes_listed, file.nodes_listed);
    for (auto& [name, seen] : file.nodes) {
      NodeSightings& node = all.nodes[name];
      for (auto& [time, supply] : seen.supplies) {
        node.supplies[time].capacity.merge(supply.capacity);
        node.supplies[time].withheld = std::max(node.supplies[time].withheld, supply.withheld);
        node.supplies[time].labels.merge(supply.labels);
      }
      std::ranges::copy(seen.cordons, std::back_inserter(node.cordons));
      std::ranges::copy(seen.readiness, std::back_inserter(node.readiness));
      if (seen.created) node.created = std::min(node.created.value_or(*seen.created), *seen.created);
      node.last_seen = std::max(node.last_seen, seen.last_seen);
      node.has_undated_outage = node.has_undated_outage || seen.has_undated_outage;
    }
  }
  // kube-state-metrics gives no labels unless it is asked to, so another sighting's stand in.
  for (auto& [name, node] : all.nodes) {
    const auto labelled =
        std::ranges::find_if(node.supplies, [](const auto& entry) { return !entry.second.labels.empty(); });
    for (auto& [time, supply] : node.supplies) {
      if (supply.labels.empty() && labelled != node.supplies.end()) supply.labels = labelled->second.labels;
    }
  }
  return all;
}

// Each run once, by name and then by start.
std::vector<PodSighting> DistinctRuns(std::vector<PodSighting> pods) {
  std::ranges::stable_sort(pods, {},
                           [](const PodSighting& pod) { return std::tie(pod.name_space, pod.name, pod.start); });
  std::vector<PodSighting> runs;
  for (PodSighting& pod : pods) {
    const bool is_known =
        !runs.empty() && runs.back().name_space == pod.name_space && runs.back().name == pod.name &&
        (pod.uid.empty() || runs.back().uid.empty() ? pod.start == runs.back().start : pod.uid == runs.back().uid);
    if (!is_known) {
      runs.push_back(std::move(pod));
      continue;
    }
    PodSighting& run = runs.back();
    if (run.state == "RUNNING" || (pod.end && !run.end)) run.state = pod.state;
    run.end = std::max(run.end, pod.end);
    run.seen_running = std::max(run.seen_running, pod.seen_running);
    run.container_died = std::max(run.container_died, pod.container_died);
  }
  return runs;
}

void SetGpus(const PodSighting& pod, const NodeSightings& node, Allocation& job) {
  NodeSupply supply;
  if (!node.supplies.empty()) {
    const auto during = node.supplies.lower_bound(pod.start);
    supply = (during == node.supplies.end() ? std::prev(during) : during)->second;
  }
  double units = 0;
  double cards = 0;
  for (const auto& [resource, count] : pod.resources) {
    const auto share = CardShare(resource, supply);
    if (!share) return;
    units += count;
    cards += count * *share;
  }
  if (!IsGpuCount(units)) return;
  job.gpus = static_cast<int>(units);
  job.card_share = cards / units;
}

JobTable PodTable(Sightings& all, Provenance& provenance) {
  const std::vector<PodSighting> runs = DistinctRuns(std::move(all.pods));
  JobTable table;
  std::map<std::string, std::uint32_t> host_numbers;
  std::size_t vanished = 0;
  std::vector<std::string> unsized;
  std::optional<TimeNs> running_until;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const PodSighting& pod = runs[i];
    Allocation job{.id = pod.name_space + "/" + pod.name, .name = pod.name, .state = pod.state, .start = pod.start};
    job.name_space = pod.name_space;
    job.scheduler = Scheduler::kKubernetes;
    job.step_died = pod.container_died;
    job.nonzero_exit = pod.state == "FAILED" || pod.state == "OUT_OF_MEMORY";
    const bool was_replaced =
        i + 1 < runs.size() && runs[i + 1].name_space == pod.name_space && runs[i + 1].name == pod.name;
    const bool is_gone =
        was_replaced || pod.seen_running < std::max(all.pods_listed[""], all.pods_listed[pod.name_space]);
    if (job.state == "RUNNING" && is_gone) {
      job.state = "CANCELLED";
      ++vanished;
    }
    const TimeNs until = std::max(pod.start, pod.end.value_or(pod.seen_running));
    job.elapsed_s = ToSeconds(until - pod.start);
    if (job.state == "RUNNING") {
      running_until = std::max(running_until.value_or(until), until);
    } else {
      job.end = until;
    }
    const auto [number, is_new] = host_numbers.try_emplace(pod.node, static_cast<std::uint32_t>(table.hosts.size()));
    if (is_new) table.hosts.push_back(pod.node);
    job.nodes = {number->second};
    NodeSightings& node = all.nodes[pod.node];
    node.created = std::min(node.created, std::optional(pod.start));  // a node that registers again is as new
    SetGpus(pod, node, job);
    if (!job.gpus) unsized.push_back(Printable(job.id));
    table.jobs.push_back(std::move(job));
  }
  if (running_until) {
    provenance.assumptions.push_back(fmt::format(
        "Pods that still run count up to the latest time in their listing, {}.", FormatIsoTime(*running_until)));
  }
  if (vanished > 0) {
    provenance.assumptions.push_back(
        fmt::format("A pod that was deleted before its end was seen counts as CANCELLED when it was last seen ({}).",
                    Count(vanished, "pod")));
  }
  if (!unsized.empty()) {
    provenance.warnings.push_back(
        fmt::format("No GPU-hours are given for {}: nothing says how many pods may share a card. Add the nodes, with "
                    "their label nvidia.com/gpu.replicas.",
                    ListSome(unsized)));
  }
  return table;
}

// An outage lasts for as long as it was seen to, unless a record or a close sighting dates its end.
void FollowTrack(std::vector<ServiceSighting> track, const Outage& pattern, std::vector<Outage>& outages) {
  std::ranges::stable_sort(track, {}, &ServiceSighting::first_seen);
  bool is_open = false;
  TimeNs seen_out = 0;
  for (const ServiceSighting& seen : track) {
    const bool changed_since = seen.since && *seen.since >= seen_out;
    if (is_open && !seen.is_out) {
      const bool is_close = seen.first_seen - seen_out <= kCloseSightingsNs;
      outages.back().end = changed_since ? *seen.since : is_close ? std::max(seen.first_seen, seen_out) : seen_out;
    } else if (is_open && changed_since && *seen.since > seen_out) {
      outages.back().end = seen_out;
    }
    is_open = is_open && !outages.back().end;
    if (!seen.is_out) continue;
    const TimeNs start = seen.since.value_or(seen.first_seen);
    if (!is_open) outages.emplace_back(pattern).start = start;
    outages.back().start = std::min(outages.back().start, start);
    if (seen.is_scale_down) outages.back().kind = Outage::Kind::kPowerSaving;
    is_open = true;
    seen_out = std::max(seen_out, seen.last_seen);
  }
}

// A node that is both cordoned and NotReady is out once.
std::vector<Outage> OutagesOf(const std::string& name, const NodeSightings& node, std::optional<TimeNs> removed) {
  std::vector<Outage> causes;
  FollowTrack(node.cordons, {.host = name, .reason = "cordoned", .scheduler = Scheduler::kKubernetes}, causes);
  FollowTrack(node.readiness, {.host = name, .reason = "NotReady", .scheduler = Scheduler::kKubernetes}, causes);
  std::ranges::stable_sort(causes, {}, &Outage::start);
  std::vector<Outage> outages;
  for (Outage& cause : causes) {
    if (!cause.end) cause.end = removed;
    if (cause.end && node.created && cause.reason == "NotReady" && cause.start >= *node.created &&
        *cause.end - *node.created < kLongestJoiningNs)
      cause.kind = Outage::Kind::kNotYetInService;
    if (outages.empty() || (outages.back().end && *outages.back().end < cause.start)) {
      outages.push_back(std::move(cause));
      continue;
    }
    Outage& outage = outages.back();
    outage.end = outage.end && cause.end ? std::max(outage.end, cause.end) : std::nullopt;
    if (!Contains(outage.reason, cause.reason)) outage.reason += ", " + cause.reason;
    if (cause.kind == Outage::Kind::kUnplanned) outage.kind = cause.kind;
  }
  return outages;
}

// The most that it was seen with: a GPU that drops out is still the node's.
InventoryRow RowOfNode(const std::string& name, const NodeSightings& node) {
  InventoryRow row{.host = name, .gpus = 0, .scheduler = Scheduler::kKubernetes};
  for (const auto& [time, supply] : node.supplies) {
    row.gpus = std::max(row.gpus, PhysicalGpus(supply).value_or(0));
    const std::string model = GpuModel(supply);
    if (model.empty()) continue;
    row.groups["model"] = model;
    row.memory_gb = MemoryOfModel(model);
  }
  return row;
}

}  // namespace

ClusterHistory Reconstruct(std::vector<Sightings> files, Provenance& provenance) {
  Sightings all = Pool(std::move(files));
  ClusterHistory history{.pods = PodTable(all, provenance)};
  const std::set<std::string> with_pods(history.pods.hosts.begin(), history.pods.hosts.end());
  std::vector<std::string> undated;
  std::vector<std::string> unlabelled;
  for (const auto& [name, node] : all.nodes) {
    InventoryRow row = RowOfNode(name, node);
    const bool offers_gpus =
        std::ranges::any_of(node.supplies, [](const auto& entry) { return !entry.second.capacity.empty(); });
    if (row.gpus == 0 && !offers_gpus && !with_pods.contains(name)) continue;
    if (!node.supplies.empty() && node.last_seen + kCloseSightingsNs < all.nodes_listed)
      row.in_service.until = node.last_seen;
    row.in_service.since = node.created;
    const std::vector<Outage> outages = OutagesOf(name, node, row.in_service.until);
    if (!outages.empty()) row.in_service.since = std::min(row.in_service.since, std::optional(outages.front().start));
    if (node.has_undated_outage && outages.empty()) undated.push_back(Printable(name));
    if (node.supplies.empty() || node.supplies.begin()->second.labels.empty()) unlabelled.push_back(Printable(name));
    std::ranges::copy(outages, std::back_inserter(history.outages.outages));
    const bool is_in_service = !row.in_service.until && (outages.empty() || outages.back().end);
    if (is_in_service && !node.supplies.empty() && node.supplies.rbegin()->second.withheld > 0) {
      const NodeSupply& supply = node.supplies.rbegin()->second;
      double capacity = 0;
      for (const auto& [resource, count] : supply.capacity) capacity += count;
      history.conditions.push_back({Ailment::kGpusWithheld, name, {}, "", capacity - supply.withheld, capacity});
    }
    if (row.gpus > 0) history.nodes.push_back(std::move(row));
  }
  std::ranges::stable_sort(history.outages.outages, {}, &Outage::start);
  if (!undated.empty()) {
    provenance.warnings.push_back(
        fmt::format("No downtime is counted for {}: cordoned or NotReady, but nothing says since when. Give kubectl "
                    "--show-managed-fields, or series with time stamps.",
                    ListSome(undated)));
  }
  if (!unlabelled.empty()) {
    provenance.assumptions.push_back(fmt::format(
        "No node label describes the GPUs of {}, so each nvidia.com/gpu or amd.com/gpu there counts as a whole card.",
        ListSome(unlabelled)));
  }
  return history;
}

}  // namespace gputriage::sources::kubernetes
