#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace gputriage::io {

// A finite number that makes up the whole text, blanks aside. With `decimal_comma`, "1,5" is 1.5; "1.5" still is too.
// Thousands marks are taken where they group by three. With `decimal_comma`, "1.234" could mean two things and gives
// nothing.
std::optional<double> ParseNumber(std::string_view text, bool decimal_comma = false);
// Also "12.0", as spreadsheets and data frames write whole numbers.
std::optional<std::int64_t> ParseInteger(std::string_view text);

struct Quantity {
  double value = 0;
  std::string_view unit;  // what follows the number, trimmed
};
// "213.07 W", "100%", "300Mhz", "81,559 MiB". The unit never starts with a digit, a point or a comma.
std::optional<Quantity> ParseQuantity(std::string_view text, bool decimal_comma = false);

// Empty, bracketed ("[Not Supported]"), N/A, NA, NaN, null, None, "-", "#N/A" and the like, in any letter case.
bool IsMissingCell(std::string_view text);

}  // namespace gputriage::io
