#pragma once

#include <array>
#include <vector>

#include "thermal/heat_response.h"

namespace gputriage::thermal {

// Time constants in equal ratios, from a quarter of a span to the slowest that the log can show.
struct LagGrid {
  static constexpr int kSize = 14;
  using Values = std::array<double, kSize>;

  explicit LagGrid(const HostDrive& host);
  double TimeConstantS(double position) const;

  double fastest_s = 0;
  double slowest_s = 0;
  std::vector<Values> at_end, mean;  // each span's Decay
};

struct FoundResponse {
  HeatResponse response;
  std::optional<HeatResponse> with_fans;  // where a term that cools as the node's load rises fits much better
  double squared_error = 0;               // of the better of the two
  // The variance of `response`'s resistance for each unit of the errors' variance, were the errors independent.
  double resistance_variance = 0;
};

struct FoundResponses {
  FoundResponse whole;
  FoundResponse early;  // its choice of terms, too, comes from the early spans alone
};

// Least squares on the usable spans, and on the first `early_count` of them. For given time constants the fit is
// linear, so one pass gathers the products of all the grid's lags and the search never returns to the data.
FoundResponses SearchPoles(const LagGrid& grid, const HostDrive& host, const GpuDrive& drive,
                           const telemetry::DeviceDigest& gpu, std::size_t early_count);

}  // namespace gputriage::thermal
