#include "energy/serving/calibration/prediction.h"

#include <algorithm>
#include <cmath>

#include "energy/serving/pool_trial.h"

namespace gputriage::serving {
namespace {

void Widen(Batch& largest, const Batch& batch) {
  largest = {std::max(largest.tokens, batch.tokens), std::max(largest.context_tokens, batch.context_tokens),
             std::max(largest.sequences, batch.sequences)};
}

// Of all the stages, from that of one.
double WithIdling(const Profile& profile, const Measurement& point, double working_w) {
  const double idle_w = profile.IdlePowerW(point.tp, point.clock_mhz);
  return point.pp * std::lerp(working_w, idle_w, point.load.idle_share);
}

void PredictIteration(const Profile& profile, const Measurement& point, Prediction& prediction) {
  const Cost cost = profile.Iteration(point.tp, point.clock_mhz, point.batch);
  for (const Reading& reading : point.readings)
    prediction.values.push_back((IsTime(reading.figure) ? cost.time_s : cost.energy_j) / point.pp);
  Widen(prediction.largest, point.batch);
}

double PrefillPowerW(const Profile& profile, const Measurement& point) {
  const double tokens = point.batch.tokens;
  if (tokens == 0) return profile.IdlePowerW(point.tp, point.clock_mhz);
  const Cost cost =
      profile.Iteration(point.tp, point.clock_mhz, {tokens * (1 + tokens / 2 / profile.attention_tokens)});
  return cost.energy_j / cost.time_s;
}

// A pipeline keeps a batch in flight for each stage, so it is run as that many instances which share the weights.
void PredictServing(Profile profile, const Measurement& point, TrialSize size, Prediction& prediction) {
  profile.model_bytes /= point.pp;
  PoolTrial trial{.instances = point.pp,
                  .gpus = point.tp,
                  .clock_mhz = point.clock_mhz,
                  .requests_per_s = point.load.requests_per_s / point.pp,
                  .prompt_tokens = point.load.prompt_tokens,
                  .output_tokens = point.load.output_tokens,
                  .requests = size.requests,
                  .seed = size.seed + prediction.values.size()};
  if (point.load.concurrency > 0)
    trial.limits.sequences = std::min(trial.limits.sequences, (point.load.concurrency + point.pp - 1) / point.pp);
  if (point.load.token_budget > 0) trial.limits.tokens_per_iteration = point.load.token_budget;
  const TrialResult result = RunTrial(profile, trial);
  const ServiceLog& log = result.log;
  for (const Reading& reading : point.readings) {
    const auto& latencies = reading.figure == Figure::kTtft   ? log.ttft
                            : reading.figure == Figure::kTpot ? log.tpot
                                                              : log.itl;
    prediction.values.push_back(IsTime(reading.figure) ? latencies.Quantile(reading.quantile)
                                                       : WithIdling(profile, point, result.power_w));
  }
  Widen(prediction.largest, log.largest);
}

}  // namespace

Prediction Predict(const Profile& profile, std::span<const Measurement> points, TrialSize size) {
  Prediction prediction;
  for (const Measurement& point : points) {
    switch (point.experiment) {
      case Experiment::kIteration:
        PredictIteration(profile, point, prediction);
        break;
      case Experiment::kPrefill:
        prediction.values.push_back(WithIdling(profile, point, PrefillPowerW(profile, point)));
        break;
      case Experiment::kServing:
        PredictServing(profile, point, size, prediction);
    }
  }
  return prediction;
}

}  // namespace gputriage::serving
