#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <vector>

#include "clocks/host_load.h"
#include "clocks/zone_fit.h"
#include "model/records.h"

namespace gputriage::clocks {

// In the order in which they are moved where the evidence leaves a choice.
enum class Source : std::uint8_t { kJobs, kLogs, kTelemetry };
inline constexpr std::array kSources{Source::kJobs, Source::kLogs, Source::kTelemetry};

template <typename Value>
struct BySource {
  std::array<Value, kSources.size()> values{};

  Value& operator[](Source source) { return values[static_cast<std::size_t>(source)]; }
  constexpr const Value& operator[](Source source) const { return values[static_cast<std::size_t>(source)]; }
};

// Which of a source's files may be given a zone.
enum class Movable : std::uint8_t { kNone, kSome, kAll };

struct Shift {
  Source source = Source::kJobs;
  ZoneFit fit;
  std::vector<Source> against;
  bool may_include_hang = false;  // only jobs' failures show it, and a hang before each would look the same
};

struct Disagreement {
  enum class Cause {
    kNothingMayMove,
    kNoClearZone,
    kSomeHostsOnly,
    kMayBeHangs,
    kThroughThird,  // one of the two agrees with the third source, and the other does not
  };

  Source first = Source::kJobs;
  Source second = Source::kJobs;
  Cause cause = Cause::kNoClearZone;
  double second_ahead_h = 0;  // at the best fit
  std::size_t hits = 0;

  bool Between(Source a, Source b) const { return std::minmax(first, second) == std::minmax(a, b); }
};

struct Alignment {
  std::optional<Shift> shift;               // to make before asking again
  std::vector<Disagreement> disagreements;  // as the times stand
  bool confirmed = false;                   // each source that may move was seen to agree with another
  bool jobs_unchecked = false;  // a zone was assumed, and the load shows too few of the jobs' starts and ends
};

// Compares the sources' clocks. `found` is the zone that an earlier call gave to one of them.
Alignment Align(const FaultRecords& records, std::span<const HostLoad> loads, const BySource<Movable>& movable,
                const std::optional<TimeZone>& found = std::nullopt);

}  // namespace gputriage::clocks
