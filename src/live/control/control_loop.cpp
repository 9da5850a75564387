#include "live/control/control_loop.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <set>
#include <thread>
#include <utility>

#include "base/text.h"
#include "devices/http_server.h"
#include "io/metrics_text.h"
#include "live/control/control_metrics.h"
#include "live/control/control_writer.h"
#include "live/control/discovery.h"
#include "live/control/global_layer.h"
#include "live/control/replica_layer.h"
#include "live/control/sources.h"

namespace gputriage::live {
namespace {

using Clock = std::chrono::steady_clock;
using InstanceGpus = std::vector<std::vector<std::size_t>>;

constexpr double kLongestAskingPeriodS = 10;
constexpr double kSavingPeriodS = 600;
constexpr double kLessonsPeriodS = 60;
constexpr auto kSimulatorPatience = std::chrono::milliseconds(250);
constexpr auto kDriverPatience = std::chrono::seconds(1);
constexpr auto kLongestSleep = std::chrono::milliseconds(50);

// Several answers in a row may be lost before a part is stale.
double AskingPeriodS(double stale_after_s) { return std::min(kLongestAskingPeriodS, stale_after_s / 6); }

std::vector<std::size_t> FindGpus(const InstanceConfig& instance, const devices::Nvml& nvml) {
  std::vector<std::size_t> positions;
  for (const int index : instance.gpus) {
    const auto found = std::ranges::find(nvml.Gpus(), index, &GpuIdentity::index);
    if (found == nvml.Gpus().end())
      throw InputError(
          fmt::format("Instance {} lists GPU {}, which this machine lacks.", Quoted(instance.name), index));
    positions.push_back(static_cast<std::size_t>(found - nvml.Gpus().begin()));
  }
  return positions;
}

InstanceGpus FindGpus(const ControlConfig& config, const devices::Nvml* nvml) {
  InstanceGpus positions;
  for (const InstanceConfig& instance : config.instances) positions.push_back(FindGpus(instance, *nvml));
  return positions;
}

// There are never more engines than GPUs.
ControlConfig WithVacancies(ControlConfig config, const devices::Nvml* nvml) {
  if (config.Discovers()) config.instances.resize(nvml->Gpus().size());
  return config;
}

bool SameEngine(const InstanceConfig& a, const InstanceConfig& b) {
  return a.name == b.name && a.pool == b.pool && a.gpus == b.gpus && a.metrics_url.Origin() == b.metrics_url.Origin();
}

ActuatorTargets Targets(const ControlConfig& config, const devices::Nvml* nvml, const InstanceGpus& gpus) {
  ActuatorTargets targets{nvml};
  for (std::size_t i = 0; i < gpus.size(); ++i) {
    if (config.Discovers()) targets.gpus.push_back(i);
    targets.gpus.insert(targets.gpus.end(), gpus[i].begin(), gpus[i].end());
    if (!config.instances[i].haproxy_server.empty()) targets.servers.push_back(config.instances[i].haproxy_server);
  }
  return targets;
}

class Loop {
 public:
  Loop(const ControlConfig& config, bool apply, const TellUser& tell)
      : tell_(tell),
        nvml_(config.instances.empty() && !config.Discovers() ? nullptr : std::make_shared<devices::Nvml>()),
        config_(WithVacancies(config, nvml_.get())),
        gpus_(FindGpus(config_, nvml_.get())),
        engines_(gpus_.size()),
        nodes_(config),
        pools_(config),
        gpu_answers_(gpus_.size()),
        engine_answers_(gpus_.size()),
        actuators_(config.actuators, apply, Targets(config_, nvml_.get(), gpus_)),
        writer_(config_, gpus_, actuators_),
        local_(config_, apply),
        replicas_(config),
        global_(config, apply, [this] { return actuators_.ReadPoint(PointRole::kSupplyC); }),
        canary_(config_),
        apply_(apply),
        state_{.applies = apply} {
    for (std::size_t i = 0; i < config.instances.size(); ++i) engines_[i].emplace(config.instances[i].metrics_url);
    if (config.Discovers()) discovery_.emplace(config, nvml_->Gpus());
    if (!config.listen) return;
    const auto metrics = [this] {
      const std::scoped_lock lock(state_mutex_);
      return devices::HttpReply{200, io::kMetricsContentType, ControlMetrics(config_, state_)};
    };
    server_.emplace(*config.listen, std::vector<devices::HttpRoute>{{"/metrics", metrics}});
    tell_(fmt::format("Metrics are at {}/metrics", server_->Address()));
  }

