#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/diagnose.h"

namespace gputriage::views {

enum class Grouping : std::uint8_t { kAccount, kUser, kPartition, kNamespace, kJob, kNode, kModel, kDay };
inline constexpr std::array<std::string_view, 8> kGroupingNames = {"account", "user", "partition", "namespace",
                                                                   "job",     "node", "model",     "day"};

inline std::string_view GroupingName(Grouping by) { return kGroupingNames.at(static_cast<std::size_t>(by)); }
std::optional<Grouping> GroupingNamed(std::string_view name);

struct UsageGroup {
  std::string name;  // empty for the hours that have no such owner, model or day
  ledger::Tally tally;
};

// Sums of a ledger. Each list adds up to the whole. It starts with the largest group, or the first day, and ends with
// the nameless one.
class UsageGroups {
 public:
  // Jobs are many, so they are summed only where asked for.
  explicit UsageGroups(std::optional<Grouping> asked) : asked_(asked) {}

  // `job` is null for time with no known holder.
  void Add(std::string_view host, std::string_view model, const Allocation* job, std::optional<Interval> when,
           const ledger::Tally& tally);
  void Add(const JobTable& jobs, const diagnose::Diagnosis& diagnosis);

  std::vector<UsageGroup> By(Grouping by) const;
  // By whoever can be asked about it: a job's user, a pod's namespace, or else the job itself.
  std::vector<UsageGroup> ByOwner() const;
  // The one that was asked for, or else one that follows from who held the GPUs.
  Grouping Chosen() const;
  // What the jobs or pods of one scheduler held.
  double HeldS(Scheduler scheduler) const { return held_s_.at(static_cast<std::size_t>(scheduler)); }

 private:
  using Sums = std::map<std::string, ledger::Tally, std::less<>>;

  std::optional<Grouping> asked_;
  std::array<Sums, kGroupingNames.size()> sums_;
  Sums by_owner_;
  std::array<double, 2> held_s_{};
};

}  // namespace gputriage::views
