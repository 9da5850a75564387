#include "sources/amd/amd_rows.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "io/number.h"
#include "sources/round_clock.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kRowsPerFlush = 256;
constexpr double kMibPerByte = 1.0 / (1 << 20);

struct Field {
  Metric metric;
  double scale = 1;
};

const Field* FieldNamed(std::string_view name) {
  static const std::map<std::string_view, Field> fields = {
      // rocm-smi
      {"temperature_sensor_memory_c", {Metric::kMemTempC}},
      {"temperature_sensor_mem_c", {Metric::kMemTempC}},
      {"average_graphics_package_power_w", {Metric::kPowerW}},
      {"current_socket_graphics_package_power_w", {Metric::kPowerW}},
      {"max_graphics_package_power_w", {Metric::kPowerLimitW}},
      {"gpu_use", {Metric::kUtilPct}},
      {"sclk_clock_speed", {Metric::kSmClockMhz}},
      {"mclk_clock_speed", {Metric::kMemClockMhz}},
      {"vram_total_memory_b", {Metric::kMemTotalMib, kMibPerByte}},
      {"vram_total_used_memory_b", {Metric::kMemUsedMib, kMibPerByte}},
      {"accumulated_energy_uj", {Metric::kEnergyJ, 1e-6}},
      // amd-smi metric
      {"mem", {Metric::kMemTempC}},
      {"socket_power", {Metric::kPowerW}},
      {"usage_gfx_activity", {Metric::kUtilPct}},
      {"umc_activity", {Metric::kMemUtilPct}},
      {"gfx_0_clk", {Metric::kSmClockMhz}},
      {"gfx_0_max_clk", {Metric::kMaxSmClockMhz}},
      {"mem_0_clk", {Metric::kMemClockMhz}},
      {"used_vram", {Metric::kMemUsedMib}},
      {"total_vram", {Metric::kMemTotalMib}},
      {"total_energy_consumption", {Metric::kEnergyJ}},
      // amd-smi monitor
      {"power_usage", {Metric::kPowerW}},
      {"memory_temperature", {Metric::kMemTempC}},
      {"gfx", {Metric::kUtilPct}},
      {"monitor_mem", {Metric::kMemUtilPct}},
      {"gfx_clock", {Metric::kSmClockMhz}},
      {"gfx_clk", {Metric::kSmClockMhz}},
      {"mem_clock", {Metric::kMemClockMhz}},
  };
  const auto found = fields.find(name);
  return found == fields.end() ? nullptr : &found->second;
}

bool IsEdge(std::string_view name) { return name == "temperature_sensor_edge_c" || name == "edge"; }

bool IsJunction(std::string_view name) {
  return name == "temperature_sensor_junction_c" || name == "hotspot" || name == "hotspot_temperature";
}

}  // namespace

bool AmdRow::Uses(std::string_view name) {
  return name == "pci_bus" || name == "card_series" || IsEdge(name) || IsJunction(name) || FieldNamed(name) != nullptr;
}

void AmdRow::Put(std::string_view name, std::string_view text, bool decimal_comma) {
  if (io::IsMissingCell(text)) return;
  if (name == "pci_bus") gpu.pci = NormalizePci(text);
  if (name == "card_series") gpu.model = text;
  if (text.starts_with('(') && text.ends_with(')')) text = text.substr(1, text.size() - 2);  // (300Mhz)
  const auto quantity = io::ParseQuantity(text, decimal_comma);
  const auto value = [&] {
    if (!quantity) unreadable = text;
    return quantity ? std::optional(quantity->value) : std::nullopt;
  };
  if (IsEdge(name)) {
    edge_c = value();
  } else if (IsJunction(name)) {
    junction_c = value();
  } else if (const Field* field = FieldNamed(name)) {
    if (const auto number = value()) sample.Set(field->metric, *number * field->scale);
  }
}

std::optional<int> AmdGpuIndex(std::string_view text) {
  constexpr std::int64_t kMostGpus = 4096;
  if (EqualsIgnoreCase(text.substr(0, 4), "card")) text.remove_prefix(4);
  const auto index = io::ParseInteger(text);
  return index && *index >= 0 && *index < kMostGpus ? std::optional(static_cast<int>(*index)) : std::nullopt;
}

void AmdRowWriter::Add(AmdRow row, std::uint64_t line) {
  if (!row.unreadable.empty()) {
    input_.Skip("not a number", line, row.unreadable);
    return;
  }
  input_.CountRecords();
  rows_.push_back(std::move(row));
  if (rows_.size() >= kRowsPerFlush) Flush();
}

void AmdRowWriter::ChooseSensor() {
  if (std::ranges::any_of(rows_, [](const AmdRow& row) { return row.junction_c.has_value(); })) {
    sensor_ = &AmdRow::junction_c;
    sink_.Facts().setup["temp_sensor"] = "junction";
  } else if (std::ranges::any_of(rows_, [](const AmdRow& row) { return row.edge_c.has_value(); })) {
    sensor_ = &AmdRow::edge_c;
    sink_.Facts().setup["temp_sensor"] = "edge";
    input_.Warn("The log has only edge temperatures. They run cooler than junction ones: do not compare the two.");
  }
}

void AmdRowWriter::Flush() {
  if (sensor_ == nullptr) ChooseSensor();
  for (AmdRow& row : rows_) {
    if (const auto temp_c = sensor_ == nullptr ? std::nullopt : row.*sensor_) row.sample.Set(Metric::kTempC, *temp_c);
    if (row.sample.present == 0) continue;
    if (row.time) SetTime(row.sample, row.time, 0);
    row.sample.device = sink_.Gpu("", row.gpu);
    sink_.AddOne(row.sample);
  }
  rows_.clear();
}

}  // namespace gputriage::sources
