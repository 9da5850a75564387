#include "ledger/slowdowns.h"
#include "telemetry/slowdown_point.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

namespace gputriage::ledger {
namespace {

using telemetry::Reading;
using telemetry::RoundReader;

constexpr double kSlowBelow = 1 - kLeastClockDeficit;
constexpr double kEqualUtilPoints = 10;
constexpr double kEqualMemory = 0.9;
constexpr double kNearLimit = 0.95;
constexpr double kNearHighestPower = 0.9;
// Power swings around the cap, and the clock stays down in between.
constexpr TimeNs kCapLingersNs = 600 * kNsPerSecond;
constexpr std::uint32_t kRestingReadings = 3;
constexpr std::size_t kNeighbours = 16;  // on either side; keeps a "host" of thousands of GPUs linear

// Whether the power limit is what sets a GPU's clock. If so, a heavier job alone lowers the clock.
enum class Capped { kNo, kPerhaps, kYes };

struct ClockState {
  const ClockNorm* norm = nullptr;
  const GpuSurvey* survey = nullptr;
  double usual_limit_w = 0;
  double hot_memory_c = 0;
  bool is_busy = false;
  bool is_throttled = false;
  Capped capped = Capped::kNo;
  TimeNs capped_at = 0;
  std::uint32_t idle_readings = 0;
  TimeNs work_began = 0;
  double at_work_since_slow_s = 0;
  std::vector<Slowdown> slowdowns;
  double without_peers_s = 0;

  void Update(TimeNs time, const Reading& reading) {
    if (reading.is_fresh) idle_readings = reading.IsIdle() ? idle_readings + 1 : 0;
    if (idle_readings >= kRestingReadings) work_began = time;
    const double power_w = reading[Metric::kPowerW];
    is_busy = reading[Metric::kSmClockMhz] > 0 && power_w >= 0 && reading.IsBusy();
    if (!is_busy) return;
    is_throttled = reading.ThermalShare() > 0 || reading.HardwareShare() > 0;
    const double limit_w = reading[Metric::kPowerLimitW];
    const float cap_share = reading.PowerCapShare();
    const bool may_be_hidden =
        std::isnan(limit_w) && std::isnan(cap_share) && power_w >= kNearHighestPower * norm->HighestPowerW();
    if (may_be_hidden || cap_share > 0 || power_w >= kNearLimit * limit_w) {
      capped = may_be_hidden ? Capped::kPerhaps : Capped::kYes;
      capped_at = time;
    } else if (time - capped_at > kCapLingersNs ||
               power_w < kNearHighestPower * kNearHighestPower * norm->HighestPowerW()) {
      capped = Capped::kNo;
    }
  }
};

class ClockWatch {
 public:
  ClockWatch(const Machine& machine, const Survey& survey, const ClockNorms& norms)
      : together_ns_(FromSeconds(60 + 2 * survey.pace_s)) {
    for (const telemetry::DeviceDigest& device : machine.Track().devices) {
      const ClockNorm& norm = norms.Of(device);
      gpus_.push_back({&norm, &survey.gpus[gpus_.size()],
                       std::max(norm.UsualLimitW(), device[Metric::kPowerLimitW].Max().value_or(0)),
                       telemetry::HotMemoryC(device)});
    }
  }

  // On most hosts the extremes already show that no clock was low.
  bool MayFindAny() const {
    std::map<const ClockNorm*, double> highest_mhz;
    for (const ClockState& gpu : gpus_)
      highest_mhz[gpu.norm] =
          std::max({highest_mhz[gpu.norm], gpu.norm->HighestClockMhz(), gpu.survey->load.highest_clock_mhz});
    return std::ranges::any_of(gpus_, [&](const ClockState& gpu) {
      return gpu.survey->load.lowest_clock_mhz <= kSlowBelow * highest_mhz[gpu.norm] ||
             !gpu.survey->thermal.episodes.empty() || !gpu.survey->hardware.episodes.empty();
    });
  }

