#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "diagnose/outputs/outputs.h"
#include "stats/counts.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kLeastUsers = 3;
constexpr double kLeastTimesUsual = 3;
constexpr double kFalseAlarmsPerLog = 0.05;
constexpr std::size_t kGoodTriesThatClear = 10;
// How many tries the partition's own rate counts for in a user's.
constexpr double kPriorTries = 5;

// What one user ran on one node in one hour. A broken array fails many times, and is still one piece of evidence.
struct Try {
  std::uint32_t node = 0;
  TimeNs hour = 0;
  std::uint32_t user = 0;
  std::uint32_t pool = 0;  // the partition, with jobs across nodes apart
  std::vector<std::uint32_t> runs;
  std::size_t failed_runs = 0;
  double usual = 0;  // the chance that it fails on another node

  bool Failed() const { return 2 * failed_runs > runs.size(); }
};

struct FailureCount {
  double tries = 0;
  double failed = 0;

  void Add(const Try& attempt, double times = 1) {
    tries += times;
    failed += attempt.Failed() ? times : 0;
  }
};

bool HasFailed(const Allocation& job) { return job.state == "FAILED" || job.state == "NODE_FAIL"; }

// By node and time.
std::vector<Try> TriesOf(const JobTable& table, const std::vector<bool>& is_explained) {
  std::map<std::string_view, std::uint32_t> users;
  std::map<std::pair<std::string_view, bool>, std::uint32_t> pools;
  std::vector<std::tuple<std::uint32_t, TimeNs, std::uint32_t, std::uint32_t, std::uint32_t>> stays;
  for (std::uint32_t run = 0; run < table.jobs.size(); ++run) {
    const Allocation& job = table.jobs[run];
    if (is_explained[run] || !job.end || job.user.empty() || !(HasFailed(job) || job.state == "COMPLETED")) continue;
    const std::uint32_t user = users.try_emplace(job.user, users.size()).first->second;
    const std::uint32_t pool = pools.try_emplace({job.partition, job.nodes.size() > 1}, pools.size()).first->second;
    for (const std::uint32_t node : job.nodes) {
      if (job.failed_node.value_or(node) == node) stays.emplace_back(node, *job.end / kNsPerHour, user, pool, run);
    }
  }
  std::ranges::sort(stays);
  std::vector<Try> tries;
  for (const auto& [node, hour, user, pool, run] : stays) {
    if (tries.empty() ||
        std::tie(tries.back().node, tries.back().hour, tries.back().user) != std::tie(node, hour, user))
      tries.push_back({node, hour, user, pool});
    tries.back().runs.push_back(run);
    tries.back().failed_runs += HasFailed(table.jobs[run]) ? 1 : 0;
  }
  return tries;
}

struct FailingStretch {
  std::span<const Try> tries;
  std::size_t good_tries_since = 0;
  double usual = 0;
  double chance = 1;
};

class FailureStatistics {
 public:
  explicit FailureStatistics(const std::vector<Try>& tries) {
    for (const Try& attempt : tries) Count(attempt, 1);
  }

  // Of one node's tries, the stretch that failed most above what their owners meet elsewhere.
  FailingStretch Examine(std::span<Try> own) {
    for (const Try& attempt : own) Count(attempt, -1);
    FailingStretch worst = WorstStretch(own);
    if (!worst.tries.empty()) Weigh(worst);
    for (const Try& attempt : own) Count(attempt, 1);
    return worst;
  }

 private:
  void Count(const Try& attempt, double times) {
    by_pool_[attempt.pool].Add(attempt, times);
    by_user_[{attempt.pool, attempt.user}].Add(attempt, times);
    by_hour_[attempt.hour].Add(attempt, times);
  }

  FailingStretch WorstStretch(std::span<Try> own) {
    FailingStretch worst;
    double best = 0;
    double evidence = 0;
    std::size_t first = 0;
    for (std::size_t i = 0; i < own.size(); ++i) {
      const FailureCount& pool = by_pool_[own[i].pool];
      const FailureCount& user = by_user_[{own[i].pool, own[i].user}];
      own[i].usual = (user.failed + kPriorTries * (pool.failed + 1) / (pool.tries + 2)) / (user.tries + kPriorTries);
      // The odds against a node that kills half of the jobs that would have completed.
      evidence += std::log(own[i].Failed() ? (1 + own[i].usual) / (2 * own[i].usual) : 0.5);
      if (evidence <= 0) std::tie(evidence, first) = std::tuple(0.0, i + 1);
      if (evidence > best) std::tie(best, worst.tries) = std::tuple(evidence, own.subspan(first, i + 1 - first));
    }
    if (!worst.tries.empty())
      worst.good_tries_since = static_cast<std::size_t>(
          std::count_if(&worst.tries.back(), &std::as_const(own.back()) + 1, std::not_fn(&Try::Failed)));
    return worst;
  }