  RestoreReport Run(const std::atomic<bool>& stop) {
    tell_(apply_ ? "Applying. Ctrl-C restores everything and stops."
                 : "Advising only: nothing is written without --apply.");
    if (apply_) Resume();
    double last_s = -config_.period_s;
    double due_s = 0;
    while (!stop) {
      double now_s = NowS();
      if (now_s < due_s) {
        std::this_thread::sleep_until(std::min(At(due_s), Clock::now() + kLongestSleep));
        continue;
      }
      if (Simulated()) {
        start_ += At(now_s) - At(due_s);
        now_s = due_s;
      }
      Step(now_s, now_s - last_s);
      last_s = now_s;
      due_s = std::max(due_s + config_.period_s, now_s + config_.period_s / 2);
    }
    RestoreReport report = actuators_.RestoreAll();
    if (apply_) KeepLessons();
    Summarise(state_, NowS());
    const Clock::time_point deadline = Clock::now() + kDriverPatience;
    for (auto& answer : gpu_answers_) answer.Take(deadline);
    return report;
  }

 private:
  // A simulator moves on by one period for each scrape, so time that a busy machine loses is not counted.
  bool Simulated() const { return config_.time_scale > 1; }

  double NowS() const { return std::chrono::duration<double>(Clock::now() - start_).count() * config_.time_scale; }

  Clock::time_point At(double time_s) const {
    return start_ +
           std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(time_s / config_.time_scale));
  }

  static TimeNs WallTime() {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  }

  void Resume() {
    const ResumedLessons resumed = LoadLessons(config_, WallTime());
    for (const std::string& note : resumed.notes) tell_(note);
    for (std::size_t pool = 0; pool < resumed.pools.size(); ++pool) {
      const PoolLessons& lessons = resumed.pools[pool];
      if (!lessons.local.empty()) local_.Resume(pool, lessons.local);
      if (!lessons.replicas.empty()) replicas_.Resume(pool, lessons.replicas);
    }
  }

  void KeepLessons() {
    std::vector<PoolLessons> pools;
    pools.reserve(config_.pools.size());
    for (std::size_t pool = 0; pool < config_.pools.size(); ++pool)
      pools.push_back({local_.Learnt(pool), replicas_.Learnt(pool)});
    try {
      if (!pools.empty()) SaveLessons(config_, pools, WallTime());
      lessons_alert_.clear();
    } catch (const Error& error) {
      lessons_alert_ = fmt::format("What was learnt is not kept. {}", error.what());
    }
  }

  void Apply(double now_s) {
    writer_.WriteInstances(local_.Advice(), now_s);
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      const std::size_t pool = config_.instances[i].pool;
      if (!writer_.RoutingFails(i) || !local_.Parks(pool)) continue;
      local_.StopParking(pool);
      tell_(fmt::format("Pool {} parks no instance until the next start: a weight could not be set.",
                        Quoted(config_.pools[pool].name)));
    }
    if (now_s < keep_lessons_at_s_) return;
    KeepLessons();
    keep_lessons_at_s_ = now_s + kLessonsPeriodS;
  }

  // Puts an engine, or none, in a place.
  void Seat(std::size_t place, InstanceConfig instance) {
    // The GPUs of one that has gone stay in `gpus_`, for the writer to hand back.
    if (!instance.Vacant()) {
      gpus_[place] = FindGpus(instance, *nvml_);
      engines_[place].emplace(instance.metrics_url);
    }
    local_.Forget(place);
    canary_.Forget(place);
    const std::scoped_lock lock(state_mutex_);
    config_.instances[place] = std::move(instance);
    if (place < state_.instances.size()) state_.instances[place].reset();
  }

