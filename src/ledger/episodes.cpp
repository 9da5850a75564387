#include "ledger/episodes.h"

#include <cmath>

namespace gputriage::ledger {

void Episode::Add(const telemetry::RoundReader& round, const telemetry::Reading& reading, double share) {
  Add({.when = round.When(),
       .duration_s = share * round.DurationS(),
       .readings = reading.is_fresh ? 1U : 0U,
       .peak_c = reading[Metric::kTempC],
       .peak_memory_c = reading[Metric::kMemTempC],
       .peak_util_pct = reading[Metric::kUtilPct],
       .least_power_w = reading.IsBusy() ? reading[Metric::kPowerW] : telemetry::kNoValue});
}

void Episode::Add(const Episode& later) {
  when = readings == 0 && duration_s == 0 ? later.when : when.Spanning(later.when);
  duration_s += later.duration_s;
  readings += later.readings;
  peak_c = std::fmax(peak_c, later.peak_c);
  peak_memory_c = std::fmax(peak_memory_c, later.peak_memory_c);
  peak_util_pct = std::fmax(peak_util_pct, later.peak_util_pct);
  least_power_w = std::fmin(least_power_w, later.least_power_w);
  well_after_s = later.well_after_s;
}

}  // namespace gputriage::ledger
