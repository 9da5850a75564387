#include "telemetry/sample_blend.h"

#include <span>
#include <tuple>

namespace gputriage::telemetry {

void SampleBlend::AddParts(const Sample& sample, MetricSet own) {
  const auto key = [](const Part& part) { return std::tuple(part.metric, part.row.slice, part.row.holder); };
  ForEachBit(own, [&](std::size_t i) {
    Part part{sample.row, static_cast<Metric>(i), sample.values[i]};
    if (!part.row.is_pod || (Bit(part.metric) & kPodMetrics) == 0) part.row.holder = 0;
    const auto at = std::ranges::lower_bound(parts_, key(part), {}, key);
    if (at != parts_.end() && key(*at) == key(part)) {
      at->value = std::max(at->value, part.value);  // overlapping files give a row twice
    } else {
      parts_.insert(at, part);
    }
  });
  sample_.present &= ~from_parts_;
  from_parts_ = 0;
  ForEachBit(kSliceMetrics & ~sample_.present, [&](std::size_t i) { SumParts(static_cast<Metric>(i)); });
}

// Before 4.8.2 dcgm-exporter gave each pod the readings of the whole card, which must not be added up.
bool SampleBlend::PodsDiffer(std::uint16_t slice) const {
  return std::ranges::adjacent_find(parts_, [&](const Part& a, const Part& b) {
           return a.metric == b.metric && a.row.slice == slice && b.row.slice == slice && a.row.holder != 0 &&
                  a.value != b.value;
         }) != parts_.end();
}

void SampleBlend::SumParts(Metric metric) {
  const bool is_percent = kMetricInfo[Index(metric)].dimension == Dimension::kPercent;
  const auto capped = [&](double value) { return is_percent ? std::min(value, 100.0) : value; };
  const std::span<const Part> parts(std::ranges::lower_bound(parts_, metric, {}, &Part::metric),
                                    std::ranges::upper_bound(parts_, metric, {}, &Part::metric));
  if (parts.empty()) return;
  double total = 0;
  for (auto part = parts.begin(); part != parts.end();) {
    const CardRow row = part->row;
    const bool adds_up = row.holder != 0 && PodsDiffer(row.slice);
    double value = part->value;
    for (++part; part != parts.end() && part->row.slice == row.slice; ++part) value += adds_up ? part->value : 0;
    if (row.slice == 0) {
      total = value;
      break;
    }
    if (is_percent && row.size == 0) return;
    total += is_percent ? capped(value) * row.size / CardRow::kWholeCard : value;
  }
  sample_.Set(metric, capped(total));
  from_parts_ |= Bit(metric);
}

}  // namespace gputriage::telemetry
