#include "live/control/canary.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/time.h"

namespace gputriage::live {
namespace {

constexpr double kLeastCanaryRequests = 1000;  // ten of them lie beyond a 99th percentile
constexpr double kMostTrafficDifference = 0.1;

std::string MeasuredOrUnknown(double value, const char* unit, int decimals) {
  return std::isfinite(value) ? fmt::format("{:.{}f}{}", value, decimals, unit) : "unknown";
}

std::string DescribeGroup(const char* name, const CanaryGroup& group) {
  if (group.gpu_s == 0) return fmt::format("  {}: nothing was measured.", name);
  return fmt::format(
      "  {}: {} requests, {:.3f} kWh, {:.0f} W a GPU, {} a token; first token {} on average, {} late; later tokens {}, "
      "{} slow.",
      name, WithThousands(group.requests), group.gpu_j / kJoulesPerKwh, group.WattsPerGpu(),
      MeasuredOrUnknown(group.JoulesPerToken(), " J", 3), MeasuredOrUnknown(group.MeanFirstTokenS(), " s", 2),
      MeasuredOrUnknown(100 * group.LateShare(), "%", 1), MeasuredOrUnknown(1000 * group.MeanGapS(), " ms", 0),
      MeasuredOrUnknown(100 * group.SlowShare(), "%", 1));
}

}  // namespace

std::string CanaryComparison::Obstacle() const {
  if (canary.gpu_s == 0 || others.gpu_s == 0) return "No canary and other instance were measured at the same time.";
  if (std::min(canary.requests, others.requests) < kLeastCanaryRequests) {
    return fmt::format("Too little traffic to compare: each group needs {} requests.",
                       WithThousands(kLeastCanaryRequests));
  }
  for (const auto& [name, count] : {std::pair("requests", &CanaryGroup::requests),
                                    {"prompt tokens", &CanaryGroup::prompt_tokens},
                                    {"output tokens", &CanaryGroup::output_tokens}}) {
    const double difference = (canary.*count / canary.gpu_s) / (others.*count / others.gpu_s) - 1;
    if (!std::isfinite(difference)) return fmt::format("The others counted no {}, so nothing can be compared.", name);
    if (std::abs(difference) > kMostTrafficDifference) {
      return fmt::format("The traffic differs too much to compare: the canary had {:.0f}% {} {} for each GPU.",
                         100 * std::abs(difference), difference > 0 ? "more" : "fewer", name);
    }
  }
  return "";
}

std::array<double, 2> CanaryComparison::Saving() const {
  const double by_gpu = 1 - canary.WattsPerGpu() / others.WattsPerGpu();
  const double by_token = 1 - canary.JoulesPerToken() / others.JoulesPerToken();
  return {std::min(by_gpu, by_token), std::max(by_gpu, by_token)};
}

Canary::Canary(const ControlConfig& config) : config_(config), meters_(config.instances.size()) {
  for (std::size_t pool = 0; pool < config.pools.size(); ++pool) {
    if (config.pools[pool].HasCanary()) comparisons_.push_back({pool});
  }
}

bool Canary::HearsBothGroups(std::size_t pool) const {
  std::array<bool, 2> heard{};
  for (std::size_t i = 0; i < meters_.size(); ++i) {
    if (config_.instances[i].pool == pool && Fresh(meters_[i].engine_at_s) && Fresh(meters_[i].power_at_s))
      heard.at(config_.Controls(i) ? 1 : 0) = true;
  }
  return heard[0] && heard[1];
}

// Energy and tokens are booked together, for the time between two scrapes, or not at all.
void Canary::Book(std::size_t instance, const devices::EngineMetrics& now, const LatencySums& latency) {
  const Meter& meter = meters_[instance];
  const std::size_t pool = config_.instances[instance].pool;
  const auto comparison = std::ranges::find(comparisons_, pool, &CanaryComparison::pool);
  if (comparison == comparisons_.end() || !meter.engine || !Fresh(meter.engine_at_s) ||
      std::isnan(meter.since_scrape_j) || !HearsBothGroups(pool)) {
    return;
  }
  const devices::EngineMetrics& before = *meter.engine;
  const bool restarted = now.first_tokens.all < before.first_tokens.all || now.prompt_tokens < before.prompt_tokens ||
                         now.output_tokens < before.output_tokens;
  if (restarted) return;
  CanaryGroup& group = config_.Controls(instance) ? comparison->canary : comparison->others;
  const auto grow = [](double& total, double later, double earlier) { total += std::max(0.0, later - earlier); };
  group.gpu_s += (now_s_ - meter.engine_at_s) * static_cast<double>(config_.instances[instance].gpus.size());
  group.gpu_j += meter.since_scrape_j;
  grow(group.prompt_tokens, now.prompt_tokens, before.prompt_tokens);
  grow(group.output_tokens, now.output_tokens, before.output_tokens);
  grow(group.requests, now.first_tokens.all, before.first_tokens.all);
  grow(group.late_first_tokens, now.first_tokens.missed, before.first_tokens.missed);
  grow(group.gaps, now.gaps.all, before.gaps.all);
  grow(group.slow_gaps, now.gaps.missed, before.gaps.missed);
  for (const auto sum :
       {&LatencySums::first_token_s, &LatencySums::first_tokens, &LatencySums::gap_s, &LatencySums::gaps})
    grow(group.latency.*sum, latency.*sum, meter.latency.*sum);
}

void Canary::Step(double now_s, double step_s, std::span<const InstanceReading> readings) {
  if (comparisons_.empty()) return;
  now_s_ = now_s;
  for (std::size_t i = 0; i < meters_.size(); ++i) {
    Meter& meter = meters_[i];
    const InstanceReading& reading = readings[i];
    double power_w = 0;
    for (const GpuState& gpu : reading.gpus) power_w += gpu.power_w.value_or(NAN);
    if (power_w > 0) {
      meter.power_w = power_w;
      meter.power_at_s = now_s;
    }
    meter.since_scrape_j += Fresh(meter.power_at_s) ? meter.power_w * step_s : NAN;
    if (!reading.engine) continue;
    Book(i, *reading.engine, reading.latency);
    meter = {reading.engine, reading.latency, now_s, meter.power_w, meter.power_at_s};
  }
}

std::string DescribeCanary(const ControlConfig& config, const CanaryComparison& comparison, bool applies) {
  std::string verdict = comparison.Obstacle();
  if (verdict.empty()) {
    const auto [least, most] = comparison.Saving();
    verdict = fmt::format(fmt::runtime(applies ? "The canary saved {:.1f}% to {:.1f}% of GPU energy."
                                               : "Nothing was applied. Left alone, the canary uses {:.1f}% to {:.1f}% "
                                                 "less GPU energy than the others."),
                          100 * least, 100 * most);
  }
  return fmt::format("Pool {}, as measured so far:\n{}\n{}\n  {}", Quoted(config.pools[comparison.pool].name),
                     DescribeGroup("Canary", comparison.canary), DescribeGroup("Others", comparison.others), verdict);
}

}  // namespace gputriage::live
