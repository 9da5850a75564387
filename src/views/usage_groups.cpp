#include "views/usage_groups.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>
#include <utility>

#include "base/text.h"

namespace gputriage::views {
namespace {

template <typename Namer>
std::vector<UsageGroup> SumPostings(const ledger::Books& books, bool largest_first, Namer name_of) {
  std::map<std::string, ledger::Tally> sums;
  for (const ledger::Posting& posting : books.postings) {
    if (posting.tally.TotalS() > 0) sums[name_of(posting)].Add(posting.tally);
  }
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

std::vector<UsageGroup> UsageGroups::By(Grouping by) const {
  return SumPostings(diagnosis_.books, by != Grouping::kDay,
                     [&](const ledger::Posting& posting) { return NameOf(posting, by); });
}

std::vector<UsageGroup> UsageGroups::ByOwner() const {
  return SumPostings(diagnosis_.books, true, [&](const ledger::Posting& posting) -> std::string {
    const Allocation* job = HolderOf(posting);
    if (job == nullptr) return "";
    if (!job->name_space.empty()) return "namespace " + job->name_space;
    if (job->scheduler == Scheduler::kKubernetes) return "pod " + job->id;
    return job->user.empty() ? "job " + job->id : job->user;
  });
}

Grouping UsageGroups::DefaultGrouping() const {
  const auto has_user = [&](const ledger::Posting& posting) { return !NameOf(posting, Grouping::kUser).empty(); };
  if (std::ranges::any_of(diagnosis_.books.postings, has_user)) return Grouping::kUser;
  return HeldS(Scheduler::kKubernetes) > 0 && HeldS(Scheduler::kSlurm) == 0 ? Grouping::kNamespace : Grouping::kNode;
}

double UsageGroups::HeldS(Scheduler scheduler) const {
  double held_s = 0;
  for (const ledger::Posting& posting : diagnosis_.books.postings) {
    if (const Allocation* job = HolderOf(posting); job != nullptr && job->scheduler == scheduler)
      held_s += posting.tally.TotalS();
  }
  return held_s;
}

const Allocation* UsageGroups::HolderOf(const ledger::Posting& posting) const {
  return posting.run ? &jobs_.jobs[*posting.run] : nullptr;
}

std::string UsageGroups::NameOf(const ledger::Posting& posting, Grouping by) const {
  constexpr std::size_t kDateSize = 10;
  const Allocation* job = HolderOf(posting);
  const bool is_slurm_job = job != nullptr && job->scheduler == Scheduler::kSlurm;
  switch (by) {
    case Grouping::kAccount:
      return is_slurm_job ? job->account : "";
    case Grouping::kUser:
      return is_slurm_job ? job->user : "";
    case Grouping::kPartition:
      return is_slurm_job ? job->partition : "";
    case Grouping::kNamespace:
      return job != nullptr ? job->name_space : "";
    case Grouping::kJob:
      return job != nullptr ? job->id : "";
    case Grouping::kNode:
      return diagnosis_.cluster.machines[posting.machine].name;
    case Grouping::kModel:
      return std::string(posting.model);
    case Grouping::kDay:
      return posting.day ? FormatIsoTime(*posting.day).substr(0, kDateSize) : "";
  }
  return "";
}

}  // namespace gputriage::views
