#include <bit>

#include "base/text.h"
#include "devices/nvml_queries.h"
#include "io/number.h"
#include "model/metrics.h"

namespace gputriage::devices::nvml {
namespace {

constexpr double kMilli = 1e3;
constexpr double kNano = 1e9;
constexpr double kBytesPerMib = 1 << 20;

template <typename Number>
void Put(Sample& sample, Metric metric, std::optional<Number> value, double divisor = 1) {
  if (value) sample.Set(metric, static_cast<double>(*value) / divisor);
}

void ReadFields(const Api& api, Device device, Sample& sample) {
  struct Wanted {
    unsigned field;
    Metric metric;
    double divisor;
  };
  constexpr std::size_t kInEveryDriver = 3;
  const SlowdownFields slowdown = api.slowdown_fields.value_or(SlowdownFields{});
  // The older thermal counter comes first, so that the newer replaces it where the driver has both.
  const std::array<Wanted, 6> wanted = {{{kMemoryTempField, Metric::kMemTempC, 1},
                                         {kPowerCapTimeField, Metric::kPowerCapS, kNano},
                                         {kThermalTimeField, Metric::kSwThermalS, kNano},
                                         {slowdown.sw_thermal, Metric::kSwThermalS, kNano},
                                         {slowdown.hw_thermal, Metric::kHwThermalS, kNano},
                                         {slowdown.power_brake, Metric::kPowerBrakeS, kNano}}};
  const std::size_t count = api.slowdown_fields ? wanted.size() : kInEveryDriver;
  std::array<FieldValue, wanted.size()> values{};
  for (std::size_t i = 0; i < count; ++i) values[i] = {.field = wanted[i].field, .status = kNotSupported};
  if (api.fields(device, static_cast<int>(count), values.data()) != kSuccess) return;
  for (std::size_t i = 0; i < count; ++i) {
    const std::optional<double> value = Decode(values[i]);
    const bool no_sensor = wanted[i].metric == Metric::kMemTempC && value == 0.0;
    if (!no_sensor) Put(sample, wanted[i].metric, value, wanted[i].divisor);
  }
}

// The driver starts to slow a GPU at its highest operating temperature, some degrees before the hardware does.
std::optional<unsigned> SlowdownTempC(const Api& api, Device device) {
  const MetricInfo& real = kMetricInfo[Index(Metric::kSlowdownTempC)];
  for (const unsigned kind : {kMaxOperatingThreshold, kHwSlowdownThreshold}) {
    const auto celsius = Ask<unsigned>(api.threshold, device, kind);
    if (celsius && *celsius >= real.lowest && *celsius <= real.highest) return celsius;
  }
  return std::nullopt;
}

Status ReadTemperature(const Api& api, Device device, Sample& sample) {
  Temperature current;
  Status status = api.temperature(device, &current);
  if (status != kSuccess && !IsLost(status)) {
    unsigned celsius = 0;
    status = api.old_temperature(device, kGpuSensor, &celsius);
    current.celsius = static_cast<int>(celsius);
  }
  if (status == kSuccess) sample.Set(Metric::kTempC, current.celsius);
  return status;
}

void ReadMemory(const Api& api, Device device, Sample& sample) {
  const auto put = [&](const auto& memory) {
    if (!memory) return false;
    sample.Set(Metric::kMemUsedMib, static_cast<double>(memory->used >> 20U));
    Put(sample, Metric::kMemTotalMib, std::optional(memory->total), kBytesPerMib);
    return true;
  };
  if (!put(Ask<Memory>(api.memory, device))) put(Ask<MemoryV1>(api.old_memory, device));
}

template <typename Call>
std::optional<std::uint16_t> AskReasons(const Call& current, const Call& old, Device device) {
  auto bits = Ask<unsigned long long>(current, device);
  if (!bits) bits = Ask<unsigned long long>(old, device);
  if (!bits) return std::nullopt;
  return static_cast<std::uint16_t>(*bits & reason::kAll);
}

}  // namespace

std::optional<double> Decode(const FieldValue& value) {
  if (value.status != kSuccess) return std::nullopt;
  const auto low_half = static_cast<unsigned>(value.bits);
  switch (value.type) {
    case ValueType::kDouble:
      return std::bit_cast<double>(value.bits);
    case ValueType::kUnsigned:
      return low_half;
    case ValueType::kUnsignedShort:
      return static_cast<std::uint16_t>(low_half);
    case ValueType::kInt:
      return static_cast<int>(low_half);
    case ValueType::kUnsignedLong:
    case ValueType::kUnsignedLongLong:
      return static_cast<double>(value.bits);
    case ValueType::kLongLong:
      return static_cast<double>(static_cast<long long>(value.bits));
  }
  return std::nullopt;
}

std::optional<SlowdownFields> SlowdownFieldsOf(std::string_view driver_version) {
  const std::vector<std::string_view> parts = Split(driver_version, '.');
  if (parts.size() < 2) return std::nullopt;
  const std::pair<std::int64_t, std::int64_t> version(io::ParseInteger(parts[0]).value_or(0),
                                                      io::ParseInteger(parts[1]).value_or(0));
  // The drivers of CUDA 13.0 Update 1, 12.9 and 13.0. No header tells the numbering of the few in between.
  if (version >= decltype(version)(580, 82)) return kSlowdownFields;
  if (version.first >= 575 && version <= decltype(version)(580, 65)) return kEarlySlowdownFields;
  return std::nullopt;
}

Sample ReadConstants(const Api& api, Device device) {
  Sample sample{};
  Put(sample, Metric::kMaxSmClockMhz, Ask<unsigned>(api.max_clock_mhz, device, kSmClock));
  Put(sample, Metric::kSlowdownTempC, SlowdownTempC(api, device));
  sample.reasons_known = AskReasons(api.known_reasons, api.old_known_reasons, device).value_or(reason::kAll);
  return sample;
}

GpuReading ReadSensors(const Api& api, Device device, const Sample& constants) {
  Sample sample = constants;
  if (IsLost(ReadTemperature(api, device, sample))) return {.lost = true};
  Put(sample, Metric::kPowerW, Ask<unsigned>(api.power_mw, device), kMilli);
  Put(sample, Metric::kEnergyJ, Ask<unsigned long long>(api.energy_mj, device), kMilli);
  Put(sample, Metric::kPowerLimitW, Ask<unsigned>(api.power_limit_mw, device), kMilli);
  Put(sample, Metric::kSmClockMhz, Ask<unsigned>(api.clock_mhz, device, kSmClock));
  Put(sample, Metric::kMemClockMhz, Ask<unsigned>(api.clock_mhz, device, kMemoryClock));
  Put(sample, Metric::kFanPct, Ask<unsigned>(api.fan_pct, device));
  if (const auto margin = Ask<Margin>(api.margin, device)) sample.Set(Metric::kTempMarginC, margin->celsius);
  if (const auto busy = Ask<Utilization>(api.utilization, device)) {
    sample.Set(Metric::kUtilPct, busy->gpu_pct);
    sample.Set(Metric::kMemUtilPct, busy->memory_pct);
  }
  ReadMemory(api, device, sample);
  ReadFields(api, device, sample);
  const auto reasons = AskReasons(api.reasons, api.old_reasons, device);
  sample.reasons = reasons.value_or(0);
  sample.reasons_known = reasons ? sample.reasons_known | *reasons : 0;
  // A GPU whose every call fails must not seem alive by its constants.
  if (sample.present == constants.present && !reasons) return {};
  return {.sample = sample};
}

}  // namespace gputriage::devices::nvml
