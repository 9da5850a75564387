#include "faults/spares_model.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace gputriage::faults {
namespace {

constexpr int kTimeSteps = 2000;

// The number of nodes out is Poisson. Outside these counts its probability is too small to matter.
int FewestDown(double mean) { return static_cast<int>(std::max(0.0, mean - 12 * std::sqrt(mean))); }
int MostDown(double mean) { return static_cast<int>(mean + 12 * std::sqrt(mean)) + 30; }

double PoissonMass(int count, double mean) {
  return std::exp(count * std::log(mean) - mean - std::lgamma(count + 1.0));
}

double PoissonAbove(int count, double mean) {
  double tail = 0;
  for (int down = MostDown(mean); down > count; --down) tail += PoissonMass(down, mean);
  return tail;
}

template <typename Test>
int FewestEnough(double mean, const Test& is_short) {
  int low = FewestDown(mean);
  int high = MostDown(mean);
  while (low < high) {
    const int middle = low + (high - low) / 2;
    if (is_short(middle)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

// Follows the birth-death chain by implicit steps, which stay stable when repairs are far shorter than a step.
double ChanceOfShortage(const FailureModel& model, int spares, double duration_s) {
  const double mean = model.MeanDown();
  const int fewest = FewestDown(mean);
  if (spares < fewest) return 1;
  const auto states = static_cast<std::size_t>(spares - fewest) + 1;
  const double step_s = duration_s / kTimeSteps;
  const double failing = step_s / model.JobMtbfS();

  std::vector<double> chance(states);
  std::vector<double> repairing(states + 1);  // from each state to the one below
  std::vector<double> inverse_pivot(states);
  for (std::size_t i = 0; i < states; ++i) {
    const int down = fewest + static_cast<int>(i);
    chance[i] = PoissonMass(down, mean);
    if (i > 0) repairing[i] = down * step_s / model.repair_s;
    inverse_pivot[i] = 1 / (1 + failing + (i > 0 ? repairing[i] * (1 - failing * inverse_pivot[i - 1]) : 0));
  }
  double shortage = PoissonAbove(spares, mean);
  for (int step = 0; step < kTimeSteps; ++step) {
    for (std::size_t i = 1; i < states; ++i) chance[i] += failing * inverse_pivot[i - 1] * chance[i - 1];
    double above = 0;
    for (std::size_t i = states; i-- > 0;) {
      above = (chance[i] + repairing[i + 1] * above) * inverse_pivot[i];
      chance[i] = above;
    }
    shortage += failing * chance.back();
  }
  return std::min(shortage, 1.0);
}

int SparesNeverShort(const FailureModel& model, double duration_s, double confidence) {
  return FewestEnough(model.MeanDown(),
                      [&](int spares) { return ChanceOfShortage(model, spares, duration_s) > 1 - confidence; });
}

int SparesForShareOfTime(const FailureModel& model, double share) {
  const double mean = model.MeanDown();
  return FewestEnough(mean, [&](int spares) { return PoissonAbove(spares, mean) > 1 - share; });
}

}  // namespace gputriage::faults
