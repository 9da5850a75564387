#pragma once

#include <vector>

#include "devices/http_server.h"
#include "live/serve/agent.h"

namespace gputriage::live {

// /metrics, /healthz, /findings and /. The agent must outlive them.
std::vector<devices::HttpRoute> AgentRoutes(const Agent& agent);

}  // namespace gputriage::live
