#include "sources/kernel/copies.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <tuple>
#include <utility>

namespace gputriage::sources::kernel {
namespace {

constexpr TimeNs kMillisecond = kNsPerSecond / 1000;
constexpr TimeNs kLoggingDelay = 2 * kNsPerSecond;
constexpr TimeNs kDmesgDrift = 300 * kNsPerSecond;
constexpr TimeNs kOffTheBusReach = 30 * kNsPerSecond;

// A stretch of a file in which time runs forward: within one, equal lines are true repeats.
using SourceId = std::tuple<LogClock, std::uint32_t, std::uint16_t>;
SourceId SourceOf(const Sighting& sighting) {
  return {sighting.message.clock, sighting.log, sighting.fingerprint.pass};
}

bool HasUptime(const Sighting& sighting) { return sighting.fingerprint.uptime != Fingerprint::kNoUptime; }
bool IsDated(const Sighting& sighting) { return sighting.message.clock == LogClock::kUtc; }
bool IsMisdated(const Sighting& sighting) { return sighting.fingerprint.misdated; }
bool WithoutXid(const Sighting& sighting) { return (sighting.message.flags & Event::kWithoutXid) != 0; }

// A sighting, and how much of its count the source in hand has not yet been matched with.
struct Candidate {
  Sighting* sighting = nullptr;
  TimeNs earliest = 0;  // a line that sums repeats reaches back to the line before
  std::uint32_t unmatched = 0;
  TimeNs earliest_uptime = 0;
};
using Candidates = std::vector<Candidate*>;

void Match(Candidate& kept, Candidate& copy) {
  const std::uint32_t count = std::min(kept.unmatched, copy.unmatched);
  kept.unmatched -= count;
  copy.unmatched -= count;
  copy.sighting->message.count -= count;
}

int InOrder(const Candidate& /*kept*/, const Candidate& /*copy*/) { return 0; }

// Pairs the two ordered lists off. `order` is below 0 when the kept one is too early, above 0 when it is too late.
template <typename Order>
void PairOff(const Candidates& kept, const Candidates& copies, Order order) {
  for (std::size_t k = 0, c = 0; k < kept.size() && c < copies.size();) {
    const int side = order(*kept[k], *copies[c]);
    if (side == 0) Match(*kept[k], *copies[c]);
    if (side > 0 || copies[c]->unmatched == 0) ++c;
    if (side < 0 || kept[k]->unmatched == 0) ++k;
  }
}

template <typename Predicate>
Candidates Open(std::vector<Candidate>& candidates, Predicate wanted) {
  Candidates open;
  for (Candidate& candidate : candidates) {
    if (candidate.unmatched > 0 && wanted(*candidate.sighting)) open.push_back(&candidate);
  }
  return open;
}

// Finds the copies among equal lines of several sources, by the best evidence that each pair has.
class Matcher {
 public:
  explicit Matcher(const std::vector<Sighting>& sightings) {
    for (const Sighting& sighting : sightings) {
      if (sighting.fingerprint.quoted) continue;
      has_misdated_ |= IsMisdated(sighting);
      const TimeNs time = sighting.message.time;
      Interval& span = spans_.try_emplace(SourceOf(sighting), Interval{time, time}).first->second;
      span = span.Spanning({time, time});
    }
  }

  std::size_t SourceCount() const { return spans_.size(); }

  // The dated sources come first, so that their copy is the one that stays.
  void Discount(const std::vector<Sighting*>& equal_lines) const {
    std::map<SourceId, std::vector<Candidate>, BestFirst> sources;
    for (Sighting* sighting : equal_lines) {
      std::vector<Candidate>& source = sources[SourceOf(*sighting)];
      const Event& message = sighting->message;
      const bool reaches_back = message.count > 1 && !source.empty();
      const Sighting& start = reaches_back ? *source.back().sighting : *sighting;
      const TimeNs uptime = sighting->fingerprint.uptime;
      source.push_back({sighting, start.message.time, message.count,
                        HasUptime(start) ? std::min(start.fingerprint.uptime + 1, uptime) : uptime});
    }
    std::vector<std::vector<Candidate>*> earlier;
    for (auto& [id, source] : sources) {
      for (std::vector<Candidate>* kept : earlier) MatchSources(*kept, source);
      earlier.push_back(&source);
      // A shuffled file has a source for every few lines.
      if (earlier.size() > kMostSources) earlier.erase(earlier.begin());
    }
  }

