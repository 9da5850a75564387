#include "sources/nvidia_smi/readings.h"

#include <optional>
#include <string>

#include "base/text.h"
#include "io/number.h"
#include "model/metrics.h"
#include "sources/csv/cell_parsers.h"
#include "sources/csv/column_names.h"

namespace gputriage::sources {

Sample ReadingsAt(const std::function<std::string_view(std::string_view path)>& text_at) {
  Sample sample{};
  for (const MetricInfo& row : kMetricInfo) {
    for (const std::string_view sum : SplitWords(row.nvidia_smi.paths)) {
      if (sample.Has(row.metric)) break;
      for (const std::string_view path : Split(sum, '+')) {
        const std::string_view text = Trim(text_at(path));
        const auto quantity = io::ParseQuantity(text);
        const std::optional<double> value = quantity               ? quantity->value * row.nvidia_smi.scale
                                            : IsHealth(row.metric) ? ParseHealthWord(text)
                                                                   : std::nullopt;
        if (value) sample.Set(row.metric, *value + (sample.Has(row.metric) ? sample.Get(row.metric) : 0));
      }
    }
  }
  return sample;
}

void SetReason(std::string_view name, std::string_view state, Sample& sample) {
  const auto active = ParseReasonFlag(Trim(state));
  const auto field = FindNvidiaSmiField("clocks_event_reasons." + std::string(name));
  if (!active || !field) return;
  sample.reasons_known |= field->reason;
  if (*active) sample.reasons |= field->reason;
}

}  // namespace gputriage::sources