  void Add(const RoundReader& round) {
    double top_mhz = 0;
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      gpus_[i].Update(round.When().from, round[i]);
      if (gpus_[i].is_busy) top_mhz = std::max<double>(top_mhz, round[i][Metric::kSmClockMhz]);
    }
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      ClockState& gpu = gpus_[i];
      if ((gpu.is_busy && Judge(round, i, top_mhz)) || gpu.slowdowns.empty()) continue;
      gpu.slowdowns.back().AddWell(round, round[i]);
      if (round[i].IsAtWork()) gpu.at_work_since_slow_s += round.DurationS();
    }
  }

  std::vector<ClockComparison> Finish() && {
    std::vector<ClockComparison> found;
    for (ClockState& gpu : gpus_) found.push_back({std::move(gpu.slowdowns), gpu.without_peers_s});
    return found;
  }

 private:
  // GPUs of one job use about the same memory, and start together.
  bool MayShareJob(const RoundReader& round, std::size_t a, std::size_t b) const {
    const float own_mib = round[a][Metric::kMemUsedMib];
    const float other_mib = round[b][Metric::kMemUsedMib];
    return !(own_mib < kEqualMemory * other_mib) && !(other_mib < kEqualMemory * own_mib) &&
           std::abs(gpus_[a].work_began - gpus_[b].work_began) <= together_ns_;
  }

  std::optional<ClockAtPower> PeersOnNode(const RoundReader& round, std::size_t own) {
    const bool at_cap = gpus_[own].capped != Capped::kNo;
    peers_.clear();
    for (std::size_t i = own - std::min(own, kNeighbours); i < std::min(gpus_.size(), own + kNeighbours + 1); ++i) {
      const Reading& peer = round[i];
      if (i == own || gpus_[i].norm != gpus_[own].norm || !gpus_[i].is_busy || gpus_[i].is_throttled) continue;
      if (peer[Metric::kPowerW] < kEqualPower * round[own][Metric::kPowerW] ||
          peer[Metric::kUtilPct] > round[own][Metric::kUtilPct] + kEqualUtilPoints)
        continue;
      if (!at_cap || MayShareJob(round, own, i)) peers_.push_back({peer[Metric::kSmClockMhz], peer[Metric::kPowerW]});
    }
    return peers_.size() >= (at_cap ? 2U : 1U) ? std::optional(TypicalOf(peers_, at_cap)) : std::nullopt;
  }

  static std::optional<ClockAtPower> PeersElsewhere(const ClockState& gpu, const Reading& reading) {
    const Load& load = gpu.survey->load;
    if (gpu.is_throttled && load.usual_clock_mhz > 0) return ClockAtPower{load.usual_clock_mhz, load.usual_power_w};
    // At the usual cap, other hosts and other days have other jobs.
    const bool is_explained = gpu.is_throttled || IsLowered(reading[Metric::kPowerLimitW], gpu.usual_limit_w);
    if (!is_explained &&
        (gpu.capped == Capped::kYes || (gpu.capped == Capped::kPerhaps && !gpu.norm->HasSeveralHosts())))
      return std::nullopt;
    return gpu.norm->PeersOf(reading[Metric::kPowerW], gpu.capped != Capped::kNo);
  }

  static Hindrance Why(const ClockState& gpu, const Reading& reading, const ClockAtPower& peer, bool on_node) {
    constexpr double kLessPower = 0.9;
    if (gpu.is_throttled) return reading.ThermalShare() > 0 ? Hindrance::kThermalFlag : Hindrance::kHardwareFlag;
    if ((reading.reasons & reason::kApplicationClocks) != 0) return Hindrance::kClockSetting;
    if (gpu.capped == Capped::kYes && IsLowered(reading[Metric::kPowerLimitW], gpu.usual_limit_w))
      return Hindrance::kPowerLimit;
    if (reading.PowerCapShare() > 0 && reading[Metric::kPowerW] < kLessPower * peer.power_w &&
        std::isnan(reading[Metric::kPowerLimitW]))
      return Hindrance::kPowerLimit;
    if (gpu.survey->slowdown && reading[Metric::kTempC] >= gpu.survey->slowdown->temp_c - kThinMarginC)
      return Hindrance::kHeat;
    if (reading[Metric::kMemTempC] >= gpu.hot_memory_c) return Hindrance::kHeat;
    // Only their memory shows that neighbours run one job, since separate jobs may well start together.
    const bool shares_job = on_node && !std::isnan(reading[Metric::kMemUsedMib]);
    return gpu.capped != Capped::kNo && !shares_job ? Hindrance::kPerhapsTheCap : Hindrance::kUnknown;
  }

