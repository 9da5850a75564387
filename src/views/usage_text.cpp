#include "views/usage_text.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>

#include "base/text.h"
#include "report/wording.h"
#include "views/ledger_view.h"

namespace gputriage::views {
namespace {

constexpr std::size_t kUsageLossesTold = 3;
constexpr std::size_t kUsageOwnersTold = 3;
constexpr double kLeastToldShare = 0.0005;

struct LossWords {
  LedgerLine line;
  std::string_view what;
  std::string_view whose;
  bool by_node = false;
};

// A fault's victims are not to blame for it.
constexpr std::array<LossWords, 6> kLossWords = {{
    {LedgerLine::kDown, "down", "on", true},
    {LedgerLine::kUnallocated, "held by nobody", "on", true},
    {LedgerLine::kHung, "hung", "held by"},
    {LedgerLine::kIdle, "idle", "held by"},
    {LedgerLine::kLost, "thrown away by faults", "at the expense of"},
    {LedgerLine::kSlowed, "lost to slow GPUs", "at the expense of"},
}};

std::string HoursWithShare(double seconds, const ledger::Books& books) {
  return fmt::format("{} GPU-hours ({})", report::Amount(seconds / kSecondsPerHour),
                     report::Percent(seconds / books.total.TotalS()));
}

// "ana (12.0), namespace research (8.0) and 4 more".
template <typename Measure>
std::string LargestGroups(const std::vector<UsageGroup>& groups, Measure seconds_of) {
  std::vector<const UsageGroup*> ranked;
  for (const UsageGroup& group : groups) {
    if (seconds_of(group) >= 1) ranked.push_back(&group);
  }
  std::ranges::stable_sort(ranked, std::greater(),
                           [&](const UsageGroup* group) { return std::round(seconds_of(*group)); });
  std::vector<std::string> names;
  names.reserve(ranked.size());
  for (const UsageGroup* group : ranked) {
    names.push_back(fmt::format("{} ({})", group->name.empty() ? "unknown holders" : Printable(group->name),
                                report::Amount(seconds_of(*group) / kSecondsPerHour)));
  }
  return ListSome(names, kUsageOwnersTold);
}

std::string CapacitySentence(const ledger::Books& books) {
  std::string text =
      fmt::format("There were {} GPU-hours on {}{}.", report::Amount(books.total.TotalS() / kSecondsPerHour),
                  Count(books.slots, "GPU"), books.period ? " from " + report::DescribePeriod(*books.period) : "");
  if (books.is_exact && books.time.seen_s > 0)
    text += fmt::format(" {} were seen at work.", HoursWithShare(books.total.Seconds(LedgerLine::kWorking), books));
  return text;
}

std::string UnobservedSentence(const std::vector<UsageGroup>& owners, const ledger::Books& books) {
  const double unobserved_s = books.total.Seconds(LedgerLine::kUnobserved);
  if (unobserved_s < kLeastToldShare * books.total.TotalS()) return "";
  const std::string amount = HoursWithShare(unobserved_s, books);
  if (books.time.seen_s > 0) return fmt::format("Nothing shows what the GPUs did in {}.", amount);
  return fmt::format(
      "Without telemetry, nothing shows what the GPUs did in the {} held by {}.", amount,
      LargestGroups(owners, [](const UsageGroup& owner) { return owner.tally.Seconds(LedgerLine::kUnobserved); }));
}

std::string EnergyAndMoneySentence(const ledger::Books& books, const ledger::Prices& prices) {
  constexpr double kNearlyAllMetered = 0.995;
  std::vector<std::string> parts;
  if (books.total.TotalJ() > 0) {
    const double metered = books.time.energy_known_s / books.total.TotalS();
    parts.push_back(fmt::format("The GPUs drew {} kWh{}.", report::Amount(books.total.TotalJ() / kJoulesPerKwh),
                                metered < kNearlyAllMetered
                                    ? fmt::format(" in the {} of that time that has readings", report::Percent(metered))
                                    : ""));
  }
  if (!prices.Empty()) {
    parts.push_back(
        fmt::format("At {}, the whole costs {}.", DescribePrices(prices),
                    report::Amount(std::accumulate(books.total.money.begin(), books.total.money.end(), 0.0))));
  }
  return Join(parts, " ");
}

std::vector<std::string> LargestLossSentences(const std::vector<UsageGroup>& owners,
                                              const std::vector<UsageGroup>& nodes, const ledger::Books& books,
                                              const ledger::Prices& prices) {
  std::vector<LossWords> losses(kLossWords.begin(), kLossWords.end());
  const auto seconds_of = [&](const LossWords& loss) { return books.total.Seconds(loss.line); };
  std::erase_if(losses, [&](const LossWords& loss) { return seconds_of(loss) < 1; });
  std::ranges::stable_sort(losses, std::greater(), seconds_of);
  constexpr std::array<std::string_view, kUsageLossesTold> kRanks = {"The largest loss", "The second", "The third"};
  std::vector<std::string> sentences;
  for (std::size_t rank = 0; rank < std::min(losses.size(), kUsageLossesTold); ++rank) {
    const LossWords& loss = losses[rank];
    const double money = books.total.money.at(static_cast<std::size_t>(loss.line));
    sentences.push_back(fmt::format(
        "{} is {} {}, {} {}.{}", kRanks.at(rank), HoursWithShare(seconds_of(loss), books), loss.what, loss.whose,
        LargestGroups(loss.by_node ? nodes : owners,
                      [&](const UsageGroup& group) { return group.tally.Seconds(loss.line); }),
        prices.Empty() ? "" : fmt::format(" It costs {}.", report::Amount(money))));
  }
  return sentences;
}

// A run counts under the least sure evidence that any of its GPUs needed.
std::string HoldingSentence(const ledger::Books& books) {
  constexpr std::array<std::string_view, 6> kEvidence = {
      "by job records of whole nodes",     "by labels on the readings", "by records that name the GPUs",
      "by inference from load and memory", "to nobody known",           "by job records without readings"};
  constexpr auto kNobody = static_cast<std::size_t>(ledger::Holding::kUnknown);
  std::array<double, kEvidence.size()> held_s{};
  for (const ledger::Posting& posting : books.postings) {
    using enum LedgerLine;
    if (posting.run) {
      const ledger::RunUsage& run = books.runs[*posting.run];
      (run.Seen() ? held_s.at(static_cast<std::size_t>(run.holding)) : held_s.back()) += posting.tally.TotalS();
    } else {
      for (const LedgerLine line : {kHung, kIdle, kLost, kSlowed, kWorking})
        held_s[kNobody] += posting.tally.Seconds(line);
    }
  }
  const double total_s = std::accumulate(held_s.begin(), held_s.end(), 0.0);
  if (total_s == 0) return "";
  if (held_s[kNobody] == total_s)
    return "Nothing says who held the GPUs. Add sacct's records, or readings with job or pod labels.";
  std::vector<std::pair<double, std::string_view>> ranked;
  for (std::size_t i = 0; i < held_s.size(); ++i) {
    if (held_s.at(i) >= 1) ranked.emplace_back(held_s.at(i), kEvidence.at(i));
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<std::string> parts;
  parts.reserve(ranked.size());
  for (const auto& [seconds, words] : ranked)
    parts.push_back(fmt::format("{} {}", report::Percent(seconds / total_s), words));
  return fmt::format("The {} GPU-hours that were held are assigned {}.", report::Amount(total_s / kSecondsPerHour),
                     ListSome(parts, kEvidence.size()));
}

}  // namespace

std::vector<std::string> UsageSentences(const UsageGroups& groups, const ledger::Books& books,
                                        const ledger::Prices& prices) {
  if (books.Empty())
    return {
        "Cannot tell: these files show no GPU-hours. That takes readings with times, or job records with nodes and "
        "GPUs."};
  if (!books.is_exact) return {CapacitySentence(books), LedgerSentence(books, prices)};
  const std::vector<UsageGroup> owners = groups.ByOwner();
  std::vector<std::string> sentences = {CapacitySentence(books), UnobservedSentence(owners, books)};
  std::ranges::move(LargestLossSentences(owners, groups.By(Grouping::kNode), books, prices),
                    std::back_inserter(sentences));
  sentences.insert(sentences.end(), {EnergyAndMoneySentence(books, prices), HoldingSentence(books)});
  return sentences;
}

std::string NamelessGroupSentence(const UsageGroups& groups, const ledger::Books& books, Grouping by,
                                  const UsageGroup& last) {
  if (!last.name.empty()) return "";
  std::string text = fmt::format("{} have no {}.", HoursWithShare(last.tally.TotalS(), books), GroupingName(by));
  const bool is_slurms = by == Grouping::kUser || by == Grouping::kAccount || by == Grouping::kPartition;
  if (const double pods_s = groups.HeldS(Scheduler::kKubernetes); is_slurms && pods_s > 0)
    text += fmt::format(" They include the {} that pods held; see --by namespace.", HoursWithShare(pods_s, books));
  if (const double jobs_s = groups.HeldS(Scheduler::kSlurm); by == Grouping::kNamespace && jobs_s > 0)
    text += fmt::format(" They include the {} that Slurm's jobs held; see --by user.", HoursWithShare(jobs_s, books));
  if (is_slurms && groups.HeldS(Scheduler::kSlurm) > 0 && last.tally.TotalS() + 1 > books.total.TotalS())
    text += " Add User, Account and Partition to sacct's --format.";
  return text;
}

}  // namespace gputriage::views
