#include "sources/slurm/node_events.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "sources/slurm/listing.h"
#include "sources/stray_dates.h"
#include "sources/tables/time_cells.h"

namespace gputriage::sources {
namespace {

bool IsEventsHeader(const std::vector<std::string>& names) {
  return io::FindColumn(names, {"nodename"}) && io::FindColumn(names, {"timestart"}) &&
         io::FindColumn(names, {"timeend"});
}

// Slurm appends its own words to a reason, after " : ".
bool IsOnlyAReboot(std::string_view reason) {
  return std::ranges::all_of(Split(reason, ':'), [](std::string_view part) {
    part = Trim(part);
    return part == "reboot asap" || part == "reboot requested" || part == "reboot issued";
  });
}

bool TellsOfAFault(std::string_view reason) {
  constexpr std::array kWords = {"fail", "error", "xid", "timed out", "unexpected", "nhc", "gputriage:"};
  return std::ranges::any_of(kWords, [&](const char* word) { return Contains(reason, word); });
}

// `marks` follow the state: ~ powered down, % powering down, # powering up, $ in a maintenance reservation, @ reboot
// asked, ^ reboot issued.
Outage::Kind KindOf(const Outage& event, std::string_view marks) {
  using enum Outage::Kind;
  const std::string reason = ToLower(event.reason);
  const std::string& state = event.category;
  const auto marked = [&](std::string_view any) { return marks.find_first_of(any) != std::string_view::npos; };
  if (state.starts_with("FUTR") || state.starts_with("FUTUR") || reason == "future" || reason == "set to state=future")
    return kNotYetInService;
  if (reason == "powered down" || reason.starts_with("powered down after ")) return kPowerSaving;
  // A node that was drained or failed to resume is powered down too, and stays a fault.
  if (state.starts_with("POWER") || (state == "IDLE" && marked("~%#"))) return kPowerSaving;
  if (IsOnlyAReboot(reason)) return kPlanned;
  const bool ordered = marked("$@^") || state.starts_with("MAINT") || state == "BOOT" || state.starts_with("REBOOT");
  return ordered && !TellsOfAFault(reason) ? kPlanned : kUnplanned;
}

void SetAsideStrayDates(std::vector<Outage>& outages, io::Input& input) {
  std::vector<TimeNs> times;
  for (const Outage& outage : outages) times.insert(times.end(), {outage.start, outage.end.value_or(outage.start)});
  const StrayDates strays(std::move(times));
  std::vector<std::string> hosts;
  for (Outage& outage : outages) {
    if (!strays.Has(outage.start) && !strays.Has(outage.end)) continue;
    hosts.push_back(outage.host);
    // A node that is still out must not be forgotten.
    if (!outage.end && strays.Latest()) outage.start = *strays.Latest();
  }
  if (hosts.empty()) return;
  std::erase_if(outages, [&](const Outage& outage) {
    return outage.end && (strays.Has(outage.start) || strays.Has(outage.end));
  });
  std::ranges::stable_sort(outages, {}, &Outage::start);
  input.Warn("A stray date was set aside in " + Count(hosts.size(), "event") + ", of " + Printable(ListSome(hosts)) +
             ". An event that is over is left out, and one that still lasts counts from the export's last date.");
}

}  // namespace

bool IsNodeEvents(std::string_view head, const io::ReadOptions& options) {
  return DetectListing(head, IsEventsHeader, options.columns).has_value();
}

OutageHistory ReadNodeEvents(io::Input& input) {
  ListingReader rows(input,
                     RequireListing(input, IsEventsHeader, "Export NodeName, TimeStart, TimeEnd, State and Reason."));
  const auto node = rows.Find({"nodename"});
  const auto start = rows.Find({"timestart"});
  const auto end = rows.Find({"timeend"});
  const auto state = rows.Find({"state"});
  const auto reason = rows.Find({"reason"});
  TimeCells times(input);
  std::map<std::tuple<TimeNs, std::string, std::string>, Outage> events;  // appended exports overlap
  while (rows.Next()) {
    const std::string_view marked_state = rows.Cell(state);
    Outage event{.host = std::string(rows.Cell(node)),
                 .reason = std::string(rows.Cell(reason)),
                 .category = std::string(marked_state.substr(0, marked_state.find_last_not_of("*~#!%$@^-+") + 1))};
    std::optional<TimeNs> began;
    if (!times.Read(rows.Cell(start), rows.LineNumber(), began) || !began || rows.Cell(end).empty() ||
        !times.Read(rows.Cell(end), rows.LineNumber(), event.end, began)) {
      rows.Skip("unreadable time");
    } else if (event.end && *event.end < *began && !IsImpossibleDate(*began) && !IsImpossibleDate(*event.end)) {
      rows.Skip("ends before it starts");
    } else if (event.host.ends_with('+')) {
      rows.Skip("node name cut short");
    } else {
      input.CountRecords();
      event.start = *began;
      if (event.host.empty() || event.reason == "cold-start")
        continue;  // the cluster's own, and the controller's start
      event.kind = KindOf(event, marked_state.substr(event.category.size()));
      Outage& kept = events[{event.start, event.host, event.reason}];
      if (!kept.end) kept = std::move(event);
    }
  }
  OutageHistory history;
  for (auto& [key, event] : events) history.outages.push_back(std::move(event));
  SetAsideStrayDates(history.outages, input);
  return history;
}

}  // namespace gputriage::sources
