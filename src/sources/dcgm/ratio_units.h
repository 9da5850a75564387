#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>

#include "sources/dcgm/dcgm_fields.h"

namespace gputriage::sources {

// DCGM first gave names such as GPU_UTIL_RATIO to percentages, and made them true ratios in 4.7, along with hertz and
// bytes. So a value of 1 means nothing by itself: a GPU's other readings decide, or else the rest of its source.
class RatioUnits {
 public:
  // With `are_means`, a percentage may be a fraction too.
  explicit RatioUnits(bool are_means = false) : are_means_(are_means) {}

  static bool LearnsFrom(const DcgmField& field) {
    return field.has_two_units || ((field.unit == "Hz" || field.unit == "B") && field.name.starts_with("DEV_"));
  }
  void Learn(const DcgmField& field, DeviceId device, double value);
  void Adopt(RatioUnits whole_source);
  // Whether readings that are still to come could change what Settle gives.
  bool NeedsWholeSource(const DcgmField& field, DeviceId device, double value) const;

  // The value to store, or nothing where its unit cannot be told. Call it in each series' order, which follows an
  // upgrade.
  std::optional<double> Settle(const DcgmField& field, DeviceId device, double value);

 private:
  enum class Unit : std::uint8_t { kUnknown, kPercent, kRatio };

  struct Signs {
    bool has_percentage = false;
    bool has_fraction = false;
    bool has_base_units = false;

    bool SuggestRatio() const { return has_fraction || has_base_units; }
  };

  Signs SignsOf(DeviceId device) const;
  Unit UnitOf(DeviceId device, double value);

  bool are_means_;
  Signs of_source_;
  std::unordered_map<DeviceId, Signs> of_device_;
  std::unordered_map<DeviceId, Unit> latest_;
};

inline constexpr std::string_view kRatioUnitUnknown =
    "Some readings of a DCGM_FI_DEV_*_RATIO field are left out: nothing shows whether a 1 there is 1% or 100%. Export "
    "a longer time, or the clocks too.";

}  // namespace gputriage::sources
