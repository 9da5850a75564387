#pragma once

#include <string>
#include <vector>

#include "demo/simulation.h"

namespace gputriage::demo {

// dcgm-exporter's page, scraped every 30 s and appended, with a timestamp on each line.
std::string DcgmExporterScrapes(const NodeLog& log);

// Prometheus's answer to a range query for the same metrics, with a step of 30 s.
std::string PrometheusRangeJson(const std::vector<const NodeLog*>& logs);

}  // namespace gputriage::demo
