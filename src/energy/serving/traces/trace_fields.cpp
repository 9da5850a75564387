#include "energy/serving/traces/trace_fields.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace gputriage::serving {
namespace {

constexpr double kSmallestEpochS = 1e9;

struct Unit {
  std::string_view ending;
  double seconds;
};
constexpr std::array<Unit, 12> kUnits = {{{"_s", 1},
                                          {"_sec", 1},
                                          {"_seconds", 1},
                                          {"_ms", 1e-3},
                                          {"_milliseconds", 1e-3},
                                          {"_us", 1e-6},
                                          {"_ns", 1e-9},
                                          {"_min", 60},
                                          {"_minutes", 60},
                                          {"_h", kSecondsPerHour},
                                          {"_hours", kSecondsPerHour},
                                          {"_days", kSecondsPerDay}}};

// "Arrival (ms)" is "arrival" in units of 0.001 s.
std::pair<std::string, std::optional<double>> SplitUnit(std::string_view field) {
  const std::string name = io::NormalizeName(field);
  for (const Unit& unit : kUnits) {
    if (name.ends_with(unit.ending)) return {name.substr(0, name.size() - unit.ending.size()), unit.seconds};
  }
  return {name, std::nullopt};
}

bool NamesUtc(std::string_view field) { return io::NormalizeName(field).ends_with("_utc"); }

template <typename Row>
std::optional<double> SortFromZero(std::vector<Row>& rows, double Row::*time) {
  if (rows.empty()) return std::nullopt;
  if (!std::ranges::is_sorted(rows, {}, time)) std::ranges::stable_sort(rows, {}, time);
  const double first_s = rows.front().*time;
  for (Row& row : rows) row.*time -= first_s;
  return first_s;
}

}  // namespace

std::optional<std::size_t> FindTimeField(const std::vector<std::string>& names) {
  std::vector<std::string> stems;
  stems.reserve(names.size());
  for (const std::string& name : names) stems.push_back(SplitUnit(name).first);
  return io::FindColumn(stems, {"arrival", "arrival_time", "arrival_timestamp", "arrived_at", "timestamp", "start_time",
                                "created_at", "datetime", "time_utc", "timestamp_utc", "time", "ts", "t", "date"});
}

bool HasSensorField(const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [](const std::string& written) {
    const std::string name = io::NormalizeName(written);
    // A bare "temperature" is a request's sampling parameter.
    return Contains(name, "power") || (Contains(name, "temp") && (Contains(name, "gpu") || name.ends_with("_c")));
  });
}

TraceClock::TraceClock(io::Input& input, std::string field, double usual_unit_s, DateOrder order)
    : input_(input),
      field_(std::move(field)),
      named_unit_s_(SplitUnit(field_).second),
      usual_unit_s_(usual_unit_s),
      order_(order),
      zone_(NamesUtc(field_) ? TimeZone() : input.Options().zone.value_or(TimeZone())) {}

std::optional<TimeNs> TraceClock::ReadDate(std::string_view text, std::optional<double> number) {
  auto parsed = ParseTime(text, order_);
  // Written with a decimal comma. With an exponent, a spreadsheet has rounded it.
  if (!parsed && number && !Contains(text, "E+")) parsed = ParseTime(fmt::format("{:.6f}", *number));
  if (!parsed) return std::nullopt;
  saw_local_time_ = saw_local_time_ || parsed->is_local;
  return latest_date_ = parsed->is_local ? zone_.ToUtc(parsed->ns, latest_date_) : parsed->ns;
}

std::optional<double> TraceClock::Read(std::string_view text, std::optional<double> number) {
  if (number && std::abs(*number) * named_unit_s_.value_or(1) < kSmallestEpochS) {
    if (first_date_) return std::nullopt;
    saw_count_ = true;
    return *number * named_unit_s_.value_or(usual_unit_s_);
  }
  const auto date = saw_count_ ? std::nullopt : ReadDate(text, number);
  if (!date) return std::nullopt;
  if (!first_date_) first_date_ = date;
  return ToSeconds(*date - *first_date_);
}

bool TraceClock::IsWanted(double time_s) const {
  return !first_date_ || input_.Options().window.Contains(*first_date_ + FromSeconds(time_s));
}

void TraceClock::Finish(TraceFile& file) const {
  const auto first_s = file.rates.empty() ? SortFromZero(file.requests, &Request::arrival_s)
                                          : SortFromZero(file.rates, &RatePoint::time_s);
  const TimeWindow& window = input_.Options().window;
  const bool limited = window.since || window.until;
  if (limited && first_date_ && !first_s)
    throw EmptyWindowError(fmt::format("{}: nothing falls between --since and --until.", input_.Name()));
  const double span_s = !file.rates.empty()     ? file.rates.back().time_s
                        : file.requests.empty() ? 0
                                                : file.requests.back().arrival_s;
  // From 2009 to 2064, and within a month.
  if (saw_count_ && !named_unit_s_ && first_s && *first_s / usual_unit_s_ > 40000 && *first_s / usual_unit_s_ < 60000 &&
      span_s / usual_unit_s_ < 31) {
    input_.Fail(0, "the times seem to be a spreadsheet's day numbers", field_,
                "Format them as yyyy-mm-dd hh:mm:ss. If they are seconds, end the column's name in _s.");
  }
  if (limited && saw_count_) input_.Warn("It has no dates, so --since and --until do not apply.");
  if (first_date_ && first_s) file.start = *first_date_ + FromSeconds(*first_s);
  const auto in_minutes = [](const Request& request) { return std::fmod(request.arrival_s, 60) == 0; };
  const bool is_crowded = std::ranges::adjacent_find(file.requests, {}, &Request::arrival_s) != file.requests.end();
  if (file.start && *file.start % (60 * kNsPerSecond) == 0 && is_crowded &&
      std::ranges::all_of(file.requests, in_minutes)) {
    input_.Warn(
        "The times have no seconds, as a spreadsheet saves them, so each minute's requests arrive at once and the "
        "fleet is overstated. Use the original file.");
  }
  if (saw_local_time_ && !input_.Options().zone && !NamesUtc(field_))
    input_.Assume("Times without a zone are taken as UTC (--timezone).");
  if (saw_count_ && !named_unit_s_) {
    input_.Assume(fmt::format("{} is taken to be in {}; a name that ends in _s or _ms settles it.", Quoted(field_),
                              usual_unit_s_ < 1 ? "milliseconds" : "seconds"));
  }
}

}  // namespace gputriage::serving
