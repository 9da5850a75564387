#pragma once

#include <string_view>

#include "io/input.h"
#include "sources/kubernetes/sightings.h"

namespace gputriage::sources::kubernetes {

// Scrapes of kube-state-metrics, or Prometheus replies that hold its series. Other series are passed over.
bool IsStateMetrics(std::string_view head, const io::ReadOptions& options);
Sightings ReadStateMetrics(io::Input& input);

bool MentionsStateMetrics(std::string_view text);

}  // namespace gputriage::sources::kubernetes
