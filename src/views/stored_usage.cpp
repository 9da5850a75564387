#include "views/stored_usage.h"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "history/daily_ledger.h"
#include "report/wording.h"
#include "views/ledger_view.h"
#include "views/usage_view.h"

namespace gputriage::views {
namespace {

struct StoredBooks {
  ledger::Books books;
  double apportioned_s = 0;
  std::map<std::string, double> unpriced_s;              // by model
  std::map<std::string, std::map<TimeNs, double>> gpus;  // by host and part of a day

  void Add(history::LedgerRow& row, const ledger::Prices& prices) {
    const ledger::Prices own = prices.For(row.model);
    for (std::size_t line = 0; line < kLedgerLineCount; ++line)
      row.tally.money[line] = own.Of(row.tally.seconds[line], row.tally.joules[line]);
    if (!own.per_gpu_hour && !prices.per_gpu_hour_by_model.empty()) unpriced_s[row.model] += row.tally.TotalS();
    books.period = books.period.value_or(row.when).Spanning(row.when);
    books.total.Add(row.tally);
    books.time.seen_s += row.seen_s;
    books.time.energy_known_s += row.metered_s;
    apportioned_s += row.is_apportioned ? row.tally.TotalS() : 0;
    // The parts come in order, and a host counts with its last size.
    std::map<TimeNs, double>& sizes = gpus[row.host];
    if (!sizes.contains(row.when.from)) sizes.clear();
    sizes[row.when.from] += row.tally.TotalS() / row.when.DurationS();
  }
};

std::string TrendSentence(const ledger::Tally& before, const ledger::Tally& after, std::string_view against) {
  constexpr double kLeastMove = 0.01;
  std::vector<std::string> moves;
  for (std::size_t line = 0; line < kLedgerLineCount; ++line) {
    const double was = before.seconds[line] / before.TotalS();
    const double is = after.seconds[line] / after.TotalS();
    if (std::abs(is - was) < kLeastMove) continue;
    moves.push_back(fmt::format("{} {} from {} to {}", Name(static_cast<LedgerLine>(line)), is > was ? "rose" : "fell",
                                report::Percent(was), report::Percent(is)));
  }
  return fmt::format(
      "{}, {}.", against,
      moves.empty() ? "no line's share of the hours moved by a point" : ListSome(moves, kLedgerLineCount));
}

// Against the like period before it where that is stored, and else within the period itself.
std::string Trend(history::Database& history, const Interval& period, const ledger::Tally& total,
                  const std::vector<UsageGroup>& days) {
  ledger::Tally earlier;
  ReadLedger(history, {period.from - (period.until - period.from), period.from},
             [&](const history::LedgerRow& row) { earlier.Add(row.tally); });
  if (earlier.TotalS() > total.TotalS() / 2)
    return TrendSentence(earlier, total, "Against the " + FormatDuration(period.DurationS()) + " before");
  if (days.size() < 2) return "";
  std::array<ledger::Tally, 2> halves;
  for (std::size_t day = 0; day < days.size(); ++day) halves[2 * day / days.size()].Add(days[day].tally);
  return TrendSentence(halves[0], halves[1], "From the first half of these days to the second");
}

}  // namespace

report::View StoredUsageView(history::Database& history, const TimeWindow& window, const ledger::Prices& prices,
                             std::optional<Grouping> asked, const std::vector<Finding>& findings) {
  UsageGroups sums(asked);
  StoredBooks stored;
  ReadLedger(history, window, [&](history::LedgerRow row) {
    stored.Add(row, prices);
    sums.Add(row.host, row.model, row.job.id.empty() ? nullptr : &row.job, row.when, row.tally);
  });
  if (!stored.books.period)
    throw EmptyWindowError(Printable(history.Path()) +
                           ": the history has no GPU-hours in that period. It keeps days, so ask for a day or more.");
  for (const auto& [host, sizes] : stored.gpus)
    stored.books.slots += static_cast<std::size_t>(std::llround(sizes.begin()->second));

  report::View view = UsageView(sums, stored.books, prices, findings);
  const std::vector<UsageGroup> days = sums.By(Grouping::kDay);
  if (std::string trend = Trend(history, *stored.books.period, stored.books.total, days); !trend.empty())
    view.answer.insert(view.answer.begin() + 1, std::move(trend));
  view.data.push_back({"trend", report::ArrayOf(days, [&](const UsageGroup& day) {
                         report::Object figures = TallyFigures(day.tally, stored.books, prices);
                         figures.insert(figures.begin(), {"name", day.name});
                         return figures;
                       })});
  if (stored.apportioned_s > 0)
    view.provenance.assumptions.push_back(
        fmt::format("The jobs of {} GPU-hours became known after their readings were stored. Their hours are exact, "
                    "but how they were spent is their hosts' average.",
                    report::Amount(stored.apportioned_s / kSecondsPerHour)));
  for (const auto& [model, seconds] : stored.unpriced_s)
    view.provenance.warnings.push_back(
        fmt::format("No --price-per-gpu-hour covers the model {}, so the costs leave out {} GPU-hours.", Quoted(model),
                    report::Amount(seconds / kSecondsPerHour)));
  return view;
}

}  // namespace gputriage::views
