#include "base/text.h"
#include "io/json.h"
#include "io/json_array_reader.h"
#include "sources/tables/fault_events.h"
#include "sources/tables/fault_history.h"

namespace gputriage::sources {
namespace {

std::string Text(io::JsonValue value) {
  if (const auto number = value.Integer()) return std::to_string(*number);
  return std::string(value.String().value_or(""));
}

std::optional<FaultEvent> ReadEvent(io::JsonValue event) {
  const auto days = event.Member("event_time").Number();
  const auto time = days ? TimeFromStart(*days, kSecondsPerDay) : std::nullopt;
  const auto is_start = MarksStart(Text(event.Member("event_type")));
  std::string host = Text(event.Member("node_id"));
  if (!time || !is_start || host.empty()) return std::nullopt;
  const io::JsonValue type = event.Member("fault_type");
  std::vector<std::string> parts = {Text(type), Text(type.Member("Class")), Text(type.Member("Desc"))};
  std::erase(parts, "");
  return FaultEvent{
      {.host = std::move(host), .start = *time, .reason = Join(parts, ": "), .category = Text(type.Member("Level"))},
      *is_start};
}

}  // namespace

bool IsHistoryJson(std::string_view head, const io::ReadOptions& /*options*/) {
  return Trim(head).starts_with('[') && Contains(head, "\"node_id\"") && Contains(head, "\"event_time\"") &&
         Contains(head, "\"event_type\"");
}

OutageHistory ReadHistoryJson(io::Input& input) {
  io::JsonArrayReader reader(input, {});
  io::JsonBatch batch;
  io::JsonParser parser;
  std::vector<FaultEvent> events;
  JoinedExports exports;
  for (std::size_t part = 0; reader.NextDocument(); ++part) {
    while (reader.Next(batch)) {
      for (const std::string_view element : batch.elements) {
        if (auto event = ReadEvent(parser.Parse(element))) {
          if (exports.IsNew(*event, part)) events.push_back(std::move(*event));
        } else {
          input.Skip("unreadable event", batch.LineOf(element), element);
        }
      }
    }
  }
  input.CountRecords(events.size());
  input.Assume("event_time is read as days from the start of the record.");
  return {.outages = PairEvents(std::move(events), input), .dated = false};
}

}  // namespace gputriage::sources
