#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "report/value.h"

// The page draws itself from one JSON object, whose shape is in page/types.d.ts.
namespace gputriage::report::html {

// JSON that cannot end the script element it stands in.
std::string PageJson(const Value& value);

// Printable and cut short, for a name and for sentences.
std::string Label(std::string_view text);
std::string Prose(std::string_view text);

// The leading items of `count` that fit in `bytes`, and no fewer than `least`.
Array TakeWhatFits(std::size_t count, std::size_t bytes, const std::function<Value(std::size_t)>& item,
                   std::size_t least = 0);

// The power of ten to round to, so that values from `low` to `high` take at least `steps` steps.
int RoundingExponent(double low, double high, double steps);

// About two characters a number; page/numbers.js reads it. The exponent comes first, then each value's difference from
// the one before in units of ten to that power, as base-64 digits of five bits and a sixth that says more follow.
// "." is a missing value, and "*N" repeats the last difference N times.
std::string PackNumbers(std::span<const double> values, int exponent);

}  // namespace gputriage::report::html
