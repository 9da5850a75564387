#include "ingest/mixed_series.h"

#include <algorithm>

#include "base/text.h"
#include "sources/formats.h"
#include "sources/kubernetes/state_files.h"

namespace gputriage::ingest {
namespace {

bool FoundAnywhere(const io::Input& input, bool (*mentions)(std::string_view)) {
  constexpr std::size_t kChunkBytes = std::size_t{256} << 10;
  constexpr std::size_t kSeamBytes = 64;  // longer than any name
  const auto source = input.OpenText();
  std::string seam;
  for (std::string chunk; !(chunk = io::ReadUpTo(*source, kChunkBytes)).empty();) {
    if (mentions(chunk) || mentions(seam + chunk.substr(0, kSeamBytes))) return true;
    seam = chunk.substr(chunk.size() - std::min(chunk.size(), kSeamBytes));
  }
  return false;
}

bool MentionsGpuSeries(std::string_view text) { return Contains(text, "DCGM_FI_") || Contains(text, "dcgm_"); }

}  // namespace

std::vector<const KnownFormat*> FormatsWithin(const io::Input& input, const KnownFormat& detected,
                                              const std::vector<InputKind>& wanted) {
  const bool is_states = detected.name == kStateMetricsFormat;
  const bool is_gpus =
      detected.telemetry == &sources::kPrometheusText || detected.telemetry == &sources::kPrometheusJson;
  if (!is_states && !is_gpus) return {&detected};
  std::vector<const KnownFormat*> formats;
  if (std::ranges::count(wanted, InputKind::kTelemetry) > 0 && (is_gpus || FoundAnywhere(input, MentionsGpuSeries))) {
    const bool is_json = Contains(input.Head(), "\"metric\"");
    formats.push_back(is_gpus ? &detected
                              : &FormatNamed((is_json ? sources::kPrometheusJson : sources::kPrometheusText).name));
  }
  if (std::ranges::count(wanted, InputKind::kFaults) > 0 &&
      (is_states || FoundAnywhere(input, sources::kubernetes::MentionsStateMetrics)))
    formats.push_back(&FormatNamed(kStateMetricsFormat));
  if (formats.empty()) formats.push_back(&detected);
  return formats;
}

}  // namespace gputriage::ingest
