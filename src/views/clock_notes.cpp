#include "views/clock_notes.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"

namespace gputriage::views {
namespace {

std::string SourceName(clocks::Source source) {
  constexpr clocks::BySource<std::string_view> kNames{{"the job records", "the kernel logs", "the telemetry"}};
  return std::string(kNames[source]);
}

std::string ExplainDisagreement(const clocks::Disagreement& found) {
  using enum clocks::Disagreement::Cause;
  const double hours = std::abs(found.second_ahead_h);
  const std::string offset =
      fmt::format("{} fit with {} {} {} {}", Count(found.hits, "event"), SourceName(found.second),
                  hours < 1 ? fmt::format("about {:.0f} min", 60 * hours) : fmt::format("{:g} h", hours),
                  found.second_ahead_h > 0 ? "ahead of" : "behind", SourceName(found.first));
  switch (found.cause) {
    case kNothingMayMove:
      return offset + ", and neither may be moved, because its zone is given or it was read into shards";
    case kNoClearZone:
      return offset + ", but no one time zone clearly explains that";
    case kSomeHostsOnly:
      return "on some hosts only, " + offset;
    case kMayBeHangs:
      return offset + ", unless the jobs hung for that long after each error";
    case kThroughThird:
      break;
  }
  return "one of them agrees with a third source, and the other does not";
}

}  // namespace

std::string DescribeShift(const clocks::Shift& shift, const std::vector<std::string>& file_names) {
  std::vector<std::string> moves;
  moves.reserve(shift.fit.offsets_h.size());
  for (const double offset_h : shift.fit.offsets_h) {
    moves.push_back(offset_h == 0 ? "not at all"
                                  : fmt::format("{:g} h {}", std::abs(offset_h), offset_h < 0 ? "later" : "earlier"));
  }
  std::vector<std::string> others;
  others.reserve(shift.against.size());
  for (const clocks::Source other : shift.against) others.push_back(SourceName(other));
  return fmt::format(
      "{}: Times without a zone are taken to be in the time zone {} and shifted {}{}, because the clock of {} then "
      "agrees with {} on {} (--timezone).{}",
      ListSome(file_names, 1), shift.fit.zone.Name(), Join(moves, " or "), moves.size() > 1 ? " by season" : "",
      SourceName(shift.source), ListSome(others), Count(shift.fit.hits, "event"),
      shift.may_include_hang ? " If the jobs hung for a set time after each error, that zone and the jobs' times are "
                               "off by as much, which only telemetry could show."
                             : "");
}

void NoteUncheckedJobs(Provenance& provenance) {
  provenance.warnings.emplace_back(
      "The telemetry shows too few of the jobs' starts and ends, so their clocks could not be compared. If they are in "
      "different time zones, each job has another's readings. Give the zones with --timezone GLOB=ZONE.");
}

void NoteDisagreement(const clocks::Disagreement& disagreement, Provenance& provenance) {
  const std::string first = SourceName(disagreement.first);
  const std::string second = SourceName(disagreement.second);
  provenance.warnings.push_back(fmt::format(
      "The clocks of {} and {} disagree: {}. No figure that needs both is given. Check the machines' clocks, and give "
      "each file its time zone with --timezone GLOB=ZONE.",
      first, second, ExplainDisagreement(disagreement)));
  provenance.unexamined.push_back(fmt::format("{} against {} (their clocks disagree)", first, second));
}

}  // namespace gputriage::views
