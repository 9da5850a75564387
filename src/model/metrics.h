#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "model/sample.h"

// The one table of metrics. A new metric takes an enumerator of Metric and a row here.

namespace gputriage {

enum class Dimension { kTemperature, kTempDifference, kPower, kPercent, kFrequency, kMemory, kEnergy, kTime, kNumber };

enum class MetricKind {
  kGauge,
  kCode,     // a name, a flag or a count of errors, so that a mean of it is meaningless
  kCounter,  // only grows, until it is reset
};

// Each is a list, separated by blanks, with the best name first.
struct NvidiaSmiNames {
  std::string_view query;  // --query-gpu
  // Of -q and -q -x. They are whole, since the memory and the module have readings of the same names. A+B is a sum.
  std::string_view paths;
  std::string_view dmon;
  double scale = 1;  // to the metric's unit
};

struct DcgmName {
  std::string_view name;  // without "DCGM_FI_"
  std::string_view unit;  // DCGM's own
  std::string_view dmon;
  std::string_view exporter_v1;
  bool is_fallback = false;  // read only where the source has none of the metric's other names
};

struct MetricInfo {
  Metric metric;
  std::string_view name;       // in the tidy CSV; it ends in the unit
  std::string_view node_name;  // the same for a node; empty where a node has no such metric
  Dimension dimension;
  MetricKind kind = MetricKind::kGauge;
  // Readings outside this range are sentinels, or in another unit.
  double lowest = 0;
  double highest = 0;
  std::string_view home_made;  // what people call such a column, without its unit; best first
  NvidiaSmiNames nvidia_smi;
  std::array<DcgmName, 4> dcgm;  // the names that end in a unit came with dcgm-exporter 4.9
};

inline constexpr double kHighestNodePowerW = 1e6;

// clang-format off
inline constexpr std::array<MetricInfo, kMetricCount> kMetricInfo = {{
    {.metric = Metric::kTempC, .name = "temp_c", .node_name = "inlet_temp_c", .dimension = Dimension::kTemperature,
     .lowest = -40, .highest = 150,
     .home_made = "temp core_temp temp_core die_temp gtemp temp_junction junction_temp hotspot_temp temp_hotspot "
                  "temp_edge edge_temp",
     .nvidia_smi = {"temperature.gpu", "temperature/gpu_temp temperature/gpu_current_temp", "gtemp temp"},
     .dcgm = {{{"DEV_GPU_TEMP", "C", "TMPTR", "dcgm_gpu_temp"}, {"DEV_GPU_TEMP_CELSIUS", "C"}}}},
    {.metric = Metric::kPowerW, .name = "power_w", .node_name = "node_power_w", .dimension = Dimension::kPower,
     .highest = 5000,
     .home_made = "power power_draw power_usage power_use power_consumption power_consumed board_power socket_power "
                  "watts avg_power power_avg power_draw_avg power_instant instant_power power_draw_instant",
     .nvidia_smi = {"power.draw power.draw.average power.draw.instant",
                    "gpu_power_readings/average_power_draw gpu_power_readings/power_draw "
                    "gpu_power_readings/instant_power_draw gpu_power_readings/instantaneous_power_draw "
                    "power_readings/power_draw", "pwr"},
     .dcgm = {{{"DEV_POWER_USAGE", "W", "POWER", "dcgm_power_usage"}, {"DEV_BOARD_POWER_WATTS", "W"},
               {"DEV_POWER_USAGE_INSTANT", "W", "POWINST", "", true}, {"DEV_BOARD_POWER_RAW_WATTS", "W", "", "", true}}}},
    {.metric = Metric::kUtilPct, .name = "util_pct", .dimension = Dimension::kPercent, .highest = 100,
     .home_made = "util sm_util util_sm compute_util core_util load usage use busy",
     .nvidia_smi = {"utilization.gpu", "utilization/gpu_util utilization/gpu", "sm"},
     .dcgm = {{{"DEV_GPU_UTIL", "%", "GPUTL", "dcgm_gpu_utilization"}, {"DEV_GPU_UTIL_RATIO", "ratio"},
               {"PROF_GR_ENGINE_ACTIVE", "ratio", "GRACT", "", true},
               {"PROF_GR_ENGINE_UTIL_RATIO", "ratio", "", "", true}}}},
    {.metric = Metric::kSmClockMhz, .name = "sm_clock_mhz", .dimension = Dimension::kFrequency, .highest = 10000,
     .home_made = "sm_clock clock_sm clock graphics_clock clock_graphics gr_clock clock_gr core_clock gfx_clock sclk pclk",
     .nvidia_smi = {"clocks.current.sm clocks.sm clocks.current.graphics clocks.gr", "clocks/sm_clock clocks/sm", "pclk"},
     .dcgm = {{{"DEV_SM_CLOCK", "MHz", "SMCLK", "dcgm_sm_clock"}, {"DEV_SM_CLOCK_HERTZ", "Hz"}}}},
    {.metric = Metric::kMemTempC, .name = "mem_temp_c", .dimension = Dimension::kTemperature,
     .lowest = 1, .highest = 150,  // DCGM gives 0 for a GPU without the sensor
     .home_made = "mem_temp temp_mem hbm_temp mtemp",
     .nvidia_smi = {"temperature.memory", "temperature/memory_temp temperature/memory_current_temp", "mtemp"},
     .dcgm = {{{"DEV_MEMORY_TEMP", "C", "MMTMP", "dcgm_memory_temp"}, {"DEV_MEMORY_TEMP_CELSIUS", "C"}}}},
    {.metric = Metric::kMemUtilPct, .name = "mem_util_pct", .dimension = Dimension::kPercent, .highest = 100,
     .home_made = "mem_util util_mem",
     .nvidia_smi = {"utilization.memory", "utilization/memory_util utilization/memory", "mem"},
     .dcgm = {{{"DEV_MEM_COPY_UTIL", "%", "MCUTL", "dcgm_mem_copy_utilization"}, {"DEV_MEMORY_UTIL_RATIO", "ratio"}}}},
    {.metric = Metric::kMemUsedMib, .name = "mem_used_mib", .dimension = Dimension::kMemory, .highest = 1e7,
     .home_made = "mem_used used_mem fb_used mem_usage",
     .nvidia_smi = {"memory.used", "fb_memory_usage/used", "fb"},
     .dcgm = {{{"DEV_FB_USED", "MiB", "FBUSD", "dcgm_fb_used"}, {"DEV_FB_USED_BYTES", "B"}}}},
    {.metric = Metric::kMemTotalMib, .name = "mem_total_mib", .dimension = Dimension::kMemory,
     .lowest = 1, .highest = 1e7,
     .home_made = "mem_total total_mem fb_total",
     .nvidia_smi = {"memory.total", "fb_memory_usage/total"},
     .dcgm = {{{"DEV_FB_TOTAL", "MiB", "FBTTL"}, {"DEV_FB_CAPACITY_BYTES", "B"}}}},
    {.metric = Metric::kMemClockMhz, .name = "mem_clock_mhz", .dimension = Dimension::kFrequency, .highest = 50000,
     .home_made = "mem_clock clock_mem mclk",
     .nvidia_smi = {"clocks.current.memory clocks.mem", "clocks/mem_clock clocks/memory", "mclk"},
     .dcgm = {{{"DEV_MEM_CLOCK", "MHz", "MMCLK", "dcgm_memory_clock"}, {"DEV_MEMORY_CLOCK_HERTZ", "Hz"}}}},
    {.metric = Metric::kMaxSmClockMhz, .name = "max_sm_clock_mhz", .dimension = Dimension::kFrequency,
     .lowest = 1, .highest = 10000,
     .home_made = "max_sm_clock sm_clock_max clock_max_sm max_clock",
     .nvidia_smi = {"clocks.max.sm clocks.max.graphics clocks.max.gr", "max_clocks/sm_clock max_clocks/sm"},
     .dcgm = {{{"DEV_MAX_SM_CLOCK", "MHz", "SMMAX"}, {"DEV_SM_MAX_CLOCK_HERTZ", "Hz"}}}},
    {.metric = Metric::kPowerLimitW, .name = "power_limit_w", .dimension = Dimension::kPower,
     .lowest = 1, .highest = 5000,
     .home_made = "enforced_power_limit power_limit power_cap",
     .nvidia_smi = {"enforced.power.limit power.limit",
                    "gpu_power_readings/current_power_limit power_readings/enforced_power_limit "
                    "power_readings/power_limit"},
     .dcgm = {{{"DEV_ENFORCED_POWER_LIMIT", "W", "EPLMT"}, {"DEV_BOARD_POWER_LIMIT_ENFORCED_WATTS", "W"},
               {"DEV_POWER_MGMT_LIMIT", "W", "PMLMT", "", true},
               {"DEV_BOARD_POWER_LIMIT_REQUESTED_WATTS", "W", "", "", true}}}},
    {.metric = Metric::kTempMarginC, .name = "temp_margin_c", .dimension = Dimension::kTempDifference,
     .lowest = -100, .highest = 150,
     .home_made = "temp_margin tlimit temp_tlimit t_limit thermal_margin",
     .nvidia_smi = {"temperature.gpu.tlimit", "temperature/gpu_temp_tlimit temperature/gpu_t_limit_temp"},
     .dcgm = {{{"DEV_GPU_TEMP_LIMIT", "C", "GTLIMIT"}, {"DEV_GPU_TEMP_MARGIN_CELSIUS", "C"}}}},
    // The highest operating temperature comes first: the driver acts there, before the hardware does.
    {.metric = Metric::kSlowdownTempC, .name = "slowdown_temp_c", .dimension = Dimension::kTemperature,
     .lowest = 40, .highest = 150,
     .home_made = "slowdown_temp temp_slowdown",
     .nvidia_smi = {"", "temperature/gpu_temp_max_gpu_threshold temperature/gpu_temp_slow_threshold "
                        "temperature/gpu_max_operating_temp temperature/gpu_slowdown_temp"},
     .dcgm = {{{"DEV_GPU_MAX_OP_TEMP", "C", "GGMOT"}, {"DEV_GPU_MAX_OP_TEMP_CELSIUS", "C"},
               {"DEV_SLOWDOWN_TEMP", "C", "SDTMP", "", true}, {"DEV_GPU_TEMP_SLOWDOWN_CELSIUS", "C", "", "", true}}}},
    {.metric = Metric::kFanPct, .name = "fan_pct", .dimension = Dimension::kPercent, .highest = 200,
     .home_made = "fan fan_speed",
     .nvidia_smi = {"fan.speed", "fan_speed"},
     .dcgm = {{{"DEV_FAN_SPEED", "%", "FANSP"}, {"DEV_FAN_SPEED_RATIO", "ratio"}}}},
    {.metric = Metric::kSmActivePct, .name = "sm_active_pct", .dimension = Dimension::kPercent, .highest = 100,
     .home_made = "sm_active sm_activity",
     .dcgm = {{{"PROF_SM_ACTIVE", "ratio", "SMACT"}}}},
    {.metric = Metric::kTensorActivePct, .name = "tensor_active_pct", .dimension = Dimension::kPercent, .highest = 100,
     .home_made = "tensor_active tensor_activity",
     .dcgm = {{{"PROF_PIPE_TENSOR_ACTIVE", "ratio", "TENSO"}, {"PROF_TENSOR_UTIL_RATIO", "ratio"}}}},
    {.metric = Metric::kDramActivePct, .name = "dram_active_pct", .dimension = Dimension::kPercent, .highest = 100,
     .home_made = "dram_active dram_activity",
     .dcgm = {{{"PROF_DRAM_ACTIVE", "ratio", "DRAMA"}, {"PROF_DRAM_UTIL_RATIO", "ratio"}}}},
    {.metric = Metric::kMemSlowdownTempC, .name = "mem_slowdown_temp_c", .dimension = Dimension::kTemperature,
     .highest = 150,  // 0 where the GPU gives only margins
     .home_made = "mem_slowdown_temp",
     .nvidia_smi = {"", "temperature/gpu_temp_max_mem_threshold temperature/memory_max_operating_temp"},
     .dcgm = {{{"DEV_MEM_MAX_OP_TEMP", "C"}}}},
    {.metric = Metric::kXid, .name = "xid", .dimension = Dimension::kNumber, .kind = MetricKind::kCode, .highest = 1e4,
     .home_made = "xid last_xid xid_code",
     .dcgm = {{{"DEV_XID_ERRORS", "", "XIDER", "dcgm_xid_errors"}, {"DEV_XID_ERROR"}}}},
    {.metric = Metric::kEccCorrected, .name = "ecc_corrected", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e14, .home_made = "ecc_corrected",
     .nvidia_smi = {"ecc.errors.corrected.volatile.total",
                    "ecc_errors/volatile/sram_correctable+ecc_errors/volatile/dram_correctable "
                    "ecc_errors/volatile/single_bit/total", "sbecc"},
     .dcgm = {{{"DEV_ECC_SBE_VOL_TOTAL"}}}},
    {.metric = Metric::kEccUncorrected, .name = "ecc_uncorrected", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e14, .home_made = "ecc_uncorrected",
     .nvidia_smi = {"ecc.errors.uncorrected.volatile.total",
                    "ecc_errors/volatile/sram_uncorrectable+ecc_errors/volatile/sram_uncorrectable_parity+"
                    "ecc_errors/volatile/sram_uncorrectable_secded+ecc_errors/volatile/sram_uncorrectable_sec_ded+"
                    "ecc_errors/volatile/dram_uncorrectable ecc_errors/volatile/double_bit/total", "dbecc"},
     .dcgm = {{{"DEV_ECC_DBE_VOL_TOTAL"}}}},
    {.metric = Metric::kUncorrectedRemaps, .name = "uncorrected_remaps", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e6, .home_made = "uncorrected_remaps",
     .nvidia_smi = {"remapped_rows.uncorrectable",
                    "remapped_rows/remapped_row_unc remapped_rows/uncorrectable_error"},
     .dcgm = {{{"DEV_UNCORRECTABLE_REMAPPED_ROWS"}, {"DEV_ROW_REMAP_UNCORRECTABLE_TOTAL"}}}},
    {.metric = Metric::kRetiredPages, .name = "retired_pages", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e6, .home_made = "retired_pages",
     .nvidia_smi = {"retired_pages.double_bit.count retired_pages.dbe",
                    "retired_pages/multiple_single_bit_retirement/retired_count+"
                    "retired_pages/double_bit_retirement/retired_count retired_pages/single_bit_ecc+"
                    "retired_pages/double_bit_ecc"},
     .dcgm = {{{"DEV_RETIRED_DBE"}}}},
    {.metric = Metric::kRepairPending, .name = "repair_pending", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e3, .home_made = "repair_pending",
     .nvidia_smi = {"remapped_rows.pending retired_pages.pending",
                    "remapped_rows/remapped_row_pending+remapped_rows/pending+retired_pages/pending_retirement+"
                    "retired_pages/pending_page_blacklist+retired_pages/pending+ecc_errors/channel_repair_pending"},
     .dcgm = {{{"DEV_ROW_REMAP_PENDING"}, {"DEV_RETIRED_PENDING"}}}},
    {.metric = Metric::kRemapFailed, .name = "remap_failed", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1, .home_made = "remap_failed",
     .nvidia_smi = {"remapped_rows.failure",
                    "remapped_rows/remapped_row_failure remapped_rows/remapping_failure_occurred"},
     .dcgm = {{{"DEV_ROW_REMAP_FAILURE"}, {"DEV_ROW_REMAP_FAILED"}}}},
    {.metric = Metric::kBeyondRepair, .name = "beyond_repair", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 2, .home_made = "beyond_repair",
     .nvidia_smi = {"ecc.errors.uncorrected.aggregate.sram.thresholdexceeded",
                    "ecc_errors/aggregate/sram_threshold_exceeded+ecc_errors/unrepairable_memory"}},
    {.metric = Metric::kRecoveryAction, .name = "recovery_action", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 10, .home_made = "recovery_action",
     .nvidia_smi = {"gpu_recovery_action", "gpu_recovery_action gpu_reset_status/reset_required"},
     .dcgm = {{{"DEV_GET_GPU_RECOVERY_ACTION"}}}},
    {.metric = Metric::kErrorState, .name = "error_state", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1, .home_made = "error_state"},
    {.metric = Metric::kPcieReplays, .name = "pcie_replays", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e14, .home_made = "pcie_replays",
     .nvidia_smi = {"", "pci/replay_counter pci/replays_since_reset", "pci"},
     .dcgm = {{{"DEV_PCIE_REPLAY_COUNTER"}, {"DEV_PCIE_REPLAY_TOTAL"}}}},
    {.metric = Metric::kPcieGeneration, .name = "pcie_generation", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 10, .home_made = "pcie_generation",
     .nvidia_smi = {"pcie.link.gen.current pcie.link.gen.gpucurrent",
                    "pci/pci_gpu_link_info/pcie_gen/current_link_gen pci/gpu_link_info/pcie_generation/current"},
     .dcgm = {{{"DEV_PCIE_LINK_GEN"}}}},
    {.metric = Metric::kPcieMaxGeneration, .name = "pcie_max_generation", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 10, .home_made = "pcie_max_generation",
     .nvidia_smi = {"pcie.link.gen.max",
                    "pci/pci_gpu_link_info/pcie_gen/max_link_gen pci/gpu_link_info/pcie_generation/max"},
     .dcgm = {{{"DEV_PCIE_MAX_LINK_GEN"}}}},
    {.metric = Metric::kPcieWidth, .name = "pcie_width", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 64, .home_made = "pcie_width",
     .nvidia_smi = {"pcie.link.width.current",
                    "pci/pci_gpu_link_info/link_widths/current_link_width pci/gpu_link_info/link_width/current"},
     .dcgm = {{{"DEV_PCIE_LINK_WIDTH"}}}},
    {.metric = Metric::kPcieMaxWidth, .name = "pcie_max_width", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 64, .home_made = "pcie_max_width",
     .nvidia_smi = {"pcie.link.width.max",
                    "pci/pci_gpu_link_info/link_widths/max_link_width pci/gpu_link_info/link_width/max"},
     .dcgm = {{{"DEV_PCIE_MAX_LINK_WIDTH"}}}},
    {.metric = Metric::kNvlinkReplays, .name = "nvlink_replays", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e14, .home_made = "nvlink_replays",
     .dcgm = {{{"DEV_NVLINK_REPLAY_ERROR_COUNT_TOTAL"}}}},
    {.metric = Metric::kNvlinkRecoveries, .name = "nvlink_recoveries", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e14, .home_made = "nvlink_recoveries",
     .dcgm = {{{"DEV_NVLINK_RECOVERY_ERROR_COUNT_TOTAL"}}}},
    {.metric = Metric::kNvlinkCrcErrors, .name = "nvlink_crc_errors", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 1e14, .home_made = "nvlink_crc_errors",
     .dcgm = {{{"DEV_NVLINK_CRC_FLIT_ERROR_COUNT_TOTAL"}}}},
    {.metric = Metric::kNvlinksDown, .name = "nvlinks_down", .dimension = Dimension::kNumber, .kind = MetricKind::kCode,
     .highest = 100, .home_made = "nvlinks_down"},
    {.metric = Metric::kEnergyJ, .name = "energy_j", .node_name = "node_energy_j", .dimension = Dimension::kEnergy,
     .kind = MetricKind::kCounter, .highest = 1e14,
     .home_made = "energy total_energy energy_total energy_counter total_energy_consumption energy_consumed",
     .dcgm = {{{"DEV_TOTAL_ENERGY_CONSUMPTION", "mJ", "TOTEC", "dcgm_total_energy_consumption"},
               {"DEV_GPU_ENERGY_JOULES_TOTAL", "J"}}}},
    {.metric = Metric::kPowerCapS, .name = "power_cap_time_s", .dimension = Dimension::kTime,
     .kind = MetricKind::kCounter, .highest = 1e9,
     .home_made = "power_cap_time power_violation",
     .nvidia_smi = {"clocks_event_reasons_counters.sw_power_cap",
                    "clocks_event_reasons_counters/clocks_event_reasons_counters_sw_power_cap", "", 1e-6},
     .dcgm = {{{"DEV_POWER_VIOLATION", "ns", "PVIOL", "dcgm_power_violation"},
               {"DEV_GPU_POWER_THROTTLE_SECONDS_TOTAL", "s"},
               {"DEV_CLOCKS_EVENT_REASON_SW_POWER_CAP_NS", "ns", "", "", true}}}},
    {.metric = Metric::kSwThermalS, .name = "sw_thermal_time_s", .dimension = Dimension::kTime,
     .kind = MetricKind::kCounter, .highest = 1e9,
     .home_made = "sw_thermal_time thermal_violation",
     .nvidia_smi = {"clocks_event_reasons_counters.sw_thermal_slowdown",
                    "clocks_event_reasons_counters/clocks_event_reasons_counters_sw_therm_slowdown", "", 1e-6},
     .dcgm = {{{"DEV_THERMAL_VIOLATION", "ns", "TVIOL", "dcgm_thermal_violation"},
               {"DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL", "s"},
               {"DEV_CLOCKS_EVENT_REASON_SW_THERM_SLOWDOWN_NS", "ns", "", "", true}}}},
    {.metric = Metric::kHwThermalS, .name = "hw_thermal_time_s", .dimension = Dimension::kTime,
     .kind = MetricKind::kCounter, .highest = 1e9,
     .home_made = "hw_thermal_time",
     .nvidia_smi = {"clocks_event_reasons_counters.hw_thermal_slowdown",
                    "clocks_event_reasons_counters/clocks_event_reasons_counters_hw_therm_slowdown", "", 1e-6},
     .dcgm = {{{"DEV_CLOCKS_EVENT_REASON_HW_THERM_SLOWDOWN_NS", "ns"}}}},
    {.metric = Metric::kPowerBrakeS, .name = "power_brake_time_s", .dimension = Dimension::kTime,
     .kind = MetricKind::kCounter, .highest = 1e9,
     .home_made = "power_brake_time",
     .nvidia_smi = {"clocks_event_reasons_counters.hw_power_brake_slowdown",
                    "clocks_event_reasons_counters/clocks_event_reasons_counters_hw_power_brake", "", 1e-6},
     .dcgm = {{{"DEV_CLOCKS_EVENT_REASON_HW_POWER_BRAKE_SLOWDOWN_NS", "ns"}}}},
}};
// clang-format on

static_assert(std::ranges::all_of(kMetricInfo,
                                  [](const MetricInfo& row) {
                                    return &row == &kMetricInfo[Index(row.metric)] &&
                                           (row.kind == MetricKind::kCounter) == IsCounter(row.metric);
                                  }),
              "the rows follow the order of Metric, in which the counters come last");

}  // namespace gputriage
