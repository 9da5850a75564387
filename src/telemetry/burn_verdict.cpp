#include "telemetry/burn_verdict.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "stats/descriptive.h"

namespace gputriage::telemetry {
namespace {

// What is wrong, to follow the GPU's name; empty when nothing is; unset when the rule could not be applied.
using Fault = std::optional<std::string>;

Fault FaultIf(bool failed, std::string text) { return failed ? std::move(text) : std::string(); }

Fault WrongResults(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (!gpu.wrong_results) return {};
  return FaultIf(*gpu.wrong_results, "computed wrong results: " + gpu.wrong_detail);
}

Fault NoWork(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (!gpu.did_work || !gpu.death.empty()) return {};
  return FaultIf(!*gpu.did_work, "did no work");
}

Fault Dead(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (gpu.death.empty() && !gpu.left_out.empty()) return {};
  return FaultIf(!gpu.death.empty(), "stopped working: " + gpu.death);
}

Fault TooHot(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (!gpu.max_temp_c || !gpu.temp_limit_c) return {};
  return FaultIf(*gpu.max_temp_c >= *gpu.temp_limit_c,
                 fmt::format("reached {:.0f} °C, and the limit of {:.0f} °C stopped the burn", *gpu.max_temp_c,
                             *gpu.temp_limit_c));
}

Fault ThermalThrottle(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (!gpu.thermal_throttle_s) return {};
  return FaultIf(*gpu.thermal_throttle_s > 0,
                 fmt::format("was throttled by heat for {:.1f} s", *gpu.thermal_throttle_s));
}

Fault HardwareSlowdown(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (!gpu.hardware_slowdown_s) return {};
  return FaultIf(*gpu.hardware_slowdown_s > 0,
                 fmt::format("was slowed by the power brake or other hardware for {:.1f} s", *gpu.hardware_slowdown_s));
}

Fault NewXid(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (!gpu.new_xids) return {};
  std::vector<std::string> codes;
  for (const int code : *gpu.new_xids) codes.push_back(std::to_string(code));
  return FaultIf(!codes.empty(), "raised Xid " + Join(codes, ", "));
}

Fault UncorrectableEcc(const BurnGpu& gpu, const BurnTest& /*test*/) {
  if (!gpu.uncorrectable_ecc) return {};
  return FaultIf(*gpu.uncorrectable_ecc > 0, fmt::format("has had {} since the driver was loaded",
                                                         Count(*gpu.uncorrectable_ecc, "uncorrectable ECC error")));
}

Fault RemapPending(const BurnGpu& gpu, const BurnTest& /*test*/) {
  return gpu.remap_pending ? FaultIf(*gpu.remap_pending, "has a memory row waiting to be remapped") : Fault();
}

Fault RemapFailed(const BurnGpu& gpu, const BurnTest& /*test*/) {
  return gpu.remap_failed ? FaultIf(*gpu.remap_failed, "failed to remap a memory row") : Fault();
}

Fault Pcie(const BurnGpu& gpu, const BurnTest& /*test*/) { return gpu.pcie_fault; }
Fault NvLink(const BurnGpu& gpu, const BurnTest& /*test*/) { return gpu.nvlink_fault; }

Fault BehindPeers(const BurnGpu& gpu, const BurnTest& test) {
  std::vector<double> peers;
  for (const BurnGpu& other : test.gpus) {
    if (&other != &gpu && other.tflops && other.gpu.model == gpu.gpu.model) peers.push_back(*other.tflops);
  }
  if (!gpu.tflops || peers.empty()) return {};
  std::ranges::sort(peers);
  const double median = (peers[peers.size() / 2] + peers[(peers.size() - 1) / 2]) / 2;
  const double shortfall = 1 - *gpu.tflops / median;
  return FaultIf(shortfall > kBurnShortfall, fmt::format("ran {:.0f}% behind its peers: {:.4g} against {:.4g} TFLOP/s",
                                                         100 * shortfall, *gpu.tflops, median));
}

// A GPU on the far socket gets some two thirds of a near one's rate, and a link at half its width or speed gets half.
Fault SlowTransfer(const BurnGpu& gpu, const BurnTest& test, std::optional<double> BurnGpu::*rate,
                   std::string_view what) {
  constexpr double kLeastShare = 0.6;
  std::vector<double> peers;
  for (const BurnGpu& other : test.gpus) {
    if (&other != &gpu && other.*rate && other.gpu.model == gpu.gpu.model) peers.push_back(*(other.*rate));
  }
  const std::optional<double> baseline = test.baseline_gpu.*rate;
  if (!(gpu.*rate) || (peers.empty() && !baseline)) return {};
  const double usual = baseline ? *baseline : stats::LowMedian(peers);
  return FaultIf(*(gpu.*rate) < kLeastShare * usual,
                 fmt::format("copied {} at {:.3g} GB/s, against {} {:.3g}", what, *(gpu.*rate),
                             baseline ? "the baseline's" : "its peers'", usual));
}

Fault SlowUpload(const BurnGpu& gpu, const BurnTest& test) {
  return SlowTransfer(gpu, test, &BurnGpu::from_host_gb_per_s, "from the host");
}
Fault SlowPeerCopy(const BurnGpu& gpu, const BurnTest& test) {
  return SlowTransfer(gpu, test, &BurnGpu::to_peer_gb_per_s, "to other GPUs");
}

struct Rule {
  const char* cause;
  Fault (*apply)(const BurnGpu&, const BurnTest&);
  const char* lacking;
  const char* action;
};

constexpr auto kRules = std::to_array<Rule>({
    {"wrong_results", WrongResults, "no result was checked",
     "Keep jobs off this GPU. Run the vendor's field diagnostic and ask for a replacement."},
    {"dead_gpu", Dead, "not loaded",
     "Drain the node, look for an Xid in the kernel log, and burn again after a power cycle."},
    {"no_work", NoWork, "the load did not run its course",
     "Look for an Xid in the kernel log, reset the GPU and burn again."},
    {"temperature_limit", TooHot, "no temperature or limit", "Check fans, coolant flow and the heat sink's seating."},
    {"thermal_throttle", ThermalThrottle, "no throttle reasons",
     "Check the inlet temperature, fans, coolant flow and the heat sink's seating."},
    {"hardware_throttle", HardwareSlowdown, "no throttle reasons", "Check the power supplies and the BMC's event log."},
    {"xid", NewXid, "Xid events could not be watched",
     "Run gputriage faults on the kernel log for the Xid's meaning and remedy."},
    {"uncorrectable_ecc", UncorrectableEcc, "no ECC counters",
     "Reset the GPU and burn again. Replace it if the errors return."},
    {"remap_pending", RemapPending, "no row-remapping state",
     "Reset the GPU, which applies the remap, and burn again."},
    {"remap_failed", RemapFailed, "no row-remapping state",
     "Run the vendor's field diagnostic and ask for a replacement."},
    {"degraded_pcie", Pcie, "no PCIe state, or a width that may be the platform's own",
     "Check that the slot is wired for the full width, then reseat the card and its riser."},
    {"degraded_nvlink", NvLink, "no NVLink, or links that may be unused by design",
     "Check the fabric manager's log and reseat the bridge or baseboard."},
    {"slow_host_link", SlowUpload, "no rate, or neither a peer nor a baseline",
     "Reseat the card and its riser, and check the slot's settings."},
    {"slow_peer_link", SlowPeerCopy, "no direct copies between GPUs, or nothing to compare with",
     "Check its NVLinks, and that ACS is off on its PCIe switch."},
    {"behind_peers", BehindPeers, "no rate, or no peer of the same model",
     "Compare its power limit, clocks and temperature with its peers'."},
});

Finding Failure(const BurnTest& test, const char* cause, std::string message, const char* action) {
  return {.kind = Kind::kBurnFailed,
          .severity = Severity::kCritical,
          .stated_cause = cause,
          .host = test.host,
          .subject = cause,
          .symptom = StoredWords{.message = std::move(message), .action = action}};
}

void ApplyRule(const Rule& rule, const BurnTest& test, BurnVerdict& verdict) {
  std::vector<std::string> failed;
  std::vector<std::string> untested;
  for (const BurnGpu& gpu : test.gpus) {
    const Fault fault = rule.apply(gpu, test);
    if (!fault) untested.push_back(gpu.gpu.Label());
    if (!fault || fault->empty()) continue;
    failed.push_back(gpu.gpu.Label());
    verdict.findings.push_back(Failure(test, rule.cause, fmt::format("{} {}.", gpu.gpu.Label(), *fault), rule.action));
    verdict.findings.back().gpu = gpu.gpu;
  }
  if (!failed.empty()) {
    verdict.checks.push_back({rule.cause, CheckStatus::kFound, ListSome(failed)});
  } else if (!untested.empty()) {
    verdict.checks.push_back(
        {rule.cause, CheckStatus::kNotChecked, fmt::format("{} ({})", rule.lacking, ListSome(untested))});
  } else {
    verdict.checks.push_back({rule.cause, CheckStatus::kPassed, Count(test.gpus.size(), "GPU")});
  }
}

void CheckNode(Finding failure, bool failed, BurnVerdict& verdict) {
  verdict.checks.push_back({failure.stated_cause, failed ? CheckStatus::kFound : CheckStatus::kPassed,
                            std::get<StoredWords>(failure.symptom).message});
  if (failed) verdict.findings.push_back(std::move(failure));
}

void CheckCount(const BurnTest& test, BurnVerdict& verdict) {
  if (!test.expected_gpus) {
    verdict.checks.push_back(
        {"missing_gpus", CheckStatus::kNotChecked, "neither --expect-gpus nor --baseline was given"});
    return;
  }
  CheckNode(Failure(test, "missing_gpus",
                    fmt::format("The driver sees {} of the {} expected.", Count(test.gpus.size(), "GPU"),
                                *test.expected_gpus),
                    "Compare with lspci -d 10de:, and look for NVRM messages in the kernel log."),
            test.gpus.size() < *test.expected_gpus, verdict);
}

void CheckBaseline(const BurnTest& test, BurnVerdict& verdict) {
  const auto tflops = test.TflopsPerGpu();
  if (!test.baseline_tflops || !tflops) {
    verdict.checks.push_back(
        {"behind_baseline", CheckStatus::kNotChecked,
         test.baseline_tflops ? "no rate was measured" : "without --baseline, a node whose GPUs are all slow passes"});
    return;
  }
  const double share = *tflops / *test.baseline_tflops;
  CheckNode(Failure(test, "behind_baseline",
                    fmt::format("The node ran at {:.0f}% of the baseline: {:.4g} against {:.4g} TFLOP/s per GPU.",
                                100 * share, *tflops, *test.baseline_tflops),
                    "Compare the two recordings' cooling, power limits and drivers with gputriage compare."),
            1 - share > kBurnShortfall, verdict);
}

}  // namespace

std::optional<double> BurnGpu::GflopsPerWatt() const {
  if (!tflops || !mean_power_w || *mean_power_w <= 0) return std::nullopt;
  return 1000 * *tflops / *mean_power_w;
}

std::optional<double> BurnTest::TflopsPerGpu() const {
  double sum = 0;
  int count = 0;
  for (const BurnGpu& gpu : gpus) {
    sum += gpu.tflops.value_or(0);
    count += gpu.tflops ? 1 : 0;
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

std::string_view Name(BurnOutcome outcome) {
  if (outcome == BurnOutcome::kIncomplete) return "incomplete";
  return outcome == BurnOutcome::kPassed ? "passed" : "failed";
}

BurnVerdict JudgeBurn(const BurnTest& test) {
  BurnVerdict verdict;
  if (!test.gpus.empty()) {
    for (const Rule& rule : kRules) ApplyRule(rule, test, verdict);
  }
  if (!test.unplaced_xids.empty()) {
    CheckNode(Failure(test, "node_xid",
                      fmt::format("The driver raised Xid {} without naming a GPU.", test.unplaced_xids.front()),
                      "Run gputriage faults on the kernel log."),
              true, verdict);
  }
  CheckCount(test, verdict);
  CheckBaseline(test, verdict);
  verdict.checks.push_back({"interconnect", CheckStatus::kNotChecked,
                            "the network is not tested; give nccl-tests' output to gputriage diagnose"});
  const bool all_measured =
      !test.gpus.empty() && std::ranges::all_of(test.gpus, [](const BurnGpu& gpu) { return gpu.tflops.has_value(); });
  if (!verdict.findings.empty()) {
    verdict.outcome = BurnOutcome::kFailed;
  } else if (test.completed && all_measured) {
    verdict.outcome = BurnOutcome::kPassed;
  }
  return verdict;
}

}  // namespace gputriage::telemetry
