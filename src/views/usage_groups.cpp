#include "views/usage_groups.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "base/text.h"

namespace gputriage::views {
namespace {

std::string OwnerName(const Allocation* job) {
  if (job == nullptr) return "";
  if (!job->name_space.empty()) return "namespace " + job->name_space;
  if (job->scheduler == Scheduler::kKubernetes) return "pod " + job->id;
  return job->user.empty() ? "job " + job->id : job->user;
}

template <typename Sums>
std::vector<UsageGroup> InOrder(const Sums& sums, bool largest_first) {
  std::vector<UsageGroup> groups;
  groups.reserve(sums.size());
  for (const auto& [name, tally] : sums) groups.push_back({name, tally});
  // By whole seconds, so that rounding does not shuffle equals.
  const auto rank = [&](const UsageGroup& group) {
    return std::pair(group.name.empty(), largest_first ? -std::round(group.tally.TotalS()) : 0);
  };
  std::ranges::stable_sort(groups, [&](const UsageGroup& a, const UsageGroup& b) {
    return rank(a) != rank(b) ? rank(a) < rank(b) : NaturalLess(a.name, b.name);
  });
  return groups;
}

}  // namespace

std::optional<Grouping> GroupingNamed(std::string_view name) {
  const auto* found = std::ranges::find(kGroupingNames, name);
  if (found == kGroupingNames.end()) return std::nullopt;
  return static_cast<Grouping>(found - kGroupingNames.begin());
}

void UsageGroups::Add(std::string_view host, std::string_view model, const Allocation* job,
                      std::optional<Interval> when, const ledger::Tally& tally) {
  constexpr std::size_t kDateSize = 10;
  if (tally.TotalS() <= 0) return;
  static const Allocation nobody;
  const Allocation& holder = job != nullptr ? *job : nobody;
  const Allocation& in_slurm = holder.scheduler == Scheduler::kSlurm ? holder : nobody;
  const std::string day = when ? FormatIsoTime(when->from).substr(0, kDateSize) : "";
  // In the order of Grouping.
  const std::array<std::string_view, kGroupingNames.size()> names = {in_slurm.account,
                                                                     in_slurm.user,
                                                                     in_slurm.partition,
                                                                     holder.name_space,
                                                                     asked_ == Grouping::kJob ? holder.id : nobody.id,
                                                                     host,
                                                                     model,
                                                                     day};
  for (std::size_t by = 0; by < names.size(); ++by) sums_[by][std::string(names[by])].Add(tally);
  by_owner_[OwnerName(job)].Add(tally);
  if (job != nullptr) held_s_.at(static_cast<std::size_t>(job->scheduler)) += tally.TotalS();
}

void UsageGroups::Add(const JobTable& jobs, const diagnose::Diagnosis& diagnosis) {
  for (const ledger::Posting& posting : diagnosis.books.postings)
    Add(diagnosis.cluster.machines[posting.machine].name, posting.model,
        posting.run ? &jobs.jobs[*posting.run] : nullptr, posting.when, posting.tally);
}

std::vector<UsageGroup> UsageGroups::By(Grouping by) const {
  return InOrder(sums_.at(static_cast<std::size_t>(by)), by != Grouping::kDay);
}

std::vector<UsageGroup> UsageGroups::ByOwner() const { return InOrder(by_owner_, true); }

Grouping UsageGroups::Chosen() const {
  if (asked_) return *asked_;
  const Sums& users = sums_[static_cast<std::size_t>(Grouping::kUser)];
  if (users.size() > users.count("")) return Grouping::kUser;
  return HeldS(Scheduler::kKubernetes) > 0 && HeldS(Scheduler::kSlurm) == 0 ? Grouping::kNamespace : Grouping::kNode;
}

}  // namespace gputriage::views
