#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ledger/survey.h"

namespace gputriage::ledger {

struct ClockAtPower {
  double clock_mhz = 0;
  double power_w = 0;
};

// The median. At the cap a job sets the clock, so a GPU there must be slower than three quarters of its peers.
ClockAtPower TypicalOf(std::vector<ClockAtPower>& peers, bool at_cap);

// What is usual for the GPUs of one model, across the fleet.
class ClockNorm {
 public:
  void Add(std::uint32_t machine, const telemetry::DeviceDigest& device, const Load& load);
  void Finish();

  // Of those that draw at least about as much power: at a higher clock, they show that neither power nor load explains
  // a lower one.
  std::optional<ClockAtPower> PeersOf(double power_w, bool at_cap) const;

  double HighestClockMhz() const { return highest_.clock_mhz; }
  double HighestPowerW() const { return highest_.power_w; }
  double UsualLimitW() const { return usual_limit_w_; }
  std::size_t LoadedGpus() const { return loads_.size(); }
  bool HasSeveralHosts() const { return has_several_hosts_; }
  // Most hosts have had a limit this low, so it is the site's choice.
  bool IsCommonLimit(double limit_w) const { return has_several_hosts_ && !IsLowered(limit_w, usual_lowest_limit_w_); }

 private:
  static constexpr std::size_t kPowerSteps = 64;

  std::vector<ClockAtPower> loads_;
  std::vector<double> limits_w_;
  std::vector<double> lowest_limits_w_;
  std::optional<std::uint32_t> first_machine_;
  bool has_several_hosts_ = false;
  ClockAtPower highest_;
  double usual_limit_w_ = 0;
  double usual_lowest_limit_w_ = 0;
  std::vector<std::array<ClockAtPower, 2>> by_power_step_;  // below the cap, and at it
};

class ClockNorms {
 public:
  // `surveys` is for the machines with telemetry.
  ClockNorms(const Cluster& cluster, std::span<const Survey> surveys);

  // The same object for GPUs that may be of one model.
  const ClockNorm& Of(const telemetry::DeviceDigest& device) const;

 private:
  std::map<std::string, ClockNorm> by_model_;
};

inline constexpr double kEqualPower = 0.95;

}  // namespace gputriage::ledger
