#include "stragglers/flight/flight_job.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace gputriage::stragglers {
namespace {

std::optional<TimeNs> LastTime(const FlightRecord& record) {
  return record.entries.empty() ? std::nullopt : record.entries.back().created;
}

void ChooseDumps(const std::vector<FlightRecord>& records, FlightJob& job) {
  for (const FlightRecord& record : records) {
    const FlightRecord*& kept = job.dumps.try_emplace(record.rank, &record).first->second;
    if (LastTime(*kept) != LastTime(record)) job.conflicts.push_back(kept->path + " and " + record.path);
    if (LastTime(*kept) < LastTime(record)) kept = &record;
    job.ranks.insert(record.rank);
  }
}

// Groups that were split from one parent may share a name, so the first listed rank is part of the key.
using GroupsByKey = std::map<std::pair<std::string, int>, JoinedGroup>;

JoinedGroup& JoinGroup(const FlightRecord& record, const std::string& name, GroupsByKey& groups) {
  static const FlightGroup kUnlisted;
  const auto found = record.groups.find(name);
  const FlightGroup& listed = found == record.groups.end() ? kUnlisted : found->second;
  const bool is_default = listed.description == "default_pg";
  JoinedGroup& group = groups[{name, is_default || listed.ranks.empty() ? 0 : listed.ranks.front()}];
  if (group.members.size() < listed.ranks.size()) group.members.insert(listed.ranks.begin(), listed.ranks.end());
  group.members.insert(record.rank);
  const bool is_described = !listed.description.empty() && listed.description != "undefined";
  group.title = is_described ? listed.description : name;
  if (is_described && !is_default) group.title += " (" + name + ")";
  return group;
}

}  // namespace

FlightJob JoinFlightRecords(const std::vector<FlightRecord>& records) {
  FlightJob job;
  ChooseDumps(records, job);
  GroupsByKey groups;
  for (const auto& [rank, record] : job.dumps) {
    std::map<std::string_view, JoinedGroup*> own;
    for (const FlightEntry& entry : record->entries) {
      JoinedGroup*& group = own[entry.group];
      if (group == nullptr) group = &JoinGroup(*record, entry.group, groups);
      // Coalesced operations share a number, and the last of them has the state.
      if (!entry.is_point_to_point) group->collectives[entry.sequence][rank] = &entry;
    }
  }
  for (auto& [key, group] : groups) {
    job.ranks.insert(group.members.begin(), group.members.end());
    job.groups.push_back(std::move(group));
  }
  for (JoinedGroup& group : job.groups) {
    if (group.title == "default_pg") group.members = job.ranks;
  }
  return job;
}

bool MakesAllWait(const FlightEntry& entry) {
  std::string name = ToLower(entry.operation);
  std::erase(name, '_');
  return std::ranges::any_of(std::array{"allreduce", "allgather", "reducescatter", "alltoall", "barrier"},
                             [&](std::string_view part) { return Contains(name, part); });
}

// Gloo never moves an entry on from "scheduled". NCCL also retires one that timed out.
bool IsFinished(const FlightEntry& entry) {
  return entry.state == FlightState::kCompleted || (entry.runs_on_host && entry.retired);
}

std::string NameRanks(const std::set<int>& ranks) {
  std::vector<std::string> names;
  names.reserve(ranks.size());
  for (const int rank : ranks) names.push_back(std::to_string(rank));
  return (ranks.size() == 1 ? "rank " : "ranks ") + ListSome(names, 8);
}

}  // namespace gputriage::stragglers
