#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "base/time.h"

namespace gputriage {

// For a node rather than a GPU, kTempC is the inlet temperature, and kPowerW and kEnergyJ cover the whole machine.
enum class Metric : std::uint8_t {
  kTempC,
  kPowerW,
  kUtilPct,
  kSmClockMhz,
  kMemTempC,
  kMemUtilPct,
  kMemUsedMib,
  kMemTotalMib,
  kMemClockMhz,
  kMaxSmClockMhz,
  kPowerLimitW,
  kTempMarginC,    // T.Limit: degrees left, which falls as the chip heats
  kSlowdownTempC,  // the threshold, where the source gives it as a temperature
  kFanPct,
  kSmActivePct,
  kTensorActivePct,
  kDramActivePct,
  kMemSlowdownTempC,
  kXid,  // the code of the latest error, or 0
  // Health: the readings that are judged by themselves.
  kEccCorrected,  // since the last reset
  kEccUncorrected,
  kUncorrectedRemaps,
  kRetiredPages,
  kRepairPending,
  kRemapFailed,
  kBeyondRepair,
  kRecoveryAction,  // the values of Xid 154
  kErrorState,
  kPcieReplays,
  kPcieGeneration,
  kPcieMaxGeneration,
  kPcieWidth,
  kPcieMaxWidth,
  kNvlinkReplays,
  kNvlinkRecoveries,
  kNvlinkCrcErrors,
  kNvlinksDown,
  // The rest are counters, which only grow until they are reset.
  kEnergyJ,
  kPowerCapS,
  kSwThermalS,  // also DCGM's thermal violation time
  kHwThermalS,
  kPowerBrakeS,
};
inline constexpr std::size_t kMetricCount = static_cast<std::size_t>(Metric::kPowerBrakeS) + 1;

// A Bit for each of some metrics.
using MetricSet = std::uint64_t;

constexpr std::size_t Index(Metric metric) { return static_cast<std::size_t>(metric); }
constexpr MetricSet Bit(Metric metric) { return MetricSet{1} << Index(metric); }
constexpr bool IsHealth(Metric metric) { return metric > Metric::kXid && metric < Metric::kEnergyJ; }
constexpr bool IsCounter(Metric metric) { return metric >= Metric::kEnergyJ; }

// What a MIG slice has of its own, and what a pod on a shared card has. Their other readings repeat the card's.
inline constexpr MetricSet kPodMetrics = Bit(Metric::kUtilPct) | Bit(Metric::kMemUsedMib);
inline constexpr MetricSet kSliceMetrics = kPodMetrics | Bit(Metric::kMemUtilPct) | Bit(Metric::kMemTotalMib) |
                                           Bit(Metric::kSmActivePct) | Bit(Metric::kTensorActivePct) |
                                           Bit(Metric::kDramActivePct);

// NVML's clock event reasons.
namespace reason {
inline constexpr std::uint16_t kIdle = 0x1;
inline constexpr std::uint16_t kApplicationClocks = 0x2;
inline constexpr std::uint16_t kPowerCap = 0x4;
inline constexpr std::uint16_t kHwSlowdown = 0x8;
inline constexpr std::uint16_t kSyncBoost = 0x10;
inline constexpr std::uint16_t kSwThermal = 0x20;
inline constexpr std::uint16_t kHwThermal = 0x40;
inline constexpr std::uint16_t kPowerBrake = 0x80;
inline constexpr std::uint16_t kDisplayClocks = 0x100;
inline constexpr std::size_t kCount = 9;
inline constexpr std::uint16_t kAll = 0x1ff;
inline constexpr std::uint16_t kThermal = kSwThermal | kHwThermal;
}  // namespace reason

// Hardware slowdown is also raised by heat, and is then a thermal problem.
constexpr bool IsHardwareThrottled(std::uint32_t reasons) {
  const bool by_heat = (reasons & reason::kThermal) != 0;
  return (reasons & reason::kPowerBrake) != 0 || ((reasons & reason::kHwSlowdown) != 0 && !by_heat);
}

enum class TimeKind : std::uint8_t {
  kNone,     // no time: each sample of a device is its next round
  kRound,    // no time, but `time` numbers the rounds, for sources that give a device several samples in one
  kElapsed,  // nanoseconds since an unknown start
  kLocal,    // a clock reading without a zone
  kUtc,
};

// Handed out by a SampleSink.
using DeviceId = std::uint32_t;
using HolderId = std::uint32_t;  // 0 for nobody

// Which of a card's rows a sample is, where an exporter gives one for each holder or MIG slice.
struct CardRow {
  static constexpr int kWholeCard = 28;  // cards have 4 or 7 compute slices

  HolderId holder = 0;
  std::uint16_t slice = 0;  // tells a card's slices apart; 0 for the whole card
  std::uint8_t size = 0;    // of a slice, out of kWholeCard; 0 where unknown
  bool is_pod = false;

  MetricSet OwnMetrics() const { return slice != 0 ? kSliceMetrics : is_pod ? kPodMetrics : 0; }
};

// Some readings of one device at one time. Samples of one device at the same time are combined by a SampleBlend.
struct Sample {
  TimeNs time = 0;
  DeviceId device = 0;
  std::uint16_t reasons = 0;        // those that are active
  std::uint16_t reasons_known = 0;  // those that the source reports at all
  TimeKind time_kind = TimeKind::kNone;
  CardRow row;
  MetricSet present = 0;                    // a Bit for each metric in `values`
  std::array<double, kMetricCount> values;  // left unset where not present: clearing it costs a tenth of the parse

  bool HasReadings() const { return present != 0 || reasons_known != 0; }
  bool Has(Metric metric) const { return (present & Bit(metric)) != 0; }
  double Get(Metric metric) const { return values[Index(metric)]; }
  void Set(Metric metric, double value) {
    values[Index(metric)] = value;
    present |= Bit(metric);
  }
};

}  // namespace gputriage
