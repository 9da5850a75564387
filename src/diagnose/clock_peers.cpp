#include "diagnose/clock_peers.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <string_view>

#include "base/parallel.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Bucket;

constexpr double kEqualPower = 0.95;
constexpr double kEqualUtilPoints = 10;
constexpr double kEqualMemory = 0.9;
constexpr double kIdleUtilPct = 10;
constexpr double kMostRestingShare = 0.02;
constexpr double kEqualSpecification = 0.98;
constexpr double kEqualLimit = 0.97;
constexpr double kLeastS = 60;
constexpr double kLeastReadings = 5;
constexpr double kLastingShare = 0.2;
constexpr double kLastingS = 1800;
constexpr std::size_t kNeighbours = 16;  // on either side; keeps a "host" of thousands of GPUs linear
constexpr std::size_t kLeastFleetPeers = 3;
constexpr std::size_t kPowerSteps = 64;

struct Reading {
  double clock_mhz = 0;
  double power_w = 0;
};

// The median. At the cap a job sets the clock, so the GPU must be slower than three quarters of its peers.
Reading Typical(std::vector<Reading>& peers, Capped capped) {
  const auto nth =
      peers.begin() + static_cast<std::ptrdiff_t>(capped == Capped::kNo ? peers.size() / 2 : peers.size() / 4);
  std::ranges::nth_element(peers, nth, std::less(), &Reading::clock_mhz);
  return *nth;
}

std::optional<double> MedianLimit(const std::vector<const GpuFacts*>& gpus) {
  std::vector<double> limits;
  for (const GpuFacts* gpu : gpus) {
    if (const auto limit_w = (*gpu)[Metric::kPowerLimitW].Mean()) limits.push_back(*limit_w);
  }
  if (limits.empty()) return std::nullopt;
  std::ranges::sort(limits);
  return limits[limits.size() / 2];
}

bool MayBeAlike(std::optional<double> a, std::optional<double> b, double least_ratio) {
  return !a || !b || std::min(*a, *b) >= least_ratio * std::max(*a, *b);
}

// Where the log names no model, the highest clock and the size of the memory may still tell two apart.
bool MayBeSameModel(const GpuFacts& a, const GpuFacts& b) {
  if (a.device->identity.model != b.device->identity.model) return false;
  return !a.device->identity.model.empty() ||
         std::ranges::all_of(std::array{Metric::kMaxSmClockMhz, Metric::kMemTotalMib}, [&](Metric metric) {
           return MayBeAlike(a[metric].Max(), b[metric].Max(), kEqualSpecification);
         });
}

// Whether `peer` lay idle for more than a moment while `gpu` worked.
bool RestsAlone(const GpuFacts& peer, const GpuFacts& gpu) {
  double alone_s = 0;
  for (std::size_t i = 0; i < gpu.Track().spans.size(); ++i) {
    if (peer.device->buckets[i].util_pct < kIdleUtilPct && IsBusy(gpu.device->buckets[i], std::nullopt))
      alone_s += WeightOf(gpu.Track().spans[i]);
  }
  return alone_s > kMostRestingShare * gpu.load.stretch.duration_s;
}

// GPUs of one job use about the same memory, and start and stop together. Means alone often agree by chance.
bool MayShareJob(const GpuFacts& gpu, const GpuFacts& peer) {
  const telemetry::Series& own = gpu[Metric::kMemUsedMib];
  const telemetry::Series& other = peer[Metric::kMemUsedMib];
  return MayBeAlike(own.Mean(), other.Mean(), kEqualMemory) && MayBeAlike(own.Max(), other.Max(), kEqualMemory) &&
         !RestsAlone(peer, gpu);
}

std::vector<const GpuFacts*> PeersOnNode(const std::vector<GpuFacts>& host, std::size_t position) {
  const GpuFacts& gpu = host[position];
  std::vector<const GpuFacts*> peers;
  for (std::size_t i = position - std::min(position, kNeighbours);
       i < std::min(host.size(), position + kNeighbours + 1); ++i) {
    if (i == position || !MayBeSameModel(gpu, host[i])) continue;
    if (gpu.load.capped == Capped::kNo || MayShareJob(gpu, host[i])) peers.push_back(&host[i]);
  }
  return peers;
}

bool IsComparable(const Bucket& own, const Bucket& peer, std::optional<double> limit_w) {
  const bool is_busier = peer.util_pct > own.util_pct + kEqualUtilPoints;
  const bool is_throttled = peer.thermal_share.Get() > 0 || peer.hardware_share.Get() > 0;
  return peer.sm_clock_mhz > 0 && peer.power_w >= kEqualPower * own.power_w && !is_busier && !is_throttled &&
         IsBusy(peer, limit_w);
}

// Folds `weight_s` more seconds, already counted in `slow`, into the means.
void AddSlowTime(ClockComparison& comparison, double weight_s, Reading own, Reading peer) {
  const double part = weight_s / comparison.slow.duration_s;
  comparison.clock_mhz += part * (own.clock_mhz - comparison.clock_mhz);
  comparison.power_w += part * (own.power_w - comparison.power_w);
  comparison.peer_clock_mhz += part * (peer.clock_mhz - comparison.peer_clock_mhz);
  comparison.peer_power_w += part * (peer.power_w - comparison.peer_power_w);
  comparison.lost_s += weight_s * (1 - own.clock_mhz / peer.clock_mhz);
}

bool IsSlow(Reading own, Reading peer) { return own.clock_mhz <= (1 - kLeastClockDeficit) * peer.clock_mhz; }

