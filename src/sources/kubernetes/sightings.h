#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

// Kubernetes keeps no history. Its readers give what was seen when, and cluster_history.h makes records of that.
namespace gputriage::sources::kubernetes {

// By the name of the resource, as MetricSpelling gives it.
using GpuResources = std::map<std::string, double>;

// A pod that holds GPUs, or has held them.
struct PodSighting {
  std::string uid;
  std::string name_space;
  std::string name;
  std::string node;
  GpuResources resources;
  std::string state;  // in Slurm's words
  TimeNs start = 0;
  std::optional<TimeNs> end;
  std::optional<TimeNs> container_died;
  TimeNs seen_running = 0;  // for the last time
};

// A stretch through which a node was seen to be in service, or out of it for one cause.
struct ServiceSighting {
  TimeNs first_seen = 0;
  TimeNs last_seen = 0;
  bool is_out = false;
  std::optional<TimeNs> since;  // as the node's own record dates it
  bool is_scale_down = false;
};

// What a node offered at one time.
struct NodeSupply {
  GpuResources capacity;
  double withheld = 0;                        // of the capacity, what is not allocatable
  std::map<std::string, std::string> labels;  // those that IsGpuLabel accepts
};

struct NodeSightings {
  std::map<TimeNs, NodeSupply> supplies;  // by when they were seen
  std::vector<ServiceSighting> cordons;
  std::vector<ServiceSighting> readiness;
  std::optional<TimeNs> created;
  TimeNs last_seen = 0;
  bool has_undated_outage = false;
};

inline constexpr std::string_view kClaimsLeftOut =
    "Pods that get their devices through resource claims are left out, as no pod says what they are. Any GPUs that "
    "they hold look unallocated, unless the readings' labels name the pods.";

struct Sightings {
  std::vector<PodSighting> pods;
  std::map<std::string, NodeSightings> nodes;
  // What was last seen before these times has been deleted. The empty namespace stands for all.
  std::map<std::string, TimeNs> pods_listed;
  TimeNs nodes_listed = 0;
};

}  // namespace gputriage::sources::kubernetes
