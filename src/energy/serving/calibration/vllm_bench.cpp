#include "energy/serving/calibration/vllm_bench.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/json.h"
#include "io/python_json.h"
#include "io/toml_config.h"

namespace gputriage::serving {
namespace {

constexpr std::size_t kMostBytes = std::size_t{256} << 20;
// A client that sends as fast as it may is modelled as arrivals that much faster than it was served.
constexpr double kOverload = 3;

double Field(const io::Input& input, io::JsonValue result, std::string_view key, io::Range range,
             std::optional<double> absent = {}) {
  const auto number = result.Member(key).NumberOrNumeral();
  if (!number && absent && !result.Member(key).String()) return *absent;
  if (number && *number >= range.low && *number <= range.high) return *number;
  input.Fail(0, fmt::format("{} must be a number from {} to {}", key, range.low, range.high), "",
             "Check that the benchmark completed, and its --metadata.");
}

void AddLatencies(io::JsonValue result, std::string_view name, Figure figure, Measurement& point) {
  for (const auto& [statistic, quantile] : {std::pair{"median", 0.5}, {"p99", 0.99}}) {
    const auto latency_ms = result.Member(fmt::format("{}_{}_ms", statistic, name)).NumberOrNumeral();
    if (latency_ms > 0) point.readings.push_back({figure, *latency_ms * 1e-3, quantile});
  }
}

BenchResult ReadResult(io::Input& input, io::JsonValue result) {
  if (result.Member("ramp_up_strategy").String())
    input.Fail(0, "the request rate was ramped up, so no one load was measured", "",
               "Run with a fixed --request-rate.");
  const double duration_s = Field(input, result, "duration", {0.001, 1e7});
  const double completed = Field(input, result, "completed", {1, 1e9});
  const auto mean_length = [&](std::string_view key) {
    return Field(input, result, key, {completed, 1e6 * completed}) / completed;
  };
  const auto rate = result.Member("request_rate").NumberOrNumeral();
  const auto limit = static_cast<std::uint32_t>(Field(input, result, "max_concurrency", {1, 1e9}, 0));
  const double requests_per_s = std::min(rate > 0 ? *rate : 1e9, kOverload * completed / duration_s);
  Measurement point{
      .experiment = Experiment::kServing,
      .tp = static_cast<int>(Field(input, result, "tp", {1, 1024}, 0)),
      .pp = static_cast<int>(Field(input, result, "pp", {1, 1024}, 0)),
      .clock_mhz = Field(input, result, "clock_mhz", {50, 10000}, 0),
      .load = {requests_per_s, mean_length("total_input_tokens"), mean_length("total_output_tokens"), limit}};
  point.load.token_budget = static_cast<std::uint32_t>(Field(input, result, "max_num_batched_tokens", {16, 1e7}, 0));
  if (rate == requests_per_s && limit == 0) {
    AddLatencies(result, "ttft", Figure::kTtft, point);
  } else {
    input.Assume("TTFT is not fitted where the client sent without pause or limited its concurrency.");
  }
  AddLatencies(result, "tpot", Figure::kTpot, point);
  if (point.readings.empty())
    input.Fail(0, "the result has no median or p99 latency to fit", "", "Run with --percentile-metrics ttft,tpot.");
  input.Assume("Requests are taken to arrive at random (Poisson) and to be of equal length.");
  if (result.Member("burstiness").Exists() && result.Member("burstiness").Number() != 1)
    input.Warn("Arrivals were not Poisson: burstiness is not 1.");
  if (result.Member("failed").Number() > 0) input.Warn("Some requests failed, so the load was not what is modelled.");
  input.CountRecords();
  return {std::move(point), duration_s};
}

}  // namespace

bool IsBenchResult(std::string_view head, const io::ReadOptions&) {
  return Trim(head).starts_with('{') && Contains(head, "\"total_input_tokens\"") && Contains(head, "\"completed\"");
}

std::vector<BenchResult> ReadBenchResults(io::Input& input) {
  const auto source = input.OpenText();
  std::string text;
  for (std::string chunk; !(chunk = io::ReadUpTo(*source, io::kProbeBytes)).empty(); text += chunk) {
    if (text.size() + chunk.size() > kMostBytes)
      input.Fail(0, "the result is over 256 MiB", "", "Run without --save-detailed.");
  }
  text = io::WithoutPythonNumbers(std::move(text));
  io::JsonParser parser;
  if (const auto whole = parser.Parse(text); whole.Exists()) return {ReadResult(input, whole)};
  std::vector<BenchResult> results;
  std::uint64_t line_number = 0;
  for (const std::string_view line : Split(text, '\n')) {
    ++line_number;
    if (Trim(line).empty()) continue;
    if (const auto result = parser.Parse(line); result.Member("completed").Exists()) {
      results.push_back(ReadResult(input, result));
    } else {
      input.Skip("not valid JSON", line_number, line);
    }
  }
  if (results.empty()) input.Fail(0, "not valid JSON", "", "It may have been cut short; run the benchmark again.");
  return results;
}

}  // namespace gputriage::serving
