#pragma once

#include <vector>

#include "base/input_record.h"
#include "model/records.h"
#include "sources/kubernetes/sightings.h"

namespace gputriage::sources::kubernetes {

struct ClusterHistory {
  JobTable pods;
  OutageHistory outages;
  std::vector<InventoryRow> nodes;
  std::vector<Condition> conditions;  // at each node's last sighting
};

// Joins what all files saw. Nodes without GPUs are left out. What had to be assumed or dropped goes to `provenance`.
ClusterHistory Reconstruct(std::vector<Sightings> files, Provenance& provenance);

}  // namespace gputriage::sources::kubernetes
