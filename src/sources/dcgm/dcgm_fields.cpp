#include "sources/dcgm/dcgm_fields.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "base/text.h"
#include "model/metrics.h"
#include "sources/csv/units.h"

namespace gputriage::sources {
namespace {

using enum Metric;
using enum DcgmField::Role;

constexpr std::string_view kPrefix = "dcgm_fi_";

constexpr auto kJobstatsFields = std::to_array<DcgmField>({
    {"nvidia_gpu_jobId", "", kTempC, "", 1, kJobId},
    {"nvidia_gpu_duty_cycle", "", kUtilPct, "%"},
    {"nvidia_gpu_memory_used_bytes", "", kMemUsedMib, "B", 0x1p-20},
    {"nvidia_gpu_memory_total_bytes", "", kMemTotalMib, "B", 0x1p-20},
    {"nvidia_gpu_power_usage_milliwatts", "", kPowerW, "mW", 1e-3},
    {"nvidia_gpu_temperature_celsius", "", kTempC, "C"},
});

const std::vector<DcgmField>& Fields() {
  static const auto fields = [] {
    std::vector<DcgmField> all = {{"DEV_CLOCK_THROTTLE_REASONS", "DVCCTR", kTempC, "", 1, kReasons},
                                  {"DEV_CLOCKS_EVENT_REASONS", "", kTempC, "", 1, kReasons}};
    for (const MetricInfo& row : kMetricInfo) {
      for (const DcgmName& known : row.dcgm) {
        if (known.name.empty()) continue;
        const bool has_two_units = known.unit == "ratio" && known.name.starts_with("DEV_");
        const double scale = has_two_units ? 1 : FindUnit(known.unit, row.dimension).value_or(Conversion{}).scale;
        all.push_back({known.name, known.dmon, row.metric, known.unit, scale, known.is_fallback ? kFallback : kReading,
                       known.exporter_v1, has_two_units});
      }
    }
    for (DcgmField field : kJobstatsFields) {
      field.exporter_v1 = field.name;
      all.push_back(field);
    }
    return all;
  }();
  return fields;
}

constexpr double kInt32Blank = 0x7ffffff0;
constexpr double kDoubleBlank = 0x1p47;
constexpr double kBlankCodes = 16;
// A little under the 64-bit blank, which exports round to 9.22E+18.
constexpr double kInt64Blank = 9e18;

const DcgmField* Find(std::string_view DcgmField::*key, std::string_view wanted) {
  const auto found = std::ranges::find_if(Fields(), [&](const DcgmField& field) {
    return (field.*key).size() == wanted.size() && (field.*key == wanted || EqualsIgnoreCase(field.*key, wanted));
  });
  return wanted.empty() || found == Fields().end() ? nullptr : &*found;
}

bool HasPrefix(std::string_view name) { return EqualsIgnoreCase(name.substr(0, kPrefix.size()), kPrefix); }

}  // namespace

bool DcgmField::IsReading(double value) const {
  if (!std::isfinite(value)) return false;
  if (role == kReasons || role == kJobId) return value >= 0 && value < kInt32Blank && value == std::floor(value);
  if (metric == kSlowdownTempC && value <= 0) return false;  // an offset from T.Limit
  if (!IsCounter(metric) && !IsHealth(metric) && unit != "Hz" && unit != "B") return value < kInt32Blank;
  // Counters, hertz and bytes go past the smaller blanks, so only their own codes are refused.
  const auto is_code = [value](double blank) { return value >= blank && value < blank + kBlankCodes; };
  return value < kInt64Blank && !is_code(kInt32Blank) && !is_code(kDoubleBlank);
}

void DcgmField::Store(double value, Sample& sample) const {
  if (!IsReading(value) || role == kJobId) return;
  if (role == kReasons) {
    sample.reasons = static_cast<std::uint16_t>(static_cast<std::uint32_t>(value) & reason::kAll);
    sample.reasons_known = reason::kAll;
  } else {
    sample.Set(metric, value * scale);
  }
}

const DcgmField* FindDcgmField(std::string_view name) {
  if (HasPrefix(name)) return Find(&DcgmField::name, name.substr(kPrefix.size()));
  return name.starts_with("dcgm_") || name.starts_with("nvidia_gpu_") ? Find(&DcgmField::exporter_v1, name) : nullptr;
}

const DcgmField* FindDcgmShortName(std::string_view short_name) { return Find(&DcgmField::short_name, short_name); }

bool IsDcgmName(std::string_view name) { return HasPrefix(name) || FindDcgmField(name) != nullptr; }

bool MentionsDcgm(std::string_view text) {
  return Contains(ToLower(text), kPrefix) || std::ranges::any_of(Fields(), [&](const DcgmField& field) {
           return !field.exporter_v1.empty() && Contains(text, field.exporter_v1);
         });
}

}  // namespace gputriage::sources