  // Returns whether the GPU is slow.
  bool Judge(const RoundReader& round, std::size_t device, double top_mhz) {
    ClockState& gpu = gpus_[device];
    const Reading& reading = round[device];
    const double clock_mhz = reading[Metric::kSmClockMhz];
    const double slow_below = gpu.is_throttled ? 0.999 : kSlowBelow;
    if (clock_mhz > slow_below * std::max(top_mhz, gpu.norm->HighestClockMhz())) return false;
    std::optional<ClockAtPower> peer = PeersOnNode(round, device);
    const std::optional<ClockAtPower> usual = PeersElsewhere(gpu, reading);
    // The whole node may be slow.
    const bool on_node = peer && !(usual && peer->clock_mhz <= kSlowBelow * usual->clock_mhz);
    if (!on_node) peer = usual;
    if (!peer) gpu.without_peers_s += round.DurationS();
    if (!peer || clock_mhz > slow_below * peer->clock_mhz) return false;
    Record(gpu, round, reading, *peer, on_node);
    return true;
  }

  static void Record(ClockState& gpu, const RoundReader& round, const Reading& reading, const ClockAtPower& peer,
                     bool on_node) {
    const float limit_w = reading[Metric::kPowerLimitW];
    if (!gpu.slowdowns.empty() && std::abs(gpu.slowdowns.back().limit_w - limit_w) > 0.05 * limit_w)
      gpu.slowdowns.emplace_back().when = round.When();
    Slowdown& slow = EpisodeAt(gpu.slowdowns, round);
    slow.Add(round, reading);
    const Interval& when = round.When();
    const double between_s = std::exchange(gpu.at_work_since_slow_s, 0);
    if (slow.pieces.empty() || when.from - slow.pieces.back().when.from >= kNsPerHour) {
      slow.pieces.push_back({when});
    } else {
      slow.pieces.back().at_work_s += between_s;
    }
    const ClockAtPower own{reading[Metric::kSmClockMhz], reading[Metric::kPowerW]};
    Slowdown::Piece& piece = slow.pieces.back();
    piece.when.until = when.until;
    piece.at_work_s += round.DurationS();
    piece.lost_s += round.DurationS() * (1 - own.clock_mhz / peer.clock_mhz);
    const double weight_s = std::max(1e-6, round.DurationS());
    slow.hindered_s[static_cast<std::size_t>(Why(gpu, reading, peer, on_node))] += weight_s;
    slow.weight_s += weight_s;
    slow.own_sum = {slow.own_sum.clock_mhz + weight_s * own.clock_mhz, slow.own_sum.power_w + weight_s * own.power_w};
    slow.peer_sum = {slow.peer_sum.clock_mhz + weight_s * peer.clock_mhz,
                     slow.peer_sum.power_w + weight_s * peer.power_w};
    slow.on_node_s += on_node ? weight_s : 0;
    slow.limit_w = limit_w;
    slow.usual_limit_w = static_cast<float>(gpu.usual_limit_w);
  }

  TimeNs together_ns_;
  std::vector<ClockState> gpus_;
  std::vector<ClockAtPower> peers_;
};

}  // namespace

Hindrance Slowdown::Why() const {
  // A flag comes and goes while its cause lasts.
  constexpr double kTellingShare = 0.25;
  const auto* telling =
      std::ranges::find_if(hindered_s, [&](double own_s) { return own_s >= kTellingShare * weight_s; });
  return static_cast<Hindrance>((telling != hindered_s.end() ? telling : std::ranges::max_element(hindered_s)) -
                                hindered_s.begin());
}

std::vector<ClockComparison> CompareClocks(const Machine& machine, const Survey& survey, const ClockNorms& norms) {
  ClockWatch watch(machine, survey, norms);
  if (watch.MayFindAny()) {
    for (RoundReader round(machine.Track()); round.Next();) watch.Add(round);
  }
  return std::move(watch).Finish();
}

}  // namespace gputriage::ledger
