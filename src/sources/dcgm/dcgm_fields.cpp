#include "sources/dcgm/dcgm_fields.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.h"

namespace gputriage::sources {
namespace {

using enum Metric;
using enum DcgmField::Role;

constexpr std::string_view kPrefix = "dcgm_fi_";
constexpr std::string_view kUtilRatio = "DEV_GPU_UTIL_RATIO";

// A row without a short name is mostly a later name of the row above it.
constexpr auto kFields = std::to_array<DcgmField>({
    {"DEV_GPU_TEMP", "TMPTR", kTempC, "C"},
    {"DEV_GPU_TEMP_CELSIUS", "", kTempC, "C"},
    {"DEV_MEMORY_TEMP", "MMTMP", kMemTempC, "C"},
    {"DEV_MEMORY_TEMP_CELSIUS", "", kMemTempC, "C"},
    {"DEV_GPU_TEMP_LIMIT", "GTLIMIT", kTempMarginC, "C"},
    {"DEV_GPU_TEMP_MARGIN_CELSIUS", "", kTempMarginC, "C"},
    {"DEV_GPU_MAX_OP_TEMP", "GGMOT", kSlowdownTempC, "C"},
    {"DEV_GPU_MAX_OP_TEMP_CELSIUS", "", kSlowdownTempC, "C"},
    {"DEV_SLOWDOWN_TEMP", "SDTMP", kSlowdownTempC, "C", 1, kFallback},
    {"DEV_GPU_TEMP_SLOWDOWN_CELSIUS", "", kSlowdownTempC, "C", 1, kFallback},
    {"DEV_POWER_USAGE", "POWER", kPowerW, "W"},
    {"DEV_BOARD_POWER_WATTS", "", kPowerW, "W"},
    {"DEV_POWER_USAGE_INSTANT", "POWINST", kPowerW, "W", 1, kFallback},
    {"DEV_BOARD_POWER_RAW_WATTS", "", kPowerW, "W", 1, kFallback},
    {"DEV_ENFORCED_POWER_LIMIT", "EPLMT", kPowerLimitW, "W"},
    {"DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS", "", kPowerLimitW, "W"},
    {"DEV_POWER_MGMT_LIMIT", "PMLMT", kPowerLimitW, "W", 1, kFallback},
    {"DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS", "", kPowerLimitW, "W", 1, kFallback},
    {"DEV_TOTAL_ENERGY_CONSUMPTION", "TOTEC", kEnergyJ, "mJ", 1e-3},
    {"DEV_GPU_ENERGY_JOULES_TOTAL", "", kEnergyJ, "J"},
    {"DEV_GPU_UTIL", "GPUTL", kUtilPct, "%"},
    {kUtilRatio, "", kUtilPct, "", 100},
    {"PROF_GR_ENGINE_ACTIVE", "GRACT", kUtilPct, "", 100, kFallback},
    {"PROF_GR_ENGINE_UTIL_RATIO", "", kUtilPct, "", 100, kFallback},
    {"DEV_MEM_COPY_UTIL", "MCUTL", kMemUtilPct, "%"},
    {"DEV_MEMORY_UTIL_RATIO", "", kMemUtilPct, "", 100},
    {"DEV_FB_USED", "FBUSD", kMemUsedMib, "MiB"},
    {"DEV_FB_USED_BYTES", "", kMemUsedMib, "B", 0x1p-20},
    {"DEV_FB_TOTAL", "FBTTL", kMemTotalMib, "MiB"},
    {"DEV_FB_CAPACITY_BYTES", "", kMemTotalMib, "B", 0x1p-20},
    {"DEV_SM_CLOCK", "SMCLK", kSmClockMhz, "MHz"},
    {"DEV_SM_CLOCK_HERTZ", "", kSmClockMhz, "Hz", 1e-6},
    {"DEV_MEM_CLOCK", "MMCLK", kMemClockMhz, "MHz"},
    {"DEV_MEMORY_CLOCK_HERTZ", "", kMemClockMhz, "Hz", 1e-6},
    {"DEV_MAX_SM_CLOCK", "SMMAX", kMaxSmClockMhz, "MHz"},
    {"DEV_SM_MAX_CLOCK_HERTZ", "", kMaxSmClockMhz, "Hz", 1e-6},
    {"DEV_FAN_SPEED", "FANSP", kFanPct, "%"},
    {"DEV_FAN_SPEED_RATIO", "", kFanPct, "", 100},
    {"DEV_CLOCK_THROTTLE_REASONS", "DVCCTR", kTempC, "", 1, kReasons},
    {"DEV_CLOCKS_EVENT_REASONS", "", kTempC, "", 1, kReasons},
    {"DEV_POWER_VIOLATION", "PVIOL", kPowerCapS, "ns", 1e-9},
    {"DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL", "", kPowerCapS, "s"},
    {"DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP_NS", "", kPowerCapS, "ns", 1e-9, kFallback},
    {"DEV_THERMAL_VIOLATION", "TVIOL", kSwThermalS, "ns", 1e-9},
    {"DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL", "", kSwThermalS, "s"},
    {"DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN_NS", "", kSwThermalS, "ns", 1e-9, kFallback},
    {"DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN_NS", "", kHwThermalS, "ns", 1e-9},
    {"DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN_NS", "", kPowerBrakeS, "ns", 1e-9},
});

// The exporter's names of version 1, which it still offers.
constexpr auto kFirstNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"dcgm_gpu_temp", "DEV_GPU_TEMP"},
    {"dcgm_memory_temp", "DEV_MEMORY_TEMP"},
    {"dcgm_power_usage", "DEV_POWER_USAGE"},
    {"dcgm_total_energy_consumption", "DEV_TOTAL_ENERGY_CONSUMPTION"},
    {"dcgm_gpu_utilization", "DEV_GPU_UTIL"},
    {"dcgm_mem_copy_utilization", "DEV_MEM_COPY_UTIL"},
    {"dcgm_fb_used", "DEV_FB_USED"},
    {"dcgm_sm_clock", "DEV_SM_CLOCK"},
    {"dcgm_memory_clock", "DEV_MEM_CLOCK"},
    {"dcgm_power_violation", "DEV_POWER_VIOLATION"},
    {"dcgm_thermal_violation", "DEV_THERMAL_VIOLATION"},
});

