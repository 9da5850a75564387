#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "sources/kubernetes/sightings.h"

namespace gputriage::sources::kubernetes {

// A resource or label as kube-state-metrics writes it: nvidia_com_gpu for nvidia.com/gpu. The others take this
// spelling.
std::string MetricSpelling(std::string_view name);

bool IsGpuResource(std::string_view resource);
bool IsGpuLabel(std::string_view label);
bool IsGpuCount(double count);

// The part of a card that one unit of the resource is. Nothing for a shared GPU whose replicas are not known.
std::optional<double> CardShare(const std::string& resource, const NodeSupply& node);
// Nothing where it cannot be told.
std::optional<int> PhysicalGpus(const NodeSupply& node);
// Of the whole card; empty where no label names it.
std::string GpuModel(const NodeSupply& node);

}  // namespace gputriage::sources::kubernetes
