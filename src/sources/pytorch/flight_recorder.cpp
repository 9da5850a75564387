#include "sources/pytorch/flight_recorder.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/limits.h"
#include "base/text.h"
#include "io/json.h"
#include "io/json_array_reader.h"
#include "sources/pytorch/pickle.h"
#include "stragglers/rank_text.h"

namespace gputriage::sources {
namespace {

using stragglers::FlightRecord;
using stragglers::FlightState;

// A pickle can refer to one value many times over, so what is copied out of it is bounded.
constexpr std::size_t kMostNameBytes = 128;
constexpr std::size_t kMostEntries = 1'000'000;
constexpr std::size_t kMostPickleBytes = std::size_t{256} << 20;
constexpr std::string_view kPickleStart = "\x80";
constexpr std::string_view kRenameRemedy = "Give it a name that ends in its rank, such as rank_3.";

std::string NameOf(std::optional<std::string_view> text) {
  return Printable(text.value_or("").substr(0, kMostNameBytes));
}

std::optional<TimeNs> KnownTime(std::optional<std::int64_t> time) { return time > 0 ? time : std::nullopt; }

FlightState StateOf(std::optional<std::string_view> text) {
  if (text == "completed") return FlightState::kCompleted;
  if (text == "started") return FlightState::kStarted;
  return text == "scheduled" ? FlightState::kScheduled : FlightState::kUnknown;
}

// Value is io::JsonValue or PickleValue. False when the entry is unusable.
template <typename Value>
bool AddEntry(const Value& value, FlightRecord& record) {
  stragglers::FlightEntry entry;
  const Value group = value.Member("process_group");
  const std::string title = NameOf(value.Member("profiling_name").String());
  auto sequence = value.Member("collective_seq_id").Integer();
  if (!sequence) sequence = value.Member("seq_id").Integer();
  if (title.empty() || !sequence || *sequence < 0 || !group.Item(0).String()) return false;

  entry.group = NameOf(group.Item(0).String());
  entry.operation = title.substr(title.find(':') + 1);
  entry.sequence = *sequence;
  entry.is_point_to_point = value.Member("is_p2p").Boolean().value_or(false) || entry.operation.starts_with("send") ||
                            entry.operation.starts_with("recv");
  // A batch of sends and receives is closed by an entry of this name.
  if (entry.operation == "coalesced" && !record.entries.empty() && record.entries.back().is_point_to_point) {
    entry.is_point_to_point = true;
  }
  entry.runs_on_host = title.starts_with("gloo:");
  entry.state = StateOf(value.Member("state").String());
  entry.retired = value.Member("retired").Boolean().value_or(false);
  entry.created = KnownTime(value.Member("time_created_ns").Integer());
  entry.completed = KnownTime(value.Member("time_discovered_completed_ns").Integer());
  const auto duration_ms = value.Member("duration_ms").Number();
  if (duration_ms > 0 && std::isfinite(duration_ms.value_or(0))) entry.duration_ms = duration_ms;

  std::string& description = record.groups[entry.group].description;
  if (description.empty()) description = NameOf(group.Item(1).String());
  record.entries.push_back(std::move(entry));
  return true;
}

template <typename Value>
void ReadGroups(const Value& config, const io::Input& input, FlightRecord& record) {
  std::size_t listed_bytes = 0;
  config.ForEachMember([&](std::string_view name, const Value& value) {
    const std::string_view ranks = value.Member("ranks").String().value_or("");
    listed_bytes += ranks.size();
    if (listed_bytes > kMaxLineBytes) {
      input.Fail(0, "the lists of ranks take more than 16 MiB", "", "Check that this is the file you meant.");
    }
    stragglers::FlightGroup& group = record.groups[NameOf(name)];
    group.ranks = stragglers::ParseRankList(ranks);
    if (group.description.empty()) group.description = NameOf(value.Member("desc").String());
  });
  // Gloo lists one group, without its name. It can be told which only when there is no other.
  const auto unnamed = record.groups.extract("");
  if (unnamed && record.groups.size() == 1) {
    stragglers::FlightGroup& only = record.groups.begin()->second;
    if (only.ranks.empty() && only.description == "default_pg") only.ranks = unnamed.mapped().ranks;
  }
}

void ReadJson(io::Input& input, FlightRecord& record) {
  io::JsonArrayReader reader(input, {"entries"});
  io::JsonParser parser;
  reader.NextDocument();
  for (io::JsonBatch batch; reader.Next(batch);) {
    for (const std::string_view element : batch.elements) {
      if (!AddEntry(parser.Parse(element), record)) input.Skip("unreadable entry", batch.LineOf(element), element);
    }
  }
  // The last entries decide who is blamed for a hang, so part of a dump is worse than none.
  if (input.Record().skipped > 0) {
    input.Fail(
        0, fmt::format("an entry is damaged, or lacks its group, name or whole number, at {}", input.FirstSkipped()),
        "", "Give the whole dump as PyTorch wrote it.");
  }
  if (reader.Member("version").empty()) {
    input.Fail(0, "the flight recorder dump has no version, so it may be cut short", "", "Copy or dump it again.");
  }
  ReadGroups(parser.Parse(reader.Member("pg_config")), input, record);
}

std::string ReadPickleBytes(const io::Input& input) {
  constexpr std::size_t kChunkBytes = std::size_t{256} << 10;
  const auto source = io::OpenBytes(input.Path());
  std::string bytes;
  for (std::string chunk; !(chunk = io::ReadUpTo(*source, kChunkBytes)).empty(); bytes += chunk) {
    if (bytes.size() + chunk.size() > kMostPickleBytes) {
      input.Fail(0, "the pickle is larger than 256 MiB", "", "Use a smaller TORCH_FR_BUFFER_SIZE.");
    }
  }
  return bytes;
}

void ReadPickle(io::Input& input, FlightRecord& record) {
  const std::string bytes = ReadPickleBytes(input);
  const Pickle pickle = ParsePickle(bytes, input);
  const PickleValue root(pickle);
  if (!root.Member("version").Exists()) {
    input.Fail(0, "the pickle is not a flight recorder dump", "", "Check that this is the file you meant.");
  }
  root.Member("entries").ForEachItem([&](PickleValue value) {
    if (record.entries.size() >= kMostEntries) {
      input.Fail(0, "the pickle holds more than a million entries", "", "Use a smaller TORCH_FR_BUFFER_SIZE.");
    }
    if (!AddEntry(value, record)) {
      input.Fail(0, fmt::format("entry {} lacks its group, name or number", record.entries.size() + 1), "",
                 "Dump it again, with a newer PyTorch if need be.");
    }
  });
  ReadGroups(root.Member("pg_config"), input, record);
}

// Catches a number that belongs to a host or a job.
void CheckRank(const io::Input& input, const FlightRecord& record) {
  std::set<std::string_view> checked;
  for (const stragglers::FlightEntry& entry : record.entries) {
    if (!checked.insert(entry.group).second) continue;
    const auto group = record.groups.find(entry.group);
    if (group == record.groups.end()) continue;
    const std::vector<int>& ranks = group->second.ranks;
    if (ranks.empty() || std::ranges::find(ranks, record.rank) != ranks.end()) continue;
    input.Fail(0, fmt::format("the file's name says rank {}, which is not in its group {}", record.rank, entry.group),
               "", kRenameRemedy);
  }
}

}  // namespace

bool IsFlightRecord(std::string_view head, const io::ReadOptions& /*options*/) {
  const bool has_mark = Contains(head, "profiling_name") || Contains(head, "pg_status") || Contains(head, "pg_config");
  // Read as Windows-1252 text, a pickle's first byte has become the euro sign.
  if (head.starts_with(kPickleStart) || head.starts_with("\xe2\x82\xac")) return has_mark;
  return has_mark && Trim(head).starts_with('{') && !Contains(head, "\"traceEvents\"") &&
         (Contains(head, "\"entries\"") || Contains(head, "\"pg_status\""));
}

FlightRecord ReadFlightRecord(io::Input& input) {
  FlightRecord record;
  record.path = input.Name();
  auto rank = stragglers::RankAfterWord(input.Name(), "rank");
  if (!rank) rank = stragglers::RankAtEnd(input.Name());
  if (!rank)
    input.Fail(0, "a flight recorder dump has its rank only in its name, and this has none", "", kRenameRemedy);
  record.rank = *rank;

  if (io::ReadUpTo(*io::OpenBytes(input.Path()), 1) == kPickleStart) {
    ReadPickle(input, record);
  } else {
    ReadJson(input, record);
  }
  CheckRank(input, record);
  input.CountRecords(record.entries.size());
  input.Assume("A flight recorder dump's rank was taken from the file's name.");
  return record;
}

}  // namespace gputriage::sources
