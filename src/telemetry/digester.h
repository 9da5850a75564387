#pragma once

#include <array>
#include <map>
#include <memory>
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
  Digester(const DeviceTable& devices, std::size_t sources);
  ~Digester();

  void Add(std::span<const Sample> samples);
  std::vector<DigestedTrack> Finish() &&;

 private:
  struct OpenTrack;
  struct Seat {
    OpenTrack* track = nullptr;
    std::size_t slot = 0;
  };

  Seat TakeSeat(DeviceId device, Clock clock);

  const DeviceTable& devices_;
  std::size_t max_spans_;
  std::size_t gpu_tracks_ = 0;
  std::map<TrackKey, std::unique_ptr<OpenTrack>> tracks_;
  std::vector<std::array<Seat, 3>> seats_;  // by device and clock
};

}  // namespace gputriage::telemetry
