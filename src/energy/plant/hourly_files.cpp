#include "energy/plant/hourly_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <optional>

#include "base/text.h"
#include "io/number.h"
#include "io/saving_mishaps.h"
#include "io/table.h"

namespace gputriage::plant {
namespace {

constexpr std::size_t kHoursPerYear = 8760;
constexpr std::size_t kLongestGapH = 24;

struct Reading {
  std::int64_t hour = 0;
  double value = 0;
};

// One value an hour: the mean of that hour's readings, or the hour before's where it has none. Takes sorted readings.
std::vector<double> FillHours(io::Input& input, const std::vector<Reading>& readings) {
  std::vector<double> values;
  std::size_t filled = 0;
  for (std::size_t i = 0; i < readings.size();) {
    const std::int64_t hour = readings[i].hour;
    const std::size_t gap_h = static_cast<std::size_t>(hour - readings.front().hour) - values.size();
    if (gap_h > kLongestGapH) {
      input.Fail(0, fmt::format("{} in a row have no usable value", Count(gap_h, "hour")), "",
                 "Fill the gap: at most 24 hours are bridged.");
    }
    if (gap_h > 0) values.resize(values.size() + gap_h, double{values.back()});
    filled += gap_h;
    double sum = 0;
    double count = 0;
    for (; i < readings.size() && readings[i].hour == hour; ++i, ++count) sum += readings[i].value;
    values.push_back(sum / count);
  }
  if (filled > 0) input.Warn(fmt::format("The value before was used for {} without one.", Count(filled, "hour")));
  return values;
}

void SortByHour(std::vector<Reading>& readings) { std::ranges::stable_sort(readings, {}, &Reading::hour); }

HourlySeries Series(std::vector<double> values, double first_s) {
  return {std::make_shared<const std::vector<double>>(std::move(values)), first_s};
}

void KeepWarnings(const io::Input& input, Site& site) {
  const std::string name = Printable(input.Name());
  if (!input.FirstSkipped().empty()) {
    site.warnings.push_back(fmt::format("{}: damaged rows were skipped, first {}.", name, input.FirstSkipped()));
  }
  for (const std::string& warning : input.Warnings()) site.warnings.push_back(fmt::format("{}: {}", name, warning));
}

// In a year without 29 February, which counts as 1 March.
std::int64_t DayOfYear(unsigned month, unsigned day) {
  constexpr std::array<std::int64_t, 12> kDaysBefore = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  return kDaysBefore.at(month - 1) + day - 1;
}

double SecondOfYear(TimeNs time) {
  const std::chrono::sys_time<std::chrono::nanoseconds> point{std::chrono::nanoseconds(time)};
  const auto midnight = std::chrono::floor<std::chrono::days>(point);
  const std::chrono::year_month_day date(midnight);
  const std::int64_t day = DayOfYear(static_cast<unsigned>(date.month()), static_cast<unsigned>(date.day()));
  return static_cast<double>(day) * kSecondsPerDay + ToSeconds((point - midnight).count());
}

// A row of an EPW file.
struct WeatherRow {
  std::optional<double> Field(std::size_t index, double low, double high) const {
    const auto value = index < cells.size() ? io::ParseNumber(cells[index], decimal_comma) : std::nullopt;
    return value && *value >= low && *value <= high ? value : std::nullopt;
  }

