#include "sources/slurm/sightings.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

namespace gputriage::sources {
namespace {

constexpr TimeNs kClockSlackNs = 60 * kNsPerSecond;  // between a node and the controller
constexpr TimeNs kLongestEpilogWaitNs = kNsPerHour;
constexpr TimeNs kIdReuseNs = 60 * kNsPerDay;

const std::string& RawIdOf(const Allocation& job) { return job.raw_id.empty() ? job.id : job.raw_id; }

TimeNs LastSeen(const Allocation& job) {
  return job.end ? *job.end : job.start.value_or(0) + FromSeconds(job.elapsed_s.value_or(0));
}

// Until the clocks are lined up, sacct's local times may differ from a prolog's UTC by a whole time zone.
bool DiffersByAZone(const Allocation& run, const Allocation& seen) {
  constexpr TimeNs kZoneStepNs = 15 * 60 * kNsPerSecond;
  const TimeNs gap = std::abs(*seen.start - *run.start);
  if (gap > 14 * kNsPerHour + kClockSlackNs || (gap + kClockSlackNs) % kZoneStepNs > 2 * kClockSlackNs) return false;
  return !run.end || !seen.end || std::abs((*run.end - *run.start) - (*seen.end - *seen.start)) < 5 * kClockSlackNs;
}

class SightingMerger {
 public:
  explicit SightingMerger(SacctExport& runs) : runs_(runs), jobs_(runs.table.jobs), accounted_(jobs_.size()) {
    for (std::size_t run = 0; run < jobs_.size(); ++run) Index(run, jobs_[run]);
  }

  void Add(const JobSighting& seen) {
    std::optional<std::size_t> run = FindRun(seen);
    if (seen.source == JobSource::kScontrol) last_dump_ = std::max(last_dump_, LastSeen(seen.job));
    if (!run && !seen.job.start) return;
    if (!run && seen.source == JobSource::kProlog) {
      const std::vector<std::size_t> tasks = TasksBegunWith(seen.job);
      if (tasks.size() > 1) return;  // it is counted already, as one of them
      if (!tasks.empty()) run = tasks.front();
    }
    if (!run) {
      run = jobs_.size();
      jobs_.push_back(seen.job);
      runs_.keys.push_back(seen.key);
      Index(*run, seen.job);
      if (seen.source == JobSource::kProlog) from_prologs_.insert(*run);
    }
    Complete(*run, seen);
    Hold(*run, seen);
  }

  // Slurm forgets a job minutes after its end, so the dumps may never show it.
  void EndVanishedRuns() {
    for (std::size_t run = accounted_; run < jobs_.size(); ++run) {
      Allocation& job = jobs_[run];
      if (job.end || from_prologs_.contains(run) || LastSeen(job) >= last_dump_ - kClockSlackNs) continue;
      job.end = LastSeen(job);
      job.state = kEndedState;
    }
  }

 private:
  void Index(std::size_t run, const Allocation& job) {
    if (job.id.empty()) return;
    by_id_.emplace(job.id, run);
    if (!job.raw_id.empty()) by_id_.emplace(job.raw_id, run);
    if (!job.start || !job.raw_id.empty() || job.id.find_first_of("_+") == std::string::npos) return;
    for (const std::uint32_t node : job.nodes) without_raw_id_.emplace(std::pair(node, *job.start), run);
  }

  // A prolog knows an array's task only by its raw id, which an export may lack.
  std::vector<std::size_t> TasksBegunWith(const Allocation& job) const {
    std::vector<std::size_t> tasks;
    const auto end = without_raw_id_.upper_bound({job.nodes.front(), *job.start + kClockSlackNs});
    for (auto task = without_raw_id_.lower_bound({job.nodes.front(), *job.start - kClockSlackNs}); task != end;
         ++task) {
      if (jobs_[task->second].raw_id.empty()) tasks.push_back(task->second);
    }
    return tasks;
  }

  // Lower is better. Nothing where it cannot be that run.
  std::optional<TimeNs> Distance(std::size_t index, const JobSighting& seen) const {
    const Allocation& run = jobs_[index];
    const RunKey& key = runs_.keys[index];
    if (!run.start || (key.cluster != 0 && seen.key.cluster != 0 && key.cluster != seen.key.cluster)) return {};
    const TimeNs time = seen.job.start.value_or(LastSeen(seen.job));
    const TimeNs gap = std::abs(time - *run.start);
    const bool may_grow = from_prologs_.contains(index) || run.nodes.empty() || seen.job.nodes.empty();
    if (!may_grow && std::ranges::find_first_of(run.nodes, seen.job.nodes) == run.nodes.end()) return {};
    if (!seen.job.start) {
      const bool fits = time >= *run.start && (!run.end || time <= *run.end + kLongestEpilogWaitNs);
      return fits ? std::optional(gap) : std::nullopt;
    }
    if (key.restarts && seen.key.restarts)
      return key.restarts == seen.key.restarts && gap < kIdReuseNs ? std::optional(gap) : std::nullopt;
    // scontrol gives the very start that accounting does, while a node's prolog may wait for the first step there.
    const TimeNs latest =
        seen.source == JobSource::kScontrol ? *run.start + kClockSlackNs : run.end.value_or(*run.start + kIdReuseNs);
    if (time >= *run.start - kClockSlackNs && time <= latest + kNsPerSecond) return gap;
    return DiffersByAZone(run, seen.job) ? std::optional(kIdReuseNs + gap) : std::nullopt;
  }