  // It must stand without the user who failed most, and against the other nodes in the same hours.
  void Weigh(FailingStretch& stretch) const {
    std::map<std::uint32_t, std::size_t> failures;
    for (const Try& attempt : stretch.tries) {
      if (attempt.Failed()) ++failures[attempt.user];
    }
    if (failures.size() < kLeastUsers) return;
    const std::uint32_t worst_user =
        std::ranges::max_element(failures, {}, [](const auto& user) { return user.second; })->first;
    FailureCount rest;
    double expected = 0;
    for (const Try& attempt : stretch.tries) {
      if (attempt.user == worst_user) continue;
      rest.Add(attempt);
      const FailureCount& hour = by_hour_.at(attempt.hour);
      expected += std::max(attempt.usual, (hour.failed + attempt.usual) / (hour.tries + 1));
    }
    stretch.usual = expected / rest.tries;
    if (rest.failed >= kLeastTimesUsual * expected)
      stretch.chance = stats::BinomialTail(std::llround(rest.failed), std::llround(rest.tries), stretch.usual);
  }

  std::map<std::uint32_t, FailureCount> by_pool_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, FailureCount> by_user_;
  std::map<TimeNs, FailureCount> by_hour_;
};

Finding FailingNode(const FailingStretch& stretch, const JobTable& table, const ledger::Cluster& cluster) {
  Finding finding{.kind = Kind::kJobFailed,
                  .severity = Severity::kWarning,
                  .cause = Cause::kUnknown,
                  .host = cluster.machines[cluster.MachineOfNode(stretch.tries[0].node)].name,
                  .subject = "failures",
                  .remedy = Remedy::kExamineNode,
                  .basis = Basis::kUpperBound,
                  .gpus_at_stake = 1};
  FailingJobs failing{.usual_share = stretch.usual};
  std::set<std::uint32_t> users;
  for (const Try& attempt : stretch.tries) {
    failing.ended += attempt.runs.size();
    for (const std::uint32_t run : attempt.runs) {
      const Allocation& job = table.jobs[run];
      const std::optional<Interval> when = ledger::RunOf(job);
      if (!HasFailed(job) || !when) continue;
      ++failing.failed;
      users.insert(attempt.user);
      finding.job_ids.push_back(job.id);
      finding.claims.push_back({.line = LedgerLine::kLost, .when = *when, .run = run});
      const Interval end{when->until, when->until};
      finding.SetSeen(finding.Seen().value_or(end).Spanning(end));
    }
  }
  failing.users = users.size();
  finding.symptom = failing;
  if (stretch.good_tries_since >= kGoodTriesThatClear) finding.Resolve(Resolution::kRanWell);
  return finding;
}

// The runs whose failure a fault, or their own output, explains.
std::vector<bool> ExplainedRuns(const Evidence& evidence, const std::vector<Finding>& findings) {
  const std::vector<Allocation>& jobs = evidence.records.jobs.jobs;
  std::set<std::string_view> ids;
  for (const Finding& finding : findings) {
    if (finding.kind == Kind::kJobFailed && finding.cause != Cause::kUnknown && finding.cause != Cause::kProgram)
      ids.insert(finding.job_ids.begin(), finding.job_ids.end());
  }
  std::vector<bool> is_explained(jobs.size());
  for (std::size_t run = 0; run < jobs.size(); ++run) is_explained[run] = ids.contains(jobs[run].id);
  for (const faults::KilledJob& killed : evidence.faults.killed_jobs) is_explained[killed.job] = true;
  return is_explained;
}

}  // namespace

void CheckFailingNodes(const Evidence& evidence, const ledger::Cluster& cluster, std::vector<Finding>& findings) {
  const JobTable& table = evidence.records.jobs;
  std::vector<Try> tries = TriesOf(table, ExplainedRuns(evidence, findings));
  FailureStatistics statistics(tries);
  std::vector<FailingStretch> suspects;
  for (auto first = tries.begin(); first != tries.end();) {
    const auto end = std::ranges::upper_bound(first, tries.end(), first->node, {}, &Try::node);
    const FailingStretch stretch = statistics.Examine({std::exchange(first, end), end});
    // A stretch could have begun at any try.
    if (stretch.chance * static_cast<double>(tries.size()) < kFalseAlarmsPerLog) suspects.push_back(stretch);
  }
  // A job across nodes fails on all of them, so the likeliest node accounts for its neighbours' failures.
  std::ranges::stable_sort(suspects, {}, &FailingStretch::chance);
  std::set<std::string> accounted;
  for (const FailingStretch& stretch : suspects) {
    Finding finding = FailingNode(stretch, table, cluster);
    const auto known =
        std::ranges::count_if(finding.job_ids, [&](const std::string& id) { return accounted.contains(id); });
    // Nodes that always ran together cannot be told apart, so each is named.
    if (2 * known > std::ssize(finding.job_ids) && stretch.chance > 2 * suspects.front().chance) continue;
    accounted.insert(finding.job_ids.begin(), finding.job_ids.end());
    findings.push_back(std::move(finding));
  }
}

}  // namespace gputriage::diagnose
