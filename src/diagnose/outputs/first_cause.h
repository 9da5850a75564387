#pragma once

#include <map>
#include <optional>
#include <string>

#include "diagnose/outputs/job_account.h"

namespace gputriage::diagnose {

// The line that explains the rest, and the rank or host that it points to. Nothing for a job that did not fail.
std::optional<JobFailure> FirstCauseOf(const JobAccount& job);

// The host that clearly has the highest count, or nothing.
std::string CommonHost(const std::map<std::string, std::size_t>& counts);

}  // namespace gputriage::diagnose