constexpr double kInt32Blank = 0x7ffffff0;
constexpr double kDoubleBlank = 0x1p47;
constexpr double kBlankCodes = 16;
// A little under the 64-bit blank, which exports round to 9.22E+18.
constexpr double kInt64Blank = 9e18;

const DcgmField* Find(std::string_view DcgmField::*key, std::string_view wanted) {
  const auto* found = std::ranges::find_if(kFields, [&](const DcgmField& field) {
    return (field.*key).size() == wanted.size() && (field.*key == wanted || EqualsIgnoreCase(field.*key, wanted));
  });
  return wanted.empty() || found == kFields.end() ? nullptr : found;
}

bool HasPrefix(std::string_view name) { return EqualsIgnoreCase(name.substr(0, kPrefix.size()), kPrefix); }

}  // namespace

bool DcgmField::DiffersBySlice() const {
  return metric == kUtilPct || metric == kMemUtilPct || metric == kMemUsedMib || metric == kMemTotalMib;
}

bool DcgmField::IsReading(double value) const {
  if (!std::isfinite(value)) return false;
  if (role == kReasons) return value >= 0 && value < kInt32Blank && value == std::floor(value);
  if (metric == kSlowdownTempC && value <= 0) return false;  // an offset from T.Limit
  if (!IsCounter(metric) && unit != "Hz" && unit != "B") return value < kInt32Blank;
  // Counters, hertz and bytes go past the smaller blanks, so only their own codes are refused.
  const auto is_code = [value](double blank) { return value >= blank && value < blank + kBlankCodes; };
  return value < kInt64Blank && !is_code(kInt32Blank) && !is_code(kDoubleBlank);
}

void DcgmField::Store(double value, Sample& sample) const {
  if (!IsReading(value)) return;
  if (role == kReasons) {
    sample.reasons = static_cast<std::uint16_t>(static_cast<std::uint32_t>(value) & reason::kAll);
    sample.reasons_known = reason::kAll;
  } else if (value > 1 && name == kUtilRatio) {
    sample.Set(metric, value);  // DCGM first gave this name to the percentage
  } else {
    sample.Set(metric, value * scale);
  }
}

const DcgmField* FindDcgmField(std::string_view name) {
  if (HasPrefix(name)) return Find(&DcgmField::name, name.substr(kPrefix.size()));
  for (const auto& [first_name, field] : kFirstNames) {
    if (name == first_name) return Find(&DcgmField::name, field);
  }
  return nullptr;
}

const DcgmField* FindDcgmShortName(std::string_view short_name) { return Find(&DcgmField::short_name, short_name); }

bool IsDcgmName(std::string_view name) { return HasPrefix(name) || FindDcgmField(name) != nullptr; }

bool MentionsDcgm(std::string_view text) {
  return Contains(ToLower(text), kPrefix) ||
         std::ranges::any_of(kFirstNames, [&](const auto& names) { return Contains(text, names.first); });
}

}  // namespace gputriage::sources
