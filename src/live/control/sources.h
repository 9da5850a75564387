#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <string_view>
#include <thread>

#include "devices/nvml.h"
#include "devices/prometheus_client.h"
#include "live/control/control_config.h"
#include "live/control/readings.h"

namespace gputriage::live {

// A question that is asked on another thread, one at a time, so that a slow answer delays no decision.
template <typename Answer>
class Pending {
 public:
  template <typename Question>
  void Ask(Question question) {
    if (!answer_.valid()) answer_ = std::async(std::launch::async, question);
  }

  // For a question that may never be answered. It must own all that it uses, since nothing waits for its thread.
  template <typename Question>
  void AskDetached(Question question) {
    if (answer_.valid()) return;
    std::packaged_task<Answer()> task(std::move(question));
    answer_ = task.get_future();
    std::thread(std::move(task)).detach();
  }

  bool Asked() const { return answer_.valid(); }

  std::optional<Answer> Take(std::chrono::steady_clock::time_point deadline) {
    if (!answer_.valid() || answer_.wait_until(deadline) != std::future_status::ready) return std::nullopt;
    return answer_.get();
  }

 private:
  std::future<Answer> answer_;
};

// Null where none is configured. A partial answer shows as silent nodes or replicas.
std::unique_ptr<devices::PrometheusClient> OpenPrometheus(const ControlConfig& config);
std::string_view SeriesLabel(io::JsonValue series, std::string_view name);  // empty where it has none

LatencySums ParseLatencySums(std::string_view page);

// A page of Prometheus text.
class MetricsPage {
 public:
  explicit MetricsPage(const devices::Url& url, const devices::HttpOptions& http = {});
  std::string Fetch();  // empty where the server fails

 private:
  std::string path_;
  std::unique_ptr<devices::HttpClient> client_;
};

// `gpus` are positions in nvml.Gpus().
std::vector<GpuState> ReadGpus(const devices::Nvml& nvml, const std::vector<std::size_t>& gpus);

// From the page of `gputriage serve`.
NodeReading ParseAgentMetrics(std::string_view text);

// The replicas of the pools that are found in Prometheus.
class PoolSource {
 public:
  explicit PoolSource(const ControlConfig& config);
  std::vector<PoolReading> Read();  // by pool

 private:
  const ControlConfig& config_;
  std::unique_ptr<devices::PrometheusClient> prometheus_;
};

// The nodes of a cooling loop, its dew point and its meter.
class LoopSource {
 public:
  explicit LoopSource(const ControlConfig& config);
  LoopReading Read(double now_s);

 private:
  void AskAgents(std::vector<NodeReading>& nodes);
  void AskPrometheus(std::vector<NodeReading>& nodes);
  std::optional<double> ReadDewPointC();
  std::optional<double> ReadFacilityW();

  const ControlConfig& config_;
  std::vector<std::unique_ptr<MetricsPage>> agents_;  // by node; null where Prometheus is asked
  std::unique_ptr<devices::PrometheusClient> prometheus_;
  std::optional<MetricsPage> dew_point_;
  std::optional<MetricsPage> meter_;
};

}  // namespace gputriage::live
