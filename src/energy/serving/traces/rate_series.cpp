#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "energy/serving/traces/trace_fields.h"
#include "io/number.h"
#include "stats/descriptive.h"

namespace gputriage::serving {
namespace {

// Beside rows with this many requests, a row with none is no accident of arrival.
constexpr double kBusyRequestsPerRow = 20;
// A service that is silent more often than this really does stop.
constexpr double kMostGapShare = 0.2;

struct RateColumn {
  std::size_t index = 0;
  double period_s = 1;
};

std::optional<RateColumn> FindRate(const std::vector<std::string>& names) {
  if (const auto column = io::FindColumn(names, {"requests_per_s", "requests_per_sec", "requests_per_second",
                                                 "requests_s", "req_s", "request_rate", "rps", "qps"}))
    return RateColumn{*column, 1};
  if (const auto column = io::FindColumn(names, {"requests_per_min", "requests_per_minute", "requests_min"}))
    return RateColumn{*column, 60};
  return std::nullopt;
}

bool IsRateHeader(const std::vector<std::string>& names) { return FindRate(names) && FindTimeField(names); }

double UsualStepS(const io::Input& input, const std::vector<RatePoint>& rates) {
  std::vector<double> steps;
  for (std::size_t i = 1; i < rates.size(); ++i) {
    steps.push_back(rates[i].time_s - rates[i - 1].time_s);
    if (steps.back() > 0) continue;
    input.Fail(0, fmt::format("two rows have the same time, {} into the series", FormatDuration(rates[i].time_s)), "",
               "Give one row for each time, with the total rate.");
  }
  return stats::HighMedian(std::move(steps));
}

// The rate runs straight from point to point, so to drop a row is to bridge it.
void BridgeGaps(io::Input& input, std::vector<RatePoint>& rates, double step_s) {
  const auto is_silent = [](const RatePoint& point) { return point.requests_per_s == 0; };
  const auto is_busy = [&](const RatePoint& point) { return point.requests_per_s * step_s >= kBusyRequestsPerRow; };
  if (static_cast<double>(std::ranges::count_if(rates, is_silent)) > kMostGapShare * static_cast<double>(rates.size()))
    return;
  std::vector<RatePoint> kept;
  for (auto row = rates.begin(); row != rates.end();) {
    const auto after = is_silent(*row) ? std::find_if_not(row, rates.end(), is_silent) : row + 1;
    const bool is_gap =
        is_silent(*row) && !kept.empty() && after != rates.end() && is_busy(kept.back()) && is_busy(*after);
    if (!is_gap) kept.insert(kept.end(), row, after);
    row = after;
  }
  if (kept.size() == rates.size()) return;
  input.Warn(fmt::format(
      "Bridged {} of exactly 0 amid busy traffic, as gaps in the record. Write 0.0001 where traffic really stopped.",
      Count(rates.size() - kept.size(), "row")));
  rates = std::move(kept);
}

}  // namespace

bool IsRateSeries(std::string_view head, const io::ReadOptions& options) {
  const auto layout = io::DetectTable(head, IsRateHeader, options.columns);
  return layout && !HasSensorField(layout->header);
}

TraceFile ReadRateSeries(io::Input& input) {
  const io::TableLayout layout =
      io::RequireTable(input, IsRateHeader, "A rate series needs columns such as time_s and requests_per_s.");
  const std::size_t time = FindTimeField(layout.header).value_or(0);
  const RateColumn rate = FindRate(layout.header).value_or(RateColumn());
  TraceClock clock(input, layout.header[time], 1, io::ResolveDateOrder(input, layout, time));
  TraceFile file;
  for (io::TableReader rows(input, layout); rows.Next();) {
    const auto time_s = clock.Read(rows.Cell(time), rows.Number(time));
    const auto count = rows.Number(rate.index);
    if (!time_s || !count || *count < 0) {
      rows.Skip(time_s ? "unreadable rate" : "unreadable time");
    } else if (*count / rate.period_s > 1e6) {
      input.Fail(rows.LineNumber(), "more than a million requests a second", rows.RowText(),
                 "Check the column's unit.");
    } else if (clock.IsWanted(*time_s)) {
      file.rates.push_back({*time_s, *count / rate.period_s});
    }
  }
  input.CountRecords(file.rates.size());
  clock.Finish(file);
  if (file.rates.empty()) return file;
  if (file.rates.size() == 1) input.Fail(0, "one rate has no duration", "", "Give at least two rows.");
  if (std::ranges::max(file.rates, {}, &RatePoint::requests_per_s).requests_per_s == 0)
    input.Fail(0, "every rate is 0", "", "Give a series with some traffic.");
  const double step_s = UsualStepS(input, file.rates);
  BridgeGaps(input, file.rates, step_s);
  // The last row lasts as long as the others.
  file.rates.push_back({file.rates.back().time_s + step_s, file.rates.back().requests_per_s});
  return file;
}

}  // namespace gputriage::serving
