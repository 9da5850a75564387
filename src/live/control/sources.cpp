#include "live/control/sources.h"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <map>
#include <numeric>
#include <thread>

#include "base/text.h"
#include "io/exposition.h"

namespace gputriage::live {
namespace {

constexpr double kTimeoutS = 2;
constexpr std::size_t kAgentsAtOnce = 16;
constexpr std::string_view kNameLabel = "gputriage_name";
constexpr std::string_view kTempMetric = "gputriage_gpu_temperature_celsius";
constexpr std::string_view kPowerMetric = "gputriage_gpu_power_watts";
constexpr std::string_view kInletMetric = "gputriage_node_inlet_celsius";

// One node's series, joined by GPU.
class NodeSeries {
 public:
  void Add(std::string_view metric, std::string_view gpu, double value) {
    if (metric == kTempMetric) gpus_[std::string(gpu)].temp_c = PlausibleTempC(value);
    if (metric == kPowerMetric) gpus_[std::string(gpu)].power_w = PlausiblePowerW(value);
    if (metric == kInletMetric) inlet_c_ = PlausibleTempC(value);
  }

  NodeReading Reading(double age_s) const {
    NodeReading reading{.inlet_c = inlet_c_, .age_s = age_s};
    for (const auto& [name, gpu] : gpus_) reading.gpus.push_back(gpu);
    return reading;
  }