  const std::vector<std::string_view>& cells;
  bool decimal_comma = false;
};

// The layout, whose header is the LOCATION line, and the hours from UTC that it states.
std::pair<io::TableLayout, double> ReadLocation(const io::Input& input) {
  constexpr std::size_t kZoneField = 8;
  io::RequirePlainText(input);
  const std::string head = input.Head();
  const auto layout = io::DetectTable(head, [](const std::vector<std::string>& cells) {
    return cells.size() > kZoneField && EqualsIgnoreCase(cells[0], "LOCATION");
  });
  const auto offset_h = layout ? io::ParseNumber(layout->header[kZoneField], true) : std::nullopt;
  if (!layout || !offset_h || *offset_h < -12 || *offset_h > 14) {
    input.Fail(1, "not the LOCATION line, with a time zone, that starts an EPW file",
               Trim(head.substr(0, head.find('\n'))), "Give an EnergyPlus weather file as it was downloaded.");
  }
  return {*layout, *offset_h};
}

struct ValueColumn {
  std::vector<std::string_view> names;
  double scale = 1;
};

struct GridQuantity {
  std::array<ValueColumn, 2> columns;
  double least = 0;  // after scaling
  double most = 0;
};

std::optional<std::size_t> FindTime(const std::vector<std::string>& header) {
  return io::FindColumn(header, {"timestamp", "time", "datetime", "datetime_utc", "time_utc"});
}

std::vector<Reading> ReadGridRows(io::Input& input, const GridQuantity& quantity) {
  const auto value_column = [&](const std::vector<std::string>& header) {
    return std::ranges::find_if(quantity.columns,
                                [&](const auto& c) { return io::FindColumn(header, c.names).has_value(); });
  };
  const std::string head = input.Head();
  const auto layout = io::DetectTable(
      head, [&](const auto& header) { return FindTime(header) && value_column(header) != quantity.columns.end(); });
  if (!layout) {
    input.Fail(1, "no header names a time and a value", Trim(head.substr(0, head.find('\n'))),
               fmt::format("Name the columns timestamp and {} or {}.", quantity.columns[0].names[0],
                           quantity.columns[1].names[0]));
  }
  const ValueColumn& column = *value_column(layout->header);
  const std::size_t time_index = FindTime(layout->header).value_or(0);
  const std::size_t value_index = io::FindColumn(layout->header, column.names).value_or(0);
  const DateOrder order =
      io::ResolveDateOrder(input, *layout, time_index, "Write the dates year first, as 2026-03-04 12:00.");
  std::vector<Reading> readings;
  for (io::TableReader rows(input, *layout); rows.Next();) {
    if (io::IsMissingCell(rows.Cell(value_index))) continue;
    const auto time = ParseTime(rows.Cell(time_index), order);
    const auto value = rows.Number(value_index);
    if (!time || !value || *value * column.scale < quantity.least || *value * column.scale > quantity.most) {
      rows.Skip("unusable time or value");
      continue;
    }
    if (time->is_local) input.Warn("Times without a zone were taken as UTC.");
    readings.push_back({time->ns / kNsPerHour, *value * column.scale});
  }
  return readings;
}

HourlySeries ReadGridFile(const std::string& path, const GridQuantity& quantity, TimeNs start, Site& site) {
  io::Input input(path, path);
  io::RequirePlainText(input);
  std::vector<Reading> readings = ReadGridRows(input, quantity);
  if (readings.empty()) {
    const std::string first = input.FirstSkipped().empty() ? "" : ", first at " + input.FirstSkipped();
    input.Fail(0, "no row has a usable time and value" + first, "", "Check the unit in the column's name.");
  }
  SortByHour(readings);
  const TimeNs first = readings.front().hour * kNsPerHour;
  const TimeNs last = readings.back().hour * kNsPerHour;
  if (start < first || start - last >= kNsPerHour) {
    input.Fail(0,
               fmt::format("its hours, {} to {}, do not hold the start, {}", FormatIsoTime(first), FormatIsoTime(last),
                           FormatIsoTime(start)),
               "", "Set start to a time within them.");
  }
  HourlySeries series = Series(FillHours(input, readings), ToSeconds(first - start));
  KeepWarnings(input, site);
  return series;
}

}  // namespace

double WetBulbC(double dry_bulb_c, double relative_humidity_pct) {
  const double rh = relative_humidity_pct;
  return dry_bulb_c * std::atan(0.151977 * std::sqrt(rh + 8.313659)) + std::atan(dry_bulb_c + rh) -
         std::atan(rh - 1.676331) + 0.00391838 * std::pow(rh, 1.5) * std::atan(0.023101 * rh) - 4.686035;
}

double DewPointC(double dry_bulb_c, double relative_humidity_pct) {
  const double gamma = std::log(relative_humidity_pct / 100) + 17.62 * dry_bulb_c / (243.12 + dry_bulb_c);
  return 243.12 * gamma / (17.62 - gamma);
}

void ReadWeatherFile(const std::string& path, TimeNs start, Site& site) {
  io::Input input(path, path);
  const auto [layout, offset_h] = ReadLocation(input);
  io::LineReader lines(input);
  std::array<std::vector<Reading>, 3> readings;  // dry bulb, wet bulb, dew point
  for (std::string_view line; lines.Next(line);) {
    io::RowScanner scanner(line, layout.dialect);
    if (!scanner.Next() || !io::ParseInteger(scanner.Cells()[0])) continue;  // the header's lines start with a word
    const WeatherRow row{scanner.Cells(), layout.dialect.decimal_comma};
    const auto month = row.Field(1, 1, 12);
    const auto day = row.Field(2, 1, 31);
    const auto hour_ending = row.Field(3, 1, 24);
    // 99.9 and 999 mark missing values.
    const auto dry_c = row.Field(6, -70, 70);
    const auto dew_c = row.Field(7, -70, 70);
    const auto humidity_pct = row.Field(8, 0, 110);
    if (!month || !day || !hour_ending || !dry_c || !dew_c || !humidity_pct) {
      input.Skip("unusable date or weather", lines.LineNumber(), line);
      continue;
    }
    if (*month == 2 && *day == 29) continue;
    const std::int64_t hour =
        24 * DayOfYear(static_cast<unsigned>(*month), static_cast<unsigned>(*day)) + std::llround(*hour_ending) - 1;
    readings[0].push_back({hour, *dry_c});
    readings[1].push_back({hour, WetBulbC(*dry_c, std::min(*humidity_pct, 100.0))});
    readings[2].push_back({hour, *dew_c});
  }
  const std::array series = {&site.dry_bulb_series_c, &site.wet_bulb_series_c, &site.dew_point_series_c};
  for (std::size_t i = 0; i < series.size(); ++i) {
    SortByHour(readings[i]);
    std::vector<double> values = FillHours(input, readings[i]);
    if (values.size() + kLongestGapH < kHoursPerYear) {
      input.Fail(0, fmt::format("it holds {} of a year's 8,760", Count(values.size(), "hour")), "",
                 "Give a whole year.");
    }
    if (values.size() < kHoursPerYear)
      input.Warn("Hours at the year's start or end are missing; the last value was used.");
    values.resize(kHoursPerYear, double{values.back()});
    const double first_h = static_cast<double>(readings[i].front().hour) + 1 - offset_h;
    *series[i] = Series(std::move(values), first_h * kSecondsPerHour - SecondOfYear(start));
  }
  KeepWarnings(input, site);
}

void ReadCarbonFile(const std::string& path, TimeNs start, Site& site) {
  const GridQuantity carbon{{{{{"co2_g_per_kwh", "avg_ci"}, 1e-3}, {{"co2_kg_per_kwh"}, 1}}}, 0, 5};
  site.co2_series_kg_per_kwh = ReadGridFile(path, carbon, start, site);
}

void ReadPriceFile(const std::string& path, TimeNs start, Site& site) {
  const GridQuantity price{{{{{"price_per_kwh"}, 1}, {{"price_per_mwh"}, 1e-3}}}, -1e6, 1e6};
  site.price_series_per_kwh = ReadGridFile(path, price, start, site);
}

}  // namespace gputriage::plant
