#pragma once

#include <string>
#include <vector>

#include "devices/prometheus_client.h"
#include "ingest/prometheus_input.h"
#include "sources/dcgm/dcgm_fields.h"

namespace gputriage::ingest {

// What a server holds in the window, and the PromQL that reads it.
struct PrometheusPlan {
  struct Metric {
    std::string name;
    const sources::DcgmField* field = nullptr;
  };

  std::vector<Metric> metrics;        // fallbacks last
  std::vector<std::string> grouping;  // the labels that tell hosts and GPUs apart
  std::string host_label;             // by which queries are split
  std::vector<std::string> hosts;     // its values
  bool has_slices = false;

  // One value for each GPU and step. Without `some_hosts`, it asks for the series that lack the host label.
  std::string Query(const PrometheusSource& source, const Metric& metric,
                    const std::vector<std::string>& some_hosts) const;
};

// Asks only the server's index, which is cheap however long the window is.
PrometheusPlan PlanQueries(const PrometheusSource& source, devices::PrometheusClient& client);

// Seconds since 1970, as the API takes them.
std::string ApiTime(TimeNs time);

}  // namespace gputriage::ingest
