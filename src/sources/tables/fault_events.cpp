#include "sources/tables/fault_events.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "sources/tables/columns.h"
#include "sources/tables/fault_history.h"

namespace gputriage::sources {

std::optional<bool> MarksStart(std::string_view word) {
  if (HasWord(word, {"end", "ended", "up", "repair", "repaired", "recovered", "resolved", "resume", "resumed",
                     "restored", "fixed"}))
    return false;
  if (HasWord(word, {"start", "started", "begin", "down", "fail", "failed", "failure", "fault", "drain", "drained"}))
    return true;
  return std::nullopt;
}

std::optional<TimeNs> TimeFromStart(double count, double unit_s) {
  constexpr double kCenturyS = 36525 * kSecondsPerDay;
  const double time_s = count * unit_s;
  return time_s >= 0 && time_s < kCenturyS ? std::optional(FromSeconds(time_s)) : std::nullopt;
}

bool JoinedExports::IsNew(const FaultEvent& event, std::size_t part) {
  const Outage& outage = event.outage;
  Copies& copies = copies_[{outage.host, outage.start, event.is_start, outage.reason, outage.category}];
  copies.in_part = std::exchange(copies.part, part) == part ? copies.in_part + 1 : 1;
  if (copies.in_part <= copies.kept) return false;
  ++copies.kept;
  return true;
}

std::vector<Outage> PairEvents(std::vector<FaultEvent> events, io::Input& input) {
  const auto time_of = [](const FaultEvent& event) { return event.outage.start; };
  if (!events.empty() && time_of(events.front()) > time_of(events.back())) std::ranges::reverse(events);  // ties too
  std::ranges::stable_sort(events, {}, time_of);
  std::vector<Outage> outages;
  std::map<std::string, std::vector<std::size_t>> open_by_host;
  std::size_t unpaired = 0;
  for (FaultEvent& event : events) {
    std::vector<std::size_t>& open = open_by_host[event.outage.host];
    if (event.is_start) {
      open.push_back(outages.size());
      outages.push_back(std::move(event.outage));
      continue;
    }
    const auto same_kind = std::ranges::find_if(open, [&](std::size_t i) {
      return outages[i].reason == event.outage.reason && outages[i].category == event.outage.category;
    });
    if (same_kind != open.end() && !(event.outage.reason.empty() && event.outage.category.empty())) {
      outages[*same_kind].end = event.outage.start;
      open.erase(same_kind);
    } else if (!open.empty() && (event.outage.category.empty() || open.size() == 1)) {
      for (const std::size_t i : open) outages[i].end = event.outage.start;
      open.clear();
    } else {
      ++unpaired;
    }
  }
  if (unpaired > 0)
    input.Warn("Left out " + Count(unpaired, "end of a fault", "ends of faults") + " whose start is not in the file.");
  return outages;
}

OutageHistory MergeHistories(std::vector<OutageHistory> histories,
                             const std::map<std::string, std::string>& host_names) {
  std::erase_if(histories, [](const OutageHistory& history) { return history.outages.empty(); });
  OutageHistory merged{.dated = histories.empty() || histories.front().dated};
  using Key = std::tuple<std::string, TimeNs, std::string>;
  std::map<Key, std::size_t> earlier;
  for (OutageHistory& history : histories) {
    if (history.dated != merged.dated) {
      throw InputError(
          "one fault history has dates and another counts from its own start. Give them in separate commands.");
    }
    std::map<Key, std::size_t> added;
    for (Outage& outage : history.outages) {
      if (const auto name = host_names.find(outage.host); name != host_names.end()) outage.host = name->second;
      Key key{outage.host, outage.start, outage.reason};
      if (const auto twin = earlier.find(key); twin != earlier.end()) {
        merged.outages[twin->second].end = std::max(merged.outages[twin->second].end, outage.end);
      } else {
        added.emplace(std::move(key), merged.outages.size());
        merged.outages.push_back(std::move(outage));
      }
    }
    earlier.merge(added);
  }
  std::ranges::stable_sort(merged.outages, {}, &Outage::start);
  return merged;
}

}  // namespace gputriage::sources
