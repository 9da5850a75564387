#include "io/number.h"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>

#include "base/text.h"

namespace gputriage::io {
namespace {

constexpr std::array<std::string_view, 5> kNeutralGroupMarks{" ", "'", "\u00A0", "\u202F", "\u2019"};

std::size_t CountDigits(std::string_view text) {
  return static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), IsDigit) - text.begin());
}

// Appends the groups of three that follow, and returns their count.
int TakeGroups(std::string_view& text, std::string_view mark, std::string& digits) {
  int groups = 0;
  for (; text.starts_with(mark) && CountDigits(text.substr(mark.size())) == 3; ++groups) {
    digits += text.substr(mark.size(), 3);
    text.remove_prefix(mark.size() + 3);
  }
  return groups;
}

// Removes the whole part and the decimal mark, and returns them as C writes them.
std::optional<std::string> TakeWholePart(std::string_view& text, bool decimal_comma) {
  std::string digits(text.substr(0, CountDigits(text)));
  text.remove_prefix(digits.size());
  int local_groups = 0;
  if (!digits.empty() && digits.size() <= 3 && digits[0] != '0') {
    local_groups = TakeGroups(text, decimal_comma ? "." : ",", digits);
    for (const std::string_view mark : kNeutralGroupMarks) {
      if (local_groups == 0 && TakeGroups(text, mark, digits) > 0) break;
    }
  }
  const bool has_comma = decimal_comma && text.starts_with(',');
  if (decimal_comma && local_groups > 0 && !has_comma && (local_groups == 1 || text.starts_with('.')))
    return std::nullopt;
  if (has_comma || text.starts_with('.')) {
    text.remove_prefix(1);
    digits += '.';
  }
  return digits;
}

[[gnu::noinline]] std::optional<Quantity> ParseAnyQuantity(std::string_view text, bool decimal_comma) {
  text = Trim(text);
  const bool negative = text.starts_with('-') || text.starts_with("\u2212");
  if (negative || text.starts_with('+')) text.remove_prefix(text.starts_with("\u2212") ? 3 : 1);
  if (text.empty() || !(IsDigit(text[0]) || text[0] == '.' || text[0] == ',')) return std::nullopt;
  auto plain = TakeWholePart(text, decimal_comma);
  if (!plain) return std::nullopt;
  const std::size_t whole_size = plain->size();
  *plain += text.substr(0, text.find_first_not_of("0123456789eE+-"));
  double value = 0;
  const auto [end, error] = fast_float::from_chars(plain->data(), plain->data() + plain->size(), value);
  if (error != std::errc() || !std::isfinite(value)) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - plain->data()) - whole_size);
  for (const std::string_view space : {"\u00A0", "\u202F"}) {
    if (text.starts_with(space)) text.remove_prefix(space.size());
  }
  text = Trim(text);
  if (!text.empty() && (IsDigit(text[0]) || text[0] == '.' || text[0] == ',')) return std::nullopt;
  return Quantity{negative ? -value : value, text};
}

// Nearly every cell is a few digits, perhaps with decimals and a unit. Up to 15 digits, one division rounds correctly.
[[gnu::always_inline]] inline bool ParseShortQuantity(std::string_view text, bool decimal_comma, Quantity& quantity) {
  static constexpr std::array<double, 16> kPowersOfTen{1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                       1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
  std::uint64_t digits = 0;
  std::size_t at = 0;
  const auto take_digits = [&] {
    const std::size_t start = at;
    for (; at < text.size() && IsDigit(text[at]); ++at) digits = digits * 10 + static_cast<unsigned>(text[at] - '0');
    return at - start;
  };
  if (take_digits() == 0) return false;
  std::size_t decimals = 0;
  if (at < text.size() && text[at] == (decimal_comma ? ',' : '.')) {
    ++at;
    decimals = take_digits();
  }
  if (at >= kPowersOfTen.size()) return false;
  quantity.value = static_cast<double>(static_cast<std::int64_t>(digits));
  if (decimals > 0) quantity.value /= kPowersOfTen[decimals];
  if (at == text.size()) return true;
  if (text[at] == ' ') ++at;
  text.remove_prefix(at);
  quantity.unit = text;
  return !text.empty() && (text[0] == '%' || (IsLetter(text[0]) && ToLower(text[0]) != 'e')) && !IsBlank(text.back());
}

}  // namespace

std::optional<Quantity> ParseQuantity(std::string_view text, bool decimal_comma) {
  Quantity quantity;
  if (ParseShortQuantity(text, decimal_comma, quantity)) return quantity;
  return ParseAnyQuantity(text, decimal_comma);
}

std::optional<double> ParseNumber(std::string_view text, bool decimal_comma) {
  Quantity quantity;
  if (ParseShortQuantity(text, decimal_comma, quantity) && quantity.unit.empty()) return quantity.value;
  if (!decimal_comma) {
    // Long decimals and exponents, as programs print them.
    const auto [end, error] = fast_float::from_chars(text.data(), text.data() + text.size(), quantity.value);
    if (error == std::errc() && end == text.data() + text.size() && std::isfinite(quantity.value))
      return quantity.value;
  }
  const auto other = ParseAnyQuantity(text, decimal_comma);
  return other && other->unit.empty() ? std::optional(other->value) : std::nullopt;
}

std::optional<std::int64_t> ParseInteger(std::string_view text) {
  text = Trim(text);
  if (text.size() > 1 && text[0] == '+' && IsDigit(text[1])) text.remove_prefix(1);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  if (text.empty()) return value;
  const bool zero_fraction =
      (text[0] == '.' || text[0] == ',') && text.find_first_not_of('0', 1) == std::string_view::npos;
  const bool may_be_thousands = text.size() == 4 && value != 0 && value > -1000 && value < 1000;
  return zero_fraction && !may_be_thousands ? std::optional(value) : std::nullopt;
}

bool IsMissingCell(std::string_view text) {
  static constexpr auto kWords = std::to_array<std::string_view>(
      {"n/a",     "na",      "n.a.",  "nan",           "-nan",          "+nan",  "nat",  "<na>", "null",
       "(null)",  "none",    "nil",   "<nil>",         "undefined",     "\\n",   "-",    "--",   "---",
       "\u2013",  "\u2014",  "?",     "not supported", "not available", "err!",  "#n/a", "#na",  "#nv",
       "#value!", "#div/0!", "#num!", "#ref!",         "#null!",        "#name?"});
  text = Trim(text);
  if (text.empty()) return true;
  if (IsDigit(text[0])) return false;
  if (text.front() == '[' && text.back() == ']') return true;
  return std::ranges::any_of(
      kWords, [&](std::string_view word) { return word.size() == text.size() && EqualsIgnoreCase(word, text); });
}

}  // namespace gputriage::io
