#include "diagnose/jobs/rhythm.h"

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "stats/descriptive.h"

namespace gputriage::diagnose {
namespace {

constexpr std::size_t kLeastCheckpoints = 3;
constexpr double kShortestCheckpointIntervalS = 240;
constexpr double kRegularWithin = 0.15;
constexpr double kMostAgreeShare = 0.75;

std::vector<Interval> PausesIn(std::span<const Interval> at_work, const Interval& when) {
  const std::span<const Interval> inside = ledger::Overlapping(at_work, when);
  std::vector<Interval> pauses;
  for (std::size_t i = 1; i < inside.size(); ++i) pauses.push_back({inside[i - 1].until, inside[i].from});
  return pauses;
}

}  // namespace

bool PauseTogether(const std::vector<Interval>& a, const std::vector<Interval>& b, double pace_s) {
  const TimeNs slack_ns = FromSeconds(1.5 * pace_s);
  const auto shared = std::ranges::count_if(a, [&](const Interval& pause) {
    return std::ranges::any_of(ledger::Overlapping(b, pause.Widened(slack_ns)), [&](const Interval& other) {
      return std::abs(other.from - pause.from) <= slack_ns && std::abs(other.until - pause.until) <= slack_ns;
    });
  });
  return static_cast<double>(shared) >= kMostAgreeShare * static_cast<double>(std::max(a.size(), b.size()));
}

std::optional<std::vector<Interval>> CommonPauses(const ledger::Activity& activity, const ledger::Tenancies& tenancies,
                                                  std::uint32_t run) {
  std::optional<std::vector<Interval>> common;
  for (std::size_t slot = 0; slot < tenancies.size(); ++slot) {
    const auto held = std::ranges::find(tenancies[slot], run, &ledger::Tenancy::run);
    if (held == tenancies[slot].end() || ledger::SharedS(activity.slots[slot].at_work, held->when) == 0) continue;
    std::vector<Interval> pauses = PausesIn(activity.slots[slot].at_work, held->when);
    // A gap in the log is no pause of the job.
    std::erase_if(pauses, [&](const Interval& pause) {
      return ledger::SharedS(activity.observed, pause) < pause.DurationS() / 2;
    });
    if (held->holding == ledger::Holding::kUnknown || (common && !PauseTogether(*common, pauses, activity.pace_s)))
      return std::nullopt;
    if (!common) common = std::move(pauses);
  }
  return common;
}

std::optional<TimeNs> LastCheckpoint(const ledger::Cluster& cluster, const Allocation& job, std::uint32_t run,
                                     TimeNs time) {
  const auto node = std::ranges::find_if(
      job.nodes, [&](std::uint32_t i) { return cluster.machines[cluster.MachineOfNode(i)].HasDatedTelemetry(); });
  if (node == job.nodes.end()) return std::nullopt;
  const ledger::Machine& machine = cluster.machines[cluster.MachineOfNode(*node)];
  if (!machine.Track().Whole().Widened(kNsPerHour).Contains(time)) return std::nullopt;
  const ledger::Activity activity = ActivityOf(machine);
  std::vector<Interval> pauses = CommonPauses(activity, AssignSlots(machine), run).value_or(std::vector<Interval>());
  std::erase_if(pauses, [&](const Interval& pause) { return pause.until > time; });
  if (pauses.size() < kLeastCheckpoints) return std::nullopt;

  std::vector<double> steps_s;
  for (std::size_t i = 1; i < pauses.size(); ++i) steps_s.push_back(ToSeconds(pauses[i].until - pauses[i - 1].until));
  const double usual_s = stats::Median(steps_s);
  const auto regular = std::ranges::count_if(
      steps_s, [&](double step_s) { return std::abs(step_s - usual_s) <= kRegularWithin * usual_s + activity.pace_s; });
  const bool is_regular = usual_s >= std::max(kShortestCheckpointIntervalS, 6 * activity.pace_s) &&
                          static_cast<double>(regular) >= kMostAgreeShare * static_cast<double>(steps_s.size()) &&
                          pauses.back().DurationS() < usual_s / 3;
  // A short pause may fall between two readings.
  return is_regular && ToSeconds(time - pauses.back().until) <= 2 * usual_s ? std::optional(pauses.back().until)
                                                                            : std::nullopt;
}

}  // namespace gputriage::diagnose
