#pragma once

// Nodes that fail independently at a steady rate. Idle spares do not fail, repairs run side by side and their lengths
// are exponential, and the job starts at a random moment, so some nodes may already be out.
namespace gputriage::faults {

struct FailureModel {
  int job_nodes = 1;
  double node_mtbf_s = 0;
  double repair_s = 0;

  double JobMtbfS() const { return node_mtbf_s / job_nodes; }
  double MeanDown() const { return repair_s / JobMtbfS(); }
};

// The chance that more than `spares` nodes are out at once, at some time within `duration_s`.
double ChanceOfShortage(const FailureModel& model, int spares, double duration_s);
// The fewest spares that never run out within `duration_s`, with probability `confidence`.
int SparesNeverShort(const FailureModel& model, double duration_s, double confidence);
// The fewest spares that are enough for `share` of the time.
int SparesForShareOfTime(const FailureModel& model, double share);

}  // namespace gputriage::faults