ClockComparison CompareWith(const GpuFacts& gpu, const std::vector<const GpuFacts*>& peers) {
  const std::optional<double> limit_w = gpu[Metric::kPowerLimitW].Mean();
  const std::size_t least_peers = gpu.load.capped == Capped::kNo ? 1 : 2;
  ClockComparison comparison;
  comparison.peer_limit_w = MedianLimit(peers);
  std::vector<Reading> readings;
  double unbroken_s = 0;
  for (std::size_t i = 0; i < gpu.Track().spans.size(); ++i) {
    const telemetry::Span& span = gpu.Track().spans[i];
    const Bucket& bucket = gpu.device->buckets[i];
    if (std::isnan(bucket.sm_clock_mhz) || !IsBusy(bucket, limit_w)) continue;
    readings.clear();
    for (const GpuFacts* peer : peers) {
      const Bucket& other = peer->device->buckets[i];
      if (IsComparable(bucket, other, limit_w)) readings.push_back({other.sm_clock_mhz, other.power_w});
    }
    if (readings.size() < least_peers) continue;
    comparison.compared.Add(span, bucket.samples);
    const Reading own = {bucket.sm_clock_mhz, bucket.power_w};
    const Reading typical = Typical(readings, gpu.load.capped);
    if (!IsSlow(own, typical)) {
      unbroken_s = 0;
      continue;
    }
    comparison.slow.Add(span, bucket.samples);
    AddSlowTime(comparison, WeightOf(span), own, typical);
    unbroken_s += WeightOf(span);
    comparison.longest_slow_s = std::max(comparison.longest_slow_s, unbroken_s);
  }
  return comparison;
}

// The GPUs of one model across the fleet. For each step of power it holds the typical clock of those that draw at
// least that much, so that a GPU finds its peers without a search.
class ModelPeers {
 public:
  explicit ModelPeers(const std::vector<GpuFacts*>& gpus)
      : limit_w_(MedianLimit({gpus.begin(), gpus.end()})), steps_(kPowerSteps) {
    for (const GpuFacts* gpu : gpus) step_w_ = std::max(step_w_, gpu->load.power_w / kPowerSteps);
    ParallelFor(kPowerSteps, [&](std::size_t step) {
      std::vector<Reading> peers;
      for (const GpuFacts* gpu : gpus) {
        if (gpu->load.power_w >= static_cast<double>(step) * step_w_)
          peers.push_back({gpu->load.clock_mhz, gpu->load.power_w});
      }
      // The GPU that is being judged is among them.
      if (peers.size() > kLeastFleetPeers)
        steps_[step] = Step{Typical(peers, Capped::kNo), Typical(peers, Capped::kYes)};
    });
  }

  void Compare(GpuFacts& gpu) const {
    const Load& load = gpu.load;
    const bool has_lower_limit = HasLowerLimit(gpu, limit_w_);
    if (load.capped == Capped::kYes && !has_lower_limit) return;  // other hosts run other jobs
    const std::optional<Step>& step =
        steps_.at(static_cast<std::size_t>(std::max(0.0, std::ceil(kEqualPower * load.power_w / step_w_))));
    if (!step) return;
    const Reading own = {load.clock_mhz, load.power_w};
    const Reading typical = load.capped == Capped::kNo ? step->below_cap : step->at_cap;
    if (!IsSlow(own, typical) && IsLongEnoughToJudge(gpu.clock.compared)) return;

    gpu.clock = {};
    gpu.clock.compared = load.stretch;
    gpu.clock.across_fleet = true;
    gpu.clock.peer_limit_w = limit_w_;
    gpu.clock.doubtful = load.capped == Capped::kPerhaps || gpu.device->identity.model.empty();
    if (!IsSlow(own, typical)) return;
    gpu.clock.slow = load.stretch;
    AddSlowTime(gpu.clock, load.stretch.duration_s, own, typical);
  }

 private:
  struct Step {
    Reading below_cap;
    Reading at_cap;
  };
  std::optional<double> limit_w_;
  double step_w_ = 1;
  std::vector<std::optional<Step>> steps_;
};

}  // namespace

bool IsLongEnoughToJudge(const Stretch& stretch) {
  return stretch.duration_s >= kLeastS && stretch.readings >= kLeastReadings;
}

bool IsLastingDeficit(const ClockComparison& comparison) {
  return IsLongEnoughToJudge(comparison.slow) &&
         (comparison.slow.duration_s >= kLastingShare * comparison.compared.duration_s ||
          comparison.longest_slow_s >= kLastingS);
}

bool HasLowerLimit(const GpuFacts& gpu, std::optional<double> peer_limit_w) {
  const std::optional<double> limit_w = gpu[Metric::kPowerLimitW].Mean();
  return limit_w && peer_limit_w && *limit_w < kEqualLimit * *peer_limit_w;
}

void CompareClocksOnNode(std::vector<GpuFacts>& host) {
  for (std::size_t i = 0; i < host.size(); ++i) {
    if (!host[i].load.stretch.Empty()) host[i].clock = CompareWith(host[i], PeersOnNode(host, i));
  }
}

void CompareClocksAcrossFleet(FleetFacts& fleet) {
  std::map<std::string_view, std::vector<GpuFacts*>> by_model;
  for (std::vector<GpuFacts>& host : fleet) {
    for (GpuFacts& gpu : host) {
      if (IsLongEnoughToJudge(gpu.load.stretch)) by_model[gpu.device->identity.model].push_back(&gpu);
    }
  }
  for (const auto& [model, gpus] : by_model) {
    if (gpus.front()->host == gpus.back()->host) continue;
    const ModelPeers peers(gpus);
    for (GpuFacts* gpu : gpus) {
      if (!IsLastingDeficit(gpu->clock)) peers.Compare(*gpu);
    }
  }
}

}  // namespace gputriage::diagnose
