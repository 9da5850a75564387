#include "live/serve/track_window.h"

#include <utility>

#include "telemetry/track_merge.h"

namespace gputriage::live {
namespace {

constexpr std::size_t kSlices = 12;
constexpr std::size_t kSpansPerSlice = 128;

}  // namespace

TrackWindow::TrackWindow(std::vector<GpuIdentity> devices, double window_s)
    : devices_(std::move(devices)), window_ns_(FromSeconds(window_s)) {}

void TrackWindow::Add(const Sample& sample) {
  if (sample.time < std::exchange(latest_, sample.time)) {
    slices_.clear();
    open_.reset();
  }
  if (open_ && sample.time - opened_ >= window_ns_ / static_cast<TimeNs>(kSlices)) {
    slices_.push_back(std::move(*open_).Finish(devices_));
    if (slices_.size() > kSlices) slices_.pop_front();
    open_.reset();
  }
  if (!open_) {
    open_.emplace(telemetry::Clock::kUtc, kSpansPerSlice);
    for (std::size_t i = 0; i < devices_.size(); ++i) open_->AddDevice();
    opened_ = sample.time;
  }
  open_->Add(sample.device, sample);
}

telemetry::Track TrackWindow::Digest(TimeNs now) const {
  telemetry::Track whole;
  const auto append = [&](telemetry::Track slice) {
    if (slice.Empty() || telemetry::LastTime(slice) < now - window_ns_) return;
    if (whole.Empty()) {
      whole = std::move(slice);
    } else {
      telemetry::AppendTrack(whole, std::move(slice), kSlices * kSpansPerSlice);
    }
  };
  for (const telemetry::Track& slice : slices_) append(slice);
  if (open_) append(telemetry::TrackBuilder(*open_).Finish(devices_));
  return whole;
}

}  // namespace gputriage::live