  // An engine that finds no free place gets one after a later answer.
  void Follow(const std::vector<InstanceConfig>& found) {
    const auto among = [](const std::vector<InstanceConfig>& all, const InstanceConfig& one) {
      return std::ranges::any_of(all, [&](const InstanceConfig& each) { return SameEngine(each, one); });
    };
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      if (config_.instances[i].Vacant() || among(found, config_.instances[i])) continue;
      tell_(fmt::format("{} is no longer followed.", Quoted(config_.instances[i].name)));
      Seat(i, {});
    }
    for (const InstanceConfig& instance : found) {
      for (std::size_t i = 0; i < gpus_.size() && !among(config_.instances, instance); ++i) {
        if (!config_.instances[i].Vacant() || writer_.Holds(i) || engine_answers_[i].Asked() || gpu_answers_[i].Asked())
          continue;
        Seat(i, instance);
        std::vector<std::string> indexes;
        indexes.reserve(instance.gpus.size());
        for (const int gpu : instance.gpus) indexes.push_back(std::to_string(gpu));
        tell_(fmt::format("Found {} at {}, on GPU {}.", Quoted(instance.name), instance.metrics_url.Origin(),
                          Join(indexes, ",")));
      }
    }
  }

  void Discover(EngineDiscovery& discovery, double now_s) {
    if (auto answer = discovery_answer_.Take(Clock::now())) {
      discovery_alerts_ = std::move(answer->alerts);
      if (answer->instances) Follow(*answer->instances);
      if (answer->instances) discovered_at_s_ = now_s;
    }
    // Its GPUs may be another pod's by now.
    if (now_s - discovered_at_s_ > config_.DiscoveryStaleAfterS()) Follow({});
    if (now_s < discover_at_s_) return;
    discovery_answer_.Ask([&discovery] { return discovery.Read(); });
    discover_at_s_ = now_s + AskingPeriodS(config_.DiscoveryStaleAfterS());
  }

  static InstanceReading Scrape(MetricsPage& engine, const PoolConfig& pool) {
    const std::string page = engine.Fetch();
    return {.engine = devices::ParseEngineMetrics(page, pool.targets.ttft_p99_s, pool.targets.tpot_p99_s),
            .latency = pool.HasCanary() ? ParseLatencySums(page) : LatencySums()};
  }

  // An answer that is late is used by a later step.
  std::vector<InstanceReading> ReadInstances(double now_s) {
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      std::optional<MetricsPage>& engine = engines_[i];
      if (!engine || config_.instances[i].Vacant()) continue;
      engine_answers_[i].Ask([&page = *engine, &pool = config_.PoolOf(i)] { return Scrape(page, pool); });
      // The driver is let go of before the answer is given, so that it is never shut down during the exit.
      gpu_answers_[i].AskDetached(
          [nvml = nvml_, gpus = gpus_[i]]() mutable { return ReadGpus(*std::exchange(nvml, nullptr), gpus); });
    }
    const Clock::time_point deadline =
        Simulated() ? Clock::now() + kSimulatorPatience : At(now_s + config_.period_s / 2);
    std::vector<InstanceReading> readings(gpus_.size());
    for (std::size_t i = 0; i < gpus_.size(); ++i) {
      readings[i] = engine_answers_[i].Take(deadline).value_or(InstanceReading());
      readings[i].gpus = gpu_answers_[i].Take(deadline).value_or(std::vector<GpuState>());
      if (config_.instances[i].Vacant()) readings[i] = {};
    }
    return readings;
  }

  void Cool(double now_s, double step_s) {
    if (const auto reading = node_answer_.Take(Clock::now())) global_.Note(*reading);
    if (now_s >= ask_nodes_at_s_) {
      node_answer_.Ask([this, now_s] { return nodes_.Read(now_s); });
      ask_nodes_at_s_ = now_s + AskingPeriodS(config_.loop.stale_after_s);
    }
    global_.Step(now_s, step_s);
    if (apply_) writer_.WriteCooling(global_.Advice(), now_s);
  }

  void Plan(double now_s, double step_s, std::span<const InstanceReading> instances) {
    for (std::size_t i = 0; i < instances.size(); ++i) {
      if (const auto& engine = instances[i].engine; engine && !discovery_ && config_.PoolOf(i).matchers.empty())
        replicas_.Note(config_.instances[i].pool, config_.instances[i].name, *engine, now_s);
    }
    const auto pools = pool_answer_.Take(Clock::now()).value_or(std::vector<PoolReading>());
    for (std::size_t pool = 0; pool < pools.size(); ++pool) {
      for (const auto& [replica, engine] : pools[pool]) replicas_.Note(pool, replica, engine, now_s);
    }
    if (config_.prometheus_url && now_s >= ask_pools_at_s_) {
      pool_answer_.Ask([this] { return pools_.Read(); });
      ask_pools_at_s_ =
          now_s + AskingPeriodS(std::ranges::min(config_.pools, {}, &PoolConfig::stale_after_s).stale_after_s);
    }
    replicas_.Step(now_s, step_s);
  }

  void Step(double now_s, double step_s) {
    if (discovery_) Discover(*discovery_, now_s);
    const std::vector<InstanceReading> instances = ReadInstances(now_s);
    canary_.Step(now_s, step_s, instances);
    local_.Step(now_s, step_s, instances, global_.CoolingIsShort());
    if (apply_) Apply(now_s);
    if (!config_.loop.nodes.empty()) Cool(now_s, step_s);
    if (!config_.pools.empty()) Plan(now_s, step_s, instances);
    ControlState state{apply_,          local_.Advice(),  replicas_.Advice(), global_.Advice(),
                       local_.SavedJ(), global_.SavedJ(), actuators_.Status()};
    for (std::size_t i = 0; i < gpus_.size(); ++i) state.stale.push_back(!local_.Trouble(i).empty());
    for (std::size_t pool = 0; pool < config_.pools.size(); ++pool)
      state.fallen_back.push_back(local_.HasFallenBack(pool));
    state.canaries = canary_.Comparisons();
    state.discovery_is_stale = !discovery_alerts_.empty();
    Report(state, now_s);
    const std::scoped_lock lock(state_mutex_);
    state_ = std::move(state);
  }

  // Each alert is told when it begins.
  void Report(const ControlState& state, double now_s) {
    std::set<std::string> alerts(state.actuators.alerts.begin(), state.actuators.alerts.end());
    for (std::string& alert : local_.Alerts()) alerts.insert(std::move(alert));
    alerts.insert(discovery_alerts_.begin(), discovery_alerts_.end());
    if (now_s > config_.loop.stale_after_s) alerts.insert(global_.Trouble());
    for (std::size_t pool = 0; pool < config_.pools.size(); ++pool) {
      if (now_s > config_.pools[pool].stale_after_s && config_.pools[pool].PlansReplicas())
        alerts.insert(replicas_.Trouble(pool));
    }
    alerts.insert(lessons_alert_);
    alerts.erase("");
    for (const std::string& alert : alerts) {
      if (!alerts_.contains(alert)) tell_(alert);
    }
    if (alerts.empty() && !alerts_.empty()) tell_("No alert is left.");
    alerts_ = std::move(alerts);
    if (now_s < tell_saving_at_s_) return;
    Summarise(state, now_s);
    tell_saving_at_s_ = now_s + kSavingPeriodS;
  }

  void Summarise(const ControlState& state, double now_s) const {
    if (!apply_) tell_(DescribeSaving(state, now_s));
    for (const CanaryComparison& comparison : canary_.Comparisons()) {
      const std::string text = DescribeCanary(config_, comparison, apply_);
      for (const std::string_view line : Split(text, '\n')) tell_(line);
    }
  }

  const TellUser& tell_;
  std::shared_ptr<devices::Nvml> nvml_;
  ControlConfig config_;  // discovery changes its instances, under the state's mutex
  InstanceGpus gpus_;
  std::vector<std::optional<MetricsPage>> engines_;
  std::optional<EngineDiscovery> discovery_;
  LoopSource nodes_;
  PoolSource pools_;
  std::vector<Pending<std::vector<GpuState>>> gpu_answers_;
  // These wait for their threads when destroyed: after the actuators have restored, and before what the threads use.
  std::vector<Pending<InstanceReading>> engine_answers_;
  Pending<DiscoveredEngines> discovery_answer_;
  Pending<LoopReading> node_answer_;
  Pending<std::vector<PoolReading>> pool_answer_;
  Actuators actuators_;
  ControlWriter writer_;
  LocalLayer local_;
  ReplicaLayer replicas_;
  GlobalLayer global_;
  Canary canary_;
  bool apply_;
  Clock::time_point start_ = Clock::now();
  double ask_nodes_at_s_ = 0;
  double ask_pools_at_s_ = 0;
  double keep_lessons_at_s_ = kLessonsPeriodS;
  std::string lessons_alert_;
  double discover_at_s_ = 0;
  double discovered_at_s_ = 0;
  std::vector<std::string> discovery_alerts_;
  double tell_saving_at_s_ = kSavingPeriodS;
  std::set<std::string> alerts_;
  std::mutex state_mutex_;
  ControlState state_;
  std::optional<devices::HttpServer> server_;
};

}  // namespace

RestoreReport RunControlLoop(const ControlConfig& config, bool apply, const std::atomic<bool>& stop,
                             const TellUser& tell) {
  return Loop(config, apply, tell).Run(stop);
}

}  // namespace gputriage::live
