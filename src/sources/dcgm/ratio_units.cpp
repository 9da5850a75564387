#include "sources/dcgm/ratio_units.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace gputriage::sources {
namespace {

constexpr double kBeyondAnyRatio = 2;  // a pod's can pass 1

}  // namespace

void RatioUnits::Learn(const DcgmField& field, DeviceId device, double value) {
  const auto note = [&](bool Signs::*sign) { of_device_[device].*sign = of_source_.*sign = true; };
  if (!field.has_two_units) {
    if (LearnsFrom(field)) note(&Signs::has_base_units);
  } else if (value >= kBeyondAnyRatio) {
    note(&Signs::has_percentage);
    are_means_ = are_means_ || value != std::floor(value);
  } else if (value > 0 && value < 1) {
    note(&Signs::has_fraction);
  }
}

void RatioUnits::Adopt(RatioUnits whole_source) {
  whole_source.latest_ = std::move(latest_);
  *this = std::move(whole_source);
}

bool RatioUnits::NeedsWholeSource(const DcgmField& field, DeviceId device, double value) const {
  return field.has_two_units && value > 0 && value < kBeyondAnyRatio && !SignsOf(device).has_base_units;
}

std::optional<double> RatioUnits::Settle(const DcgmField& field, DeviceId device, double value) {
  if (!field.has_two_units || value <= 0) return value;
  const Unit unit = UnitOf(device, value);
  if (unit == Unit::kUnknown) return std::nullopt;
  return unit == Unit::kPercent ? value : 100 * std::min(value, 1.0);
}

RatioUnits::Signs RatioUnits::SignsOf(DeviceId device) const {
  const auto found = of_device_.find(device);
  return found == of_device_.end() ? Signs() : found->second;
}

RatioUnits::Unit RatioUnits::UnitOf(DeviceId device, double value) {
  const Signs own = SignsOf(device);
  Unit& latest = latest_[device];
  if (value >= kBeyondAnyRatio) return latest = Unit::kPercent;
  if (value < 1 && (own.has_base_units || !are_means_)) return latest = Unit::kRatio;
  if (latest != Unit::kUnknown) return latest;
  if (own.has_percentage) return Unit::kPercent;
  if (own.has_base_units || (own.has_fraction && !are_means_)) return Unit::kRatio;
  if (!of_source_.has_percentage) return of_source_.SuggestRatio() ? Unit::kRatio : Unit::kUnknown;
  const bool is_mixed = of_source_.has_base_units || (of_source_.has_fraction && !are_means_);
  return is_mixed ? Unit::kUnknown : Unit::kPercent;
}

}  // namespace gputriage::sources
