#include "clocks/zones.h"

#include <date/tz.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <set>
#include <stdexcept>

namespace gputriage::clocks {
namespace {

// These stand for the zones that behave like them, and win a tie against one that changes its clocks hours apart.
constexpr auto kWellKnownZones =
    std::to_array<std::string_view>({"America/New_York", "America/Chicago", "America/Denver", "America/Los_Angeles",
                                     "Europe/London", "Europe/Berlin", "Europe/Athens", "Australia/Sydney"});

using OffsetHistory = std::vector<std::pair<date::sys_seconds, std::chrono::seconds>>;

OffsetHistory OffsetsDuring(const date::time_zone& zone, Interval period) {
  const auto second = [](TimeNs time) { return date::sys_seconds(std::chrono::seconds(time / kNsPerSecond)); };
  OffsetHistory history;
  for (date::sys_seconds time = second(period.from); time <= second(period.until);) {
    const date::sys_info info = zone.get_info(time);
    if (history.empty() || history.back().second != info.offset) history.emplace_back(time, info.offset);
    time = info.end;
  }
  return history;
}

std::string OffsetName(std::chrono::seconds offset) {
  const auto minutes = std::abs(offset.count()) / 60;
  return fmt::format("{}{:02}:{:02}", offset.count() < 0 ? '-' : '+', minutes / 60, minutes % 60);
}

}  // namespace

std::vector<TimeZone> ZonesDuring(Interval period) {
  std::vector<const date::time_zone*> all;
  try {
    for (const date::time_zone& zone : date::get_tzdb().zones) all.push_back(&zone);
  } catch (const std::runtime_error&) {
    return {};
  }
  std::stable_partition(all.begin(), all.end(), [](const date::time_zone* zone) {
    return std::ranges::count(kWellKnownZones, zone->name()) > 0;
  });
  std::set<OffsetHistory> known;
  std::vector<TimeZone> steady;
  std::vector<TimeZone> changing;
  for (const date::time_zone* zone : all) {
    // Files beside the zones, such as "localtime", are no place's name.
    if (zone->name().find('/') == std::string::npos) continue;
    const OffsetHistory history = OffsetsDuring(*zone, period);
    if (!known.insert(history).second) continue;
    if (history.size() == 1) {
      steady.push_back(TimeZone::Named(OffsetName(history.front().second)));
    } else {
      changing.push_back(TimeZone::Named(zone->name()));
    }
  }
  steady.insert(steady.end(), changing.begin(), changing.end());
  return steady;
}

}  // namespace gputriage::clocks
