#include "energy/serving/calibration/least_squares.h"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "base/parallel.h"

namespace gputriage::serving {
namespace {

struct Point {
  std::vector<double> values;
  std::vector<double> residuals;
  double loss = 0;
};

struct NormalEquations {
  Eigen::MatrixXd curvature;
  Eigen::VectorXd gradient;
};

Point Evaluate(const RobustProblem& problem, const std::vector<double>& values) {
  Point point{values, problem.residuals(values)};
  const double scale = problem.outlier_scale;
  for (std::size_t i = 0; i < point.residuals.size(); ++i)
    point.loss += problem.weights[i] * 2 * scale * (std::hypot(scale, point.residuals[i]) - scale);
  for (std::size_t j = 0; j < values.size(); ++j)
    point.loss += problem.pull_to_start * std::pow(values[j] - problem.unknowns[j].start, 2);
  return point;
}

NormalEquations Linearise(const RobustProblem& problem, const Point& point) {
  const std::size_t count = point.values.size();
  std::vector<std::vector<double>> moved(count);
  ParallelFor(count, [&](std::size_t j) {
    std::vector<double> values = point.values;
    values[j] += problem.difference_step;
    moved[j] = problem.residuals(values);
  });
  NormalEquations normal{problem.pull_to_start * Eigen::MatrixXd::Identity(count, count), Eigen::VectorXd(count)};
  for (std::size_t j = 0; j < count; ++j)
    normal.gradient(j) = problem.pull_to_start * (point.values[j] - problem.unknowns[j].start);
  Eigen::VectorXd slopes(count);
  for (std::size_t i = 0; i < point.residuals.size(); ++i) {
    const double residual = point.residuals[i];
    const double weight = problem.weights[i] * problem.outlier_scale / std::hypot(problem.outlier_scale, residual);
    for (std::size_t j = 0; j < count; ++j) slopes(j) = (moved[j][i] - residual) / problem.difference_step;
    normal.curvature.noalias() += weight * slopes * slopes.transpose();
    normal.gradient += weight * residual * slopes;
  }
  return normal;
}

Point Step(const RobustProblem& problem, const Point& from, NormalEquations normal, double damping) {
  normal.curvature.diagonal().array() += damping;
  const Eigen::VectorXd step = normal.curvature.llt().solve(normal.gradient);
  std::vector<double> values = from.values;
  for (std::size_t j = 0; j < values.size(); ++j)
    values[j] = std::clamp(values[j] - step(j), problem.unknowns[j].low, problem.unknowns[j].high);
  return Evaluate(problem, values);
}

}  // namespace

std::vector<double> Solve(const RobustProblem& problem) {
  std::vector<double> start(problem.unknowns.size());
  std::ranges::transform(problem.unknowns, start.begin(), &Unknown::start);
  Point best = Evaluate(problem, start);
  double damping = 1e-3 * static_cast<double>(best.residuals.size());
  for (int step = 0; step < problem.most_steps; ++step) {
    const NormalEquations normal = Linearise(problem, best);
    Point next = Step(problem, best, normal, damping);
    for (int retry = 0; retry < 8 && !(next.loss < best.loss); ++retry)
      next = Step(problem, best, normal, damping *= 4);
    if (!(next.loss < best.loss)) break;
    const bool settled = next.loss > (1 - 1e-5) * best.loss;
    best = std::move(next);
    if (settled) break;
    damping /= 4;
  }
  return best.values;
}

}  // namespace gputriage::serving
