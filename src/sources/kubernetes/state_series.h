#pragma once

#include <array>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "io/exposition.h"
#include "io/json.h"
#include "sources/kubernetes/sightings.h"

namespace gputriage::sources::kubernetes {

// The series of kube-state-metrics that are read, and what narrows each in a query.
struct StateMetric {
  enum class Use : std::uint8_t {
    kRequest,
    kPlacement,
    kPhase,
    kStart,
    kCompletion,
    kEndReason,
    kClaim,
    kCapacity,
    kLabels,
    kCreation,
    kCordon,
    kReadiness
  };

  std::string_view name;
  Use use;
  std::string_view matchers;

  bool IsOfPods() const { return name.starts_with("kube_pod_"); }
  // It matters only for pods that ask for GPUs.
  bool FollowsRequests() const { return IsOfPods() && use != Use::kRequest && use != Use::kClaim; }
};

inline constexpr std::string_view kGpuResourceMatcher = R"(resource=~"nvidia_com_.+|amd_com_gpu")";
inline constexpr auto kStateMetrics = std::to_array<StateMetric>({
    {"kube_pod_container_resource_requests", StateMetric::Use::kRequest, kGpuResourceMatcher},
    {"kube_pod_container_resource_limits", StateMetric::Use::kRequest, kGpuResourceMatcher},
    {"kube_pod_info", StateMetric::Use::kPlacement, ""},
    {"kube_pod_status_phase", StateMetric::Use::kPhase, ""},
    {"kube_pod_start_time", StateMetric::Use::kStart, ""},
    {"kube_pod_completion_time", StateMetric::Use::kCompletion, ""},
    {"kube_pod_status_reason", StateMetric::Use::kEndReason, ""},
    {"kube_pod_container_status_terminated_reason", StateMetric::Use::kEndReason, ""},
    {"kube_pod_resourceclaim_info", StateMetric::Use::kClaim, ""},
    {"kube_node_status_capacity", StateMetric::Use::kCapacity, kGpuResourceMatcher},
    {"kube_node_status_allocatable", StateMetric::Use::kCapacity, kGpuResourceMatcher},
    {"kube_node_labels", StateMetric::Use::kLabels, ""},
    {"kube_node_created", StateMetric::Use::kCreation, ""},
    {"kube_node_spec_unschedulable", StateMetric::Use::kCordon, ""},
    {"kube_node_status_condition", StateMetric::Use::kReadiness, R"(condition="Ready",status="true")"},
});

// Null for a series that is not read.
const StateMetric* FindStateMetric(std::string_view name);

// Folds the points of those series, in any order of series, into sightings.
class StateSeries {
 public:
  // Takes a value and its time. Points without one come in the order in which they were scraped.
  using PointSink = std::function<void(double, std::optional<TimeNs>)>;

  PointSink Open(const StateMetric& metric, const io::Labels& labels);
  // A series of a Prometheus reply. Returns how many points it had, or nothing when one is damaged.
  std::optional<std::size_t> AddReply(const StateMetric& metric, io::JsonValue series);

  // Warnings about what the series lack go to `warn`.
  Sightings Finish(const std::function<void(std::string)>& warn) &&;

 private:
  struct Pod {
    PodSighting identity;
    std::map<std::string, GpuResources> containers;
    std::map<TimeNs, TimeNs> starts;  // and when each was last seen. Without a uid, a name may have several
    std::string phase;
    TimeNs phase_seen = 0;
    std::optional<TimeNs> first_running;
    std::optional<TimeNs> completed;
    TimeNs last_running = 0;
    TimeNs last_seen = 0;
    bool ran_out_of_memory = false;
    bool was_stopped = false;
    bool has_claim = false;
  };

  struct Node {
    NodeSightings sightings;
    NodeSupply supply;
    std::map<StateMetric::Use, bool> is_out_undated;
  };

  PointSink OpenPod(StateMetric::Use use, const io::Labels& labels);
  PointSink OpenNode(StateMetric::Use use, const io::Labels& labels);
  std::optional<TimeNs> StatedTime(double seconds);
  void AddRuns(const Pod& pod, Sightings& sightings) const;

  std::map<std::string, Pod> pods_;
  std::map<std::string, Node> nodes_;
  TimeNs latest_scrape_ = 0;
  TimeNs latest_stated_ = 0;  // of the times that are values
};

}  // namespace gputriage::sources::kubernetes
