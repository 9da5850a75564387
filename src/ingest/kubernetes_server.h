#pragma once

#include <optional>

#include "ingest/input_files.h"
#include "sources/kubernetes/sightings.h"

namespace gputriage::ingest {

inline constexpr std::string_view kKubernetesServerFormat = "prometheus-kubernetes";

// Stands for the kube-state-metrics series of a PrometheusInput. Nothing when its index has none in the window.
std::optional<InputFile> KubernetesServerInput(const InputFile& server);

// The server is asked only the first time. If it fails, the answer is marked as partial and holds nothing.
sources::kubernetes::Sightings ReadKubernetesServer(io::Input& input);

}  // namespace gputriage::ingest
