#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace gputriage::io {

inline constexpr const char* kMetricsContentType = "text/plain; version=0.0.4; charset=utf-8";

enum class MetricType : std::uint8_t { kGauge, kCounter };
using MetricLabels = std::vector<std::pair<std::string, std::string>>;

// Writes Prometheus's text format. Names are the program's own; label values may be anyone's text.
class MetricsText {
 public:
  // Starts a metric, once. One that is given no value is left out.
  void Family(std::string_view name, MetricType type, std::string_view help);
  // Adds a series to the last family. A missing or non-finite value is left out, and so is an empty label.
  void Add(const MetricLabels& labels, std::optional<double> value);

  const std::string& Text() const { return text_; }

 private:
  std::string text_;
  std::string name_;
  std::string unwritten_header_;
};

}  // namespace gputriage::io
