#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "base/text.h"
#include "diagnose/checks.h"
#include "diagnose/wording.h"

namespace gputriage::diagnose {
namespace {

using telemetry::Clock;
using telemetry::Fleet;
using telemetry::Pause;
using telemetry::Track;

constexpr double kWarningS = 300;
constexpr double kWarningShare = 0.05;
constexpr std::size_t kGapsListed = 3;
constexpr std::size_t kHostsListed = 8;

struct Gap {
  Pause pause;
  std::size_t host = 0;
  TimeNs slack_ns = 0;  // hosts are not read at the same instant
};

using Hosts = std::set<std::size_t>;
using GapsByHosts = std::map<Hosts, std::vector<Pause>>;

double LengthS(const Pause& pause) { return ToSeconds(pause.until - pause.from); }

// A scrape whose metrics are stamped a second apart is not a series.
bool HasPace(const Track& track) {
  return track.clock != Clock::kNone && track.rounds.count > 2 &&
         LengthS({track.rounds.first_time, track.rounds.last_time}) >= track.rounds.GapLimitS();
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

GapsByHosts FindGaps(const Fleet& fleet) {
  const std::optional<TimeNs> common_end = CommonEnd(fleet);
  std::vector<Gap> dated;
  GapsByHosts undated;
  for (std::size_t i = 0; i < fleet.size(); ++i) {
    const Track& track = fleet[i].gpus;
    if (!HasPace(track)) continue;
    const double limit_s = track.rounds.GapLimitS();
    std::vector<Pause> pauses = track.longest_pauses;
    if (common_end && track.clock == Clock::kUtc && ToSeconds(*common_end - track.rounds.last_time) >= kWarningS) {
      pauses.push_back({track.rounds.last_time, *common_end});
    }
    for (const Pause& pause : pauses) {
      if (LengthS(pause) < limit_s) continue;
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

std::string DescribeGap(const Track& track, const Pause& pause) {
  const std::string from = track.clock == Clock::kUtc
                               ? FormatIsoTime(pause.from - pause.from % kNsPerSecond)
                               : FormatDuration(ToSeconds(pause.from - track.rounds.first_time)) + " into the log";
  return fmt::format("No readings for {} from {}{}.", FormatDuration(LengthS(pause)), from,
                     pause.from >= track.rounds.last_time ? ", when the log stops while the other hosts' go on" : "");
}

Finding GapFinding(const Fleet& fleet, const Hosts& hosts, std::vector<Pause> pauses) {
  const Track& track = fleet[*hosts.begin()].gpus;
  Finding finding;
  finding.kind = "log_gap";
  const TimeNs first = std::ranges::min(pauses, std::less(), &Pause::from).from;
  SetSeen(finding, track, first, std::ranges::max(pauses, std::less(), &Pause::until).until);
  std::ranges::stable_sort(pauses, std::greater(), LengthS);
  double total_s = 0;
  for (const Pause& pause : pauses) {
    total_s += LengthS(pause);
    if (finding.evidence.size() < kGapsListed) finding.evidence.push_back(DescribeGap(track, pause));
  }
  // The digest keeps only the longest pauses by name, but the totals of all.
  const telemetry::IntervalTotals all = track.rounds.Gaps();
  const bool has_unlisted = all.count > track.longest_pauses.size();
  const std::string extent = fmt::format("{}{}, {} in all", has_unlisted ? "at least " : "",
                                         Count(pauses.size(), "gap"), FormatDuration(total_s));
  const double weighed_s = has_unlisted ? std::max(total_s, all.duration_s) : total_s;
  const double log_s = ToSeconds(track.rounds.last_time - track.rounds.first_time);
  finding.severity =
      weighed_s >= kWarningS && weighed_s >= kWarningShare * log_s ? Severity::kWarning : Severity::kInfo;

  std::vector<std::string> names;
  for (const std::size_t host : hosts) names.push_back(fleet[host].host);
  if (has_unlisted)
    finding.evidence.push_back(fmt::format("Counting shorter ones, {} has {} of {} in all.", names.front(),
                                           Count(all.count, "gap"), FormatDuration(all.duration_s)));
  if (hosts.size() == 1) {
    finding.host = names.front();
    finding.message = fmt::format("The log of {} has {}.", finding.host, extent);
    finding.action =
        "Nothing is known of this time. See whether the node restarted or only its logger stopped.\n$ last -x reboot "
        "shutdown";
  } else {
    finding.subject = FormatIsoTime(first - first % kNsPerSecond);
    finding.message = fmt::format("The logs of {} share {}.", Count(hosts.size(), "host"), extent);
    finding.evidence.push_back(fmt::format("The hosts are {}.", ListSome(names, kHostsListed)));
    finding.action =
        "Nothing is known of this time. Check what these hosts share: the collector, the network or the power feed.";
  }
  return finding;
}

}  // namespace

Check CheckLogGaps(const Fleet& fleet, std::vector<Finding>& findings) {
  const auto timed = static_cast<std::size_t>(std::ranges::count_if(fleet, HasPace, &telemetry::HostDigest::gpus));
  const GapsByHosts gaps = FindGaps(fleet);
  for (const auto& [hosts, pauses] : gaps) findings.push_back(GapFinding(fleet, hosts, pauses));
  Check check = Covered("log_gap", timed, fleet.size(), "host", "a series of GPU readings with their times");
  if (!gaps.empty()) check.status = CheckStatus::kFound;
  return check;
}

}  // namespace gputriage::diagnose
