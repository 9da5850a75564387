#include "diagnose/waste/job_waste.h"

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>

#include "base/text.h"

namespace gputriage::diagnose {
namespace {

using ledger::Spell;
using ledger::Spells;
using SpellList = std::vector<Spell> Spells::*;

// A job that works afterwards was starting up, saving or evaluating, unless that took this long.
constexpr double kLongestPauseS = 2 * kSecondsPerHour;
constexpr double kLeastTrailingIdleS = kSecondsPerHour;
constexpr double kNearlyAll = 0.9;

std::span<const Spell> SpellsIn(const WatchedGpu& gpu, SpellList list, const Interval& when) {
  const std::vector<Spell>& all = gpu.spells->*list;
  const Interval inside = when.Within(gpu.when);
  const auto first =
      std::ranges::upper_bound(all, inside.from, std::less(), [](const Spell& spell) { return spell.when.until; });
  return {first, std::ranges::lower_bound(first, all.end(), inside.until, std::less(),
                                          [](const Spell& spell) { return spell.when.from; })};
}

double SpellS(const WatchedGpu& gpu, SpellList list, const Interval& when) {
  double duration_s = 0;
  for (const Spell& spell : SpellsIn(gpu, list, when)) duration_s += gpu.SeenS(spell.when.Within(when));
  return duration_s;
}

// A server's load is low and uneven too, and is not for want of input.
bool MayServe(const Allocation& job) {
  const std::string words = ToLower(job.name + " " + job.id);
  return std::ranges::any_of(
      std::array{"serv", "infer", "vllm", "sglang", "triton", "ollama", "chat", "notebook", "jupyter"},
      [&](const char* word) { return Contains(words, word); });
}

class WasteFinder {
 public:
  WasteFinder(const Allocation* job, std::optional<std::uint32_t> run, std::span<const WatchedGpu> gpus,
              const ledger::Cluster& cluster)
      : job_(job), run_(run), gpus_(gpus), cluster_(cluster), seen_(gpus.front().when) {
    for (const WatchedGpu& gpu : gpus) {
      seen_ = seen_.Spanning(gpu.when);
      slack_ns_ = std::max(slack_ns_, FromSeconds(60 + 2 * gpu.survey->pace_s));
    }
  }

  std::optional<Finding> Hang() const {
    std::vector<Interval> hangs = Stalls([&](const WatchedGpu& gpu, const Spell& spell) {
      return FollowsOwnWork(gpu, spell) && (!spell.work_resumed || !gpu.when.Contains(spell.when.until + slack_ns_) ||
                                            spell.duration_s >= kLongestPauseS);
    });
    if (hangs.empty()) return std::nullopt;
    return DescribeHang(hangs, LedgerLine::kHung);
  }

  // With no work to compare it with, spinning looks like a stream of tiny kernels. Only ranks wait for each other.
  std::optional<Finding> HangBeforeWork() const {
    constexpr double kPeggedUtilPct = 98.5;
    if (job_ != nullptr && job_->state == "COMPLETED" && !job_->step_died) return std::nullopt;
    std::vector<Interval> hangs = Stalls([&](const WatchedGpu& gpu, const Spell& spell) {
      return !FollowsOwnWork(gpu, spell) && spell.util_pct >= kPeggedUtilPct &&
             !(spell.work_resumed && gpu.when.Contains(spell.when.until + slack_ns_));
    });
    if (hangs.empty() || (job_ != nullptr && !FillsTheRun(hangs))) return std::nullopt;
    const auto is_lone = [&](const Interval& when) { return !HasRanks(when); };
    if (std::ranges::all_of(hangs, is_lone)) {
      Finding doubt = DescribeHang(hangs, LedgerLine::kUnobserved);
      std::get<Waste>(doubt.symptom).wasted_gpus = 0;
      doubt.severity = Severity::kInfo;
      doubt.remedy = Remedy::kStated;
      return doubt;
    }
    std::erase_if(hangs, is_lone);
    return DescribeHang(hangs, LedgerLine::kHung);
  }

