#include "telemetry/digester.h"

#include <algorithm>

#include "telemetry/labelled_uses.h"
#include "telemetry/timeline.h"
#include "telemetry/track_builder.h"

namespace gputriage::telemetry {

struct Digester::OpenTrack {
  TrackBuilder builder;
  std::vector<DeviceId> devices;
  std::map<DeviceId, UseRecorder> uses;
  TimeNs latest_time = std::numeric_limits<TimeNs>::min();
  bool out_of_order = false;
  bool kept = true;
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
    if (seat.track == nullptr) seat.track = &TrackOf(sample.device, clock);
    OpenTrack& track = *seat.track;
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
}

Digester::OpenTrack& Digester::TrackOf(DeviceId device, Clock clock) {
  auto& track = tracks_[{devices_[device].host, devices_[device].is_node, clock}];
  if (!track) {
    track = std::make_unique<OpenTrack>(OpenTrack{TrackBuilder(clock, max_spans_, keeps_samples_)});
    track->kept = !keep_ || keep_(devices_[device].host);
    if (!holds_max_spans_ && !devices_[device].is_node && MaxSpans(++gpu_tracks_) < max_spans_) {
      max_spans_ = MaxSpans(gpu_tracks_);
      for (auto& [key, other] : tracks_) other->builder.SetMaxSpans(max_spans_);
    }
  }
  return *track;
}

std::vector<DigestedTrack> Digester::Finish() && {
  std::vector<DigestedTrack> digested;
  for (auto& [key, open] : tracks_) {
    if (!open->kept) {
      digested.push_back({key, {}, false});
      continue;
    }
    std::vector<GpuIdentity> identities;
    identities.reserve(open->devices.size());
    for (const DeviceId device : open->devices) identities.push_back(devices_[device].identity);
    digested.push_back({key, std::move(open->builder).Finish(std::move(identities)), open->out_of_order});
    Track& track = digested.back().track;
    Coarsen(track, max_spans_);
    for (auto& [device, uses] : open->uses) {
      const GpuIdentity& identity = devices_[device].identity;
      const auto gpu =
          std::ranges::find_if(track.devices, [&](const auto& own) { return own.identity.SameGpu(identity); });
      if (gpu != track.devices.end()) {
        gpu->labels = std::move(uses).Finish(devices_, LongestAbsenceNs(track));
      } else {
        digested.back().out_of_order = true;  // its readings may be in another file
      }
    }
  }
  return digested;
}

}  // namespace gputriage::telemetry
