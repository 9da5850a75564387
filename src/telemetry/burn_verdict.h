#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/finding.h"

namespace gputriage::telemetry {

// A GPU this far behind its peers, or a node this far behind its baseline, fails.
inline constexpr double kBurnShortfall = 0.10;

// What a load test saw of one GPU. Unset means that it was not observed, and is reported as not tested.
struct BurnGpu {
  GpuIdentity gpu;
  std::string left_out;  // why it was not loaded, where that is no fault of its own
  std::string death;     // how it stopped answering
  std::optional<bool> did_work;
  std::optional<bool> wrong_results;
  std::string wrong_detail;
  std::optional<double> tflops;  // after warm-up, as is the power
  std::optional<double> mean_power_w;
  std::optional<double> mean_temp_c;
  std::optional<double> max_temp_c;
  std::optional<double> temp_limit_c;
  std::optional<double> thermal_throttle_s;
  std::optional<double> hardware_slowdown_s;
  std::optional<double> memory_share;
  std::optional<std::vector<int>> new_xids;
  std::optional<std::uint64_t> uncorrectable_ecc;
  std::optional<bool> remap_pending;
  std::optional<bool> remap_failed;
  std::optional<double> from_host_gb_per_s;
  std::optional<double> to_peer_gb_per_s;
  std::optional<double> pcie_width;
  std::optional<std::string> pcie_fault;  // empty for a sound link
  std::optional<std::string> nvlink_fault;

  std::optional<double> GflopsPerWatt() const;
};

struct BurnTest {
  std::string host;
  std::string precision;
  double duration_s = 0;  // under load
  bool completed = false;
  std::vector<BurnGpu> gpus;
  std::vector<int> unplaced_xids;  // the driver named no GPU
  std::optional<std::size_t> expected_gpus;
  std::optional<double> baseline_tflops;  // per GPU
  unsigned baseline_nvlinks = 0;          // that each GPU had up
  BurnGpu baseline_gpu;                   // the least of its transfer rates and link widths

  std::optional<double> TflopsPerGpu() const;
};

enum class BurnOutcome { kPassed, kFailed, kIncomplete };

std::string_view Name(BurnOutcome outcome);

struct BurnVerdict {
  BurnOutcome outcome = BurnOutcome::kIncomplete;
  std::vector<Finding> findings;  // all of kind burn_failed
  std::vector<Check> checks;      // each named as the cause of its findings
};

// Judges our own burn and gpu-burn's logs alike.
BurnVerdict JudgeBurn(const BurnTest& test);

}  // namespace gputriage::telemetry
