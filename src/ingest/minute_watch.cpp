#include "ingest/minute_watch.h"

#include <bit>
#include <utility>

namespace gputriage::ingest {

void MinuteWatch::Add(std::span<const Sample> samples) {
  for (const Sample& sample : samples) {
    if (has_seconds_ || sample.time_kind != TimeKind::kUtc || sample.time % (60 * kNsPerSecond) != 0) {
      has_seconds_ = true;
      return;
    }
    if (sample.device >= latest_.size()) latest_.resize(sample.device + 1);
    Sample& earlier = latest_[sample.device];
    if (std::exchange(earlier.time, sample.time) != sample.time) earlier.present = 0;
    bool differs = false;
    for (MetricSet rest = sample.present & ~sample.row.OwnMetrics(); rest != 0; rest &= rest - 1) {
      const auto metric = static_cast<Metric>(std::countr_zero(rest));
      differs = differs || (earlier.Has(metric) && earlier.Get(metric) != sample.Get(metric));
      earlier.Set(metric, sample.Get(metric));
    }
    ++samples_;
    crowded_samples_ += differs ? 1 : 0;
  }
}

void MinuteWatch::Report(io::Input& input) const {
  // A few come from the hour that repeats when clocks go back.
  if (has_seconds_ || crowded_samples_ <= samples_ / 20) return;
  input.Warn(
      "The times have no seconds, as a spreadsheet saves them, so each minute's readings are averaged and peaks are "
      "understated. Use the original file.");
}

}  // namespace gputriage::ingest