 private:
  static constexpr std::size_t kMostSources = 256;
  struct BestFirst {
    bool operator()(const SourceId& a, const SourceId& b) const {
      return std::get<0>(a) != std::get<0>(b) ? std::get<0>(a) > std::get<0>(b) : a < b;
    }
  };

  void MatchSources(std::vector<Candidate>& kept, std::vector<Candidate>& copies) const {
    const Sighting& a = *kept.front().sighting;
    const Sighting& b = *copies.front().sighting;
    const Interval a_span = spans_.at(SourceOf(a));
    const Interval b_span = spans_.at(SourceOf(b));
    const TimeNs apart = std::max(a_span.from, b_span.from) - std::min(a_span.until, b_span.until);
    const bool drifts = a.fingerprint.drifts || b.fingerprint.drifts;
    if (IsDated(b) && apart > kDmesgDrift && !has_misdated_) return;
    for (Candidate& candidate : kept) candidate.unmatched = candidate.sighting->message.count;
    // Each file dates these by other neighbours.
    if (has_misdated_) PairOff(Open(kept, IsMisdated), Open(copies, IsMisdated), InOrder);
    if (IsDated(b) && apart > kDmesgDrift) return;
    MatchByUptime(kept, copies);
    // Two lines whose uptimes differ are two events, however alike they are otherwise.
    for (const bool copy_has_uptime : {true, false}) {
      const Candidates open_kept = Open(kept, [&](const Sighting& s) { return !copy_has_uptime || !HasUptime(s); });
      const Candidates open_copies = Open(copies, [&](const Sighting& s) { return HasUptime(s) == copy_has_uptime; });
      if (IsDated(b)) {
        MatchByDate(open_kept, open_copies, drifts, apart < 0);
      } else {
        MatchUndated(open_kept, open_copies, copy_has_uptime);
      }
    }
  }

  // Such lines are taken for copies unless the time since a logged boot tells them apart.
  static void MatchUndated(Candidates kept, Candidates copies, bool copies_have_uptime) {
    std::erase_if(copies, [](const Candidate* copy) { return IsMisdated(*copy->sighting); });
    if (copies_have_uptime) {
      const auto since_boot = [](const Candidate* candidate) { return candidate->sighting->since_boot; };
      Candidates timed;
      std::ranges::copy_if(kept, std::back_inserter(timed), [&](const Candidate* c) { return since_boot(c) >= 0; });
      std::ranges::stable_sort(timed, {}, since_boot);
      PairOff(timed, copies, [&](const Candidate& a, const Candidate& b) {
        const TimeNs uptime = b.sighting->fingerprint.uptime;
        if (std::abs(since_boot(&a) - uptime) <= UptimeSlack(uptime)) return 0;
        return since_boot(&a) < uptime ? -1 : 1;
      });
      std::erase_if(kept, [&](const Candidate* candidate) { return since_boot(candidate) >= 0; });
    }
    PairOff(kept, copies, InOrder);
  }

  static void MatchByUptime(std::vector<Candidate>& kept, std::vector<Candidate>& copies) {
    const auto uptime = [](const Candidate* candidate) { return candidate->sighting->fingerprint.uptime; };
    const auto ordered = [&](std::vector<Candidate>& candidates) {
      Candidates open = Open(candidates, HasUptime);
      std::ranges::stable_sort(open, {}, uptime);
      return open;
    };
    PairOff(ordered(kept), ordered(copies), [&](const Candidate& a, const Candidate& b) {
      if (uptime(&a) < b.earliest_uptime) return -1;
      return uptime(&b) < a.earliest_uptime ? 1 : 0;
    });
  }

  // Sources that do not overlap are most likely a rotated log, whose storm goes on in the next file.
  static void MatchByDate(const Candidates& kept, const Candidates& copies, bool drifts, bool overlap) {
    TimeNs slack = overlap ? kLoggingDelay : 50 * kMillisecond;
    if (drifts) slack = kDmesgDrift;
    const auto latest = [](const Candidate& candidate) {
      const TimeNs time = candidate.sighting->message.time;
      return time % kNsPerSecond == 0 ? time + kNsPerSecond - 1 : time;
    };
    PairOff(kept, copies, [&](const Candidate& a, const Candidate& b) {
      const bool whole_seconds = a.earliest % kNsPerSecond == 0 && b.earliest % kNsPerSecond == 0;
      const TimeNs reach = whole_seconds && !overlap && !drifts ? 0 : slack;
      if (latest(a) + reach < b.earliest) return -1;
      return latest(b) + reach < a.earliest ? 1 : 0;
    });
  }

