#include "live/control/local_layer.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "energy/serving/instance.h"

namespace gputriage::live {
namespace {

constexpr double kTokensPerPrefill = 2048;
// For a hot GPU that is to be handed back. Degrees are below slowdown.
constexpr double kEaseClockBelowC = 3;
constexpr double kEaseWeightBelowC = 2;
constexpr double kEasedMhzPerSAndC = 100;
constexpr double kLeastEasedWeight = 0.05;

// The energy of the work between two observations, in the same batches at any clock.
double ModelledJ(const serving::Profile& profile, const control::InstanceObservation& before,
                 const control::InstanceObservation& now, double clock_mhz, double step_s) {
  clock_mhz = std::clamp(clock_mhz, profile.lowest_mhz, profile.highest_mhz);
  const double prompt_tokens = now.total.prompt_tokens - before.total.prompt_tokens;
  const double output_tokens = now.total.output_tokens - before.total.output_tokens;
  const double iterations = std::max(output_tokens / std::max(1.0, now.running), prompt_tokens / kTokensPerPrefill);
  const double idle_w = profile.IdlePowerW(now.gpus, clock_mhz);
  if (iterations <= 0) return idle_w * step_s;
  const serving::Cost cost =
      profile.Iteration(now.gpus, clock_mhz,
                        {(prompt_tokens + output_tokens) / iterations, now.context_tokens, output_tokens / iterations});
  return iterations * cost.energy_j + idle_w * std::max(0.0, step_s - iterations * cost.time_s);
}

// Packing traffic needs the weight of every replica.
bool SetsEveryWeight(const ControlConfig& config, std::size_t pool) {
  const PoolConfig& about = config.pools[pool];
  if (config.actuators.haproxy_address.empty() || about.HasCanary() || !about.matchers.empty() ||
      !about.discovery_matchers.empty()) {
    return false;
  }
  return std::ranges::none_of(config.instances, [&](const InstanceConfig& instance) {
    return instance.pool == pool && instance.haproxy_server.empty();
  });
}

std::unique_ptr<control::Controller> LocalController(const ControlConfig& config, std::size_t pool, bool parks) {
  control::ControllerSettings settings{.targets = config.pools[pool].targets, .sets_clocks = true, .coordinated = true};
  settings.paces_prompts = false;
  settings.parks = parks;
  return std::make_unique<control::Controller>(config.pools[pool].profile, config.site, settings);
}

}  // namespace

LocalLayer::LocalLayer(const ControlConfig& config, bool apply)
    : config_(config), apply_(apply), watches_(config.instances.size()), advice_(watches_.size()) {
  for (std::size_t pool = 0; pool < config.pools.size(); ++pool) {
    parks_.push_back(apply && SetsEveryWeight(config, pool));
    controllers_.push_back(LocalController(config, pool, parks_.back()));
  }
}

void LocalLayer::StopParking(std::size_t pool) {
  const Lessons lessons = Learnt(pool);
  parks_[pool] = false;
  controllers_[pool] = LocalController(config_, pool, false);
  Resume(pool, lessons);
}

void LocalLayer::Note(const InstanceReading& reading, Watch& watch) const {
  if (reading.engine) watch.engine.Add(*reading.engine, now_s_);
  if (reading.gpus.empty()) return;
  double hottest_c = 0;
  bool complete = true;
  watch.clock_mhz.reset();
  for (const GpuState& gpu : reading.gpus) {
    hottest_c = std::max(hottest_c, gpu.temp_c.value_or(0));
    complete = complete && gpu.temp_c;
    if (gpu.clock_mhz) watch.clock_mhz = std::min(*gpu.clock_mhz, watch.clock_mhz.value_or(HUGE_VAL));
  }
  const bool hot = NearLimit(hottest_c, config_.site.slowdown_c);
  if (complete) watch.gpus_at_s = now_s_;
  if (!complete && !hot) return;
  watch.temp_c = hottest_c;
  watch.hot_at_s = hot ? now_s_ : -HUGE_VAL;
}

control::InstanceObservation LocalLayer::Observe(std::size_t instance) const {
  const Watch& watch = watches_[instance];
  control::InstanceObservation seen = watch.engine.Load();
  seen.id = static_cast<int>(instance);
  seen.gpus = static_cast<int>(config_.instances[instance].gpus.size());
  seen.temp_c = watch.temp_c;
  seen.context_tokens =
      std::max(seen.context_tokens, seen.kv_share * config_.PoolOf(instance).profile.KvCapacityTokens(seen.gpus));
  // At its limit, an instance may have a queue in the router that its own metrics do not show.
  const auto& last = advice_[instance];
  if (apply_ && last && seen.running + seen.waiting >= last->concurrency)
    seen.backlog_tokens += last->concurrency * watch.engine.MeanPromptTokens();
  // The pace at a clock that was only advised cannot be learnt.
  if (!apply_) seen.busy_s = 0;
  return seen;
}

InstanceAdvice LocalLayer::Advise(std::size_t instance, const control::InstanceCommand& command) const {
  const Watch& watch = watches_[instance];
  InstanceAdvice advice{command.clock_mhz, command.concurrency, command.weight_share, Fresh(watch.hot_at_s)};
  if (!advice.hot) return advice;
  // The governor knows only its own commands, and not the clock at which it finds a GPU.
  const auto& last = advice_[instance];
  advice.clock_mhz = std::min(
      advice.clock_mhz, last ? last->clock_mhz : watch.clock_mhz.value_or(config_.PoolOf(instance).profile.lowest_mhz));
  return advice;
}

// Unlocking a hot GPU would raise its clock, so one that is held stays so until it has cooled. Only its heat counts
// meanwhile, since the engine's last word may be out of date. One that was handed back is not taken again for its heat.
void LocalLayer::LetGo(std::size_t instance, double step_s) {
  const Watch& watch = watches_[instance];
  std::optional<InstanceAdvice>& advice = advice_[instance];
  if (!advice || !Fresh(watch.hot_at_s)) {
    advice.reset();
    return;
  }
  const double room_c = config_.site.slowdown_c - watch.temp_c;
  const double eased_mhz = advice->clock_mhz - kEasedMhzPerSAndC * step_s * std::max(0.0, kEaseClockBelowC - room_c);
  advice = {std::max(eased_mhz, std::min(advice->clock_mhz, config_.PoolOf(instance).profile.lowest_mhz)),
            serving::EngineLimits().sequences, std::clamp(room_c / kEaseWeightBelowC, kLeastEasedWeight, 1.0), true};
}

void LocalLayer::Forget(std::size_t instance) {
  watches_[instance] = {.since_s = now_s_};
  advice_[instance].reset();
}

void LocalLayer::Step(double now_s, double step_s, std::span<const InstanceReading> readings, bool cooling_is_short) {
  now_s_ = now_s;
  std::vector<std::vector<control::InstanceObservation>> by_pool(controllers_.size());
  for (std::size_t i = 0; i < watches_.size(); ++i) {
    Note(readings[i], watches_[i]);
    if (!config_.instances[i].Vacant() && config_.Controls(i) && Trouble(i).empty()) {
      by_pool[config_.instances[i].pool].push_back(Observe(i));
    } else {
      LetGo(i, step_s);
    }
  }
  for (std::size_t pool = 0; pool < by_pool.size(); ++pool) {
    controllers_[pool]->SetCoolingShort(cooling_is_short);
    if (!by_pool[pool].empty()) Govern(pool, step_s, by_pool[pool]);
  }
}

void LocalLayer::Govern(std::size_t pool, double step_s, std::span<const control::InstanceObservation> observations) {
  const serving::Profile& profile = config_.pools[pool].profile;
  std::vector<control::InstanceCommand> commands;
  controllers_[pool]->Govern(step_s, observations, commands);
  if (HasFallenBack(pool)) {
    for (const control::InstanceObservation& each : observations) LetGo(each.id, step_s);
    return;
  }
  for (std::size_t at = 0; at < commands.size(); ++at) {
    const control::InstanceObservation& now = observations[at];
    Watch& watch = watches_[now.id];
    const InstanceAdvice advice = Advise(now.id, commands[at]);
    if (advice_[now.id] && watch.clock_mhz) {
      saved_j_ += ModelledJ(profile, watch.observed, now, *watch.clock_mhz, step_s) -
                  ModelledJ(profile, watch.observed, now, advice.clock_mhz, step_s);
    }
    advice_[now.id] = advice;
    watch.observed = now;
  }
}

std::vector<std::string> LocalLayer::Alerts() const {
  std::vector<std::string> alerts;
  for (std::size_t i = 0; i < watches_.size(); ++i) {
    const std::string trouble = Fresh(watches_[i].since_s) ? "" : Trouble(i);
    if (!trouble.empty())
      alerts.push_back(trouble + (advice_[i] ? " It is handed back once its GPUs have cooled." : ""));
  }
  for (std::size_t pool = 0; pool < controllers_.size(); ++pool) {
    if (!HasFallenBack(pool)) continue;
    alerts.push_back(fmt::format("Pool {} has too many late requests, and is handed back until it recovers.",
                                 Quoted(config_.pools[pool].name)));
  }
  return alerts;
}

std::string LocalLayer::Trouble(std::size_t instance) const {
  const InstanceConfig& config = config_.instances[instance];
  if (config.Vacant()) return "";
  if (!Fresh(watches_[instance].gpus_at_s))
    return fmt::format("{} is stale: one of its GPUs gives no plausible temperature.", Quoted(config.name));
  if (Fresh(watches_[instance].engine.AliveAtS())) return "";
  return fmt::format("{} is stale: {}{} gives no plausible vLLM or SGLang metrics, or frozen ones.",
                     Quoted(config.name), config.metrics_url.Origin(), Printable(config.metrics_url.path));
}

}  // namespace gputriage::live
