#include "sources/kernel/last_boot.h"

#include <algorithm>
#include <map>
#include <tuple>

namespace gputriage::sources::kernel {
namespace {

// What a host's dated logs show.
class DatedRecord {
 public:
  DatedRecord(const NumberedLogs& logs, const std::vector<Sighting>& sightings) {
    for (const auto& [number, log] : logs) {
      boots_.insert(boots_.end(), log.boots.begin(), log.boots.end());
      covered_.insert(covered_.end(), log.covered.begin(), log.covered.end());
    }
    std::ranges::sort(boots_);
    covered_ = Unite(std::move(covered_), kNsPerDay);
    for (const Sighting& sighting : sightings) {
      if (sighting.message.clock != LogClock::kUtc || sighting.fingerprint.quoted) continue;
      times_[LineOf(sighting)].push_back(sighting.message.time);
      if (sighting.fingerprint.uptime >= 0)
        by_uptime_[{LineOf(sighting), sighting.fingerprint.uptime}] = sighting.message.time;
    }
    for (auto& [line, times] : times_) std::ranges::sort(times);
  }

  bool ShowsBoot() const { return !boots_.empty() && !covered_.empty(); }
  TimeNs LastBoot() const { return boots_.back(); }
  TimeNs End() const { return covered_.back().until; }

  // Unknown where a gap in the logs could hide a later boot.
  TimeNs SinceBoot(TimeNs time) const {
    const auto next = std::ranges::upper_bound(boots_, time);
    return next != boots_.begin() && Covers({*std::prev(next), time}) ? time - *std::prev(next)
                                                                      : Fingerprint::kNoUptime;
  }

  bool HasLine(const Sighting& undated, TimeNs boot) const {
    const std::vector<TimeNs>& times = TimesOf(undated);
    const TimeNs uptime = undated.fingerprint.uptime;
    const auto near = std::ranges::lower_bound(times, boot + uptime - UptimeSlack(uptime));
    return near != times.end() && *near <= boot + uptime + UptimeSlack(uptime);
  }

  // False when the lines, of one boot and in order, show that it was not the last.
  bool FitsLastBoot(const std::vector<Sighting*>& lines) const {
    const TimeNs boot = LastBoot();
    for (const Sighting* line : lines) {
      const TimeNs uptime = line->fingerprint.uptime;
      if (const auto same = by_uptime_.find({LineOf(*line), uptime}); same != by_uptime_.end())
        return same->second >= boot;
      if (HasLine(*line, boot)) return true;
      if (Covers({boot + uptime, boot + uptime + UptimeSlack(uptime)})) return false;
    }
    const Sighting& first = *lines.front();
    const TimeNs uptime = first.fingerprint.uptime;
    const bool far_apart =
        lines.back()->fingerprint.uptime - uptime > 2 * UptimeSlack(lines.back()->fingerprint.uptime);
    // An earlier boot explains them: one that is logged, or one that the distance between two errors gives away.
    return std::ranges::none_of(boots_, [&](TimeNs earlier) { return HasLine(first, earlier); }) &&
           !(far_apart &&
             std::ranges::any_of(TimesOf(first), [&](TimeNs time) { return HasLine(*lines.back(), time - uptime); }));
  }

 private:
  using Line = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>;
  static Line LineOf(const Sighting& s) { return {s.address, s.message.code, s.fingerprint.text_hash}; }

  const std::vector<TimeNs>& TimesOf(const Sighting& sighting) const {
    static const std::vector<TimeNs> kNever;
    const auto found = times_.find(LineOf(sighting));
    return found == times_.end() ? kNever : found->second;
  }

  bool Covers(const Interval& stretch) const {
    // A boot comes a little before its first line.
    return std::ranges::any_of(covered_, [&](const Interval& covered) {
      return covered.from - UptimeSlack(0) <= stretch.from && stretch.until <= covered.until;
    });
  }

  std::vector<TimeNs> boots_;
  std::vector<Interval> covered_;
  std::map<Line, std::vector<TimeNs>> times_;
  std::map<std::pair<Line, TimeNs>, TimeNs> by_uptime_;
};

bool DateLog(std::uint32_t number, HostLog& log, const DatedRecord& dated, std::vector<Sighting>& sightings) {
  const UndatedBoot& own = *log.undated_boot;
  const TimeNs boot = dated.LastBoot();
  std::vector<Sighting*> lines;
  for (Sighting& s : sightings) {
    if (s.log == number && s.message.clock == LogClock::kUptime && s.fingerprint.uptime >= 0 &&
        s.message.time - s.fingerprint.uptime == own.start)
      lines.push_back(&s);
  }
  // A file cannot have been saved before its last line. A day allows for a wrong zone.
  if (lines.empty() || own.uptime.until > own.written + kNsPerDay - boot || !dated.FitsLastBoot(lines)) return false;
  // The rest are copies, and stay as they are for that to be found.
  std::erase_if(lines, [&](const Sighting* line) { return dated.HasLine(*line, boot); });
  if (lines.empty()) return false;
  for (Sighting* line : lines) {
    line->message.clock = LogClock::kUtc;
    line->message.time = boot + line->fingerprint.uptime;
    line->fingerprint.drifts = true;
    if (!own.window.Contains(line->message.time)) line->message.count = 0;
  }
  const auto date = [&](std::pair<LogClock, TimeNs>& moment) {
    if (moment.first == LogClock::kUptime && moment.second >= own.start)
      moment = {LogClock::kUtc, boot + moment.second - own.start};
  };
  for (CardNaming& naming : log.cards) date(naming.from);
  for (auto& restart : log.restarts) {
    if (boot + restart.second - own.start > dated.End()) date(restart);
  }
  const Interval covered{boot + own.uptime.from, boot + own.uptime.until};
  const Interval asked =
      covered.Within({own.window.since.value_or(covered.from), own.window.until.value_or(covered.until)});
  if (asked.from <= asked.until) log.covered.push_back(asked);
  return true;
}

}  // namespace

bool DateFromLastBoot(NumberedLogs& logs, std::vector<Sighting>& sightings) {
  if (std::ranges::none_of(logs, [](const auto& log) { return log.second.undated_boot.has_value(); })) return false;
  const DatedRecord dated(logs, sightings);
  if (!dated.ShowsBoot()) return false;
  for (Sighting& sighting : sightings) {
    if (sighting.message.clock == LogClock::kUtc) sighting.since_boot = dated.SinceBoot(sighting.message.time);
  }
  bool any = false;
  for (auto& [number, log] : logs) any |= log.undated_boot && DateLog(number, log, dated, sightings);
  return any;
}

}  // namespace gputriage::sources::kernel
