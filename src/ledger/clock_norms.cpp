#include "ledger/clock_norms.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "stats/descriptive.h"

namespace gputriage::ledger {
namespace {

// Where the log names no model, the highest clock and the size of the memory may still tell two apart.
std::string ModelKey(const telemetry::DeviceDigest& device) {
  if (!device.identity.model.empty()) return device.identity.model;
  return fmt::format("\n{:.0f} {:.0f}", device[Metric::kMaxSmClockMhz].Max().value_or(0),
                     device[Metric::kMemTotalMib].Max().value_or(0) / 2048);
}

}  // namespace

ClockAtPower TypicalOf(std::vector<ClockAtPower>& peers, bool at_cap) {
  const auto nth = peers.begin() + std::ssize(peers) / (at_cap ? 4 : 2);
  std::ranges::nth_element(peers, nth, std::less(),
                           [](const ClockAtPower& peer) { return std::pair(peer.clock_mhz, peer.power_w); });
  return *nth;
}

void ClockNorm::Add(std::uint32_t machine, const telemetry::DeviceDigest& device, const Load& load) {
  if (const telemetry::Series& limit = device[Metric::kPowerLimitW]; !limit.Empty()) {
    limits_w_.push_back(limit.max);
    lowest_limits_w_.push_back(limit.min);
  }
  if (load.duration_s < kLeastJudgedS || load.readings < kLeastJudgedReadings) return;
  if (!first_machine_) first_machine_ = machine;
  has_several_hosts_ = has_several_hosts_ || machine != first_machine_;
  if (load.usual_clock_mhz == 0) return;
  loads_.push_back({load.usual_clock_mhz, load.usual_power_w});
  highest_ = {std::max(highest_.clock_mhz, load.usual_clock_mhz), std::max(highest_.power_w, load.usual_power_w)};
}

void ClockNorm::Finish() {
  if (!limits_w_.empty()) {
    usual_limit_w_ = stats::Median(limits_w_);
    usual_lowest_limit_w_ = stats::Median(lowest_limits_w_);
  }
  // A few GPUs with an unusual load make no norm for a fleet.
  const std::size_t least_peers = std::clamp<std::size_t>(loads_.size() / 2, 1, 4);
  std::vector<ClockAtPower> peers = loads_;
  for (std::size_t step = 0; step <= kPowerSteps; ++step) {
    std::erase_if(peers, [&](const ClockAtPower& peer) {
      return peer.power_w * kPowerSteps < static_cast<double>(step) * highest_.power_w;
    });
    if (peers.size() < least_peers) break;
    by_power_step_.push_back({TypicalOf(peers, false), TypicalOf(peers, true)});
  }
}

std::optional<ClockAtPower> ClockNorm::PeersOf(double power_w, bool at_cap) const {
  const double step = std::ceil(kEqualPower * power_w * kPowerSteps / highest_.power_w);
  if (!(step >= 0 && step < static_cast<double>(by_power_step_.size()))) return std::nullopt;
  return by_power_step_[static_cast<std::size_t>(step)][at_cap ? 1 : 0];
}

ClockNorms::ClockNorms(const Cluster& cluster, std::span<const Survey> surveys) {
  for (std::uint32_t machine = 0; machine < surveys.size(); ++machine) {
    const std::vector<telemetry::DeviceDigest>& devices = cluster.machines[machine].Track().devices;
    for (std::size_t i = 0; i < devices.size(); ++i)
      by_model_[ModelKey(devices[i])].Add(machine, devices[i], surveys[machine].gpus[i].load);
  }
  for (auto& [model, norm] : by_model_) norm.Finish();
}

const ClockNorm& ClockNorms::Of(const telemetry::DeviceDigest& device) const { return by_model_.at(ModelKey(device)); }

}  // namespace gputriage::ledger
