#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/gpu_identity.h"
#include "io/exposition.h"

namespace gputriage::sources {

// What the labels of a dcgm-exporter series say about its origin.
struct DcgmOrigin {
  std::string host;                // empty when they name none
  std::optional<GpuIdentity> gpu;  // nothing for a sum or mean over GPUs
  std::string slice;               // the MIG instance; empty for a whole GPU
  std::string metric_name;         // from __name__
};

// Names match in any letter case, with or without underscores. Of two labels with one name, the first counts.
DcgmOrigin ReadDcgmLabels(const io::Labels& labels);

// Whether ReadDcgmLabels has a use for a label of this name, and whether that is to tell one GPU from another.
bool IsOriginLabel(std::string_view name);
bool IsGpuLabel(std::string_view name);

}  // namespace gputriage::sources