  // The times at which all of its GPUs were idle.
  std::optional<Finding> Idleness() const {
    std::vector<Interval> idle = {seen_};
    for (const WatchedGpu& gpu : gpus_) {
      std::vector<Interval> own = {{seen_.from, gpu.when.from}, {gpu.when.until, seen_.until}};
      for (const Spell& spell : SpellsIn(gpu, &Spells::idle, seen_)) own.push_back(spell.when.Within(gpu.when));
      own = Unite(std::move(own));
      for (const Interval& part : std::exchange(idle, {})) {
        for (const Interval& shared : ledger::Overlapping(own, part)) idle.push_back(shared.Within(part));
      }
    }
    std::erase_if(idle, [&](const Interval& when) {
      const double seen_s = gpus_.front().SeenS(when);
      const bool is_whole_job = seen_s >= ledger::kLeastSpellS &&
                                when.DurationS() >= kNearlyAll * ledger::RunOf(*job_).value_or(seen_).DurationS() &&
                                job_->end;
      return !is_whole_job && seen_s < (ReachesTheEnd(when) ? kLeastTrailingIdleS : kLongestPauseS);
    });
    if (idle.empty()) return std::nullopt;
    Finding finding = Start(Kind::kIdleJob, idle);
    for (const WatchedGpu& gpu : gpus_) {
      for (const Interval& when : idle) AddClaim(finding, LedgerLine::kIdle, gpu, when);
    }
    return finding;
  }

  std::optional<Finding> UnusedGpus() const {
    constexpr double kUnusedShare = 0.95;
    std::vector<const WatchedGpu*> unused;
    double longest_work_s = 0;
    for (const WatchedGpu& gpu : gpus_) {
      const double idle_s = SpellS(gpu, &Spells::idle, seen_);
      if (idle_s > 0 && idle_s >= kUnusedShare * gpu.SeenS(seen_) - ToSeconds(slack_ns_)) unused.push_back(&gpu);
      longest_work_s = std::max(longest_work_s, gpu.SeenS(seen_) - idle_s);
    }
    // One that has only just started may yet reach the rest.
    if (unused.empty() || unused.size() == gpus_.size() ||
        longest_work_s < (job_->end ? ledger::kLeastSpellS : kSecondsPerHour))
      return std::nullopt;
    Finding finding = Start(Kind::kUnusedGpus, {seen_});
    double& wasted_gpus = std::get<Waste>(finding.symptom).wasted_gpus = 0;
    for (const WatchedGpu* gpu : unused) {
      wasted_gpus += gpu->share;
      AddClaim(finding, LedgerLine::kIdle, *gpu, seen_);
    }
    return finding;
  }

  std::optional<Finding> Starvation() const {
    constexpr double kThroughout = 0.75;
    constexpr double kLowestMeanPct = 15;
    double ragged_s = 0;
    double util_sum = 0;
    for (const WatchedGpu& gpu : gpus_) {
      const double own_s = SpellS(gpu, &Spells::ragged, seen_);
      if (own_s < std::max(kSecondsPerHour, kThroughout * gpu.SeenS(seen_)) || gpu.share < 1) return std::nullopt;
      ragged_s += own_s;
      for (const Spell& spell : SpellsIn(gpu, &Spells::ragged, seen_))
        util_sum += spell.util_pct * gpu.SeenS(spell.when);
    }
    if (util_sum < kLowestMeanPct * ragged_s || MayServe(*job_)) return std::nullopt;
    Finding finding = Start(Kind::kStarvedJob, {seen_});
    auto& waste = std::get<Waste>(finding.symptom);
    waste.mean_util_pct = util_sum / ragged_s;
    waste.wasted_gpus *= 1 - waste.mean_util_pct / 100;
    // A lone GPU that runs on and on is as likely a server.
    if (gpus_.size() == 1 && (job_->scheduler == Scheduler::kKubernetes || !job_->end))
      finding.severity = Severity::kInfo;
    return finding;
  }

