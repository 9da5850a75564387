#include "faults/spares.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "faults/spares_replay.h"

namespace gputriage::faults {
namespace {

constexpr double kAssumedStallS = 300;
constexpr int kRiskPoints = 40;
constexpr std::size_t kFewFaults = 20;

void RequireUsable(const Availability& history, const SparesRequest& request) {
  if (!history.fleet_nodes) {
    throw UsageError(
        fmt::format("a history names only the nodes that failed ({} here). Give the size of the whole fleet with "
                    "--fleet-nodes, or add an inventory.",
                    history.nodes_with_faults));
  }
  if (history.window_h <= 0)
    throw UsageError("the history spans no time. Give the period that it covers with --since and --until.");
  if ((history.faults == 0 || history.down_node_h <= 0) && !(request.node_mtbf_s && request.repair_s)) {
    throw UsageError("the history has no unplanned outage to learn from. Give --node-mtbf and --repair-time.");
  }
}

FailureModel ModelOf(const SparesRequest& request, const std::optional<Availability>& history) {
  std::optional<int> job_nodes = request.job_nodes;
  std::optional<double> mtbf_s = request.node_mtbf_s;
  std::optional<double> repair_s = request.repair_s;
  if (history) {
    RequireUsable(*history, request);
    if (!job_nodes) job_nodes = history->fleet_nodes;
    if (!mtbf_s && history->node_mtbf.mean_h) mtbf_s = *history->node_mtbf.mean_h * kSecondsPerHour;
    // Unlike the mean of finished repairs, this counts the nodes that are still out.
    if (!repair_s) repair_s = history->down_node_h * kSecondsPerHour / static_cast<double>(history->faults);
  }
  if (!job_nodes || !mtbf_s || !repair_s) {
    throw UsageError(
        fmt::format("{} is missing. Give --job-nodes, --node-mtbf and --repair-time, or the path of an outage history.",
                    !job_nodes ? "--job-nodes"
                    : !mtbf_s  ? "--node-mtbf"
                               : "--repair-time"));
  }
  if (*repair_s > *mtbf_s) {
    throw UsageError(
        fmt::format("a repair ({}) would take longer than a node lasts ({}). --node-mtbf is the time between faults of "
                    "one node, not of the whole job.",
                    FormatDuration(*repair_s), FormatDuration(*mtbf_s)));
  }
  return {*job_nodes, *mtbf_s, *repair_s};
}

SparesCase Solve(const FailureModel& model, const SparesPlan& plan, const std::optional<HistoryReplay>& replay) {
  SparesCase result{.model = model,
                    .independent = {SparesNeverShort(model, plan.duration_s, plan.confidence),
                                    SparesForShareOfTime(model, kShareOfTime)},
                    .checkpoints = PlanCheckpoints({model.JobMtbfS(), plan.costs.write_s, plan.costs.restart_s})};
  result.spares = result.independent.never_short;
  if (!replay) return result;
  result.replayed = {replay->SparesNeverShort(plan.confidence), replay->SparesForShareOfTime(kShareOfTime)};
  // A short history can be lucky, so it only ever raises the count. It says nothing about other rates than its own.
  if (plan.mtbf_measured && plan.repair_measured) result.spares = std::max(result.spares, result.replayed->never_short);
  return result;
}

std::optional<HistoryReplay> Replay(const std::optional<Availability>& history, int job_nodes, double duration_s) {
  if (!history || !history->fleet_nodes) return std::nullopt;
  return HistoryReplay(history->downtime, *history->fleet_nodes, job_nodes, duration_s);
}

void AddAlternatives(const std::optional<Availability>& history, SparesPlan& plan) {
  const FailureModel& asked = plan.asked.model;
  std::set<int> sizes;
  for (const double factor : {0.25, 0.5, 1.0, 2.0, 4.0})
    sizes.insert(std::clamp(static_cast<int>(asked.job_nodes * factor), 1, kMostJobNodes));
  for (const int size : sizes) {
    plan.by_job_size.push_back(
        Solve({size, asked.node_mtbf_s, asked.repair_s}, plan, Replay(history, size, plan.duration_s)));
  }
  for (const double repair_s : std::set<double>{300, kSecondsPerHour, 8 * kSecondsPerHour, kSecondsPerDay,
                                                7 * kSecondsPerDay, asked.repair_s}) {
    if (repair_s <= asked.node_mtbf_s)
      plan.by_repair_time.push_back(Solve({asked.job_nodes, asked.node_mtbf_s, repair_s}, plan, std::nullopt));
  }
}

void AddRisks(const std::optional<HistoryReplay>& replay, SparesPlan& plan) {
  const SparesCase& asked = plan.asked;
  const int most = std::max(asked.spares, asked.replayed ? asked.replayed->never_short : 0) + 2;
  const int fewest = static_cast<int>(asked.model.MeanDown());
  const int step = (most - fewest) / kRiskPoints + 1;
  for (int spares = fewest; spares < most + step; spares += step) {
    plan.risks.push_back({spares, ChanceOfShortage(asked.model, spares, plan.duration_s),
                          replay ? std::optional(replay->ShareShort(spares)) : std::nullopt});
  }
}

void AddHistoryCaveats(const Availability& history, SparesPlan& plan) {
  const FailureModel& model = plan.asked.model;
  const double window_s = history.window_h * kSecondsPerHour;
  if (window_s < plan.duration_s) {
    plan.warnings.push_back(
        fmt::format("The history covers only {}, less than the job's {}, so the replay understates the need.",
                    FormatDuration(window_s), FormatDuration(plan.duration_s)));
  } else if (window_s / plan.duration_s < 1 / (1 - plan.confidence)) {
    plan.warnings.push_back(
        fmt::format("The history is only {:.1f} times as long as the job, too short to confirm a probability of {:g}%. "
                    "The replay shows what has happened; worse can.",
                    window_s / plan.duration_s, 100 * plan.confidence));
  }
  if (history.faults < kFewFaults && (plan.mtbf_measured || plan.repair_measured)) {
    plan.warnings.push_back(fmt::format("The rates rest on only {}.", Count(history.faults, "fault")));
  }
  if (!plan.mtbf_measured || !plan.repair_measured) {
    plan.warnings.emplace_back(
        "--node-mtbf and --repair-time change only the model, which then gives the answer. The replay keeps the "
        "outages as they happened.");
  }
  if (model.job_nodes > history.fleet_nodes) {
    plan.warnings.emplace_back(
        "The job is larger than the fleet, so the replay is an extrapolation that counts nodes more than once.");
  }
  if (history.planned_outages > 0) {
    plan.assumptions.push_back(
        fmt::format("Planned maintenance ({}) takes no spare.", Count(history.planned_outages, "outage")));
  }
}

}  // namespace

SparesPlan PlanSpares(const SparesRequest& request, const std::optional<Availability>& history) {
  const FailureModel model = ModelOf(request, history);
  SparesPlan plan{.duration_s = request.duration_s,
                  .confidence = request.confidence,
                  .costs = {model.JobMtbfS(), request.checkpoint_write_s.value_or(kAssumedStallS),
                            request.restart_s.value_or(kAssumedStallS)},
                  .mtbf_measured = !request.node_mtbf_s,
                  .repair_measured = !request.repair_s};
  if (!request.checkpoint_write_s)
    plan.assumptions.push_back(
        fmt::format("Writing a checkpoint stalls the job for {} (--checkpoint-time).", FormatDuration(kAssumedStallS)));
  if (!request.restart_s)
    plan.assumptions.push_back(
        fmt::format("A restart stalls the job for {} (--restart-time).", FormatDuration(kAssumedStallS)));

  const std::optional<HistoryReplay> replay = Replay(history, model.job_nodes, plan.duration_s);
  plan.asked = Solve(model, plan, replay);
  AddAlternatives(history, plan);
  AddRisks(replay, plan);
  if (!history || !replay) return plan;

  plan.replay_short_with_independent = replay->ShareShort(plan.asked.independent.never_short);
  if (const auto& mtbf_h = history->node_mtbf.interval; mtbf_h && plan.mtbf_measured) {
    const auto spares_at = [&](double hours) -> double {
      return SparesNeverShort({model.job_nodes, hours * kSecondsPerHour, model.repair_s}, plan.duration_s,
                              plan.confidence);
    };
    plan.independent_interval = {spares_at(mtbf_h->high), spares_at(mtbf_h->low)};
  }
  AddHistoryCaveats(*history, plan);
  return plan;
}

}  // namespace gputriage::faults
