#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "demo/scenario.h"

namespace gputriage::demo {

inline constexpr std::string_view kGpuModel = "NVIDIA H100 80GB HBM3";
inline constexpr int kMaxSmClockMhz = 1980;
inline constexpr int kMemTotalMib = 81'559;
inline constexpr int kMaxOperatingTempC = 87;
inline constexpr int kStepS = 15;

// What one GPU's sensors say at one time.
struct Reading {
  int temp_c = 0;
  int mem_temp_c = 0;
  double power_w = 0;
  int util_pct = 0;
  int sm_clock_mhz = 0;
  int mem_used_mib = 0;
  std::int64_t energy_mj = 0;
  std::uint16_t reasons = 0;
  const Job* pod = nullptr;  // that the exporter names
};

struct Round {
  TimeNs time = 0;
  std::vector<Reading> gpus;  // in the order of Node::gpus
};

// A round every kStepS, except while the node's collector is down.
struct NodeLog {
  const Node* node = nullptr;
  std::vector<Round> rounds;
};

// One log for each node. They point into `scenario`.
std::vector<NodeLog> Simulate(const Scenario& scenario);

}  // namespace gputriage::demo