  std::map<SourceId, Interval> spans_;
  bool has_misdated_ = false;
};

void DiscountAcrossSources(std::vector<Sighting>& sightings) {
  const Matcher matcher(sightings);
  if (matcher.SourceCount() < 2) return;
  std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t>, std::vector<Sighting*>> equal_lines;
  for (Sighting& sighting : sightings) {
    if (sighting.fingerprint.quoted) continue;
    equal_lines[{sighting.address, sighting.message.code, sighting.fingerprint.text_hash}].push_back(&sighting);
  }
  for (const auto& [key, lines] : equal_lines) {
    if (SourceOf(*lines.front()) != SourceOf(*lines.back())) matcher.Discount(lines);
  }
}

// A health check quotes the same line at every run, and may reword or shorten it.
class QuotedError {
 public:
  void Add(const Sighting& sighting) {
    const TimeNs time = IsDated(sighting) ? sighting.message.time : 0;
    first_ = std::min(first_.value_or(time), time);
    if (HasUptime(sighting)) {
      uptimes_.insert(sighting.fingerprint.uptime);
    } else {
      first_without_uptime_ = std::min(first_without_uptime_.value_or(time), time);
    }
  }

  bool Explains(const Sighting& quote) const {
    const TimeNs uptime = quote.fingerprint.uptime;
    if (HasUptime(quote)) {
      // The quote's uptime may have lost its last digits.
      const auto near = uptimes_.lower_bound(uptime - 100 * kMillisecond);
      if (near != uptimes_.end() && *near <= uptime + 100 * kMillisecond) return true;
    }
    const std::optional<TimeNs>& first = HasUptime(quote) ? first_without_uptime_ : first_;
    return first && (!IsDated(quote) || *first <= quote.message.time + kLoggingDelay);
  }

 private:
  std::set<TimeNs> uptimes_;
  std::optional<TimeNs> first_;
  std::optional<TimeNs> first_without_uptime_;
};

void DiscountQuotes(std::vector<Sighting>& sightings) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, QuotedError> errors;
  std::vector<Sighting*> quotes;
  for (Sighting& sighting : sightings) {
    if (!sighting.fingerprint.quoted) continue;
    quotes.push_back(&sighting);
    errors.try_emplace({sighting.address, sighting.message.code});
  }
  if (quotes.empty()) return;
  for (const Sighting& sighting : sightings) {
    const auto error = errors.find({sighting.address, sighting.message.code});
    if (error != errors.end() && !sighting.fingerprint.quoted) error->second.Add(sighting);
  }
  std::ranges::stable_sort(quotes, {}, [](const Sighting* s) { return std::pair(!IsDated(*s), s->message.time); });
  for (Sighting* quote : quotes) {
    QuotedError& error = errors[{quote->address, quote->message.code}];
    if (error.Explains(*quote)) {
      quote->message.count = 0;
    } else {
      error.Add(*quote);
    }
  }
}

// The driver follows an Xid 79 with a line that says the same.
void DiscountOffTheBus(std::vector<Sighting>& sightings) {
  if (std::ranges::none_of(sightings, WithoutXid)) return;
  std::set<std::tuple<std::uint32_t, LogClock, TimeNs>> xids;
  for (const Sighting& s : sightings) {
    if (s.message.code == 79 && !WithoutXid(s)) xids.emplace(s.address, s.message.clock, s.message.time);
  }
  for (Sighting& s : sightings) {
    if (!WithoutXid(s)) continue;
    const auto near = xids.lower_bound({s.address, s.message.clock, s.message.time - kOffTheBusReach});
    if (near != xids.end() && *near <= std::tuple(s.address, s.message.clock, s.message.time + kOffTheBusReach)) {
      s.message.count = 0;
    }
  }
}

}  // namespace

void DiscountCopies(std::vector<Sighting>& sightings) {
  DiscountAcrossSources(sightings);
  DiscountQuotes(sightings);
  DiscountOffTheBus(sightings);
}

}  // namespace gputriage::sources::kernel
