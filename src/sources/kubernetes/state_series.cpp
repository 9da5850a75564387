#include "sources/kubernetes/state_series.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "sources/kubernetes/gpu_resources.h"

namespace gputriage::sources::kubernetes {
namespace {

using Use = StateMetric::Use;
using PointTime = std::optional<TimeNs>;

// Replies that were saved one after another end at slightly different times.
constexpr TimeNs kScrapeSlackNs = 120 * kNsPerSecond;

// Prometheus renames a label that its target has too, and the plain one is then about kube-state-metrics itself.
std::string LabelOf(const io::Labels& labels, const std::string& name) {
  auto label = std::ranges::find(labels, "exported_" + name, &io::Label::name);
  if (label == labels.end()) label = std::ranges::find(labels, name, &io::Label::name);
  return label == labels.end() ? "" : label->value;
}

PointTime TimeOfSeconds(double seconds) {
  return seconds > kSecondsPerDay && seconds < 9e9 ? PointTime(std::llround(seconds * 1e3) * 1'000'000) : std::nullopt;
}

void ExtendTrack(std::vector<ServiceSighting>& track, bool is_out, TimeNs time) {
  if (track.empty() || track.back().is_out != is_out || time < track.back().last_seen)
    track.push_back({.first_seen = time, .is_out = is_out});
  track.back().last_seen = time;
}

}  // namespace

const StateMetric* FindStateMetric(std::string_view name) {
  const auto* metric = std::ranges::find(kStateMetrics, name, &StateMetric::name);
  return metric == kStateMetrics.end() ? nullptr : metric;
}

StateSeries::PointSink StateSeries::Open(const StateMetric& metric, const io::Labels& labels) {
  PointSink sink = metric.IsOfPods() ? OpenPod(metric.use, labels) : OpenNode(metric.use, labels);
  return [this, sink = std::move(sink)](double value, PointTime time) {
    latest_scrape_ = std::max(latest_scrape_, time.value_or(0));
    if (sink && !std::isnan(value)) sink(value, time);
  };
}

std::optional<std::size_t> StateSeries::AddReply(const StateMetric& metric, io::JsonValue series) {
  io::Labels labels;
  series.Member("metric").ForEachMember([&](std::string_view name, io::JsonValue value) {
    labels.push_back({std::string(name), std::string(value.String().value_or(""))});
  });
  const PointSink sink = Open(metric, labels);
  std::size_t points = 0;
  bool is_sound = true;
  const auto add = [&](io::JsonValue point) {
    const PointTime time = TimeOfSeconds(point.Item(0).Number().value_or(0));
    const auto text = point.Item(1).String();
    const auto value = text ? io::ParseSampleValue(*text) : point.Item(1).Number();
    if (time && value) sink(*value, time);
    is_sound = is_sound && time && value;
    ++points;
  };
  if (const io::JsonValue point = series.Member("value"); point.Exists()) add(point);
  series.Member("values").ForEachItem(add);
  return is_sound ? std::optional(points) : std::nullopt;
}

PointTime StateSeries::StatedTime(double seconds) {
  const PointTime time = TimeOfSeconds(seconds);
  latest_stated_ = std::max(latest_stated_, time.value_or(0));
  return time;
}

StateSeries::PointSink StateSeries::OpenPod(Use use, const io::Labels& labels) {
  const PodSighting identity{
      .uid = LabelOf(labels, "uid"), .name_space = LabelOf(labels, "namespace"), .name = LabelOf(labels, "pod")};
  const std::string resource = MetricSpelling(LabelOf(labels, "resource"));
  if (identity.name.empty() || (use == Use::kRequest && !IsGpuResource(resource))) return nullptr;
  Pod& pod =
      pods_.try_emplace(identity.name_space + "/" + identity.name + "/" + identity.uid, Pod{identity}).first->second;
  const std::string node = LabelOf(labels, "node");
  if ((use == Use::kRequest || use == Use::kPlacement) && !node.empty()) pod.identity.node = node;
  return [this, &pod, use, resource, container = LabelOf(labels, "container"), phase = LabelOf(labels, "phase"),
          reason = LabelOf(labels, "reason")](double value, PointTime time) {
    const TimeNs seen = time.value_or(0);
    pod.last_seen = std::max(pod.last_seen, seen);
    if (use == Use::kRequest && IsGpuCount(value)) {
      pod.containers[container][resource] = value;
    } else if (use == Use::kClaim) {
      pod.has_claim = true;
    } else if (use == Use::kStart) {
      if (const PointTime start = StatedTime(value)) pod.starts[*start] = std::max(pod.starts[*start], seen);
    } else if (use == Use::kCompletion) {
      pod.completed = std::max(pod.completed, StatedTime(value));
    } else if (use == Use::kEndReason && value > 0) {
      pod.ran_out_of_memory = pod.ran_out_of_memory || reason == "OOMKilled";
      pod.was_stopped = pod.was_stopped || reason == "Evicted" || reason == "DeadlineExceeded";
    } else if (use == Use::kPhase && value > 0) {
      if (seen >= pod.phase_seen) pod.phase = phase;
      pod.phase_seen = std::max(pod.phase_seen, seen);
      if (phase != "Running" || !time) return;
      pod.first_running = std::min(pod.first_running.value_or(seen), seen);
      pod.last_running = std::max(pod.last_running, seen);
    }
  };
}

StateSeries::PointSink StateSeries::OpenNode(Use use, const io::Labels& labels) {
  const std::string name = LabelOf(labels, "node");
  const std::string resource = MetricSpelling(LabelOf(labels, "resource"));
  if (name.empty() || (use == Use::kCapacity && !IsGpuResource(resource))) return nullptr;
  if (use == Use::kReadiness && (LabelOf(labels, "condition") != "Ready" || LabelOf(labels, "status") != "true"))
    return nullptr;
  Node& node = nodes_[name];
  for (const io::Label& label : labels) {
    constexpr std::string_view kPrefix = "label_";
    if (label.name.starts_with(kPrefix) && IsGpuLabel(label.name.substr(kPrefix.size())))
      node.supply.labels[label.name.substr(kPrefix.size())] = label.value;
  }
  return [this, &node, use, resource](double value, PointTime time) {
    node.sightings.last_seen = std::max(node.sightings.last_seen, time.value_or(0));
    if (use == Use::kCapacity && IsGpuCount(value)) {
      node.supply.capacity[resource] = std::max(node.supply.capacity[resource], value);
    } else if (use == Use::kCreation) {
      const PointTime created = StatedTime(value);
      if (created) node.sightings.created = std::min(node.sightings.created.value_or(*created), *created);
    } else if (use == Use::kCordon || use == Use::kReadiness) {
      const bool is_out = (value > 0) == (use == Use::kCordon);
      if (time) ExtendTrack(use == Use::kCordon ? node.sightings.cordons : node.sightings.readiness, is_out, *time);
      if (!time) node.is_out_undated[use] = is_out;
    }
  };
}

void StateSeries::AddRuns(const Pod& pod, Sightings& sightings) const {
  PodSighting run = pod.identity;
  run.state = "RUNNING";
  for (const auto& [container, resources] : pod.containers) {
    for (const auto& [resource, count] : resources) run.resources[resource] += count;
  }
  std::map<TimeNs, TimeNs> starts = pod.starts;
  if (starts.empty() && pod.first_running) starts[*pod.first_running] = pod.last_running;
  for (const auto& [start, seen] : starts) {
    run.start = start;
    run.seen_running = std::max(start, seen);
    if (start != starts.rbegin()->first) sightings.pods.push_back(run);
  }
  if (starts.empty() || (pod.phase == "Pending" && pod.last_running < run.start)) return;
  // The completion time appears as soon as any one container ends, so the phase decides.
  if (pod.phase == "Succeeded" || pod.phase == "Failed" || (pod.phase.empty() && pod.completed >= run.start)) {
    run.state = pod.was_stopped ? "CANCELLED" : "FAILED";
    if (pod.ran_out_of_memory) run.state = "OUT_OF_MEMORY";
    if (pod.phase != "Failed") run.state = pod.phase.empty() ? "CANCELLED" : "COMPLETED";
    if (pod.completed >= run.start) run.end = pod.completed;
    run.seen_running = std::max(run.start, pod.last_running);
  } else {
    run.seen_running = std::max(run.start, pod.last_seen > 0 ? pod.last_seen : latest_stated_);
  }
  sightings.pods.push_back(std::move(run));
}

Sightings StateSeries::Finish(const std::function<void(std::string)>& warn) && {
  Sightings sightings;
  std::size_t undated_pods = 0;
  bool has_claimed_devices = false;
  for (const auto& [key, pod] : pods_) {
    has_claimed_devices = has_claimed_devices || (pod.has_claim && pod.containers.empty() && pod.phase != "Pending");
    if (pod.containers.empty() || pod.identity.node.empty()) continue;
    if (pod.starts.empty() && !pod.first_running && pod.phase != "Pending") ++undated_pods;
    AddRuns(pod, sightings);
  }
  if (has_claimed_devices) warn(std::string(kClaimsLeftOut));
  if (undated_pods > 0)
    warn("Left out " + Count(undated_pods, "pod") + " with GPUs that no kube_pod_start_time series dates.");
  for (auto& [name, node] : nodes_) {
    NodeSightings& kept = sightings.nodes[name] = std::move(node.sightings);
    if (kept.last_seen == 0) kept.last_seen = latest_stated_;
    kept.supplies[kept.last_seen] = std::move(node.supply);
    kept.has_undated_outage = node.is_out_undated[Use::kCordon] || node.is_out_undated[Use::kReadiness];
  }
  if (!pods_.empty()) sightings.pods_listed[""] = latest_scrape_ - kScrapeSlackNs;
  if (!nodes_.empty()) sightings.nodes_listed = latest_scrape_;
  return sightings;
}

}  // namespace gputriage::sources::kubernetes
