#pragma once

#include <map>
#include <string>
#include <vector>

#include "ingest/read_account.h"
#include "telemetry/digester.h"
#include "telemetry/sample_router.h"

namespace gputriage::ingest {

// A file's part in a track.
struct TrackSource {
  std::size_t file = 0;
  std::string host_in_file;
  TimeNs shift_ns = 0;
  std::size_t tracks_in_file = 1;
  telemetry::LabelEvidence labels;
};

struct AssembledTrack {
  telemetry::Track track;
  std::vector<TrackSource> sources;
  bool needs_sorting = false;  // the samples are out of order or the sources overlap; `track` is then empty
};

// Joins the tracks that separate files gave for the same host.
class TrackAssembly {
 public:
  TrackAssembly(std::size_t max_spans, ReadAccount& account) : max_spans_(max_spans), account_(account) {}

  void Add(const telemetry::TrackKey& key, AssembledTrack piece);
  // Joins hosts that `names` maps to one name. Of a host's tracks on different clocks only the best is kept.
  void Unite(const std::map<std::string, std::string>& names);

  std::map<telemetry::TrackKey, AssembledTrack>& Tracks() { return tracks_; }

 private:
  std::size_t max_spans_;
  ReadAccount& account_;
  std::map<telemetry::TrackKey, AssembledTrack> tracks_;
};

}  // namespace gputriage::ingest
