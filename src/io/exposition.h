#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace gputriage::io {

// One sample of Prometheus or OpenMetrics text: NAME{LABELS} VALUE [TIME]. The views point into the line.
struct ExpositionSample {
  std::string_view name;
  std::string_view labels;  // between the braces, for ParseLabels
  double value = 0;         // may be NaN or infinite
  std::optional<TimeNs> time;
  std::string_view numbers;  // VALUE [TIME] as written
};

// Nothing for a comment, an empty line or a damaged one.
std::optional<ExpositionSample> ParseExpositionLine(std::string_view line);

// A sample value as Prometheus spells it, NaN and +Inf included.
std::optional<double> ParseSampleValue(std::string_view text);

struct Label {
  std::string name;
  std::string value;
};
using Labels = std::vector<Label>;

// Appends the labels of `a="1",b="2"`; false when the text is damaged. Exports write label sets in other ways too, so
// braces, quoted names, single quotes, no quotes and a colon for the equals sign are accepted.
bool ParseLabels(std::string_view text, Labels& labels);

}  // namespace gputriage::io
