#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "devices/cublas_load.h"
#include "live/recorder.h"
#include "telemetry/burn_verdict.h"

namespace gputriage::live {

struct BurnOptions {
  devices::Precision precision = devices::kPrecisions.back();
  double duration_s = 600;
  double temp_limit_c = 90;
  std::optional<std::size_t> expected_gpus;
  std::optional<RunFacts> baseline;
  std::map<std::string, std::string> labels;
  RecorderOptions recorder;
  std::function<void(double share)> on_progress;  // of the duration; called often, on the calling thread
};

struct BurnResult {
  telemetry::BurnTest test;
  telemetry::BurnVerdict verdict;
  std::vector<std::string> warnings;
  bool stuck = false;  // a thread is still inside the driver, whose exit handlers would wait for it
};

// Loads every GPU until the time is up, one is too hot or `interrupted` is set. Throws UsageError, before any load, for
// a GPU in use or a baseline that does not compare.
BurnResult Burn(BurnOptions options, const std::atomic<bool>& interrupted);

}  // namespace gputriage::live
