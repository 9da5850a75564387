#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gputriage::serving {

// What one iteration of the engine works on.
struct Batch {
  double tokens = 0;          // decoded and prefilled, with a prompt's attention counted as extra tokens
  double context_tokens = 0;  // summed over the running sequences
  double sequences = 0;       // that are decoding
};

struct Cost {
  double time_s = 0;
  double energy_j = 0;  // of all the instance's GPUs
};

// Measured over computed at one batch size. Matrix kernels work in tiles, so cost climbs in steps that no formula has.
struct Correction {
  double tokens = 0;
  double time_factor = 1;
  double energy_factor = 1;
};

// The cost of an iteration before the power limit, once the instance's size, the clock and the tokens are known. They
// settle the formula's slow terms, and stay the same from one decoding iteration to the next.
struct UncappedCost {
  double gpus = 0;
  double tokens_ms = 0;
  double context_token_ms = 0;
  double launch_ms = 0;
  double fixed_ms = 0;
  double sequence_ms = 0;
  double base_w = 0;
  double iteration_j = 0;
  double tokens_j = 0;
  Correction correction;

  Cost Of(const Batch& batch) const {
    const double shared_ms = tokens_ms + context_token_ms * batch.context_tokens;
    const double time_s = 1e-3 * (shared_ms / gpus + launch_ms + fixed_ms + sequence_ms * batch.sequences);
    const double energy_j = time_s * base_w + iteration_j + tokens_j;
    return {time_s * correction.time_factor, energy_j * correction.energy_factor};
  }
};

// Latency and power against clock, for one whole model on one kind of GPU. docs/calibrate.md gives the formula.
// The defaults are for Llama-3 70B on H100 SXM, as gputriage calibrate fits them.
struct Profile {
  std::string name = "h100-llama70b";
  std::vector<int> sizes = {2, 4, 8};  // GPUs that an instance may have
  double reference_mhz = 1830;
  double lowest_mhz = 780;  // the range in which latency was measured
  double highest_mhz = 1830;
  double power_limit_w = 700;
  Batch largest_measured = {2068, 144000, 134};

  double weights_ms = 32.51;
  double tile_ms = 8.524;
  double token_ms = 0.1524;
  double link_ms = 0.02546;
  double context_ms = 0.0001244;
  double launch_ms = 6.799;
  double fixed_ms = 0.9514;
  double sequence_ms = 0.06551;

  double static_w = 69.19;
  double clocked_w = 47.64;
  double busy_static_w = 5.627;
  double busy_clocked_w = 43.41;
  double voltage_slope = 0.7931;
  double knee = 0.5987;
  double iteration_j = 12.69;
  double token_j = 0.08895;

  std::vector<Correction> corrections;  // by rising tokens; straight between them and level beyond

  double attention_tokens = 53400;  // the context at which a prompt token's attention costs as much as the rest of it
  double usable_bytes_per_gpu = 0.9 * 85.9e9 - 2e9;
  double model_bytes = 141e9;
  double kv_bytes_per_token = 327680;

  // The clock is lowered as far as the power limit demands.
  Cost Iteration(int gpus, double clock_mhz, const Batch& batch) const;
  // Agrees with Iteration wherever its cost is within the limit.
  UncappedCost Uncapped(int gpus, double clock_mhz, double tokens) const;
  bool WithinPowerLimit(int gpus, const Cost& cost) const {
    return cost.energy_j <= power_limit_w * gpus * cost.time_s;
  }
  double IdlePowerW(int gpus, double clock_mhz) const;
  // Below this clock, slowing down saves no energy.
  double KneeMhz() const { return knee * reference_mhz; }
  double KvCapacityTokens(int gpus) const { return (gpus * usable_bytes_per_gpu - model_bytes) / kv_bytes_per_token; }

  // A sentence for the user, when a run went where the profile is an extrapolation.
  std::optional<std::string> LeavesMeasuredRange(double lowest_clock_mhz, const Batch& largest) const;
  // Every iteration's time and energy times these, so that all power, idle too, changes by their ratio. The power limit
  // stays.
  Profile SlowerBy(double time_factor, double energy_factor) const;
};

}  // namespace gputriage::serving
