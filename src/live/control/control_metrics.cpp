#include "live/control/control_metrics.h"

#include <fmt/core.h>

#include <functional>

#include "base/time.h"
#include "io/metrics_text.h"

namespace gputriage::live {
namespace {

using enum io::MetricType;

void AddInstances(const ControlConfig& config, const ControlState& state, const std::string& prefix,
                  io::MetricsText& text) {
  const auto family = [&](const char* name, const char* help, double (*value)(const InstanceAdvice&)) {
    text.Family(prefix + name, kGauge, help);
    for (std::size_t i = 0; i < state.instances.size(); ++i) {
      if (const auto& advice = state.instances[i]) text.Add({{"name", config.instances[i].name}}, value(*advice));
    }
  };
  family("clock_hertz", "The instance's GPU clock.",
         [](const InstanceAdvice& advice) { return advice.clock_mhz * 1e6; });
  family("concurrency", "The most requests that the instance should hold.",
         [](const InstanceAdvice& advice) { return static_cast<double>(advice.concurrency); });
  family("weight_ratio", "The instance's share of a full routing weight.",
         [](const InstanceAdvice& advice) { return advice.weight_share; });
  text.Family(prefix + "stale", kGauge, "1 while stale or implausible telemetry keeps this part out of control.");
  for (std::size_t i = 0; i < state.stale.size(); ++i) {
    if (!config.instances[i].Vacant())
      text.Add({{"layer", "local"}, {"name", config.instances[i].name}}, state.stale[i] ? 1 : 0);
  }
  for (std::size_t i = 0; i < state.replicas.size(); ++i) {
    if (config.pools[i].PlansReplicas())
      text.Add({{"layer", "replicas"}, {"name", config.pools[i].name}}, state.replicas[i] ? 0 : 1);
  }
  if (config.Discovers()) text.Add({{"layer", "discovery"}}, state.discovery_is_stale ? 1 : 0);
  if (!config.loop.nodes.empty()) text.Add({{"layer", "global"}}, state.cooling ? 0 : 1);
}

void AddCanaries(const ControlConfig& config, const ControlState& state, const std::string& prefix,
                 io::MetricsText& text) {
  const auto family = [&](const char* name, const char* help, auto value) {
    text.Family(prefix + name, std::string_view(name).ends_with("_total") ? kCounter : kGauge, help);
    for (const CanaryComparison& each : state.canaries) {
      const std::string& pool = config.pools[each.pool].name;
      text.Add({{"pool", pool}, {"group", "canary"}}, std::invoke(value, each.canary));
      text.Add({{"pool", pool}, {"group", "others"}}, std::invoke(value, each.others));
    }
  };
  family("canary_gpu_seconds_total", "GPU time over which the group was measured.", &CanaryGroup::gpu_s);
  family("canary_gpu_joules_total", "The measured energy of the group's GPUs.", &CanaryGroup::gpu_j);
  family("canary_requests_total", "Requests that got a first token.", &CanaryGroup::requests);
  family("canary_prompt_tokens_total", "Tokens of prompts.", &CanaryGroup::prompt_tokens);
  family("canary_output_tokens_total", "Tokens generated.", &CanaryGroup::output_tokens);
  family("canary_joules_per_token", "GPU energy over prompt and output tokens.", &CanaryGroup::JoulesPerToken);
  family("canary_first_token_seconds", "The mean time to a first token.", &CanaryGroup::MeanFirstTokenS);
  family("canary_token_gap_seconds", "The mean time between later tokens.", &CanaryGroup::MeanGapS);
  family("canary_late_ratio", "The share of first tokens that missed the target.", &CanaryGroup::LateShare);
  family("canary_slow_ratio", "The share that missed the target for later tokens.", &CanaryGroup::SlowShare);
  text.Family(prefix + "canary_comparable", kGauge, "1 while both groups have had enough traffic, and much the same.");
  for (const CanaryComparison& each : state.canaries)
    text.Add({{"pool", config.pools[each.pool].name}}, each.Obstacle().empty() ? 1 : 0);
  text.Family(prefix + "canary_saving_ratio", kGauge, "The smaller of the savings for each GPU and for each token.");
  for (const CanaryComparison& each : state.canaries) {
    if (state.applies && each.Obstacle().empty()) text.Add({{"pool", config.pools[each.pool].name}}, each.Saving()[0]);
  }
}

}  // namespace

std::string ControlMetrics(const ControlConfig& config, const ControlState& state) {
  const std::string prefix = state.applies ? "gputriage_control_" : "gputriage_advised_";
  io::MetricsText text;
  const auto single = [&](const char* name, io::MetricType type, const char* help, std::optional<double> value) {
    text.Family(prefix + name, type, help);
    text.Add({}, value);
  };
  AddInstances(config, state, prefix, text);
  AddCanaries(config, state, prefix, text);
  text.Family(prefix + "desired_replicas", kGauge, "Replicas that the pool's traffic needs.");
  for (std::size_t i = 0; i < state.replicas.size(); ++i) text.Add({{"pool", config.pools[i].name}}, state.replicas[i]);
  text.Family(prefix + "fallen_back", kGauge, "1 while late requests keep the pool's instances handed back.");
  for (std::size_t i = 0; i < state.fallen_back.size(); ++i)
    text.Add({{"pool", config.pools[i].name}}, state.fallen_back[i] ? 1 : 0);
  if (state.cooling) {
    single("supply_celsius", kGauge, "The supply temperature's set-point.", state.cooling->supply_c);
    single("flow_ratio", kGauge, "The flow's set-point, as a share of design flow.", state.cooling->flow);
  }
  if (state.applies) {
    const ActuatorStatus& status = state.actuators;
    single("writes_total", kCounter, "Writes to devices.", status.writes);
    single("failed_writes_total", kCounter, "Writes that were refused or did not read back.", status.failed_writes);
    single("held_settings", kGauge, "Settings that are still to be restored.", status.held);
    single("yielded_settings", kGauge, "Settings that someone else has changed.", status.yielded.size());
    return text.Text();
  }
  text.Family(prefix + "modelled_saving_joules", kGauge, "What the advice would have saved so far; not measured.");
  if (!config.instances.empty()) text.Add({{"layer", "local"}}, state.clocks_saved_j);
  if (!config.loop.nodes.empty()) text.Add({{"layer", "global"}}, state.cooling_saved_j);
  return text.Text();
}

std::string DescribeSaving(const ControlState& state, double elapsed_s) {
  return fmt::format("In {}, the advice would have saved {:.3f} kWh on clocks and {:.3f} kWh on cooling (modelled).",
                     FormatDuration(elapsed_s), state.clocks_saved_j / kJoulesPerKwh,
                     state.cooling_saved_j / kJoulesPerKwh);
}

}  // namespace gputriage::live
