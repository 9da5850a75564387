#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/exposition.h"
#include "model/gpu_identity.h"

namespace gputriage::sources {

// What the labels of a dcgm-exporter series say about its origin.
struct DcgmOrigin {
  std::string host;                // empty when they name none
  std::optional<GpuIdentity> gpu;  // nothing for a sum or mean over GPUs
  std::string slice;               // the MIG instance; empty for a whole GPU
  std::string metric_name;         // from __name__
};

// Reads the label sets of one file or server. Where a container's name is all that they give for a host, a card keeps
// the first, so that a restart of the exporter makes no new host.
class DcgmLabelReader {
 public:
  // Names match in any letter case, with or without underscores. Of two labels with one name, the first counts.
  DcgmOrigin Read(const io::Labels& labels);

 private:
  std::map<std::pair<std::string, std::optional<int>>, std::string> first_hosts_;  // by UUID and index
};

// A container's id or the exporter's pod: a name that changes with each restart, and that no scheduler knows.
bool NamesContainer(std::string_view host);
bool IsIpAddress(std::string_view host);

// Whether there is a use for a label of this name, and whether that is to tell one GPU from another.
bool IsOriginLabel(std::string_view name);
bool IsGpuLabel(std::string_view name);

}  // namespace gputriage::sources
