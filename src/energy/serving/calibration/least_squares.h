#pragma once

#include <functional>
#include <vector>

namespace gputriage::serving {

struct Unknown {
  double start = 0;
  double low = 0;
  double high = 0;
};

struct RobustProblem {
  std::vector<Unknown> unknowns;
  // Called from several threads at once. Its values are finite.
  std::function<std::vector<double>(const std::vector<double>&)> residuals;
  std::vector<double> weights;  // of each residual's loss
  double outlier_scale = 0;     // the loss is a square below this, and a straight line above
  double pull_to_start = 0;     // settles what the residuals leave open
  double difference_step = 0;
  int most_steps = 0;
};

// Levenberg-Marquardt within bounds, reweighted at each step. It asks for far fewer evaluations than a search without
// derivatives, which matters when each is a simulation.
std::vector<double> Solve(const RobustProblem& problem);

}  // namespace gputriage::serving
