#include "devices/engine_metrics.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <map>
#include <string>
#include <vector>

#include "base/text.h"
#include "io/exposition.h"

namespace gputriage::devices {
namespace {

constexpr double kMostRequests = 1e6;
constexpr double kMostCounted = 1e18;

// The name without its engine's prefix, or empty for another program's metric.
std::string_view EngineName(std::string_view name) {
  for (const std::string_view prefix : kEnginePrefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return {};
}

std::string LabelOf(std::string_view text, std::string_view name) {
  io::Labels labels;
  if (!io::ParseLabels(text, labels)) return {};
  const auto found = std::ranges::find(labels, name, &io::Label::name);
  return found == labels.end() ? std::string() : found->value;
}

struct Family {
  double sum = 0;
  double highest = 0;
  std::map<double, double> buckets;  // by upper edge
  std::map<std::string, double> by_replica;
};

// What the sample adds to its family's sum. SGLang may repeat a queue's length for each tensor, pipeline and context
// rank of a data-parallel replica, and again split by priority.
double NewPart(const io::ExpositionSample& sample, Family& family) {
  if (!sample.name.starts_with("sglang") || !sample.name.ends_with("_reqs")) return sample.value;
  if (!LabelOf(sample.labels, "priority").empty()) return 0;
  double& counted = family.by_replica[LabelOf(sample.labels, "dp_rank")];
  const double more = std::max(0.0, sample.value - counted);
  counted += more;
  return more;
}

class Scrape {
 public:
  explicit Scrape(std::string_view text) {
    for (const std::string_view line : Split(text, '\n')) {
      const auto sample = io::ParseExpositionLine(line);
      if (!sample || EngineName(sample->name).empty()) continue;
      Family& family = families_[EngineName(sample->name)];
      family.sum += sample->value >= 0 ? NewPart(*sample, family) : NAN;
      family.highest = std::max(family.highest, sample->value);
      if (!sample->name.ends_with("_bucket")) continue;
      if (const auto edge = io::ParseSampleValue(LabelOf(sample->labels, "le")); edge >= 0)
        family.buckets[edge.value_or(0)] += sample->value >= 0 ? sample->value : NAN;
    }
  }

  // Some versions export a quantity under two names, so only the first that is there counts.
  const Family* First(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      if (const auto found = families_.find(name); found != families_.end()) return &found->second;
    }
    return nullptr;
  }

  double Sum(std::initializer_list<std::string_view> names, double absent) const {
    const Family* family = First(names);
    return family != nullptr ? family->sum : absent;
  }

 private:
  std::map<std::string_view, Family> families_;
};

serving::MissCount Misses(const Family* histogram, double target_s) {
  if (histogram == nullptr || histogram->buckets.empty()) return {};
  const auto& buckets = histogram->buckets;
  std::vector<double> edges_s;
  edges_s.reserve(buckets.size());
  for (const auto& [edge_s, count] : buckets) edges_s.push_back(edge_s);
  const serving::TargetBucket bucket(edges_s, target_s);
  const double all = buckets.rbegin()->second;
  const double within = buckets.contains(bucket.lower_s) ? buckets.at(bucket.lower_s) : 0;
  const double perhaps_within = buckets.contains(bucket.upper_s) ? buckets.at(bucket.upper_s) : all;
  return {all, all - perhaps_within + bucket.missed_share * (perhaps_within - within)};
}

// vLLM books a request of one token as one with a gap of zero, which would dilute the share of slow requests.
serving::MissCount RequestMisses(const Family* histogram, const Family* lengths, double target_s) {
  serving::MissCount misses = Misses(histogram, target_s);
  if (lengths != nullptr && lengths->buckets.contains(1))
    misses.all = std::max(misses.all - lengths->buckets.at(1), misses.missed);
  return misses;
}

bool Plausible(const EngineMetrics& metrics) {
  const double counters =
      metrics.prompt_tokens + metrics.output_tokens + metrics.finished + metrics.gaps.all + metrics.first_tokens.all;
  return counters <= kMostCounted && metrics.waiting + metrics.running <= kMostRequests && metrics.kv_share <= 1.001 &&
         metrics.gaps.missed >= 0 && metrics.first_tokens.missed >= 0;
}

}  // namespace

std::optional<EngineMetrics> ParseEngineMetrics(std::string_view text, double ttft_target_s, double tpot_target_s) {
  const Scrape scrape(text);
  const Family* kv = scrape.First({"kv_cache_usage_perc", "gpu_cache_usage_perc", "token_usage"});
  const Family* first_tokens = scrape.First({"time_to_first_token_seconds_bucket"});
  const Family* request_gaps = scrape.First({"request_time_per_output_token_seconds_bucket"});
  const Family* gaps =
      request_gaps != nullptr
          ? request_gaps
          : scrape.First({"inter_token_latency_seconds_bucket", "time_per_output_token_seconds_bucket"});
  const Family* lengths = request_gaps != nullptr ? scrape.First({"request_generation_tokens_bucket"}) : nullptr;
  const double finished = scrape.Sum({"request_success_total", "num_requests_total"}, 0);
  if (finished > 0 && (first_tokens == nullptr || gaps == nullptr)) return std::nullopt;
  const double unreported = finished > 0 ? NAN : 0;
  const EngineMetrics metrics{.waiting = scrape.Sum({"num_requests_waiting", "num_queue_reqs"}, NAN),
                              .running = scrape.Sum({"num_requests_running", "num_running_reqs"}, NAN),
                              .kv_share = kv != nullptr ? kv->highest : 0,
                              .prompt_tokens = scrape.Sum({"prompt_tokens_total"}, unreported),
                              .output_tokens = scrape.Sum({"generation_tokens_total"}, unreported),
                              .finished = finished,
                              .first_tokens = Misses(first_tokens, ttft_target_s),
                              .gaps = RequestMisses(gaps, lengths, tpot_target_s),
                              .gaps_are_per_request = request_gaps != nullptr,
                              .counts_tokens_at_end = scrape.First({"num_running_reqs"}) != nullptr};
  return Plausible(metrics) ? std::optional(metrics) : std::nullopt;
}

}  // namespace gputriage::devices
