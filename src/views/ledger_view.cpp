#include "views/ledger_view.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "base/text.h"
#include "report/wording.h"

namespace gputriage::views {
namespace {

using Lines = std::array<double, kLedgerLineCount>;

report::Object LineFigures(const Lines& lines, double per_unit, bool total_is_known, bool lines_are_known) {
  const auto value = [&](double amount, bool is_known) {
    return is_known ? report::Value(amount / per_unit) : report::Value();
  };
  report::Object figures = {{"total", value(std::accumulate(lines.begin(), lines.end(), 0.0), total_is_known)}};
  for (std::size_t line = 0; line < kLedgerLineCount; ++line)
    figures.push_back(
        {std::string(Name(static_cast<LedgerLine>(line))), value(lines[line], total_is_known && lines_are_known)});
  return figures;
}

}  // namespace

report::Object TallyFigures(const ledger::Tally& tally, const ledger::Books& books, const ledger::Prices& prices) {
  return {{"gpu_hours", LineFigures(tally.seconds, kSecondsPerHour, !books.Empty(), books.is_exact)},
          {"kwh", LineFigures(tally.joules, kJoulesPerKwh, tally.TotalJ() > 0 && books.is_exact, true)},
          {"cost", LineFigures(tally.money, 1, !books.Empty() && !prices.Empty() && books.is_exact, true)}};
}

report::Object LedgerFigures(const ledger::Books& books, const ledger::Prices& prices) {
  report::Object figures = {{"since", books.period ? report::TimeOrNull(books.period->from) : report::Value()},
                            {"until", books.period ? report::TimeOrNull(books.period->until) : report::Value()},
                            {"gpu_count", books.slots},
                            {"energy_coverage", books.time.energy_known_s / books.total.TotalS()}};
  std::ranges::move(TallyFigures(books.total, books, prices), std::back_inserter(figures));
  return figures;
}

std::string DescribePrices(const ledger::Prices& prices) {
  std::vector<std::string> parts;
  parts.reserve(prices.per_gpu_hour_by_model.size());
  for (const auto& [model, price] : prices.per_gpu_hour_by_model)
    parts.push_back(fmt::format("{} a GPU-hour for {}", price, Printable(model)));
  if (prices.per_gpu_hour)
    parts.push_back(fmt::format("{} a GPU-hour{}", *prices.per_gpu_hour, parts.empty() ? "" : " for the rest"));
  if (prices.per_kwh) parts.push_back(fmt::format("{} a kWh", *prices.per_kwh));
  return ListSome(parts, parts.size());
}

report::LedgerChart LedgerPicture(const ledger::Tally& tally, const ledger::Books& books,
                                  const ledger::Prices& prices) {
  report::LedgerChart chart{.title = "Where the GPU-hours went", .prices = DescribePrices(prices)};
  for (const LedgerLine line : kLinesAsShown) {
    if (!books.is_exact || tally.Seconds(line) <= 0) continue;
    const double money = tally.money.at(static_cast<std::size_t>(line));
    chart.rows.push_back(
        {line, tally.Seconds(line) / kSecondsPerHour, prices.Empty() ? std::nullopt : std::optional(money)});
  }
  return chart;
}

std::string LedgerSentence(const ledger::Books& books, const ledger::Prices& prices) {
  const ledger::Tally& total = books.total;
  if (total.TotalS() < 0.01 * kSecondsPerHour) return "";
  if (!books.is_exact) return "Shards of version 1 hold only means, so they give no ledger. Write them again for one.";
  std::vector<std::pair<double, std::string>> lines;
  for (std::size_t line = 0; line < kLedgerLineCount; ++line) {
    if (total.seconds[line] < std::min(0.05 * kSecondsPerHour, 0.001 * total.TotalS())) continue;
    lines.emplace_back(total.seconds[line], fmt::format("{} {}", report::Amount(total.seconds[line] / kSecondsPerHour),
                                                        Name(static_cast<LedgerLine>(line))));
  }
  std::ranges::sort(lines, std::greater());
  std::vector<std::string> parts;
  parts.reserve(lines.size());
  for (auto& [seconds, words] : lines) parts.push_back(std::move(words));
  std::string text = fmt::format("Of {} GPU-hours{}: {}.", report::Amount(total.TotalS() / kSecondsPerHour),
                                 books.period ? " from " + report::DescribePeriod(*books.period) : "",
                                 ListSome(parts, kLedgerLineCount));
  if (!prices.Empty())
    text += fmt::format(" At {}, they cost {}.", DescribePrices(prices),
                        report::Amount(std::accumulate(total.money.begin(), total.money.end(), 0.0)));
  return text;
}

}  // namespace gputriage::views
