#pragma once

#include <deque>
#include <memory>

#include "io/json_array_reader.h"
#include "stragglers/profiler/rank_trace.h"

namespace gputriage::sources {

enum class TraceEventKind { kStep, kHostCall, kKernel, kCopyOrFill, kGloo, kEnqueue, kDescription, kLoader };

// A collective's arguments, with their text not yet interned.
struct EventArguments {
  stragglers::CollectiveArguments numbers;
  std::string_view name;
  std::string_view group;
  std::string_view description;
  std::string_view ranks;
  std::optional<int> first_rank;
  std::optional<int> rank_stride;
};

struct TraceEvent {
  TraceEventKind kind = TraceEventKind::kStep;
  std::string_view name;
  TimeNs start = 0;  // without the file's base
  TimeNs end = 0;
  std::int64_t correlation = stragglers::kNoCorrelation;
  std::optional<int> stream;
  std::optional<int> device;
  std::int32_t arguments = stragglers::kNoArguments;  // an index into EventBatch::arguments
};

// Its text points into the JSON batch, or into `repaired`.
struct EventBatch {
  std::vector<TraceEvent> events;
  std::vector<EventArguments> arguments;
  std::vector<std::string_view> unreadable;  // elements of the JSON batch
  std::deque<std::string> repaired;
};

// Picks out and parses the events that the replays use. One for each thread.
class TraceEventParser {
 public:
  TraceEventParser();
  ~TraceEventParser();
  TraceEventParser(const TraceEventParser&) = delete;
  TraceEventParser& operator=(const TraceEventParser&) = delete;

  void Parse(const io::JsonBatch& json, EventBatch& batch);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace gputriage::sources
