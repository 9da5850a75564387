#pragma once

#include <vector>

#include "faults/downtime.h"

namespace gputriage::faults {

// What jobs of one size and length would have met in a real history, over all starting times. A job smaller than the
// fleet is placed on random nodes, many times over. A larger one counts each node several times, which extrapolates.
class HistoryReplay {
 public:
  // A job longer than the history is cut to its length.
  HistoryReplay(const Downtime& downtime, int fleet_nodes, int job_nodes, double duration_s);

  // The share of those jobs that would have had more than `spares` nodes out at once.
  double ShareShort(int spares) const;
  int SparesNeverShort(double confidence) const;
  int SparesForShareOfTime(double share) const;

 private:
  std::vector<DownLevel> levels_;   // of one placement after another
  std::vector<double> peak_share_;  // the share of the jobs by the most nodes that they had out
};

}  // namespace gputriage::faults
