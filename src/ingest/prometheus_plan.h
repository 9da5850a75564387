#pragma once

#include <functional>
#include <map>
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
    bool by_use = false;  // asked for by holder and slice
  };

  std::vector<Metric> metrics;        // fallbacks last
  std::vector<std::string> grouping;  // the labels that tell hosts and GPUs apart
  std::string host_label;             // by which queries are split
  std::vector<std::string> hosts;     // its values, without those that are surely another shard's
  std::vector<std::string> uses;      // the labels that tell a GPU's holders and slices apart

  // One value for each step and GPU, or holder of one. Without `some_hosts`, it asks for the series that lack the host
  // label.
  std::string Query(const PrometheusSource& source, const Metric& metric,
                    const std::vector<std::string>& some_hosts) const;
};

// The metrics that have series under the source's labels, of those whose name is `wanted`, each with the names of its
// labels. Each is asked for by its exact name, as Google's managed service takes no pattern for one.
std::map<std::string, std::vector<std::string>> ListMetrics(const PrometheusSource& source,
                                                            devices::PrometheusClient& client,
                                                            const std::function<bool(const std::string&)>& wanted);

// Thanos's max_source_resolution, without which it leaves out downsampled data. Other servers ignore it.
std::string CoarsestResolution(const PrometheusSource& source, const sources::DcgmField& field);

// Asks only the server's index, which is cheap however long the window is.
PrometheusPlan PlanQueries(const PrometheusSource& source, devices::PrometheusClient& client);

// Seconds since 1970, as the API takes them.
std::string ApiTime(TimeNs time);

}  // namespace gputriage::ingest
