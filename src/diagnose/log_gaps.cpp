#include "diagnose/log_gaps.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "diagnose/coverage.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Clock;
using telemetry::Fleet;
using telemetry::Track;

constexpr double kGapWarningS = 300;
constexpr double kGapWarningShare = 0.05;
constexpr std::size_t kGapsListed = 3;
constexpr double kAlwaysAGapS = 1500;  // however slow the logger

struct Gap {
  Interval pause;
  std::size_t host = 0;
  TimeNs slack_ns = 0;  // hosts are not read at the same instant
};

using Hosts = std::set<std::size_t>;
using GapsByHosts = std::map<Hosts, std::vector<Interval>>;

// A scrape whose metrics are stamped a second apart is not a series.
bool HasPace(const Track& track) {
  return track.clock != Clock::kNone && track.rounds.count > 2 && track.Whole().DurationS() >= track.rounds.GapLimitS();
}

// The time at which the logs end, if they were collected together: most end then, or at least half do and all began
// together. Logs of separate runs have no such time.
std::optional<TimeNs> CommonEnd(const Fleet& fleet) {
  std::vector<const telemetry::Series*> logs;
  for (const telemetry::HostDigest& host : fleet) {
    if (host.gpus.clock == Clock::kUtc && HasPace(host.gpus)) logs.push_back(&host.gpus.rounds);
  }
  if (logs.size() < 2) return std::nullopt;
  const auto [first, last] = std::ranges::minmax(logs, std::less(), &telemetry::Series::first_time);
  const bool began_together = ToSeconds(last->first_time - first->first_time) < last->GapLimitS();
  std::ranges::sort(logs, std::less(), &telemetry::Series::last_time);
  const telemetry::Series& usual = *logs[logs.size() / (began_together ? 2 : 3)];
  const bool agree = ToSeconds(logs.back()->last_time - usual.last_time) < usual.GapLimitS();
  return agree ? std::optional(usual.last_time) : std::nullopt;
}

// Gaps with the same edges are one event, and events that hit the same hosts are one problem.
GapsByHosts GroupGaps(std::vector<Gap> gaps) {
  std::ranges::stable_sort(gaps, std::less(), [](const Gap& gap) { return gap.pause.from; });
  std::vector<std::pair<Gap, Hosts>> events;
  std::size_t first_open = 0;
  for (const Gap& gap : gaps) {
    while (first_open < events.size() &&
           gap.pause.from - events[first_open].first.pause.from > events[first_open].first.slack_ns)
      ++first_open;
    const auto same = std::find_if(
        events.begin() + static_cast<std::ptrdiff_t>(first_open), events.end(),
        [&](const auto& event) { return std::abs(event.first.pause.until - gap.pause.until) <= event.first.slack_ns; });
    if (same == events.end()) {
      events.emplace_back(gap, Hosts{gap.host});
    } else {
      same->second.insert(gap.host);
    }
  }
  GapsByHosts grouped;
  for (const auto& [gap, hosts] : events) grouped[hosts].push_back(gap.pause);
  return grouped;
}

GapsByHosts FindGaps(const Fleet& fleet, std::span<const ledger::Survey> surveys) {
  const std::optional<TimeNs> common_end = CommonEnd(fleet);
  std::vector<Gap> dated;
  GapsByHosts undated;
  for (std::size_t i = 0; i < fleet.size(); ++i) {
    const Track& track = fleet[i].gpus;
    if (!HasPace(track) || fleet[i].is_filtered) continue;
    const double limit_s = std::min(track.rounds.GapLimitS(), std::max(kAlwaysAGapS, 2.5 * surveys[i].pace_s));
    std::vector<Interval> pauses = surveys[i].gaps;
    if (common_end && track.clock == Clock::kUtc && ToSeconds(*common_end - track.rounds.last_time) >= kGapWarningS) {
      pauses.push_back({track.rounds.last_time, *common_end});
    }
    for (const Interval& pause : pauses) {
      if (pause.DurationS() < limit_s) continue;
      if (track.clock == Clock::kUtc) {
        dated.push_back({pause, i, FromSeconds(limit_s / 4)});
      } else {
        undated[{i}].push_back(pause);
      }
    }
  }
  GapsByHosts grouped = GroupGaps(std::move(dated));
  grouped.merge(undated);
  return grouped;
}

Finding GapFinding(const Fleet& fleet, const Hosts& hosts, std::vector<Interval> pauses) {
  const Track& track = fleet[*hosts.begin()].gpus;
  LogGaps gaps{.count = pauses.size(), .ends_in_one = pauses.back().from >= track.rounds.last_time};
  for (const std::size_t host : hosts) gaps.hosts.push_back(fleet[host].host);
  for (const Interval& pause : pauses) gaps.duration_s += pause.DurationS();
  const bool is_large = gaps.duration_s >= std::max(kGapWarningS, kGapWarningShare * track.Whole().DurationS());
  Finding finding{.kind = Kind::kLogGap, .severity = is_large ? Severity::kWarning : Severity::kInfo};
  if (track.clock == Clock::kUtc) finding.SetSeen(pauses.front().Spanning(pauses.back()));
  if (hosts.size() == 1) finding.host = gaps.hosts.front();
  if (hosts.size() > 1) finding.subject = FormatIsoTime(pauses.front().from - pauses.front().from % kNsPerSecond);
  finding.remedy = hosts.size() == 1 ? Remedy::kCheckLogger : Remedy::kCheckSharedLogging;
  if (!gaps.ends_in_one) finding.Resolve(Resolution::kLogResumed);

  std::ranges::stable_sort(pauses, std::greater(), &Interval::DurationS);
  const TimeNs start = track.clock == Clock::kUtc ? 0 : track.rounds.first_time;
  for (std::size_t i = 0; i < std::min(pauses.size(), kGapsListed); ++i)
    gaps.longest.push_back({pauses[i].from - start, pauses[i].until - start});
  finding.symptom = std::move(gaps);
  return finding;
}

}  // namespace

Check CheckLogGaps(const Fleet& fleet, std::span<const ledger::Survey> surveys, std::vector<Finding>& findings) {
  const auto timed = static_cast<std::size_t>(std::ranges::count_if(fleet, HasPace, &telemetry::HostDigest::gpus));
  const GapsByHosts gaps = FindGaps(fleet, surveys);
  for (const auto& [hosts, pauses] : gaps) findings.push_back(GapFinding(fleet, hosts, pauses));
  Check check = Covered(Kind::kLogGap, timed, fleet.size(), "host", "a series of GPU readings with their times");
  if (!gaps.empty()) check.status = CheckStatus::kFound;
  return check;
}

}  // namespace gputriage::diagnose
