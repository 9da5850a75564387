#include "io/exposition.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "base/time_parser.h"
#include "io/number.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kNotFound = std::string_view::npos;

bool IsNameByte(char c) { return IsLetter(c) || IsDigit(c) || c == '_' || c == ':'; }

std::size_t FindClosingBrace(std::string_view text) {
  // An exemplar brings a second pair of braces. Without one, the last brace is the right one.
  if (!Contains(text, "#")) return text.rfind('}');
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '}' && !quoted) return at;
    if (text[at] == '"') quoted = !quoted;
    if (text[at] == '\\') ++at;
  }
  return kNotFound;
}

// Prometheus writes milliseconds and OpenMetrics seconds; the one time parser tells them apart by size.
std::optional<TimeNs> ParseSampleTime(std::string_view text) {
  const auto number = ParseNumber(text);
  if (!number || *number < 0 || *number > 1e19) return std::nullopt;
  const bool has_exponent = text.find_first_of("eE") != kNotFound;
  const auto time = has_exponent ? ParseTime(std::to_string(*number)) : ParseTime(text);
  return time ? std::optional(time->ns) : std::nullopt;
}

// Takes a quoted text, or a bare one that ends at one of `stops`, from the front of `rest`.
std::optional<std::string> TakeText(std::string_view& rest, std::string_view stops) {
  if (!rest.starts_with('"') && !rest.starts_with('\'')) {
    const std::size_t end = std::min(rest.find_first_of(stops), rest.size());
    std::string bare(Trim(rest.substr(0, end)));
    rest.remove_prefix(end);
    return bare;
  }
  std::string text;
  for (std::size_t at = 1; at < rest.size(); ++at) {
    char c = rest[at];
    if (c == rest.front()) {
      rest = Trim(rest.substr(at + 1));
      return text;
    }
    if (c == '\\' && at + 1 < rest.size()) {
      ++at;
      c = rest[at] == 'n' ? '\n' : rest[at];
    }
    text += c;
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> ParseSampleValue(std::string_view text) {
  if (const auto number = ParseNumber(text)) return number;
  const double sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
  if (EqualsIgnoreCase(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  if (EqualsIgnoreCase(text, "inf") || EqualsIgnoreCase(text, "infinity")) return sign * HUGE_VAL;
  return std::nullopt;
}

std::optional<ExpositionSample> ParseExpositionLine(std::string_view line) {
  line = Trim(line);
  ExpositionSample sample;
  sample.name = line.substr(0, std::ranges::find_if_not(line, [](char c) { return IsNameByte(c); }) - line.begin());
  if (sample.name.empty() || IsDigit(sample.name.front())) return std::nullopt;

  std::string_view rest = Trim(line.substr(sample.name.size()));
  if (rest.starts_with('{')) {
    const std::size_t end = FindClosingBrace(rest);
    if (end == kNotFound) return std::nullopt;
    sample.labels = rest.substr(1, end - 1);
    rest.remove_prefix(end + 1);
  } else if (rest.empty() || !IsBlank(line[sample.name.size()])) {
    return std::nullopt;
  }

  sample.numbers = Trim(rest.substr(0, rest.find('#')));
  const std::size_t gap = sample.numbers.find_first_of(" \t");
  const auto value = ParseSampleValue(sample.numbers.substr(0, gap));
  if (!value) return std::nullopt;
  sample.value = *value;
  if (gap == kNotFound) return sample;
  sample.time = ParseSampleTime(Trim(sample.numbers.substr(gap)));
  return sample.time ? std::optional(sample) : std::nullopt;
}

bool ParseLabels(std::string_view text, Labels& labels) {
  text = Trim(text);
  if (text.starts_with('{') && text.ends_with('}')) text = Trim(text.substr(1, text.size() - 2));
  while (!text.empty()) {
    auto name = TakeText(text, "=:,\"");
    if (!name || name->empty() || !(text.starts_with('=') || text.starts_with(':'))) return false;
    text = Trim(text.substr(1));
    auto value = TakeText(text, ",;");
    if (!value || !(text.empty() || text.starts_with(',') || text.starts_with(';'))) return false;
    if (!text.empty()) text = Trim(text.substr(1));
    labels.push_back({std::move(*name), std::move(*value)});
  }
  return true;
}

}  // namespace gputriage::io
