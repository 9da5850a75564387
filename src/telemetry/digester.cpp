#include "telemetry/digester.h"

#include <algorithm>
#include <utility>

#include "telemetry/labelled_uses.h"
#include "telemetry/timeline.h"
#include "telemetry/track_builder.h"
#include "telemetry/track_merge.h"

namespace gputriage::telemetry {

struct Digester::OpenTrack {
  TrackBuilder builder;
  std::vector<DeviceId> devices;  // by the builder's slot
  std::vector<DeviceId> seated;   // those too that have had no reading
  std::map<DeviceId, UseRecorder> uses;
  TimeNs latest_time = std::numeric_limits<TimeNs>::min();
  bool out_of_order = false;
  bool kept = true;
  bool is_idle = false;  // it has had no sample since the last sweep
};

Digester::Digester(const DeviceTable& devices, std::size_t sources, Detail detail)
    : devices_(devices), keeps_samples_(detail.samples), max_spans_(detail.charts ? MaxSpans(sources) : kFewestSpans) {}
Digester::~Digester() = default;

void Digester::Add(std::span<const Sample> samples) {
  seats_.resize(devices_.Size());
  for (const Sample& sample : samples) {
    const Clock clock = sample.time_kind == TimeKind::kUtc       ? Clock::kUtc
                        : sample.time_kind == TimeKind::kElapsed ? Clock::kElapsed
                                                                 : Clock::kNone;
    Seat& seat = seats_[sample.device][static_cast<std::size_t>(clock)];
    if (seat.track == nullptr) {
      seat.track = &TrackOf(sample.device, clock);
      seat.track->seated.push_back(sample.device);
    }
    OpenTrack& track = *seat.track;
    track.is_idle = false;
    if (!track.kept || track.out_of_order) continue;
    track.out_of_order = sample.time < track.latest_time;
    if (track.out_of_order) continue;
    track.latest_time = sample.time;
    if (sample.row.holder != 0) {
      track.uses[sample.device].Add(sample.time, sample.row);
      if (!sample.HasReadings()) continue;
    }
    if (!seat.slot) {
      seat.slot = track.builder.AddDevice();
      track.devices.push_back(sample.device);
    }
    track.builder.Add(*seat.slot, sample);
  }
  constexpr std::uint64_t kLeastSamplesBetweenSweeps = 1 << 20;
  constexpr std::uint64_t kRoundsBetweenSweeps = 32;
  samples_ += samples.size();
  if (samples_ - samples_at_sweep_ >= kLeastSamplesBetweenSweeps + kRoundsBetweenSweeps * seats_.size())
    CloseIdleTracks();
}

// An open track takes several times the room of a closed one, and a fleet's file often has one host after another.
void Digester::CloseIdleTracks() {
  samples_at_sweep_ = samples_;
  std::erase_if(tracks_, [&](const auto& entry) {
    OpenTrack& open = *entry.second;
    if (!std::exchange(open.is_idle, true) || entry.first.clock != Clock::kUtc || !open.kept || open.out_of_order ||
        !open.uses.empty())
      return false;
    for (const DeviceId device : open.seated) seats_[device][static_cast<std::size_t>(Clock::kUtc)] = {};
    Close(entry.first, open);
    return true;
  });
}

Digester::OpenTrack& Digester::TrackOf(DeviceId device, Clock clock) {
  const TrackKey key{devices_[device].host, devices_[device].is_node, clock};
  auto& track = tracks_[key];
  if (!track) {
    track = std::make_unique<OpenTrack>(OpenTrack{TrackBuilder(clock, max_spans_, keeps_samples_)});
    track->kept = !keep_ || keep_(devices_[device].host);
    if (!holds_max_spans_ && !key.is_node && !closed_.contains(key) && MaxSpans(++gpu_tracks_) < max_spans_) {
      max_spans_ = MaxSpans(gpu_tracks_);
      for (auto& [other_key, other] : tracks_) other->builder.SetMaxSpans(max_spans_);
    }
  }
  return *track;
}

void Digester::Close(const TrackKey& key, OpenTrack& open) {
  DigestedTrack piece{key, {}, open.out_of_order};
  if (open.kept) {
    std::vector<GpuIdentity> identities;
    identities.reserve(open.devices.size());
    for (const DeviceId device : open.devices) identities.push_back(devices_[device].identity);
    piece.track = std::move(open.builder).Finish(std::move(identities));
  }
  for (auto& [device, uses] : open.uses) {
    const GpuIdentity& identity = devices_[device].identity;
    const auto gpu =
        std::ranges::find_if(piece.track.devices, [&](const auto& own) { return own.identity.SameGpu(identity); });
    if (gpu != piece.track.devices.end()) {
      gpu->labels = std::move(uses).Finish(devices_, LongestAbsenceNs(piece.track));
    } else {
      piece.out_of_order = true;  // its readings may be in another file
    }
  }
  const auto earlier = closed_.find(key);
  if (earlier == closed_.end()) {
    closed_.emplace(key, std::move(piece));
  } else if (DigestedTrack& whole = earlier->second;
             piece.out_of_order || FirstTime(piece.track) <= LastTime(whole.track)) {
    whole.out_of_order = true;
  } else {
    AppendTrack(whole.track, std::move(piece.track), max_spans_);
  }
}

std::vector<DigestedTrack> Digester::Finish() && {
  for (auto& [key, open] : tracks_) Close(key, *std::exchange(open, nullptr));
  std::vector<DigestedTrack> digested;
  digested.reserve(closed_.size());
  for (auto& [key, piece] : closed_) {
    if (!piece.track.Empty()) Coarsen(piece.track, max_spans_);
    digested.push_back(std::move(piece));
  }
  return digested;
}

}  // namespace gputriage::telemetry
