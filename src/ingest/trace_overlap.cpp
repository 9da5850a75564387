#include "ingest/trace_overlap.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

namespace gputriage::ingest {
namespace {

using serving::Request;
using serving::TraceFile;

// So many changes of length do not agree by chance, as requests of one fixed length would.
constexpr std::size_t kTellingChanges = 3;
constexpr double kSameTimeS = 1e-5;

bool HasSameLengths(const Request& a, const Request& b) {
  return a.prompt_tokens == b.prompt_tokens && a.output_tokens == b.output_tokens;
}

struct SharedRun {
  double shift_s = 0;  // from the start of the earlier trace to that of the later
  std::size_t requests = 0;
};

// Where `later` begins within `earlier`, and agrees with it until either ends.
std::optional<SharedRun> FindSharedRun(const TraceFile& earlier, const TraceFile& later) {
  const std::vector<Request>& old = earlier.requests;
  const std::vector<Request>& added = later.requests;
  std::size_t steps_left = 8 * (old.size() + added.size());  // bounds the search among requests that are all alike
  for (std::size_t first = 0; first < old.size() && steps_left > 0; ++first) {
    const double shift_s = old[first].arrival_s;
    if (earlier.start && later.start && std::abs(ToSeconds(*later.start - *earlier.start) - shift_s) > kSameTimeS)
      continue;
    const std::size_t count = std::min(old.size() - first, added.size());
    std::size_t same = 0;
    std::size_t changes = 0;
    for (; same < count && steps_left > 0; ++same, --steps_left) {
      const Request& request = old[first + same];
      if (!HasSameLengths(request, added[same]) ||
          std::abs(request.arrival_s - shift_s - added[same].arrival_s) > kSameTimeS)
        break;
      if (same > 0 && !HasSameLengths(added[same], added[same - 1])) ++changes;
    }
    if (same == count && changes >= kTellingChanges) return SharedRun{shift_s, count};
  }
  return std::nullopt;
}

// Returns how many requests they shared. If any, `later` is left empty.
std::size_t AppendIfOverlapping(TraceFile& earlier, TraceFile& later) {
  const std::optional<SharedRun> run = later.requests.empty() ? std::nullopt : FindSharedRun(earlier, later);
  if (!run) return 0;
  for (Request request : std::span(later.requests).subspan(run->requests)) {
    request.arrival_s = std::max(request.arrival_s + run->shift_s, earlier.requests.back().arrival_s);
    earlier.requests.push_back(request);
  }
  if (!earlier.start && later.start) earlier.start = *later.start - FromSeconds(run->shift_s);
  later.requests.clear();
  return run->requests;
}

}  // namespace

std::size_t JoinOverlappingTraces(std::vector<TraceFile>& traces) {
  std::size_t shared = 0;
  for (TraceFile& earlier : traces) {
    for (std::size_t i = 0; i < traces.size();) {
      const std::size_t count = &traces[i] == &earlier ? 0 : AppendIfOverlapping(earlier, traces[i]);
      shared += count;
      i = count > 0 ? 0 : i + 1;  // it may now reach one that it did not
    }
  }
  std::erase_if(traces, [](const TraceFile& trace) { return trace.requests.empty(); });
  return shared;
}

std::size_t CountDoubledRequests(std::span<const Request> requests) {
  constexpr std::size_t kTellingInstants = 10;
  std::size_t doubled = 0;
  std::size_t stretch = 0;
  std::size_t instants = 0;
  for (auto first = requests.begin(); first != requests.end();) {
    const auto end =
        std::find_if(first, requests.end(), [&](const Request& other) { return other.arrival_s != first->arrival_s; });
    const auto middle = first + (end - first) / 2;
    // The order of the file is kept within an instant.
    const bool is_doubled = std::equal(first, middle, middle, end, HasSameLengths);
    stretch = is_doubled ? stretch + static_cast<std::size_t>(middle - first) : 0;
    instants = is_doubled ? instants + 1 : 0;
    if (instants >= kTellingInstants) doubled += std::exchange(stretch, 0);
    first = end;
  }
  return doubled;
}

}  // namespace gputriage::ingest