  std::optional<std::size_t> FindRun(const JobSighting& seen) const {
    std::optional<std::size_t> best;
    TimeNs least = std::numeric_limits<TimeNs>::max();
    for (const std::string& id : {seen.job.id, RawIdOf(seen.job)}) {
      for (auto [entry, end] = by_id_.equal_range(id); entry != end; ++entry) {
        const std::optional<TimeNs> distance = Distance(entry->second, seen);
        if (!distance || *distance >= least) continue;
        least = *distance;
        best = entry->second;
      }
    }
    return best;
  }

  void Complete(std::size_t index, const JobSighting& seen) {
    Allocation& run = jobs_[index];
    RunKey& key = runs_.keys[index];
    const Allocation& job = seen.job;
    const bool whole = seen.source == JobSource::kScontrol;
    const bool knew_raw_id = !run.raw_id.empty();
    const std::optional<int> gpus = run.gpus;
    key.is_on_mig = key.is_on_mig || seen.key.is_on_mig ||
                    (!key.has_gpu_type && run.gpus && job.card_share < 1 && job.held_gpus.empty());
    key.has_gpu_type = key.has_gpu_type || seen.key.has_gpu_type;
    FillGaps(run, job);
    if (!knew_raw_id && !run.raw_id.empty()) by_id_.emplace(run.raw_id, index);
    if (!whole) run.gpus = gpus;  // a prolog counts only its own node's
    if (!key.restarts) key.restarts = seen.key.restarts;
    if (whole && run.nodes.empty()) run.nodes = job.nodes;
    if (from_prologs_.contains(index) && std::ranges::find(run.nodes, job.nodes.front()) == run.nodes.end()) {
      run.nodes.push_back(job.nodes.front());
      run.gpus = run.gpus && job.gpus ? std::optional(*run.gpus + *job.gpus) : std::nullopt;
    }
    // The run's own record may be older than the sighting. The first node to end ends the job.
    const bool ends_sooner = from_prologs_.contains(index) && job.end && job.end < run.end;
    if ((run.end && !ends_sooner) || (!job.end && !whole) || (!run.end && LastSeen(job) < LastSeen(run))) {
      if (whole && job.end && run.state == kEndedState) run.state = job.state;
      return;
    }
    run.state = job.state;
    run.end = job.end;
    run.elapsed_s = whole ? job.elapsed_s : std::max(0.0, ToSeconds(*job.end - *run.start));
    run.nonzero_exit = run.nonzero_exit || job.nonzero_exit;
  }

  // For each node, the last word stands: a prolog's over scontrol's over jobstats'. UUIDs never yield to numbers.
  void Hold(std::size_t index, const JobSighting& seen) {
    std::vector<HeldGpu>& held = jobs_[index].held_gpus;
    std::vector<HeldGpu> news = seen.job.held_gpus;
    if (news.empty()) return;
    std::set<std::uint32_t> nodes;
    for (const HeldGpu& gpu : news) nodes.insert(gpu.node);
    const auto on_those = [&](const HeldGpu& gpu) { return nodes.contains(gpu.node); };
    if (const auto old = std::ranges::find_if(held, on_those); old != held.end() && seen.source == JobSource::kProlog) {
      if (news.front().gpu.uuid.empty() && !old->gpu.uuid.empty()) return;
      for (HeldGpu& gpu : news) gpu.share = old->share;  // a prolog does not know shards
    }
    std::erase_if(held, on_those);
    held.insert(held.end(), news.begin(), news.end());
  }

  SacctExport& runs_;
  std::vector<Allocation>& jobs_;
  std::size_t accounted_;
  std::unordered_multimap<std::string, std::size_t> by_id_;
  std::multimap<std::pair<std::uint32_t, TimeNs>, std::size_t> without_raw_id_;  // by node and start
  std::set<std::size_t> from_prologs_;                                           // the runs that nothing else shows
  TimeNs last_dump_ = 0;
};

}  // namespace

void FillGaps(Allocation& kept, const Allocation& other) {
  for (const auto text : {&Allocation::name, &Allocation::user, &Allocation::account, &Allocation::partition}) {
    if ((kept.*text).empty()) kept.*text = other.*text;
  }
  if (kept.raw_id.empty() && other.raw_id != kept.id) kept.raw_id = other.raw_id;
  if (!kept.gpus) kept.gpus = other.gpus;
  if (kept.gpus == other.gpus) kept.card_share = std::min(kept.card_share, other.card_share);
  if (!kept.mean_util_pct) kept.mean_util_pct = other.mean_util_pct;
}

void AddSightings(std::vector<JobSighting> sightings, SacctExport& runs) {
  if (sightings.empty()) return;
  std::ranges::stable_sort(sightings, {}, [](const JobSighting& seen) {
    return std::tuple(seen.source, !seen.job.start, seen.job.start, LastSeen(seen.job));
  });
  SightingMerger merger(runs);
  for (const JobSighting& seen : sightings) merger.Add(seen);
  merger.EndVanishedRuns();
}

}  // namespace gputriage::sources
