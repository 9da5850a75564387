#include "cli/host_loads.h"

#include <algorithm>

namespace gputriage::cli {

std::vector<clocks::HostLoad> HostLoads(const telemetry::Fleet& fleet) {
  constexpr float kAtWorkPct = 5;
  std::vector<clocks::HostLoad> loads;
  for (const telemetry::HostDigest& host : fleet) {
    const telemetry::Track& track = host.gpus;
    const telemetry::IntervalTotals covered = track.rounds.Covered();
    if (track.clock != telemetry::Clock::kUtc || covered.count == 0) continue;
    const TimeNs pace_ns = FromSeconds(covered.duration_s / static_cast<double>(covered.count));
    const TimeNs gap_ns = FromSeconds(track.rounds.GapLimitS());
    const auto where = [&](auto holds, TimeNs bridged_ns) {
      std::vector<Interval> stretches;
      for (std::size_t i = 0; i < track.spans.size(); ++i) {
        if (!holds(i)) continue;
        const Interval span{track.spans[i].first_time, track.spans[i].last_time + pace_ns};
        if (stretches.empty() || span.from > stretches.back().until + bridged_ns) stretches.push_back(span);
        stretches.back().until = span.until;
      }
      return stretches;
    };
    clocks::HostLoad load{.host = host.host, .observed = where([](std::size_t) { return true; }, gap_ns)};
    if (load.observed.empty()) continue;
    for (const telemetry::Span& span : track.spans)
      load.pace_s = std::max(load.pace_s, ToSeconds(span.last_time - span.first_time + pace_ns));
    for (const telemetry::DeviceDigest& gpu : track.devices) {
      load.at_work.push_back(where([&](std::size_t i) { return gpu.buckets[i].util_pct >= kAtWorkPct; }, pace_ns / 2));
      const auto heard = where([&](std::size_t i) { return gpu.buckets[i].samples > 0; }, gap_ns);
      for (std::size_t i = 0; i < heard.size(); ++i) {
        const Interval silence{heard[i].until, i + 1 < heard.size() ? heard[i + 1].from : load.observed.back().until};
        if (silence.until - silence.from > gap_ns) load.outages.push_back(silence);
      }
    }
    std::ranges::sort(load.outages);
    loads.push_back(std::move(load));
  }
  return loads;
}

}  // namespace gputriage::cli
