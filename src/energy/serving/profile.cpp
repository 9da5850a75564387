#include "energy/serving/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace gputriage::serving {
namespace {

double Square(double value) { return value * value; }

double VoltageSquared(const Profile& profile, double phi) {
  return Square(1 + profile.voltage_slope * std::max(0.0, phi - profile.knee));
}

Correction CorrectionAt(const std::vector<Correction>& table, double tokens) {
  if (table.empty()) return {};
  const auto above = std::ranges::lower_bound(table, tokens, {}, &Correction::tokens);
  if (above == table.begin()) return table.front();
  if (above == table.end()) return table.back();
  const Correction& below = above[-1];
  const double share = (tokens - below.tokens) / (above->tokens - below.tokens);
  return {tokens, below.time_factor + share * (above->time_factor - below.time_factor),
          below.energy_factor + share * (above->energy_factor - below.energy_factor)};
}

// `phi` is the clock over the reference clock.
[[gnu::always_inline]] inline UncappedCost UncappedAt(const Profile& profile, double gpus, double phi, double tokens,
                                                      const Correction& correction) {
  const double x = 1 / phi;
  const double memory = Square(profile.weights_ms);
  const double compute = Square(x * (profile.tile_ms + profile.token_ms * tokens));
  const double v2 = VoltageSquared(profile, phi);
  return {.gpus = gpus,
          .tokens_ms = std::sqrt(std::sqrt(Square(memory) + Square(compute))) + profile.link_ms * tokens * (gpus - 1),
          .context_token_ms = x * profile.context_ms,
          .launch_ms = x * profile.launch_ms,
          .fixed_ms = profile.fixed_ms,
          .sequence_ms = profile.sequence_ms,
          .base_w = gpus * (profile.static_w + profile.busy_static_w +
                            (profile.clocked_w + profile.busy_clocked_w) * phi * v2),
          .iteration_j = profile.iteration_j,
          .tokens_j = v2 * profile.token_j * tokens,
          .correction = correction};
}

}  // namespace

UncappedCost Profile::Uncapped(int gpus, double clock_mhz, double tokens) const {
  return UncappedAt(*this, gpus, clock_mhz / reference_mhz, tokens, CorrectionAt(corrections, tokens));
}

Cost Profile::Iteration(int gpus, double clock_mhz, const Batch& batch) const {
  const Correction correction = CorrectionAt(corrections, batch.tokens);
  const double limit_w = power_limit_w * gpus;
  double phi = clock_mhz / reference_mhz;
  Cost cost = UncappedAt(*this, gpus, phi, batch.tokens, correction).Of(batch);
  if (WithinPowerLimit(gpus, cost)) return cost;

  // Secant steps, so that every clock above the limit settles on the same one. Power is close to the clock's square.
  const double fastest = phi;
  const double slowest = std::min(phi, 0.1);
  double excess = cost.energy_j / (limit_w * cost.time_s) - 1;
  double slope = 2 * (1 + excess) / phi;
  for (int step = 0; step < 12 && std::abs(excess) > 1e-6 && slope > 0; ++step) {
    const double next = std::clamp(phi - excess / slope, slowest, fastest);
    if (next == phi) break;
    cost = UncappedAt(*this, gpus, next, batch.tokens, correction).Of(batch);
    const double next_excess = cost.energy_j / (limit_w * cost.time_s) - 1;
    slope = (next_excess - excess) / (next - phi);
    phi = next;
    excess = next_excess;
  }
  return cost;
}

double Profile::IdlePowerW(int gpus, double clock_mhz) const {
  const double phi = clock_mhz / reference_mhz;
  return gpus * (static_w + clocked_w * phi * VoltageSquared(*this, phi));
}

std::optional<std::string> Profile::LeavesMeasuredRange(double lowest_clock_mhz, const Batch& largest) const {
  std::vector<std::string> parts;
  if (lowest_clock_mhz < lowest_mhz - 0.5)
    parts.push_back(fmt::format("a clock of {:.0f} MHz (measured from {:.0f})", lowest_clock_mhz, lowest_mhz));
  const auto compare = [&](double used, double measured, std::string_view what) {
    constexpr double kSlack = 1.25;  // cost is close to a straight line at the far end
    if (used > kSlack * measured)
      parts.push_back(fmt::format("{} {} (measured up to {})", WithThousands(used), what, WithThousands(measured)));
  };
  compare(largest.tokens, largest_measured.tokens, "tokens in an iteration");
  compare(largest.sequences, largest_measured.sequences, "sequences at once");
  compare(largest.context_tokens, largest_measured.context_tokens, "tokens of context");
  if (parts.empty()) return std::nullopt;
  return fmt::format("The profile {} is extrapolated to {}.", name, Join(parts, ", "));
}

Profile Profile::SlowerBy(double time_factor, double energy_factor) const {
  Profile slower = *this;
  for (double* time_ms : {&slower.weights_ms, &slower.tile_ms, &slower.token_ms, &slower.link_ms, &slower.context_ms,
                          &slower.launch_ms, &slower.fixed_ms, &slower.sequence_ms})
    *time_ms *= time_factor;
  for (double* power_w : {&slower.static_w, &slower.clocked_w, &slower.busy_static_w, &slower.busy_clocked_w})
    *power_w *= energy_factor / time_factor;
  slower.iteration_j *= energy_factor;
  slower.token_j *= energy_factor;
  return slower;
}

}  // namespace gputriage::serving
