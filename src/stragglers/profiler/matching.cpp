#include "stragglers/profiler/matching.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"

namespace gputriage::stragglers::profiler {
namespace {

constexpr int kNobody = -1;

// The same on every rank that takes part in one collective.
struct Key {
  std::string_view group;
  int source = kNobody;
  int destination = kNobody;
  bool by_sequence = false;
  std::int64_t number =
      0;  // Seq, or else the step: counting afresh in each keeps one lost event from spoiling the rest
  int occurrence = 0;

  auto operator<=>(const Key&) const = default;
};

// Nothing for a transfer that does not name its peer.
std::optional<Key> KeyOf(const RankTrace& trace, const Communication& communication) {
  const CollectiveArguments arguments = communication.arguments ? *communication.arguments : CollectiveArguments{};
  Key key{.group = trace.names[arguments.group], .number = communication.step};
  if (communication.pattern != Pattern::kPointToPoint) {
    key.by_sequence = arguments.sequence.has_value();
    key.number = arguments.sequence.value_or(key.number);
    return key;
  }
  key.source = (communication.operation == "send" ? trace.rank : arguments.source_rank).value_or(kNobody);
  key.destination = (communication.operation == "receive" ? trace.rank : arguments.destination_rank).value_or(kNobody);
  if (key.source < 0 || key.destination < 0) return std::nullopt;
  return key;
}

class Matcher {
 public:
  Matcher(Window& window, int world_size) : window_(window), world_size_(world_size) {
    for (const RankWindow& rank : window.ranks) traced_.push_back(rank.trace->rank.value_or(kNobody));
  }

  // Fills the window's collectives, and tells for each step whether one lacks a rank that was traced.
  std::vector<bool> Match() {
    std::map<Key, Collective> keyed;
    for (std::size_t worker = 0; worker < window_.ranks.size(); ++worker) AddRank(worker, keyed);
    std::vector<bool> broken(window_.step_numbers.size());
    for (auto& [key, collective] : keyed) {
      const Attendance expected = Expect(key, collective.members.front());
      collective.complete = collective.members.size() >= expected.all;
      if (collective.members.size() < expected.traced || !OneOperation(collective)) {
        for (const Member member : collective.members) broken[window_.At(member).step] = true;
      }
      window_.collectives.push_back(std::move(collective));
    }
    return broken;
  }

 private:
  struct Attendance {
    std::size_t all = 0;
    std::size_t traced = 0;
  };

  void AddRank(std::size_t worker, std::map<Key, Collective>& keyed) {
    const RankWindow& rank = window_.ranks[worker];
    std::map<Key, int> seen;
    for (std::size_t index = 0; index < rank.communications.size(); ++index) {
      std::optional<Key> key = KeyOf(*rank.trace, rank.communications[index]);
      if (!key) {
        window_.collectives.push_back({.members = {{worker, index}}});
        continue;
      }
      const int occurrence = seen[*key]++;
      key->occurrence = occurrence;
      keyed[*key].members.push_back({worker, index});
    }
  }

  bool OneOperation(const Collective& collective) const {
    const Communication& first = window_.At(collective.members.front());
    return std::ranges::all_of(collective.members,
                               [&](Member member) { return window_.At(member).pattern == first.pattern; });
  }

  Attendance Among(const std::vector<int>& ranks) const {
    const auto traced =
        std::ranges::count_if(ranks, [&](int rank) { return std::ranges::binary_search(traced_, rank); });
    return {ranks.size(), static_cast<std::size_t>(traced)};
  }

  Attendance Expect(const Key& key, Member member) const {
    if (key.source != kNobody) return Among({key.source, key.destination});
    const CollectiveArguments* arguments = window_.At(member).arguments;
    std::optional<int> size = arguments ? arguments->group_size : std::nullopt;
    for (const ProcessGroup& group : window_.ranks[member.worker].trace->groups) {
      if (group.name != key.group) continue;
      if (!group.ranks.empty()) return Among(group.ranks);
      if (!size) size = group.size;
    }
    const int all = size.value_or(world_size_);
    const bool everyone_traced = std::ssize(traced_) == world_size_;
    const std::size_t of_subgroup = everyone_traced && size ? static_cast<std::size_t>(all) : 1;
    const bool whole_job = all == world_size_ && (size || key.group.empty());
    return {static_cast<std::size_t>(all), whole_job ? traced_.size() : of_subgroup};
  }

  Window& window_;
  int world_size_;
  std::vector<int> traced_;
};

std::vector<std::int64_t> LongestSoundRun(const std::vector<std::int64_t>& numbers, const std::vector<bool>& broken) {
  std::vector<std::int64_t> longest;
  std::vector<std::int64_t> run;
  for (std::size_t step = 0; step < numbers.size(); ++step) {
    if (broken[step]) {
      run.clear();
      continue;
    }
    run.push_back(numbers[step]);
    if (run.size() > longest.size()) longest = run;
  }
  return longest;
}

// The profiler leaves a short last step with no work when it is stopped.
void MarkEmptyEnd(const Window& window, std::vector<bool>& broken) {
  int last_used = -1;
  for (const RankWindow& rank : window.ranks) {
    if (!rank.communications.empty()) last_used = std::max(last_used, rank.communications.back().step);
  }
  std::fill(broken.begin() + last_used + 1, broken.end(), true);
}

}  // namespace

Window MatchCollectives(const TraceSet& traces, Method method, int world_size, std::vector<std::string>& warnings) {
  std::vector<std::int64_t> steps = CommonSteps(traces);
  if (steps.empty()) throw CannotTell("No step was recorded by every rank. Profile the same steps on all of them.");
  const std::size_t recorded = steps.size();
  while (!steps.empty()) {
    Window window = CutWindow(traces, steps, method);
    std::vector<bool> broken = Matcher(window, world_size).Match();
    MarkEmptyEnd(window, broken);
    steps = LongestSoundRun(steps, broken);
    if (steps.size() < window.step_numbers.size()) continue;
    if (steps.size() < recorded) {
      warnings.push_back(fmt::format("Left out {} of {}, because collectives are missing from some ranks' traces.",
                                     recorded - steps.size(), Count(recorded, "step")));
    }
    return window;
  }
  throw CannotTell(
      "The collectives cannot be matched: in no step do all ranks hold the same ones. Events were lost, "
      "or the job uses process groups that its traces do not name.");
}

}  // namespace gputriage::stragglers::profiler