 private:
  // A reading stands until the next, so the last job's work may reach into this one.
  bool FollowsOwnWork(const WatchedGpu& gpu, const Spell& spell) const {
    return spell.worked_until &&
           (job_ == nullptr || *spell.worked_until > gpu.when.from + FromSeconds(gpu.survey->pace_s));
  }

  // The times at which some GPU spun in a way that `counts` accepts, and none worked.
  std::vector<Interval> Stalls(const std::function<bool(const WatchedGpu&, const Spell&)>& counts) const {
    std::vector<Interval> spins;
    for (const WatchedGpu& gpu : gpus_) {
      for (const Spell& spell : SpellsIn(gpu, &Spells::spinning, seen_)) {
        if (counts(gpu, spell)) spins.push_back(spell.when.Within(gpu.when));
      }
    }
    std::vector<Interval> stalls = Unite(std::move(spins));
    // While one rank works, the others wait for a reason. The rank that they wait for may show no load at all.
    std::erase_if(stalls, [&](const Interval& when) {
      if (job_ == nullptr) return when.DurationS() < kSecondsPerHour;
      return when.DurationS() < ledger::kLeastSpellS || std::ranges::any_of(gpus_, [&](const WatchedGpu& gpu) {
               double live_s = gpu.SeenS(when);
               for (const ledger::Silence& silence : gpu.survey->silences)
                 live_s -= silence.slot == gpu.slot ? ledger::SharedS(silence.spans, when) : 0;
               return SpellS(gpu, &Spells::spinning, when) + SpellS(gpu, &Spells::idle, when) < 0.75 * live_s;
             });
    });
    return stalls;
  }

  // The job did nothing else after starting up. One that still runs may be waiting for a rank that compiles.
  bool FillsTheRun(const std::vector<Interval>& stalls) const {
    constexpr double kLongestStartUpS = kSecondsPerHour;
    constexpr double kLongestWindDownS = 300;
    const Interval span = stalls.front().Spanning(stalls.back());
    const double stalled_s = ledger::SharedS(stalls, span);
    if (stalled_s < kNearlyAll * span.DurationS() || (!job_->end && stalled_s < kLongestStartUpS)) return false;
    return std::ranges::all_of(gpus_, [&](const WatchedGpu& gpu) {
      const auto active_s = [&](const Interval& when) {
        return when.Empty() ? 0 : gpu.SeenS(when) - SpellS(gpu, &Spells::idle, when);
      };
      return active_s({seen_.from, span.from}) <= std::min(kLongestStartUpS, stalled_s) &&
             active_s({span.until, seen_.until}) <= kLongestWindDownS + ToSeconds(slack_ns_);
    });
  }

  // Several GPUs spun for one program. Without a record, that shows only in their beginning together.
  bool HasRanks(const Interval& when) const {
    const auto spinning = std::ranges::count_if(gpus_, [&](const WatchedGpu& gpu) {
      const std::span<const Spell> own = SpellsIn(gpu, &Spells::spinning, when);
      if (own.empty() || gpu.share < 1) return false;
      const TimeNs began = own.front().when.from;
      return job_ != nullptr || (began > gpu.survey->observed.front().from && began <= when.from + slack_ns_);
    });
    return spinning >= (job_ != nullptr && job_->nodes.size() > 1 ? 1 : 2);
  }

