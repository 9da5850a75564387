#pragma once

#include <string_view>

#include "io/input.h"
#include "sources/kubernetes/sightings.h"

namespace gputriage::sources::kubernetes {

// What `kubectl get pods,nodes -A -o json` prints: lists or single objects, one or many appended. A pod's environment
// and annotations may hold secrets, so they are not looked at, and no message quotes the file.
bool IsKubectlJson(std::string_view head, const io::ReadOptions& options);
Sightings ReadKubectlJson(io::Input& input);

}  // namespace gputriage::sources::kubernetes
