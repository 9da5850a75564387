#include "telemetry/slowdown_point.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "base/text.h"

namespace gputriage::telemetry {
namespace {

// Highest operating temperatures, where the driver starts to slow the GPU. The hardware does so a little higher.
constexpr std::array<std::pair<std::string_view, double>, 9> kByModel = {{{"h100", 87},
                                                                          {"h200", 87},
                                                                          {"gh200", 87},
                                                                          {"h800", 87},
                                                                          {"a100", 85},
                                                                          {"a800", 85},
                                                                          {"t4", 85},
                                                                          {"v100", 83},
                                                                          {"v100s", 83}}};
constexpr double kGenericC = 90;
constexpr double kLowestMemoryLimitC = 85;  // the V100's

// By whole words: an RTX A1000 is not an A100.
bool HasWord(std::string model, std::string_view word) {
  std::ranges::replace_if(
      model, [](char c) { return !IsDigit(c) && !IsLetter(c); }, ' ');
  return std::ranges::any_of(SplitWords(model), [&](std::string_view part) { return EqualsIgnoreCase(part, word); });
}

bool IsAmd(const std::string& model) {
  return HasWord(model, "amd") || HasWord(model, "instinct") || HasWord(model, "radeon") ||
         ToLower(model).starts_with("mi");
}

}  // namespace

std::optional<double> MemorySlowdownC(const DeviceDigest& gpu) {
  if (gpu[Metric::kMemSlowdownTempC].max > 0) return gpu[Metric::kMemSlowdownTempC].max;
  if (gpu[Metric::kMemTempC].Empty()) return std::nullopt;
  for (const auto& [word, core_c] : kByModel) {
    if (HasWord(gpu.identity.model, word)) return word.starts_with("v100") ? kLowestMemoryLimitC : 95;
  }
  return std::nullopt;
}

double HotMemoryC(const DeviceDigest& gpu) {
  constexpr double kSensorSlackC = 2;
  // Only data-centre cards report this temperature, so an unnamed model is taken for the tenderest of them.
  return MemorySlowdownC(gpu).value_or(gpu.identity.model.empty() ? kLowestMemoryLimitC + kSensorSlackC : 95) -
         kSensorSlackC;
}

std::optional<SlowdownPoint> SlowdownPointOf(const DeviceDigest& gpu) {
  using Source = SlowdownPoint::Source;
  const auto temp_c = gpu[Metric::kTempC].Mean();
  const auto margin_c = gpu[Metric::kTempMarginC].Mean();
  if (temp_c && margin_c) return SlowdownPoint{*temp_c + *margin_c, Source::kMargin};
  // GPUs that report margins give their thresholds as offsets around zero, which are no temperatures.
  if (const double reported_c = gpu[Metric::kSlowdownTempC].Mean().value_or(0); reported_c > 0) {
    return SlowdownPoint{reported_c, Source::kReported};
  }
  for (const auto& [word, limit_c] : kByModel) {
    if (HasWord(gpu.identity.model, word)) return SlowdownPoint{limit_c, Source::kModel};
  }
  if (IsAmd(gpu.identity.model)) return std::nullopt;
  return SlowdownPoint{kGenericC, Source::kGeneric};
}

}  // namespace gputriage::telemetry
