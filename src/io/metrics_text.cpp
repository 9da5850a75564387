#include "io/metrics_text.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"

namespace gputriage::io {
namespace {

// One byte that is not UTF-8 would make Prometheus refuse the whole scrape.
std::string Escaped(std::string_view text, bool in_quotes) {
  std::string escaped;
  for (const std::string_view line : Split(text, '\n')) {
    if (line.data() != text.data()) escaped += "\\n";
    for (const char c : Printable(line)) {
      if (c == '\\' || (in_quotes && c == '"')) escaped += '\\';
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace

void MetricsText::Family(std::string_view name, MetricType type, std::string_view help) {
  name_ = name;
  unwritten_header_ = fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, Escaped(help, false),
                                  type == MetricType::kCounter ? "counter" : "gauge");
}

void MetricsText::Add(const MetricLabels& labels, std::optional<double> value) {
  if (!value || !std::isfinite(*value)) return;
  text_ += std::exchange(unwritten_header_, {});
  text_ += name_;
  char separator = '{';
  for (const auto& [name, text] : labels) {
    if (!text.empty()) text_ += fmt::format("{}{}=\"{}\"", std::exchange(separator, ','), name, Escaped(text, true));
  }
  text_ += fmt::format("{} {}\n", separator == ',' ? "}" : "", *value);
}

}  // namespace gputriage::io
