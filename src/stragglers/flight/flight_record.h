#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"
#include "stragglers/job_analysis.h"

namespace gputriage::stragglers {

enum class FlightState { kUnknown, kScheduled, kStarted, kCompleted };

// A collective that one rank enqueued.
struct FlightEntry {
  std::string group;
  std::string operation;  // without the backend: "all_reduce", "send 0->1"
  std::int64_t sequence = 0;
  bool is_point_to_point = false;
  bool runs_on_host = false;  // gloo: it starts when it is enqueued
  FlightState state = FlightState::kUnknown;
  bool retired = false;           // no longer watched, because it ended or timed out
  std::optional<TimeNs> created;  // on its host's clock
  std::optional<TimeNs> completed;
  std::optional<double> duration_ms;
};

struct FlightGroup {
  std::string description;
  std::vector<int> ranks;  // empty when the dump does not list them
};

// One rank's dump of PyTorch's flight recorder.
struct FlightRecord {
  std::string path;
  int rank = 0;
  std::map<std::string, FlightGroup> groups;  // by name
  std::vector<FlightEntry> entries;           // oldest first
};

// Names the ranks that never joined a hung collective, or else those that are consistently late.
JobAnalysis AnalyseFlightRecords(const std::vector<FlightRecord>& records, const AnalysisOptions& options);

}  // namespace gputriage::stragglers
