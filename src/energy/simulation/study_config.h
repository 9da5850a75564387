#pragma once

#include <optional>
#include <string>

#include "energy/simulation/study.h"

namespace gputriage::simulation {

// What site.toml says.
struct StudyConfig {
  StudyRequest request;               // without a workload
  std::optional<double> metered_kwh;  // what today's fleet really drew for the same traffic
};

// `profile`, a name or a path, replaces the file's. Throws InputError.
StudyConfig ReadStudyConfig(const std::string& path, const std::optional<std::string>& profile);

}  // namespace gputriage::simulation
