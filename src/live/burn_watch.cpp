#include "live/burn_watch.h"

#include <fmt/core.h>

#include <algorithm>

#include "stats/descriptive.h"
#include "telemetry/device_accumulator.h"

namespace gputriage::live {
namespace {

using devices::GpuHealth;

void AddReason(const Sample& before, const Sample& now, std::uint16_t bits, bool active,
               std::optional<double>& total_s) {
  if ((now.reasons_known & bits) == 0) return;
  total_s = total_s.value_or(0) + (active ? ToSeconds(now.time - before.time) : 0);
}

void AddCounters(const Sample& before, const Sample& now, std::initializer_list<Metric> counters,
                 std::optional<double>& total_s) {
  std::optional<double> most_s;
  for (const Metric counter : counters) {
    if (before.Has(counter) && now.Has(counter))
      most_s = std::max(most_s.value_or(0), now.Get(counter) - before.Get(counter));
  }
  if (most_s) total_s = total_s.value_or(0) + *most_s;
}

// Many platforms give a card fewer lanes than it has, so its width is held to the baseline's, or else its peers'.
std::optional<std::string> PcieFault(const GpuHealth& health, const telemetry::BurnGpu& gpu,
                                     const telemetry::BurnTest& test) {
  std::vector<double> widths;
  for (const telemetry::BurnGpu& peer : test.gpus) {
    if (peer.pcie_width && peer.gpu.model == gpu.gpu.model) widths.push_back(*peer.pcie_width);
  }
  const double usual = test.baseline_gpu.pcie_width.value_or(widths.empty() ? 0 : stats::HighMedian(widths));
  if (gpu.pcie_width && *gpu.pcie_width < usual)
    return fmt::format("has a PCIe link of x{} instead of x{}", *gpu.pcie_width, usual);
  if (health.pcie_generation && health.pcie_generation < health.pcie_max_generation) {
    return fmt::format("ran PCIe generation {} instead of {} under load", *health.pcie_generation,
                       health.pcie_max_generation.value_or(0));
  }
  const bool is_wide =
      health.pcie_width && (test.baseline_gpu.pcie_width || health.pcie_width == health.pcie_max_width);
  if (is_wide && health.pcie_generation && health.pcie_max_generation) return "";
  return std::nullopt;
}

// Many boards leave links unused, so an inactive link is a fault only if it was up before, or is up on most peers or in
// the baseline.
std::optional<std::string> NvLinkFault(const RecordingResult& recording, const telemetry::BurnTest& test,
                                       std::size_t gpu) {
  const GpuHealth& end = recording.health_at_end[gpu];
  if (!end.nvlinks_active) return std::nullopt;
  std::vector<double> usual;
  for (std::size_t peer = 0; peer < test.gpus.size(); ++peer) {
    const auto& active = recording.health_at_start[peer].nvlinks_active;
    if (active && test.gpus[peer].gpu.model == test.gpus[gpu].gpu.model) usual.push_back(*active);
  }
  const unsigned expected =
      std::max({usual.empty() ? 0 : static_cast<unsigned>(stats::HighMedian(usual)),
                recording.health_at_start[gpu].nvlinks_active.value_or(0), test.baseline_nvlinks});
  if (*end.nvlinks_active < expected)
    return fmt::format("has {} NVLinks up instead of {}", *end.nvlinks_active, expected);
  if (*end.nvlinks_active > 0 && end.nvlinks_active == end.nvlinks) return "";
  return std::nullopt;
}

void AddXid(std::uint64_t code, std::vector<int>& codes) {
  if (std::ranges::count(codes, static_cast<int>(code)) == 0) codes.push_back(static_cast<int>(code));
}

bool DiedOfOwnFault(const telemetry::BurnGpu& gpu) {
  // Xids 45 and 154 only follow another error: the clean-up, and the recovery that is now needed.
  const auto is_cause = [](int code) { return code != 45 && code != 154; };
  const bool raised_xid = gpu.new_xids && std::ranges::any_of(*gpu.new_xids, is_cause);
  return gpu.death == kLostByDriver || (!gpu.death.empty() && (raised_xid || gpu.uncorrectable_ecc > 0U));
}

}  // namespace

void BurnWatch::Add(std::size_t gpu, const devices::GpuReading& reading) {
  const std::lock_guard lock(mutex_);
  Totals& totals = totals_[gpu];
  const Sample& now = reading.sample;
  totals.lost |= reading.lost;
  if (now.Has(Metric::kTempC)) totals.max_temp_c = std::max(totals.max_temp_c, std::optional(now.Get(Metric::kTempC)));
  for (const auto& [metric, mean] :
       {std::pair(Metric::kTempC, &totals.temp_c), std::pair(Metric::kPowerW, &totals.power_w)}) {
    if (measuring_ && now.Has(metric)) *mean = {mean->sum + now.Get(metric), mean->count + 1};
  }
  if (totals.last) {
    namespace reason = reason;
    AddReason(*totals.last, now, reason::kThermal, (now.reasons & reason::kThermal) != 0, totals.thermal.by_reason_s);
    AddReason(*totals.last, now, reason::kPowerBrake | reason::kHwSlowdown, IsHardwareThrottled(now.reasons),
              totals.hardware.by_reason_s);
    AddCounters(*totals.last, now, {Metric::kSwThermalS, Metric::kHwThermalS}, totals.thermal.by_counter_s);
    AddCounters(*totals.last, now, {Metric::kPowerBrakeS}, totals.hardware.by_counter_s);
  }
  totals.last = now;
}

void BurnWatch::Measure(bool on) {
  const std::lock_guard lock(mutex_);
  measuring_ = on;
}

bool BurnWatch::Lost(std::size_t gpu) const {
  const std::lock_guard lock(mutex_);
  return totals_[gpu].lost;
}

bool BurnWatch::Reached(std::size_t gpu, double temp_c) const {
  const std::lock_guard lock(mutex_);
  return totals_[gpu].max_temp_c >= temp_c;
}

void BurnWatch::Describe(std::size_t gpu, telemetry::BurnGpu& seen) const {
  const std::lock_guard lock(mutex_);
  const Totals& totals = totals_[gpu];
  const auto value = [](const Mean& mean) {
    return mean.count > 0 ? std::optional(mean.sum / mean.count) : std::nullopt;
  };
  if (totals.lost) seen.death = kLostByDriver;
  seen.max_temp_c = totals.max_temp_c;
  seen.mean_temp_c = value(totals.temp_c);
  seen.mean_power_w = value(totals.power_w);
  seen.thermal_throttle_s = std::max(totals.thermal.by_reason_s, totals.thermal.by_counter_s);
  seen.hardware_slowdown_s = std::max(totals.hardware.by_reason_s, totals.hardware.by_counter_s);
}

void AddHealth(const RecordingResult& recording, const std::vector<std::optional<GpuHealth>>& under_load,
               telemetry::BurnTest& test) {
  for (const devices::XidEvent& xid : recording.xids) {
    if (!xid.gpu) {
      AddXid(xid.code, test.unplaced_xids);
      continue;
    }
    auto& codes = test.gpus[*xid.gpu].new_xids;
    AddXid(xid.code, codes ? *codes : codes.emplace());
  }
  for (std::size_t at = 0; at < under_load.size(); ++at) {
    if (const auto& loaded = under_load[at]) test.gpus[at].pcie_width = loaded->pcie_width;
  }
  for (std::size_t at = 0; at < recording.health_at_end.size(); ++at) {
    const GpuHealth& end = recording.health_at_end[at];
    telemetry::BurnGpu& gpu = test.gpus[at];
    if (end.lost) gpu.death = kLostByDriver;
    gpu.uncorrectable_ecc = end.ecc_uncorrected;
    gpu.remap_pending = end.remap_pending;
    gpu.remap_failed = end.remap_failed;
    gpu.nvlink_fault = NvLinkFault(recording, test, at);
    if (const auto& loaded = under_load[at]) gpu.pcie_fault = PcieFault(*loaded, gpu, test);
  }
}

void ExcuseBystanders(telemetry::BurnTest& test) {
  const auto culprit = std::ranges::find_if(test.gpus, DiedOfOwnFault);
  if (culprit == test.gpus.end()) return;
  for (telemetry::BurnGpu& gpu : test.gpus) {
    if (gpu.death.empty() || DiedOfOwnFault(gpu)) continue;
    gpu.left_out = fmt::format("the fault of {} may be what stopped it ({})", culprit->gpu.Label(), gpu.death);
    gpu.death.clear();
    gpu.new_xids.reset();
  }
}

}  // namespace gputriage::live
