#include "thermal/load_profile.h"
#include "telemetry/round_reader.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gputriage::thermal {
namespace {

using telemetry::Clock;
using telemetry::Track;

constexpr double kSettlingLagS = 40;
constexpr double kSettledWithin = 0.2;
constexpr double kLoadedShareOfFull = 0.4;
constexpr double kLoadedShareOfLimit = 0.3;

// The inlet temperature at ever later times, if it was measured throughout.
class InletReader {
 public:
  explicit InletReader(const telemetry::HostDigest& host) : log_(host.node.log, host.node.devices.size()) {
    if (host.node.Empty() || host.node.clock != host.gpus.clock) return;
    const telemetry::Series& inlet = host.node.devices.front()[Metric::kTempC];
    const Interval whole = host.gpus.Whole();
    const TimeNs slack_ns = std::max(600 * kNsPerSecond, (whole.until - whole.from) / 10);
    is_measured_ =
        !inlet.Empty() && inlet.first_time <= whole.from + slack_ns && inlet.last_time >= whole.until - slack_ns;
    has_next_ = is_measured_ && log_.Next();
    latest_c_ = is_measured_ ? inlet.first_value : 0;
  }

  bool IsMeasured() const { return is_measured_; }

  double At(TimeNs time) {
    for (; has_next_ && log_.Time() <= time; has_next_ = log_.Next()) {
      if (log_[0].Has(Metric::kTempC)) latest_c_ = log_[0].Get(Metric::kTempC);
    }
    return latest_c_;
  }

 private:
  telemetry::SampleLogReader log_;
  bool is_measured_ = false;
  bool has_next_ = false;
  double latest_c_ = 0;
};

// The backward Euler step: stable for any interval, and cheap. A log without a clock is taken as 1 Hz.
double Lagged(double state_w, double power_w, double step_s, double lag_s) {
  return step_s > 4 * lag_s || std::isnan(state_w) ? power_w
                                                   : state_w + (power_w - state_w) * step_s / (step_s + lag_s);
}

// An OperatingPoint as sums, which spares a division for each sample.
struct PointSums {
  OperatingPoint sums;

  void Add(const OperatingPoint& point) {
    sums = {sums.weight_s + point.weight_s, sums.readings + 1, sums.temp_c + point.weight_s * point.temp_c,
            sums.power_w + point.weight_s * point.power_w, sums.inlet_c + point.weight_s * point.inlet_c};
  }
  OperatingPoint Mean() const {
    if (sums.readings == 0) return {};
    return {sums.weight_s, sums.readings, sums.temp_c / sums.weight_s, sums.power_w / sums.weight_s,
            sums.inlet_c / sums.weight_s};
  }
};

// Least squares of temperature on power.
class LineFit {
 public:
  void Add(const OperatingPoint& point) {
    const double x = point.power_w;
    const double y = point.temp_c - point.inlet_c;
    weight_ += point.weight_s;
    x_ += point.weight_s * x;
    y_ += point.weight_s * y;
    xx_ += point.weight_s * x * x;
    xy_ += point.weight_s * x * y;
  }
  // Nothing unless the power varied widely.
  std::optional<double> Intercept() const {
    if (weight_ == 0) return std::nullopt;
    const double mean_x = x_ / weight_;
    const double variance = xx_ / weight_ - mean_x * mean_x;
    if (variance <= 0.2 * 0.2 * mean_x * mean_x) return std::nullopt;
    return y_ / weight_ - (xy_ / weight_ - mean_x * y_ / weight_) / variance * mean_x;
  }

 private:
  double weight_ = 0, x_ = 0, y_ = 0, xx_ = 0, xy_ = 0;
};

class GpuProfiler {
 public:
  GpuProfiler(const telemetry::DeviceDigest& device, double full_power_w)
      : full_power_w_(full_power_w),
        loaded_w_(std::max(kLoadedShareOfFull * full_power_w,
                           kLoadedShareOfLimit * device[Metric::kPowerLimitW].Max().value_or(0))) {}

