#pragma once

#include <string>

#include "demo/simulation.h"

namespace gputriage::demo {

// As `nvidia-smi --query-gpu=... --format=csv -l 15` prints it on a machine whose clock is in UTC.
std::string NvidiaSmiCsv(const NodeLog& log);

}  // namespace gputriage::demo
