#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "telemetry/device_table.h"
#include "telemetry/digest.h"

namespace gputriage::telemetry {

struct TrackKey {
  std::string host;
  bool is_node = false;
  Clock clock = Clock::kNone;

  friend bool operator<(const TrackKey& a, const TrackKey& b) {
    return a.host != b.host ? a.host < b.host : a.is_node != b.is_node ? b.is_node : a.clock < b.clock;
  }
};

struct DigestedTrack {
  TrackKey key;
  Track track;
  bool out_of_order = false;  // `track` is then incomplete: sort the samples and digest them again
};

// Turns a SampleRouter's samples into a track for each host.
class Digester {
 public:
  // `sources` is the number of files read together, which limits the spans that each track keeps.
  Digester(const DeviceTable& devices, std::size_t sources, Detail detail);
  ~Digester();

  // Other hosts' tracks come out empty. They still count towards the limit on spans, so the rest come out unchanged.
  void KeepOnly(std::function<bool(const std::string& host)> keep) { keep_ = std::move(keep); }
  // The limit stays that of `sources`, however many hosts appear.
  void HoldMaxSpans() { holds_max_spans_ = true; }

  void Add(std::span<const Sample> samples);
  std::vector<DigestedTrack> Finish() &&;

 private:
  struct OpenTrack;
  struct Seat {
    OpenTrack* track = nullptr;
    std::optional<std::size_t> slot;  // from its first reading
  };

  OpenTrack& TrackOf(DeviceId device, Clock clock);
  void Close(const TrackKey& key, OpenTrack& open);
  void CloseIdleTracks();

  const DeviceTable& devices_;
  bool keeps_samples_;
  std::size_t max_spans_;
  bool holds_max_spans_ = false;
  std::function<bool(const std::string&)> keep_;
  std::size_t gpu_tracks_ = 0;
  std::map<TrackKey, std::unique_ptr<OpenTrack>> tracks_;
  std::map<TrackKey, DigestedTrack> closed_;
  std::uint64_t samples_ = 0;
  std::uint64_t samples_at_sweep_ = 0;
  std::vector<std::array<Seat, 3>> seats_;  // by device and clock
};

}  // namespace gputriage::telemetry
