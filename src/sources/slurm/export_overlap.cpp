#include "sources/slurm/export_overlap.h"

#include <algorithm>
#include <cstdlib>
#include <iterator>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

namespace gputriage::sources {
namespace {

struct ListedRun {
  Allocation* job = nullptr;
  RunKey* key = nullptr;
};

// What to add to an export's times, at each of those that another export has too.
using ZoneOffsets = std::map<TimeNs, TimeNs>;

bool IsZoneOffset(TimeNs offset_ns) { return offset_ns % (kNsPerHour / 4) == 0 && std::abs(offset_ns) <= kNsPerDay; }

// Nothing unless all its times differ by a zone, give or take daylight saving. A requeued job's runs do not.
std::optional<ZoneOffsets> OffsetsBetween(const ListedRun& own, const ListedRun& other) {
  const Allocation& a = *own.job;
  const Allocation& b = *other.job;
  if (own.key->cluster != 0 && other.key->cluster != 0 && own.key->cluster != other.key->cluster) return std::nullopt;
  const TimeNs at_start = b.start.value_or(0) - a.start.value_or(0);
  const bool both_ended = a.end && b.end;
  if (at_start != 0 &&
      (both_ended ? a.state != b.state || a.elapsed_s != b.elapsed_s : !own.key->submit || !other.key->submit))
    return std::nullopt;
  ZoneOffsets offsets;
  for (const auto& [time, others] :
       {std::pair(own.key->submit, other.key->submit), std::pair(a.start, b.start), std::pair(a.end, b.end)}) {
    if (!time || !others) continue;
    if (!IsZoneOffset(*others - *time) || std::abs(*others - *time - at_start) > kNsPerHour) return std::nullopt;
    offsets[*time] = *others - *time;
  }
  return offsets;
}

void MoveTimes(const ZoneOffsets& offsets, SacctExport& jobs) {
  const auto move = [&](std::optional<TimeNs>& time) {
    if (!time) return;
    auto nearest = offsets.lower_bound(*time);
    if (nearest == offsets.end() ||
        (nearest != offsets.begin() && *time - std::prev(nearest)->first < nearest->first - *time))
      --nearest;
    *time += nearest->second;
  };
  for (RunKey& key : jobs.keys) move(key.submit);
  for (Allocation& job : jobs.table.jobs) {
    for (const auto time : {&Allocation::start, &Allocation::end, &Allocation::step_died}) move(job.*time);
  }
}

class ExportReconciler {
 public:
  bool Reconcile(SacctExport& jobs) {
    ZoneOffsets offsets;
    std::size_t twins = 0;
    std::size_t other_runs = 0;
    for (std::size_t i = 0; i < jobs.keys.size(); ++i) {
      const ListedRun own{&jobs.table.jobs[i], &jobs.keys[i]};
      const std::vector<ListedRun> namesakes = Namesakes(*own.job);
      if (namesakes.empty()) continue;
      const auto twin = std::ranges::find_if(
          namesakes, [&](const ListedRun& other) { return OffsetsBetween(own, other).has_value(); });
      ++(twin == namesakes.end() ? other_runs : twins);
      if (twin == namesakes.end()) continue;
      offsets.merge(OffsetsBetween(own, *twin).value_or(ZoneOffsets()));
      ShareIds(*own.job, *twin->job);
    }
    KeepOneZone(offsets);
    // Among many requeued jobs, a few match by chance.
    const bool moves =
        twins > other_runs / 2 && std::ranges::any_of(offsets, [](const auto& entry) { return entry.second != 0; });
    if (moves) MoveTimes(offsets, jobs);
    return moves;
  }

  void Remember(SacctExport& jobs) {
    for (std::size_t i = 0; i < jobs.keys.size(); ++i) {
      Allocation& job = jobs.table.jobs[i];
      if (!job.start) continue;
      for (const std::string* id : {&job.id, &job.raw_id}) {
        if (!id->empty()) known_.emplace(std::hash<std::string>()(*id), ListedRun{&job, &jobs.keys[i]});
      }
    }
  }

 private:
  // The nearest in time first.
  std::vector<ListedRun> Namesakes(const Allocation& job) const {
    std::vector<ListedRun> found;
    if (!job.start) return found;
    for (const std::string* id : {&job.id, &job.raw_id}) {
      for (auto [entry, end] = known_.equal_range(std::hash<std::string>()(*id)); entry != end; ++entry) {
        if (entry->second.job->id == *id || entry->second.job->raw_id == *id) found.push_back(entry->second);
      }
    }
    std::ranges::sort(found, {},
                      [&](const ListedRun& run) { return std::abs(run.job->start.value_or(0) - *job.start); });
    return found;
  }

  // An export with JobIDRaw alone calls an array's task by another id.
  static void ShareIds(Allocation& a, Allocation& b) {
    if (a.id == b.id) return;
    if (a.id == b.raw_id) a.raw_id = std::exchange(a.id, b.id);
    if (b.id == a.raw_id) b.raw_id = std::exchange(b.id, a.id);
  }

  static void KeepOneZone(ZoneOffsets& offsets) {
    if (offsets.empty()) return;
    std::map<TimeNs, std::size_t> counts;
    for (const auto& [time, offset_ns] : offsets) ++counts[offset_ns];
    const TimeNs usual_ns = std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
    std::erase_if(offsets, [&](const auto& entry) {
      return entry.second != usual_ns && std::abs(entry.second - usual_ns) != kNsPerHour;
    });
  }

  std::unordered_multimap<std::size_t, ListedRun> known_;  // by the hash of each id
};

}  // namespace

bool ReconcileExports(std::vector<SacctExport>& exports) {
  std::vector<SacctExport*> order;
  for (SacctExport& jobs : exports) {
    if (jobs.source == JobSource::kAccounting && !jobs.keys.empty() &&
        jobs.table.jobs.front().scheduler == Scheduler::kSlurm)
      order.push_back(&jobs);
  }
  std::ranges::stable_sort(order, {}, &SacctExport::zone);
  ExportReconciler reconciler;
  bool moved = false;
  for (SacctExport* jobs : order) {
    if (jobs != order.front()) moved = reconciler.Reconcile(*jobs) || moved;
    if (jobs != order.back()) reconciler.Remember(*jobs);
  }
  return moved;
}

}  // namespace gputriage::sources