 private:
  std::map<std::string, GpuState> gpus_;
  std::optional<double> inlet_c_;
};

devices::HttpOptions Impatient(devices::HttpOptions http) {
  http.timeout_s = kTimeoutS;
  return http;
}

// A bare selector would pass off a reading from five minutes ago as current.
std::string Latest(std::string_view selector, double window_s, const ControlConfig& config) {
  return fmt::format("last_over_time({}[{:.0f}ms])", selector, std::ceil(1000 * window_s / config.time_scale));
}

double SeriesValue(io::JsonValue series) {
  return io::ParseSampleValue(series.Member("value").Item(1).String().value_or("")).value_or(NAN);
}

// One query for all of an engine's metrics, so that they are of one scrape. Google's service takes only exact names,
// and `or` tells series apart by their other labels, so each gets its name as a label.
std::string EngineQuery(std::string_view prefix, const PoolConfig& pool, const ControlConfig& config) {
  std::vector<std::string> parts;
  parts.reserve(devices::kEngineMetricNames.size());
  for (const std::string_view name : devices::kEngineMetricNames) {
    const std::string selector = fmt::format("{}{}{{{}}}", prefix, name, pool.matchers);
    parts.push_back(fmt::format(R"(label_replace({},"{}","{}","",""))",
                                Latest(selector, pool.stale_after_s / 2, config), kNameLabel, name));
  }
  return Join(parts, " or ");
}

// The series are put together again as each replica's own page.
PoolReading AskAboutPool(devices::PrometheusClient& prometheus, const PoolConfig& pool, const ControlConfig& config) {
  std::map<std::string, std::string> pages;
  try {
    for (const std::string_view prefix : devices::kEnginePrefixes) {
      const io::JsonValue data = prometheus.Ask("query", {{"query", EngineQuery(prefix, pool, config)}});
      data.Member("result").ForEachItem([&](io::JsonValue series) {
        std::string labels;
        for (const char* name : devices::kEngineLabels)
          labels += fmt::format("{}={},", name, devices::PromqlString(SeriesLabel(series, name)));
        pages[fmt::format("{} {}", SeriesLabel(series, "instance"), SeriesLabel(series, "pod"))] +=
            fmt::format("{}{}{{{}}} {}\n", prefix, SeriesLabel(series, kNameLabel), labels, SeriesValue(series));
      });
    }
  } catch (const SystemError&) {
    return {};
  }
  PoolReading reading;
  for (const auto& [replica, page] : pages) {
    if (const auto metrics = devices::ParseEngineMetrics(page, pool.targets.ttft_p99_s, pool.targets.tpot_p99_s))
      reading[replica] = *metrics;
  }
  return reading;
}

// Each series of a gauge, or none if one of them is implausible.
std::vector<double> GaugeValues(const std::string& page, const std::string& metric, double lowest, double highest) {
  std::vector<double> values;
  for (const std::string_view line : Split(page, '\n')) {
    const auto sample = io::ParseExpositionLine(line);
    if (!sample || sample->name != metric) continue;
    if (!Within(sample->value, lowest, highest)) return {};
    values.push_back(sample->value);
  }
  return values;
}

}  // namespace

std::unique_ptr<devices::PrometheusClient> OpenPrometheus(const ControlConfig& config) {
  if (!config.prometheus_url) return nullptr;
  return std::make_unique<devices::PrometheusClient>(*config.prometheus_url, Impatient(config.prometheus_http),
                                                     [](const std::string&) {});
}

std::string_view SeriesLabel(io::JsonValue series, std::string_view name) {
  return series.Member("metric").Member(name).String().value_or("");
}

LatencySums ParseLatencySums(std::string_view page) {
  std::map<std::string_view, double> sums;  // over the engines, by name without the prefix
  for (const std::string_view line : Split(page, '\n')) {
    for (const std::string_view prefix : devices::kEnginePrefixes) {
      const auto sample = line.starts_with(prefix) ? io::ParseExpositionLine(line) : std::nullopt;
      if (sample && std::isfinite(sample->value)) sums[sample->name.substr(prefix.size())] += sample->value;
    }
  }
  const bool renamed = sums.contains("inter_token_latency_seconds_count");
  return {sums["time_to_first_token_seconds_sum"], sums["time_to_first_token_seconds_count"],
          sums[renamed ? "inter_token_latency_seconds_sum" : "time_per_output_token_seconds_sum"],
          sums[renamed ? "inter_token_latency_seconds_count" : "time_per_output_token_seconds_count"]};
}

MetricsPage::MetricsPage(const devices::Url& url, const devices::HttpOptions& http)
    : path_(url.path), client_(std::make_unique<devices::HttpClient>(url, Impatient(http))) {}

std::string MetricsPage::Fetch() {
  try {
    devices::HttpResponse response = client_->Get(path_);
    return response.Succeeded() ? std::move(response.body) : "";
  } catch (const SystemError&) {
    return "";
  }
}

std::vector<GpuState> ReadGpus(const devices::Nvml& nvml, const std::vector<std::size_t>& gpus) {
  using enum Metric;
  std::vector<GpuState> states;
  states.reserve(gpus.size());
  for (const std::size_t gpu : gpus) {
    const devices::GpuReading reading = nvml.Read(gpu);
    const auto value = [&](Metric metric) {
      return !reading.lost && reading.sample.Has(metric) ? reading.sample.Get(metric) : NAN;
    };
    states.push_back(
        {PlausibleTempC(value(kTempC)), PlausiblePowerW(value(kPowerW)), Within(value(kSmClockMhz), 1, 1e4)});
  }
  return states;
}

NodeReading ParseAgentMetrics(std::string_view text) {
  NodeSeries series;
  for (const std::string_view line : Split(text, '\n')) {
    const auto sample = io::ParseExpositionLine(line);
    io::Labels labels;
    if (!sample || !io::ParseLabels(sample->labels, labels)) continue;
    const auto gpu = std::ranges::find(labels, "gpu", &io::Label::name);
    series.Add(sample->name, gpu != labels.end() ? std::string_view(gpu->value) : sample->labels, sample->value);
  }
  return series.Reading(0);
}

PoolSource::PoolSource(const ControlConfig& config) : config_(config), prometheus_(OpenPrometheus(config)) {}

std::vector<PoolReading> PoolSource::Read() {
  std::vector<PoolReading> readings;
  for (const PoolConfig& pool : config_.pools)
    readings.push_back(pool.matchers.empty() ? PoolReading() : AskAboutPool(*prometheus_, pool, config_));
  return readings;
}

LoopSource::LoopSource(const ControlConfig& config) : config_(config), prometheus_(OpenPrometheus(config)) {
  const LoopConfig& loop = config.loop;
  for (const NodeConfig& node : loop.nodes)
    agents_.push_back(node.agent_url ? std::make_unique<MetricsPage>(*node.agent_url, loop.agent_http) : nullptr);
  if (loop.dew_point_url) dew_point_.emplace(*loop.dew_point_url);
  if (loop.meter_url) meter_.emplace(*loop.meter_url);
}

void LoopSource::AskAgents(std::vector<NodeReading>& nodes) {
  std::atomic<std::size_t> next = 0;
  std::vector<std::jthread> workers(std::min(kAgentsAtOnce, nodes.size()));
  for (std::jthread& worker : workers) {
    worker = std::jthread([&] {
      for (std::size_t node = next++; node < nodes.size(); node = next++) {
        if (agents_[node]) nodes[node] = ParseAgentMetrics(agents_[node]->Fetch());
      }
    });
  }
}

void LoopSource::AskPrometheus(std::vector<NodeReading>& nodes) {
  if (std::count(agents_.begin(), agents_.end(), nullptr) == 0) return;
  const double window_s = config_.loop.stale_after_s / 2;
  std::map<std::string, NodeSeries> hosts;
  try {
    for (const std::string_view metric : {kTempMetric, kPowerMetric, kInletMetric}) {
      const std::string query = fmt::format("max by (host, gpu) ({})", Latest(metric, window_s, config_));
      prometheus_->Ask("query", {{"query", query}}).Member("result").ForEachItem([&](io::JsonValue series) {
        hosts[std::string(SeriesLabel(series, "host"))].Add(metric, SeriesLabel(series, "gpu"), SeriesValue(series));
      });
    }
  } catch (const SystemError&) {
    return;
  }
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    if (!agents_[node]) nodes[node] = hosts[config_.loop.nodes[node].name].Reading(window_s);
  }
}

// The highest of the gauge's series.
std::optional<double> LoopSource::ReadDewPointC() {
  if (!dew_point_) return config_.loop.dew_point_c;
  const std::vector<double> values_c = GaugeValues(dew_point_->Fetch(), config_.loop.dew_point_metric, -40, 40);
  return values_c.empty() ? std::nullopt : std::optional(std::ranges::max(values_c));
}

// The sum of the gauge's series.
std::optional<double> LoopSource::ReadFacilityW() {
  if (!meter_) return std::nullopt;
  const std::vector<double> values_w = GaugeValues(meter_->Fetch(), config_.loop.meter_metric, 0, 1e10);
  return values_w.empty() ? std::nullopt : std::optional(std::reduce(values_w.begin(), values_w.end()));
}

LoopReading LoopSource::Read(double now_s) {
  LoopReading reading{std::vector<NodeReading>(agents_.size()), ReadDewPointC(), now_s, ReadFacilityW()};
  AskAgents(reading.nodes);
  AskPrometheus(reading.nodes);
  return reading;
}

}  // namespace gputriage::live
