#include "sources/pytorch/profiler_trace.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "base/limits.h"
#include "base/parallel.h"
#include "base/text.h"
#include "io/json.h"
#include "sources/pytorch/rank_trace_builder.h"
#include "stragglers/rank_text.h"

namespace gputriage::sources {
namespace {

using stragglers::RankTrace;

// A relative time spans at most three months; anything past this, in 1973, is a date.
constexpr TimeNs kEarliestDate = 100'000'000 * kNsPerSecond;
constexpr TimeNs kLatestBase = 4'000'000'000 * kNsPerSecond;

void ReadEvents(io::Input& input, io::JsonArrayReader& reader, RankTraceBuilder& builder) {
  struct Slot {
    io::JsonBatch json;
    TraceEventParser parser;
    EventBatch batch;
  };
  std::vector<Slot> slots(2 * ThreadCount() - 1);
  std::mutex input_mutex;  // the first and the last stage both count damage
  std::uint64_t records = 0;
  const auto fill = [&](std::size_t slot) {
    const std::lock_guard lock(input_mutex);
    return reader.Next(slots[slot].json);
  };
  const auto parse = [&](std::size_t slot) { slots[slot].parser.Parse(slots[slot].json, slots[slot].batch); };
  OrderedPipeline(slots.size(), fill, parse, [&](std::size_t index) {
    const Slot& slot = slots[index];
    builder.Add(slot.batch);
    records += slot.json.elements.size() - slot.batch.unreadable.size();
    for (const std::string_view element : slot.batch.unreadable) {
      const std::lock_guard lock(input_mutex);
      input.Skip("unreadable event", slot.json.LineOf(element), element);
    }
  });
  input.CountRecords(records);
}

std::optional<int> Bounded(io::JsonValue value, std::int64_t least) {
  const auto number = value.Integer();
  if (!number || *number < least || *number > static_cast<std::int64_t>(kMaxGpus)) return std::nullopt;
  return static_cast<int>(*number);
}

// What the file's header lists outranks what its events say.
void ReadGroup(io::JsonValue config, std::vector<stragglers::ProcessGroup>& groups) {
  const auto name = config.Member("pg_name").String();
  if (!name) return;
  auto group = std::ranges::find(groups, *name, &stragglers::ProcessGroup::name);
  if (group == groups.end()) group = groups.insert(groups.end(), {std::string(*name), {}, {}, {}});
  if (const auto description = config.Member("pg_desc").String()) group->description = *description;
  if (const auto size = Bounded(config.Member("pg_size"), 1)) group->size = size;
  std::vector<int> ranks;
  config.Member("ranks").ForEachItem([&](io::JsonValue item) {
    if (const auto rank = Bounded(item, 0)) ranks.push_back(*rank);
  });
  if (!ranks.empty()) group->ranks = std::move(ranks);
}

void ReadHeader(const io::JsonArrayReader& reader, RankTrace& trace) {
  io::JsonParser parser;
  const io::JsonValue job = parser.Parse(reader.Member("distributedInfo"));
  trace.rank = Bounded(job.Member("rank"), 0);
  trace.world_size = Bounded(job.Member("world_size"), 1);
  trace.backend = job.Member("backend").String().value_or("");
  job.Member("pg_config").ForEachItem([&](io::JsonValue config) { ReadGroup(config, trace.groups); });

  trace.host = parser.Parse(reader.Member("host_name")).String().value_or("");
  int visible_gpus = 0;
  parser.Parse(reader.Member("deviceProperties")).ForEachItem([&](io::JsonValue device) {
    ++visible_gpus;
    if (trace.device_index && Bounded(device.Member("id"), 0) == trace.device_index) {
      trace.device_model = device.Member("name").String().value_or("");
    }
  });
  // The number is the process's own. One that sees a single GPU calls it 0, whichever it is.
  if (visible_gpus == 1 && trace.device_index == 0) trace.device_index.reset();
  const auto base = parser.Parse(reader.Member("baseTimeNanoseconds")).Integer();
  if (base && *base >= 0 && *base < kLatestBase) trace.base = base;
}

void TakeRankFromName(io::Input& input, RankTrace& trace) {
  trace.rank = stragglers::RankAfterWord(input.Name(), "rank");
  if (!trace.rank) trace.rank = stragglers::RankAfterWord(input.Name(), "worker");
  trace.rank_is_from_name = trace.rank.has_value();
  if (trace.rank) input.Assume("The trace does not give its rank, so the rank was taken from the file's name.");
}

// Times that are dates already stay as they are.
void AddBase(RankTrace& trace, TimeNs base) {
  const auto shift = [base](auto& events) {
    for (auto& event : events) {
      if (event.start >= kEarliestDate) continue;
      event.start += base;
      event.end += base;
    }
  };
  shift(trace.steps);
  shift(trace.host_calls);
  shift(trace.gpu_work);
  shift(trace.gloo_collectives);
  shift(trace.loader_calls);
}

}  // namespace

bool IsProfilerTrace(std::string_view head, const io::ReadOptions& /*options*/) {
  head = Trim(head);
  if (!head.starts_with('{')) return false;
  const bool has_header = Contains(head, "\"deviceProperties\"") || Contains(head, "\"distributedInfo\"");
  const bool has_version = Contains(head, "\"schemaVersion\"");
  if (!Contains(head, "\"traceEvents\"")) return has_header && (has_version || head.size() > io::kProbeBytes / 2);
  // Browsers and other tools write this format too.
  const auto has = [head](std::string_view mark) { return Contains(head, mark); };
  return has_header || has_version || has("\"cpu_op\"") || has("\"python_function\"") || has("\"user_annotation\"") ||
         has("\"correlation\"") || has("\"stragglers::ProfilerStep#");
}

RankTrace ReadRankTrace(io::Input& input, const std::vector<std::string>& extra_comm_patterns) {
  const std::uint64_t skipped_before = input.Record().skipped;
  io::JsonArrayReader reader(input, {"traceEvents"});
  RankTraceBuilder builder(extra_comm_patterns);
  if (reader.NextDocument()) ReadEvents(input, reader, builder);
  if (!reader.FoundArray()) {
    input.Fail(0, "the profiler trace has no traceEvents", "", "It may have been cut off; export or copy it again.");
  }
  if (builder.DevicesWithKernels() > 1) {
    input.Warn("The trace has kernels on several GPUs; they are taken as one worker, on the GPU that ran the most.");
  }
  RankTrace trace = builder.Finish();
  trace.path = input.Name();
  trace.lost_events = input.Record().skipped - skipped_before;
  ReadHeader(reader, trace);
  if (!trace.rank) TakeRankFromName(input, trace);
  if (trace.base) AddBase(trace, *trace.base);
  if (reader.NextDocument() && reader.FoundArray()) {
    input.Warn("The file holds several traces and only the first was read; give each its own file.");
  }
  return trace;
}

void ShareTimeBase(std::vector<RankTrace>& traces) {
  std::set<TimeNs> bases;
  for (const RankTrace& trace : traces) {
    if (trace.base) bases.insert(*trace.base);
  }
  if (bases.size() != 1) return;
  for (RankTrace& trace : traces) {
    if (trace.base) continue;
    trace.base = *bases.begin();
    AddBase(trace, *bases.begin());
  }
}

}  // namespace gputriage::sources
