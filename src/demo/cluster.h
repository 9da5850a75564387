#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gputriage::demo {

// A problem that the synthetic cluster is known to have.
struct PlantedProblem {
  std::string kind;  // as in Finding::kind
  std::string host;
  std::optional<int> gpu;  // absent when the problem is the whole node's
  std::string description;
};

// Writes a synthetic cluster's files under `folder`, which is created if need be. The same seed gives the same bytes.
std::vector<PlantedProblem> WriteCluster(const std::string& folder, std::uint64_t seed);

}  // namespace gputriage::demo
