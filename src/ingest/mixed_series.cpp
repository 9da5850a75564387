#include "ingest/mixed_series.h"

#include <algorithm>

#include "base/long_text.h"
#include "base/text.h"
#include "sources/formats.h"
#include "sources/inspection.h"
#include "sources/kubernetes/state_files.h"

namespace gputriage::ingest {
namespace {

struct Exporters {
  bool gpus = false;
  bool states = false;
  bool node = false;
};

void NoteExporters(std::string_view text, Exporters& found) {
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::ranges::any_of(parts, [&](std::string_view part) { return LongTextContains(text, part); });
  };
  found.gpus = found.gpus || has_any({"DCGM_FI_", "dcgm_gpu_", "dcgm_power_"});
  found.states = found.states || sources::kubernetes::MentionsStateMetrics(text);
  found.node = found.node || has_any({"\nnode_edac_", "\nnode_infiniband_"});
}

Exporters ExportersWithin(const io::Input& input, Exporters found) {
  constexpr std::size_t kChunkBytes = std::size_t{256} << 10;
  constexpr std::size_t kSeamBytes = 64;  // longer than any name
  const auto source = input.OpenText();
  std::string seam = "\n";
  for (std::string chunk; !(chunk = io::ReadUpTo(*source, kChunkBytes)).empty();) {
    NoteExporters(chunk, found);
    NoteExporters(seam + chunk.substr(0, kSeamBytes), found);
    seam = chunk.substr(chunk.size() - std::min(chunk.size(), kSeamBytes));
  }
  return found;
}

}  // namespace

std::vector<const KnownFormat*> FormatsWithin(const io::Input& input, const KnownFormat& detected,
                                              const std::vector<InputKind>& wanted) {
  const Exporters first{
      .gpus = detected.telemetry == &sources::kPrometheusText || detected.telemetry == &sources::kPrometheusJson,
      .states = detected.name == kStateMetricsFormat,
      .node = detected.inspection == &sources::kNodeExporter};
  const bool wants_faults = std::ranges::count(wanted, InputKind::kFaults) > 0;
  if (!first.states && !first.node && !(first.gpus && wants_faults)) return {&detected};
  const Exporters all = ExportersWithin(input, first);
  std::vector<const KnownFormat*> formats;
  if (all.gpus && std::ranges::count(wanted, InputKind::kTelemetry) > 0) {
    const bool is_json = Contains(input.Head(), "\"metric\"");
    formats.push_back(first.gpus ? &detected
                                 : &FormatNamed((is_json ? sources::kPrometheusJson : sources::kPrometheusText).name));
  }
  if (all.states && wants_faults) formats.push_back(&FormatNamed(kStateMetricsFormat));
  if (all.node && wants_faults) formats.push_back(&FormatNamed(sources::kNodeExporter.name));
  if (formats.empty()) formats.push_back(&detected);
  return formats;
}

}  // namespace gputriage::ingest
