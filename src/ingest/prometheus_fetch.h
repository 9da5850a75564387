#pragma once

#include <atomic>
#include <limits>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ingest/prometheus_plan.h"
#include "io/exposition.h"

namespace gputriage::ingest {

// Some hosts over some steps.
struct QueryBlock {
  std::span<const std::string> hosts;  // none: the series without the host label
  TimeNs start = 0;
  std::size_t steps = 0;
};

struct FetchedSeries {
  io::Labels labels;
  std::vector<std::pair<std::size_t, double>> readings;  // by step of the block, in order
};

// Asks for a metric's readings in pieces that the server takes. Several threads may use it at once.
class BlockFetcher {
 public:
  BlockFetcher(const PrometheusSource& source, const PrometheusPlan& plan) : source_(source), plan_(plan) {}

  // A series may come in several pieces. Throws SystemError.
  std::vector<FetchedSeries> Fetch(devices::PrometheusClient& client, const PrometheusPlan::Metric& metric,
                                   const QueryBlock& whole);

 private:
  io::JsonValue Ask(devices::PrometheusClient& client, const PrometheusPlan::Metric& metric,
                    const QueryBlock& block) const;
  FetchedSeries Parse(io::JsonValue series, const sources::DcgmField& field, const QueryBlock& whole) const;
  [[noreturn]] void FailMalformed() const;

  const PrometheusSource& source_;
  const PrometheusPlan& plan_;
  std::atomic<std::size_t> refused_size_ = std::numeric_limits<std::size_t>::max();
};

}  // namespace gputriage::ingest
