#include <algorithm>
#include <charconv>
#include <iterator>
#include <tuple>
#include <utility>

#include "base/name_map.h"
#include "base/text.h"
#include "sources/slurm/export_overlap.h"
#include "sources/slurm/held_gpus.h"
#include "sources/slurm/sacct.h"
#include "sources/slurm/sightings.h"

namespace gputriage::sources {
namespace {

// Puts all exports' jobs into one, with one list of hosts. Those that are not from accounting go to `sightings`.
SacctExport Concatenate(std::vector<SacctExport> exports, const std::map<std::string, std::string>& host_names,
                        std::vector<JobSighting>& sightings) {
  SacctExport all;
  NameNumbers host_index;
  for (SacctExport& part : exports) {
    std::vector<std::uint32_t> new_index;
    for (const std::string& written : part.table.hosts) {
      const auto renamed = host_names.find(written);
      const std::string& host = renamed == host_names.end() ? written : renamed->second;
      const auto [entry, is_new] = host_index.try_emplace(host, static_cast<std::uint32_t>(host_index.size()));
      if (is_new) all.table.hosts.push_back(host);
      new_index.push_back(entry->second);
    }
    for (Allocation& job : part.table.jobs) {
      for (std::uint32_t& node : job.nodes) node = new_index[node];
      if (job.failed_node) job.failed_node = new_index[*job.failed_node];
      for (HeldGpu& held : job.held_gpus) held.node = new_index[held.node];
    }
    for (const auto& [host, shards] : part.shards_per_card) all.shards_per_card[new_index[host]] = shards;
    if (part.source != JobSource::kAccounting) {
      for (std::size_t i = 0; i < part.keys.size(); ++i)
        sightings.push_back({std::move(part.table.jobs[i]), part.keys[i], part.source});
      continue;
    }
    if (all.table.jobs.empty()) {
      all.table.jobs = std::move(part.table.jobs);
      all.keys = std::move(part.keys);
    } else {
      std::ranges::move(part.table.jobs, std::back_inserter(all.table.jobs));
      all.keys.insert(all.keys.end(), part.keys.begin(), part.keys.end());
    }
    part = {};
  }
  return all;
}

bool SameRun(const Allocation& a, const RunKey& a_key, const Allocation& b, const RunKey& b_key) {
  if (a.id != b.id) return false;
  if (a_key.cluster != 0 && b_key.cluster != 0 && a_key.cluster != b_key.cluster) return false;
  if (a_key.submit && b_key.submit) return a_key.submit == b_key.submit;
  if (a.start && b.start) return a.start == b.start;
  return a.state == "PENDING" || b.state == "PENDING" || (a.state == b.state && a.end == b.end && a.nodes == b.nodes);
}

// Keeps the later sight of a run, completed from the earlier.
void Absorb(Allocation& kept, Allocation other) {
  const auto progress = [](const Allocation& job) {
    return std::tuple(job.end, job.elapsed_s, job.state != "PENDING", job.state != "RUNNING");
  };
  if (progress(other) > progress(kept)) std::swap(kept, other);
  if (other.start && kept.start && *other.start < *kept.start) {  // sacct -T clips a run to each export's period
    if (kept.elapsed_s) *kept.elapsed_s += ToSeconds(*kept.start - *other.start);
    kept.start = other.start;
  }
  FillGaps(kept, other);
  if (kept.nodes.empty()) kept.nodes = std::move(other.nodes);
  if (kept.held_gpus.empty()) kept.held_gpus = std::move(other.held_gpus);
  if (!kept.failed_node) kept.failed_node = other.failed_node;
  if (!kept.step_died) kept.step_died = other.step_died;
  kept.nonzero_exit = kept.nonzero_exit || other.nonzero_exit;
}

bool LiesOutside(const Allocation& job, const RunKey& key, const TimeWindow& window) {
  std::optional<TimeNs> first = job.start ? job.start : job.end;
  if (!first) first = key.submit;
  return (window.until && first && *first >= *window.until) || (window.since && job.end && *job.end < *window.since);
}

}  // namespace

JobTable MergeJobs(std::vector<SacctExport> exports, const std::map<std::string, std::string>& host_names,
                   const TimeWindow& window, Provenance* notes) {
  if (ReconcileExports(exports) && notes != nullptr) {
    notes->assumptions.emplace_back(
        "Exports of sacct list the same jobs in different time zones. Each job counts once, by the times of the export "
        "whose zone is surest.");
  }
  std::vector<JobSighting> sightings;
  SacctExport all = Concatenate(std::move(exports), host_names, sightings);
  std::vector<Allocation>& jobs = all.table.jobs;
  std::vector<std::pair<std::size_t, std::size_t>> by_id;  // the id's hash, and the job
  by_id.reserve(jobs.size());
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    // An id that was cut short stands for many jobs.
    if (!jobs[i].id.ends_with('+')) by_id.emplace_back(std::hash<std::string>()(jobs[i].id), i);
  }
  std::ranges::sort(by_id);
  std::vector<std::size_t> runs;  // of the present id
  for (std::size_t i = 0; i < by_id.size(); ++i) {
    if (i > 0 && by_id[i].first != by_id[i - 1].first) runs.clear();
    const std::size_t job = by_id[i].second;
    const auto same = std::ranges::find_if(
        runs, [&](std::size_t run) { return SameRun(jobs[run], all.keys[run], jobs[job], all.keys[job]); });
    if (same == runs.end()) {
      runs.push_back(job);
    } else {
      all.keys[*same].has_gpu_type |= all.keys[job].has_gpu_type;
      Absorb(jobs[*same], std::exchange(jobs[job], {}));
    }
  }
  AddSightings(std::move(sightings), all);
  SettleSharedCards(all);
  if (const std::size_t unsized = ForgetUnsizedSlices(all); unsized > 0 && notes != nullptr) {
    notes->warnings.push_back("Slurm's records do not give the size of the MIG slices of " + Count(unsized, "job") +
                              ", so they give no GPU-hours. Add the slices' types to AccountingStorageTRES.");
  }
  // Only now: an earlier export may show a run that is long over as still running.
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (LiesOutside(jobs[i], all.keys[i], window)) jobs[i].id.clear();
  }
  std::erase_if(jobs, [](const Allocation& job) { return job.id.empty(); });
  return std::move(all.table);
}

