#include "ingest/track_assembly.h"

#include <utility>

#include "telemetry/track_merge.h"

namespace gputriage::ingest {

using telemetry::Clock;
using telemetry::FirstTime;
using telemetry::LastTime;

void TrackAssembly::Add(const telemetry::TrackKey& key, AssembledTrack piece) {
  AssembledTrack& whole = tracks_[key];
  if (whole.sources.empty()) {
    whole = std::move(piece);
    return;
  }
  if (!whole.needs_sorting && !piece.needs_sorting) {
    if (key.clock != Clock::kUtc && FirstTime(piece.track) <= LastTime(whole.track) &&
        ShareReadings(whole.track, piece.track)) {
      const telemetry::IntervalTotals pace = whole.track.rounds.Covered();
      const TimeNs step_ns =
          pace.count > 0 ? FromSeconds(pace.duration_s / static_cast<double>(pace.count)) : kNsPerSecond;
      const TimeNs shift_ns = LastTime(whole.track) + step_ns - FirstTime(piece.track);
      ShiftTrack(piece.track, shift_ns);
      for (TrackSource& source : piece.sources) source.shift_ns += shift_ns;
      account_.Assume("Its logs have no dates, so they are taken to follow one another in the order of their names.",
                      key.host);
    }
    if (LastTime(piece.track) < FirstTime(whole.track)) std::swap(whole.track, piece.track);
    whole.needs_sorting = FirstTime(piece.track) <= LastTime(whole.track);
  }
  whole.needs_sorting |= piece.needs_sorting;
  if (whole.needs_sorting) {
    whole.track = {};
  } else {
    AppendTrack(whole.track, std::move(piece.track), max_spans_);
  }
  whole.sources.insert(whole.sources.end(), piece.sources.begin(), piece.sources.end());
}

void TrackAssembly::Unite(const std::map<std::string, std::string>& names) {
  for (auto& [key, piece] : std::exchange(tracks_, {}))
    Add({names.at(key.host), key.is_node, key.clock}, std::move(piece));
  for (auto track = tracks_.begin(); track != tracks_.end();) {
    const auto next = std::next(track);
    if (next != tracks_.end() && next->first.host == track->first.host && next->first.is_node == track->first.is_node) {
      account_.Warn("Readings without dates were left out, as they cannot be lined up with the host's other logs.",
                    track->first.host);
      tracks_.erase(track);
    }
    track = next;
  }
}

}  // namespace gputriage::ingest
