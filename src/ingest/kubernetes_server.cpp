#include "ingest/kubernetes_server.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "ingest/prometheus_plan.h"
#include "ingest/unexamined.h"
#include "sources/kubernetes/state_series.h"

namespace gputriage::ingest {
namespace {

using sources::kubernetes::StateMetric;

constexpr TimeNs kShortestStateStepNs = 60 * kNsPerSecond;
constexpr TimeNs kMostStateSteps = 360;
constexpr KnownFormat kStateServerFormat{kKubernetesServerFormat, InputKind::kFaults, nullptr};

struct StateServer {
  PrometheusSource source;
  std::vector<const StateMetric*> metrics;  // that it has
  std::optional<sources::kubernetes::Sightings> sightings;
  std::uint64_t points = 0;
  std::vector<std::string> warnings;
  std::string failure;
};

// By the path of the input.
std::map<std::string, StateServer>& StateServers() {
  static std::map<std::string, StateServer> servers;
  return servers;
}

std::string StateSelector(const PrometheusSource& source, std::string_view own_matchers) {
  std::vector<std::string> matchers = source.matchers;
  if (!own_matchers.empty()) matchers.emplace_back(own_matchers);
  return "{" + Join(matchers, ",") + "}";
}

std::string StateQuery(const StateServer& server, const StateMetric& metric, TimeNs step_ns) {
  const auto latest = [&](const StateMetric& series) {
    return fmt::format("last_over_time({}{}[{}s])", series.name, StateSelector(server.source, series.matchers),
                       step_ns / kNsPerSecond);
  };
  if (!metric.FollowsRequests()) return latest(metric);
  // Most pods have no GPU. The table lists the requests first.
  return fmt::format("({} > 0) and on (namespace, pod, exported_namespace, exported_pod) {}", latest(metric),
                     latest(*server.metrics.front()));
}

void FetchStates(StateServer& server, sources::kubernetes::StateSeries& series) {
  const PrometheusSource& source = server.source;
  devices::PrometheusClient client(source.server, source.http, [&](const std::string& words) {
    server.warnings.push_back("Pods and nodes may be missing. The server warned: " + words + ".");
  });
  const TimeNs step_ns = std::max(source.step_ns, kShortestStateStepNs);
  // Counted back from the end, so that the last step says what holds then.
  const TimeNs first = source.until - (source.until - source.since) / step_ns * step_ns;
  for (const StateMetric* metric : server.metrics) {
    if (metric->FollowsRequests() && server.metrics.front()->use != StateMetric::Use::kRequest) continue;
    for (TimeNs start = first, steps = kMostStateSteps; start <= source.until;) {
      const TimeNs end = std::min(source.until, start + (steps - 1) * step_ns);
      io::JsonValue data;
      try {
        data = client.Ask("query_range", {{"query", StateQuery(server, *metric, step_ns)},
                                          {"start", ApiTime(start)},
                                          {"end", ApiTime(end)},
                                          {"step", std::to_string(step_ns / kNsPerSecond)},
                                          {"max_source_resolution", "0s"},  // a mean of states is no state
                                          {"nocache", "1"}});
      } catch (const devices::QueryTooLarge&) {
        if (steps == 1) throw;
        steps /= 2;
        continue;
      }
      if (data.Member("resultType").String() != "matrix") throw SystemError("A reply holds no time series.");
      data.Member("result").ForEachItem([&](io::JsonValue reply) {
        const auto points = series.AddReply(*metric, reply);
        if (!points) throw SystemError("A reply holds a damaged series.");
        server.points += *points;
      });
      start = end + step_ns;
    }
  }
}

}  // namespace

std::optional<InputFile> KubernetesServerInput(const InputFile& server) {
  StateServer states{.source = ServerOf(server)};
  const PrometheusSource& source = states.source;
  devices::PrometheusClient client(source.server, source.http, [](const std::string&) {});
  using sources::kubernetes::FindStateMetric;
  const auto is_read = [](const std::string& name) { return FindStateMetric(name) != nullptr; };
  for (const auto& [name, labels] : ListMetrics(source, client, is_read))
    states.metrics.push_back(FindStateMetric(name));
  if (states.metrics.empty()) return std::nullopt;
  std::ranges::sort(states.metrics);
  StateServers()[server.path] = std::move(states);
  InputFile file = server;
  file.format = &kStateServerFormat;
  return file;
}

sources::kubernetes::Sightings ReadKubernetesServer(io::Input& input) {
  StateServer& server = StateServers().at(input.Path());
  if (!server.sightings) {
    try {
      sources::kubernetes::StateSeries series;
      FetchStates(server, series);
      if (!server.warnings.empty()) server.failure = "pods and nodes may be missing";
      server.sightings =
          std::move(series).Finish([&](std::string warning) { server.warnings.push_back(std::move(warning)); });
    } catch (const SystemError& error) {
      // Half of the series would show pods that never end and cordons that never lift.
      server.sightings.emplace();
      server.points = 0;
      server.failure = "no pod or node was read";
      server.warnings.push_back(fmt::format("The answer is partial: {}. {}", server.failure, error.what()));
    }
  }
  input.CountRecords(server.points);
  for (const std::string& warning : server.warnings) input.Warn(warning);
  if (!server.failure.empty()) input.Skip(kPartialAnswer, 0, server.failure);
  return server.sightings.value_or(sources::kubernetes::Sightings());
}

}  // namespace gputriage::ingest
