#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/exposition.h"
#include "model/gpu_identity.h"
#include "model/sample_sink.h"

namespace gputriage::sources {

// What the labels of a dcgm-exporter series say about its origin.
struct DcgmOrigin {
  std::string host;                // empty when they name none
  std::optional<GpuIdentity> gpu;  // nothing for a sum or mean over GPUs
  CardRow row;                     // without its holder, which the sink numbers
  SeriesUse use;
  bool names_exporter = false;  // its pod, namespace and container are the exporter's own
  std::string metric_name;      // from __name__
};

// Reads the label sets of one file or server. Where a container's name is all that they give for a host, a card keeps
// the first, so that a restart of the exporter makes no new host.
class DcgmLabelReader {
 public:
  // Names match in any letter case, with or without underscores. Of two labels with one name, the first counts.
  DcgmOrigin Read(const io::Labels& labels);
  // Once this is so, a plain pod label is no longer taken for a holder.
  bool SawExportedPod() const { return saw_exported_pod_; }

 private:
  bool saw_exported_pod_ = false;
  std::map<std::pair<std::string, std::optional<int>>, std::string> first_hosts_;  // by UUID and index
};

// A container's id or the exporter's pod: a name that changes with each restart, and that no scheduler knows.
bool NamesContainer(std::string_view host);
bool IsIpAddress(std::string_view host);

// Whether there is a use for a label of this name, and whether that is to tell one GPU from another.
bool IsOriginLabel(std::string_view name);
bool IsGpuLabel(std::string_view name);
// Whether it tells the rows of one GPU apart, by holder or by slice.
bool IsUseLabel(std::string_view name);
// Whether its value changes with the workload. Of the exporter's own pod, the plain Kubernetes labels do not.
bool IsWorkloadLabel(std::string_view name, bool names_exporter);

// The row of a value of jobstats' job series, which is 0 for a free GPU.
CardRow RowOfJob(double job, DeviceId device, CardRow row, SampleSink& sink);

}  // namespace gputriage::sources
