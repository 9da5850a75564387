#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/symptoms.h"
#include "stats/descriptive.h"
#include "telemetry/digest.h"
#include "thermal/load_profile.h"

namespace gputriage::thermal {

// What a GPU's slot is expected to do to its temperature.
enum class SlotBasis {
  kNone,    // too few GPUs to tell
  kGroups,  // the nearest group of alike GPUs in its own node
  kPeers,   // the same slot in other nodes of the same model
};

enum class Rating {
  kUntested,  // idle, or nothing to compare it with
  kNormal,
  kSuspect,  // hot, but on too little evidence
  kHot,
};

struct GpuAssessment {
  const telemetry::DeviceDigest* device = nullptr;
  // Means over its steady loaded time, or over all its time where it had none.
  bool loaded = false;
  std::optional<double> temp_c;
  std::optional<double> power_w;
  std::optional<double> resistance_c_per_w;
  double slot_factor = 1;
  // Above what its power, its slot and the rest of its node predict.
  std::optional<double> excess_c;
  std::optional<stats::Interval> excess_interval_c;
  std::optional<double> excess_share;     // of the predicted rise
  std::optional<double> recent_excess_c;  // over the last quarter or day of the log, where that is what makes it hot
  bool has_cooled = false;                // it was hot, and has run at its due temperature for the last day
  Rating cooling = Rating::kUntested;
  std::optional<ThermalCreep> creep;
  std::optional<double> hottest_share;  // of the time that it was its node's hottest
};

// Mean spread between hottest and coolest GPU. The parts add up to the whole.
struct SpreadParts {
  double load_c = 0;
  double slot_c = 0;
  double rest_c = 0;
};

struct NodeAssessment {
  const telemetry::HostDigest* host = nullptr;
  SlotBasis basis = SlotBasis::kNone;
  std::size_t peer_count = 0;
  double base_temp_c = 0;  // of a GPU that draws nothing
  bool base_is_assumed = true;
  // The whole node against nodes of its model at a like power.
  std::optional<double> excess_c;
  std::optional<double> inlet_excess_c;
  Rating cooling = Rating::kUntested;
  bool has_cooled = false;  // its last day shows that the excess is gone
  std::optional<SpreadParts> spread;
  std::vector<GpuAssessment> gpus;
  HostProfile profile;
};

// One for each host, in order. They point into the digests.
std::vector<NodeAssessment> AssessCooling(std::span<const telemetry::HostDigest* const> hosts);

}  // namespace gputriage::thermal
