// sdr          Power Meter | 170 Watts | ok
// sdr elist    Inlet Temp | 04h | ok | 7.1 | 25 degrees C
// sensor       Total Power | 8150.000 | Watts | ok | na | na | na | na | na | na
// -c sdr       Total Power,8150,Watts,ok
#include "sources/bmc/ipmi_text.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "io/number.h"

namespace gputriage::sources {
namespace {

bool IsStatus(std::string_view cell) {
  constexpr auto kStatuses =
      std::to_array<std::string_view>({"ok", "ns", "na", "nc", "cr", "nr", "lnc", "lcr", "lnr", "unc", "ucr", "unr"});
  return std::ranges::find(kStatuses, cell) != kStatuses.end();
}

bool IsSensorNumber(std::string_view cell) { return cell.size() == 3 && cell.back() == 'h'; }

// A spreadsheet may have saved the output of -c again.
char SeparatorOf(std::string_view line) {
  for (const char separator : {'|', ';', '\t'}) {
    if (line.find(separator) != std::string_view::npos) return separator;
  }
  return ',';
}

std::string_view Unquoted(std::string_view cell) {
  return cell.size() >= 2 && cell.front() == '"' && cell.back() == '"' ? cell.substr(1, cell.size() - 2) : cell;
}

// "110 Watts, Presence detected"
void SetFromPhrase(std::string_view phrase, SensorRow& row) {
  const std::size_t space = phrase.find(' ');
  if (space == std::string_view::npos) return;
  const std::string_view rest = phrase.substr(space);
  SetSensorReading(phrase.substr(0, space), Trim(rest.substr(0, rest.find(','))), row);
}

}  // namespace

void SetSensorReading(std::string_view value, std::string_view unit, SensorRow& row) {
  if (unit == "Watts") row.unit = SensorUnit::kWatts;
  if (unit == "degrees C" || unit == "degrees F") row.unit = SensorUnit::kCelsius;
  if (row.unit == SensorUnit::kOther) return;
  // ipmitool never groups thousands, but follows the locale's decimal mark.
  std::string digits(value);
  std::ranges::replace(digits, ',', '.');
  row.value = io::ParseNumber(digits);
  if (row.value && unit == "degrees F") row.value = (*row.value - 32) / 1.8;
}

std::optional<SensorRow> ParseSensorRow(std::string_view line) {
  const char separator = SeparatorOf(line);
  std::array<std::string_view, 5> cells;
  std::size_t count = 0;
  for (std::size_t start = 0; start <= line.size() && count < cells.size(); ++count) {
    const std::size_t end = std::min(line.find(separator, start), line.size());
    cells[count] = Unquoted(Trim(line.substr(start, end - start)));
    start = end + 1;
  }
  SensorRow row{.name = cells[0]};
  std::string_view status = cells[2];
  if (count == 5 && IsSensorNumber(cells[1]) && IsStatus(status)) {
    SetFromPhrase(cells[4], row);
  } else if (count == 3 && separator == '|' && IsStatus(status)) {
    SetFromPhrase(cells[1], row);
  } else if (IsStatus(cells[3]) || cells[2] == "discrete") {
    status = cells[3];
    SetSensorReading(cells[1], cells[2], row);
  } else {
    return std::nullopt;
  }
  if (status == "ns" || status == "na") row.value.reset();
  return row;
}

std::optional<double> ParseDcmiPower(std::string_view line) {
  const std::size_t label = line.find(kDcmiPowerLabel);
  if (label == std::string_view::npos) return std::nullopt;
  const std::size_t colon = line.find(':', label);
  if (colon == std::string_view::npos) return std::nullopt;
  const auto quantity = io::ParseQuantity(line.substr(colon + 1));
  return quantity && quantity->unit.starts_with("Watts") ? std::optional(quantity->value) : std::nullopt;
}

}  // namespace gputriage::sources
