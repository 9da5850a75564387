#include "ingest/prometheus_fetch.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace gputriage::ingest {
namespace {

// Prometheus 2 includes both ends of a range, so a scrape on a step's very edge would count in two steps.
constexpr TimeNs kPastEdgeNs = 1'000'000;

std::size_t HostSteps(const QueryBlock& block) { return std::max<std::size_t>(block.hosts.size(), 1) * block.steps; }

// The later half first.
std::array<QueryBlock, 2> HalvesOf(const QueryBlock& block, TimeNs step_ns) {
  constexpr std::size_t kStepsPerHost = 16;  // the shape that blocks tend to, as either side may be the one limited
  if (block.hosts.size() > 1 && block.hosts.size() * kStepsPerHost > block.steps) {
    const std::size_t half = block.hosts.size() / 2;
    return {
        {{block.hosts.subspan(half), block.start, block.steps}, {block.hosts.first(half), block.start, block.steps}}};
  }
  const std::size_t half = block.steps / 2;
  return {{{block.hosts, block.start + static_cast<TimeNs>(half) * step_ns, block.steps - half},
           {block.hosts, block.start, half}}};
}

}  // namespace

std::vector<FetchedSeries> BlockFetcher::Fetch(devices::PrometheusClient& client, const PrometheusPlan::Metric& metric,
                                               const QueryBlock& whole) {
  std::vector<FetchedSeries> fetched;
  for (std::vector<QueryBlock> pending = {whole}; !pending.empty();) {
    const QueryBlock block = pending.back();
    pending.pop_back();
    if (HostSteps(block) >= refused_size_) {
      std::ranges::copy(HalvesOf(block, source_.step_ns), std::back_inserter(pending));
      continue;
    }
    try {
      Ask(client, metric, block).ForEachItem([&](io::JsonValue series) {
        fetched.push_back(Parse(series, *metric.field, whole));
      });
    } catch (const devices::QueryTooLarge&) {
      if (HostSteps(block) == 1) throw;
      refused_size_ = std::min(refused_size_.load(), HostSteps(block));
      pending.push_back(block);
    }
  }
  return fetched;
}

io::JsonValue BlockFetcher::Ask(devices::PrometheusClient& client, const PrometheusPlan::Metric& metric,
                                const QueryBlock& block) const {
  const TimeNs last = block.start + static_cast<TimeNs>(block.steps - 1) * source_.step_ns;
  // Without nocache, VictoriaMetrics moves the times and may answer from before a backfill.
  const io::JsonValue data =
      client.Ask("query_range", {{"query", plan_.Query(source_, metric, {block.hosts.begin(), block.hosts.end()})},
                                 {"start", ApiTime(block.start + kPastEdgeNs)},
                                 {"end", ApiTime(last + kPastEdgeNs)},
                                 {"step", std::to_string(source_.step_ns / kNsPerSecond)},
                                 {"max_source_resolution", CoarsestResolution(source_, *metric.field)},
                                 {"nocache", "1"}});
  if (data.Member("resultType").String() != "matrix") FailMalformed();
  return data.Member("result");
}

FetchedSeries BlockFetcher::Parse(io::JsonValue series, const sources::DcgmField& field,
                                  const QueryBlock& whole) const {
  FetchedSeries parsed;
  series.Member("metric").ForEachMember([&](std::string_view name, io::JsonValue value) {
    parsed.labels.push_back({std::string(name), std::string(value.String().value_or(""))});
  });
  series.Member("values").ForEachItem([&](io::JsonValue point) {
    const auto time_s = point.Item(0).Number();
    const auto value = io::ParseSampleValue(point.Item(1).String().value_or(""));
    if (!time_s || !value) FailMalformed();
    const double step = std::round((*time_s - ToSeconds(whole.start)) / ToSeconds(source_.step_ns));
    if (step < 0 || step >= static_cast<double>(whole.steps) || !field.IsReading(*value)) return;
    const auto at = static_cast<std::size_t>(step);
    if (!parsed.readings.empty() && at <= parsed.readings.back().first) FailMalformed();
    parsed.readings.emplace_back(at, *value);
  });
  return parsed;
}

void BlockFetcher::FailMalformed() const {
  throw SystemError(source_.server.Origin() + source_.server.path + ": a reply holds no time series.");
}

}  // namespace gputriage::ingest
