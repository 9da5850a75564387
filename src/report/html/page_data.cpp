#include "report/html/page_data.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "report/render.h"

namespace gputriage::report::html {
namespace {

std::string Clip(std::string_view text, std::size_t bytes) {
  if (text.size() <= bytes) return Printable(text);
  while (bytes > 0 && (static_cast<unsigned char>(text[bytes]) & 0xc0) == 0x80) --bytes;
  return Printable(text.substr(0, bytes)) + "…";
}

void AppendInteger(std::int64_t value, std::string& out) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  auto rest = static_cast<std::uint64_t>(value < 0 ? -2 * value - 1 : 2 * value);
  for (; rest >= 32; rest /= 32) out += kDigits[32 + rest % 32];
  out += kDigits[rest];
}

}  // namespace

std::string PageJson(const Value& value) {
  std::string safe;
  for (const char c : ToJson(value, false)) {
    if (c == '<') {
      safe += "\\u003c";
    } else {
      safe += c;
    }
  }
  return safe;
}

std::string Label(std::string_view text) { return Clip(text, 300); }
std::string Prose(std::string_view text) { return Clip(text, 4000); }

Array TakeWhatFits(std::size_t count, std::size_t bytes, const std::function<Value(std::size_t)>& item,
                   std::size_t least) {
  Array taken;
  std::size_t used = 0;
  for (std::size_t i = 0; i < count; ++i) {
    Value next = item(i);
    used += PageJson(next).size() + 1;
    if (used > bytes && i >= least) break;
    taken.push_back(std::move(next));
  }
  return taken;
}

int RoundingExponent(double low, double high, double steps) {
  const double size = std::max(std::abs(low), std::abs(high));
  if (!std::isfinite(size) || size == 0) return 0;
  // JavaScript's integers are exact up to 15 digits.
  const double finest = std::ceil(std::log10(size)) - 14;
  const double step = high > low ? high / steps - low / steps : size / steps;
  return static_cast<int>(std::max({std::floor(std::log10(step)), finest, -300.0}));
}

std::string PackNumbers(std::span<const double> values, int exponent) {
  const double unit = std::pow(10.0, exponent);
  std::string packed;
  AppendInteger(exponent, packed);
  std::int64_t previous = 0;
  std::int64_t difference = 0;
  std::int64_t repeats = 0;
  const auto end_run = [&] {
    if (repeats > 1) packed += '*';
    if (repeats > 0) AppendInteger(repeats > 1 ? repeats : difference, packed);
    repeats = 0;
  };
  for (const double value : values) {
    if (!std::isfinite(value)) {
      end_run();
      packed += '.';
      continue;
    }
    const std::int64_t rounded = std::llround(value / unit);
    if (rounded - previous == difference) {
      ++repeats;
    } else {
      end_run();
      difference = rounded - previous;
      AppendInteger(difference, packed);
    }
    previous = rounded;
  }
  end_run();
  return packed;
}

}  // namespace gputriage::report::html
