#pragma once

#include <string_view>
#include <vector>

#include "energy/serving/workload.h"
#include "io/input.h"

namespace gputriage::serving {

// What one file holds: requests or rates, in order of time and starting at 0.
struct TraceFile {
  std::vector<Request> requests;
  std::vector<RatePoint> rates;
  std::optional<TimeNs> start;
};

// A row for each request: Azure, BurstGPT, or any table with a time and two lengths.
bool IsRequestTable(std::string_view head, const io::ReadOptions& options);
TraceFile ReadRequestTable(io::Input& input);

// A JSON object on each line, as Mooncake publishes.
bool IsRequestLines(std::string_view head, const io::ReadOptions& options);
TraceFile ReadRequestLines(io::Input& input);

// A row for each stretch of time, with its request rate.
bool IsRateSeries(std::string_view head, const io::ReadOptions& options);
TraceFile ReadRateSeries(io::Input& input);

}  // namespace gputriage::serving
