#pragma once

#include <array>
#include <cstdint>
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

// Sums of the ledger's postings. Each list adds up to the whole. It starts with the largest group, or the first day,
// and ends with the nameless one.
class UsageGroups {
 public:
  UsageGroups(const JobTable& jobs, const diagnose::Diagnosis& diagnosis) : jobs_(jobs), diagnosis_(diagnosis) {}

  std::vector<UsageGroup> By(Grouping by) const;
  // By whoever can be asked about it: a job's user, a pod's namespace, or else the job itself.
  std::vector<UsageGroup> ByOwner() const;
  Grouping DefaultGrouping() const;
  // What the jobs or pods of one scheduler held.
  double HeldS(Scheduler scheduler) const;

 private:
  const Allocation* HolderOf(const ledger::Posting& posting) const;
  std::string NameOf(const ledger::Posting& posting, Grouping by) const;

  const JobTable& jobs_;
  const diagnose::Diagnosis& diagnosis_;
};

}  // namespace gputriage::views
