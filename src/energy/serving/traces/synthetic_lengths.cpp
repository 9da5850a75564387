#include "energy/serving/traces/synthetic_lengths.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"

namespace gputriage::serving {

// The means, near 1,150 and 210 tokens, are those of Azure's public conversation trace.
std::vector<Request> SyntheticLengths() {
  constexpr int kCount = 20000;
  Random random(1);
  const auto draw = [&](double median, double spread, double most) {
    return static_cast<std::uint32_t>(std::clamp(std::round(median * std::exp(random.Normal(0, spread))), 1.0, most));
  };
  std::vector<Request> requests;
  requests.reserve(kCount);
  for (int i = 0; i < kCount; ++i)
    requests.push_back({static_cast<double>(i), draw(900, 0.7, 8000), draw(150, 0.85, 1500)});
  return requests;
}

}  // namespace gputriage::serving