  Finding DescribeHang(const std::vector<Interval>& hangs, LedgerLine line) const {
    Finding finding = Start(Kind::kHungJob, hangs);
    auto& waste = std::get<Waste>(finding.symptom);
    waste.wasted_gpus = 0;
    for (const WatchedGpu& gpu : gpus_) {
      const std::span<const Spell> own = SpellsIn(gpu, &Spells::spinning, hangs.back());
      waste.wasted_gpus += job_ != nullptr || !own.empty() ? gpu.share : 0;
      for (const Interval& when : hangs) {
        if (job_ != nullptr) AddClaim(finding, line, gpu, when);
        for (const Spell& spell : job_ == nullptr ? SpellsIn(gpu, &Spells::spinning, when) : std::span<const Spell>())
          AddClaim(finding, line, gpu, spell.when);
      }
      if (own.empty()) continue;
      waste.mean_util_pct = own.back().util_pct;
      waste.power_w = own.back().power_w;
      if (FollowsOwnWork(gpu, own.back())) waste.working_power_w = own.back().working_power_w;
      waste.by_activity_counters = own.back().by_activity_counters;
    }
    finding.basis = waste.by_activity_counters && waste.working_power_w > 0 ? Basis::kMeasured : Basis::kExtrapolated;
    if (!finding.resolution) finding.remedy = Remedy::kCancelJob;
    return finding;
  }

  bool ReachesTheEnd(const Interval& when) const { return when.until + slack_ns_ >= seen_.until; }

  Finding Start(Kind kind, const std::vector<Interval>& times) const {
    Waste waste{.job = job_ != nullptr ? job_->id : "", .still_runs = job_ == nullptr || !job_->end};
    for (const WatchedGpu& gpu : gpus_) waste.held_gpus += gpu.share;
    for (const Interval& when : times) waste.duration_s += when.DurationS();
    waste.wasted_gpus = waste.held_gpus;
    const std::string& host = cluster_.machines[gpus_.front().machine].name;
    Finding finding{.kind = kind,
                    .severity = Severity::kWarning,
                    .cause = Cause::kWorkload,
                    .subject = job_ != nullptr ? job_->id : host,
                    .symptom = waste};
    if (gpus_.front().machine == gpus_.back().machine) finding.host = host;
    finding.SetSeen(times.front().Spanning(times.back()));
    if (job_ != nullptr) {
      finding.job_ids = {job_->id};
      finding.scheduler = job_->scheduler;
      if (!job_->Owner().empty()) finding.owner = job_->Owner();
    }
    if (!waste.still_runs || !ReachesTheEnd(times.back()))
      finding.Resolve(waste.still_runs && job_ != nullptr ? Resolution::kWorkResumed : Resolution::kJobEnded);
    finding.remedy = Remedy::kStated;  // its owner should hear of it, also when it is over
    return finding;
  }

  // Only what the telemetry saw.
  void AddClaim(Finding& finding, LedgerLine line, const WatchedGpu& gpu, const Interval& when) const {
    for (const Interval& seen : ledger::Overlapping(gpu.survey->observed, when.Within(gpu.when)))
      finding.claims.push_back({line, seen.Within(when).Within(gpu.when), 1, gpu.machine, gpu.slot, run_});
  }

  const Allocation* job_;
  std::optional<std::uint32_t> run_;
  std::span<const WatchedGpu> gpus_;
  const ledger::Cluster& cluster_;
  Interval seen_;
  TimeNs slack_ns_ = 0;
};

}  // namespace

std::vector<Finding> FindWaste(const Allocation* job, std::optional<std::uint32_t> run,
                               std::span<const WatchedGpu> gpus, const ledger::Cluster& cluster) {
  const WasteFinder finder(job, run, gpus, cluster);
  std::vector<Finding> found;
  const auto add = [&](std::optional<Finding> finding) {
    if (!finding) return false;
    if (!finding->resolution) finding->gpus_at_stake = std::get<Waste>(finding->symptom).wasted_gpus;
    found.push_back(std::move(*finding));
    return true;
  };
  // A job that never began its work says nothing of how many GPUs it needs.
  const bool never_began =
      !add(finder.Hang()) && add(finder.HangBeforeWork()) && found.back().severity != Severity::kInfo;
  if (job == nullptr || never_began) return found;
  for (const auto rule : {&WasteFinder::UnusedGpus, &WasteFinder::Idleness, &WasteFinder::Starvation})
    add((finder.*rule)());
  return found;
}

}  // namespace gputriage::diagnose
