#include "sources/csv/units.h"

#include <algorithm>

#include "base/text.h"

namespace gputriage::sources {
namespace {

struct Unit {
  std::string_view spellings;
  Dimension dimension;
  Conversion conversion;
};

constexpr std::array kUnits = std::to_array<Unit>({
    {"c °c ℃ \xb0"
     "c degc celsius",
     Dimension::kTemperature,
     {}},
    {"f °f \xb0"
     "f degf fahrenheit",
     Dimension::kTemperature,
     {5.0 / 9, -160.0 / 9}},
    {"k kelvin", Dimension::kTemperature, {1, -273.15}},
    {"c °c ℃ degc celsius k", Dimension::kTempDifference, {}},
    {"w watt watts", Dimension::kPower, {}},
    {"mw milliwatts", Dimension::kPower, {1e-3}},
    {"kw kilowatts", Dimension::kPower, {1e3}},
    {"% pct percent percentage perc", Dimension::kPercent, {}},
    {"ratio fraction frac", Dimension::kPercent, {100}},
    {"mhz", Dimension::kFrequency, {}},
    {"ghz", Dimension::kFrequency, {1e3}},
    {"hz", Dimension::kFrequency, {1e-6}},
    // GPU tools write MB and GB for powers of two.
    {"mib mb", Dimension::kMemory, {}},
    {"gib gb", Dimension::kMemory, {1024}},
    {"b bytes", Dimension::kMemory, {1.0 / (1 << 20)}},
    {"j joules", Dimension::kEnergy, {}},
    {"mj millijoules", Dimension::kEnergy, {1e-3}},
    {"kj", Dimension::kEnergy, {1e3}},
    {"wh", Dimension::kEnergy, {kSecondsPerHour}},
    {"kwh", Dimension::kEnergy, {kJoulesPerKwh}},
    {"s sec secs seconds", Dimension::kTime, {}},
    {"ms millis milliseconds", Dimension::kTime, {1e-3}},
    {"us µs microseconds", Dimension::kTime, {1e-6}},
    {"ns nanoseconds", Dimension::kTime, {1e-9}},
    {"mins minutes", Dimension::kTime, {60}},
    {"h hours", Dimension::kTime, {kSecondsPerHour}},
});

bool Spells(const Unit& unit, std::string_view word) {
  const auto spellings = SplitWords(unit.spellings);
  return std::any_of(spellings.begin(), spellings.end(), [&](std::string_view s) { return EqualsIgnoreCase(s, word); });
}

}  // namespace

std::optional<Conversion> FindUnit(std::string_view unit, Dimension dimension) {
  for (const Unit& known : kUnits) {
    if (known.dimension == dimension && Spells(known, unit)) return known.conversion;
  }
  return std::nullopt;
}

bool IsUnit(std::string_view word) {
  static const auto spellings = [] {
    std::vector<std::string_view> all;
    for (const Unit& unit : kUnits) {
      for (const std::string_view spelling : SplitWords(unit.spellings)) all.push_back(spelling);
    }
    return all;
  }();
  return std::find(spellings.begin(), spellings.end(), word) != spellings.end();
}

}  // namespace gputriage::sources