// Ids are handed out in order, and a requeue sets Submit anew.
std::optional<std::string> FindHiddenRequeue(const SacctExport& jobs) {
  constexpr std::uint64_t kNearbyIds = 1000;  // farther apart, the ids may have wrapped
  constexpr TimeNs kSlackNs = 2 * kNsPerSecond;
  std::vector<std::tuple<std::size_t, std::uint64_t, TimeNs>> submits;
  for (std::size_t i = 0; i < jobs.keys.size(); ++i) {
    const std::string& id = jobs.table.jobs[i].id;
    const RunKey& key = jobs.keys[i];
    std::uint64_t number = 0;
    const bool is_plain = std::from_chars(id.data(), id.data() + id.size(), number).ptr == id.data() + id.size();
    if (is_plain && key.submit) submits.emplace_back(key.cluster, number, *key.submit);
  }
  if (!std::ranges::is_sorted(submits)) std::ranges::sort(submits);
  std::optional<std::string> requeued;
  for (std::size_t i = 1; i < submits.size(); ++i) {
    const auto& [cluster, id, submit] = submits[i - 1];
    const auto& [next_cluster, next_id, next_submit] = submits[i];
    if (cluster != next_cluster) continue;
    if (id == next_id && submit != next_submit) return std::nullopt;
    if (!requeued && next_id - id <= kNearbyIds && submit > next_submit + kSlackNs) requeued = std::to_string(id);
  }
  return requeued;
}

}  // namespace gputriage::sources
