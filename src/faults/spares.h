#pragma once

#include <optional>
#include <string>
#include <vector>

#include "faults/availability.h"
#include "faults/checkpoint.h"
#include "faults/spares_model.h"

namespace gputriage::faults {

inline constexpr int kMostJobNodes = 1'000'000;
inline constexpr double kShareOfTime = 0.999;  // of the weaker criterion, shown beside the main one

// What is unset comes from the history, or is assumed.
struct SparesRequest {
  std::optional<int> job_nodes;
  std::optional<double> node_mtbf_s;
  std::optional<double> repair_s;
  std::optional<double> restart_s;
  std::optional<double> checkpoint_write_s;
  double duration_s = 30 * kSecondsPerDay;
  double confidence = 0.99;
};

struct SparesNeed {
  int never_short = 0;
  int for_share_of_time = 0;
};

struct SparesCase {
  FailureModel model;
  SparesNeed independent;
  std::optional<SparesNeed> replayed;
  CheckpointPlan checkpoints;
  int spares = 0;  // the advice

  double SparePct() const { return 100.0 * spares / model.job_nodes; }
};

struct ShortageRisk {
  int spares = 0;
  double independent = 0;
  std::optional<double> replayed;
};

struct SparesPlan {
  double duration_s = 0;
  double confidence = 0;
  CheckpointCosts costs;
  bool mtbf_measured = false;
  bool repair_measured = false;

  SparesCase asked;
  std::optional<stats::Interval> independent_interval;  // over the 95% interval of a measured MTBF
  std::optional<double> replay_short_with_independent;  // the share of replayed jobs that the model's count fails
  std::vector<SparesCase> by_job_size;
  std::vector<SparesCase> by_repair_time;  // the model alone
  std::vector<ShortageRisk> risks;

  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
};

// Throws UsageError, naming the flag, when the request and the history together leave something unknown.
SparesPlan PlanSpares(const SparesRequest& request, const std::optional<Availability>& history);

}  // namespace gputriage::faults