  // `moment` has the weight and the inlet temperature.
  void Add(TimeNs time, const telemetry::Reading& reading, OperatingPoint moment, std::size_t block, bool is_last_day) {
    const double power_w = reading[Metric::kPowerW];
    if (std::isnan(power_w)) return;
    const double step_s = ToSeconds(time - std::exchange(previous_, time));
    const double before_w = std::exchange(felt_w_, Lagged(felt_w_, power_w, step_s, kUsualLagS));
    settled_w_ = Lagged(settled_w_, power_w, step_s, kSettlingLagS);
    moment.temp_c = reading[Metric::kTempC];
    moment.power_w = felt_w_;
    if (std::isnan(moment.temp_c) || !(felt_w_ > 0)) return;
    all_[block].Add(moment);
    // Where readings are further apart than the lag, only the one before can show that the load has just changed.
    const auto is_far = [&](double other_w) { return std::abs(other_w - felt_w_) > kSettledWithin * felt_w_; };
    if (is_far(settled_w_) || is_far(before_w)) return;
    line_.Add(moment);
    if (felt_w_ < loaded_w_ || (reading.IsIdle() && felt_w_ < 0.6 * full_power_w_)) return;
    loaded_[block].Add(moment);
    if (is_last_day) last_day_.Add(moment);
  }

  GpuProfile Finish() const {
    GpuProfile profile{
        .loaded = std::ranges::any_of(loaded_, [](const PointSums& block) { return block.sums.readings > 0; }),
        .last_day = last_day_.Mean(),
        .unloaded_temp_c = line_.Intercept()};
    for (std::size_t block = 0; block < kBlockCount; ++block)
      profile.whole.Add(profile.blocks[block] = (profile.loaded ? loaded_ : all_)[block].Mean());
    return profile;
  }

 private:
  double full_power_w_;
  double loaded_w_;
  TimeNs previous_ = 0;
  double felt_w_ = NAN;
  double settled_w_ = NAN;
  LineFit line_;
  std::array<PointSums, kBlockCount> all_;
  std::array<PointSums, kBlockCount> loaded_;
  PointSums last_day_;
};

}  // namespace

void OperatingPoint::Add(const OperatingPoint& other) {
  if (other.weight_s <= 0) return;
  weight_s += other.weight_s;
  readings += other.readings;
  const double share = other.weight_s / weight_s;
  temp_c += share * (other.temp_c - temp_c);
  power_w += share * (other.power_w - power_w);
  inlet_c += share * (other.inlet_c - inlet_c);
}

std::vector<float> LaggedPower(const Track& track, const telemetry::DeviceDigest& device, double lag_s) {
  std::vector<float> lagged_w(track.spans.size(), telemetry::kNoValue);
  double state_w = NAN;
  TimeNs previous = 0;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    const double power_w = device.buckets[i].power_w;
    if (std::isnan(power_w)) continue;
    state_w = Lagged(state_w, power_w, ToSeconds(track.spans[i].last_time - previous), lag_s);
    previous = track.spans[i].last_time;
    lagged_w[i] = static_cast<float>(state_w);
  }
  return lagged_w;
}

HostProfile ProfileHost(const telemetry::HostDigest& host, double full_power_w) {
  const Track& track = host.gpus;
  InletReader inlet(host);
  HostProfile profile{.host = &host, .has_inlet = inlet.IsMeasured()};
  std::vector<GpuProfiler> gpus;
  for (const telemetry::DeviceDigest& device : track.devices) gpus.emplace_back(device, full_power_w);
  const std::uint64_t rounds = track.log_resolution_s > 0 ? track.spans.size() : track.rounds.count;
  const bool is_long = track.clock != Clock::kNone && track.Whole().DurationS() >= 4 * kSecondsPerDay;
  std::uint64_t round = 0;
  std::size_t begun_blocks = 0;
  for (telemetry::RoundReader log(track); log.Next(); ++round) {
    const TimeNs time = log.When().from;
    const std::size_t block = std::min<std::size_t>(kBlockCount - 1, round * kBlockCount / rounds);
    for (; begun_blocks <= block; ++begun_blocks) profile.block_times[begun_blocks] = {time, time};
    profile.block_times[block].until = time;
    const OperatingPoint moment{.weight_s = std::max(1e-3, log.DurationS()), .inlet_c = inlet.At(time)};
    const bool is_last_day = is_long && track.rounds.last_time - time < kNsPerDay;
    for (std::size_t i = 0; i < gpus.size(); ++i) {
      if (log[i].is_fresh) gpus[i].Add(time, log[i], moment, block, is_last_day);
    }
  }
  for (const GpuProfiler& gpu : gpus) profile.gpus.push_back(gpu.Finish());
  return profile;
}

}  // namespace gputriage::thermal
