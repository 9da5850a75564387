#include "sources/kubernetes/kubectl_json.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "io/json.h"
#include "io/json_array_reader.h"
#include "sources/kubernetes/gpu_resources.h"

namespace gputriage::sources::kubernetes {
namespace {

using io::JsonValue;
using Stamp = std::optional<TimeNs>;

std::string TextAt(JsonValue object, std::string_view key) {
  return std::string(object.Member(key).String().value_or(""));
}

// The API writes UTC, and 1970 for a container that never started.
Stamp StampAt(JsonValue object, std::string_view key) {
  const auto time = ParseTime(object.Member(key).String().value_or(""));
  return time && time->ns > kNsPerDay ? Stamp(time->ns) : std::nullopt;
}

JsonValue ItemWith(JsonValue list, std::string_view key, std::string_view text) {
  JsonValue found;
  list.ForEachItem([&](JsonValue item) {
    if (item.Member(key).String() == text) found = item;
  });
  return found;
}

Stamp LatestIn(JsonValue list, std::string_view key) {
  Stamp latest;
  list.ForEachItem([&](JsonValue item) { latest = std::max(latest, StampAt(item, key)); });
  return latest;
}

// Not deletionTimestamp, which is a deadline.
Stamp LatestStamp(JsonValue object) {
  const JsonValue metadata = object.Member("metadata");
  const JsonValue status = object.Member("status");
  Stamp latest = std::max({StampAt(metadata, "creationTimestamp"), LatestIn(metadata.Member("managedFields"), "time"),
                           LatestIn(object.Member("spec").Member("taints"), "timeAdded"), StampAt(status, "startTime"),
                           LatestIn(status.Member("conditions"), "lastTransitionTime"),
                           LatestIn(status.Member("conditions"), "lastHeartbeatTime")});
  status.Member("containerStatuses").ForEachItem([&](JsonValue container) {
    for (const std::string_view key : {"state", "lastState"}) {
      container.Member(key).ForEachMember([&](std::string_view, JsonValue state) {
        latest = std::max({latest, StampAt(state, "startedAt"), StampAt(state, "finishedAt")});
      });
    }
  });
  return latest;
}

// False when a count is not one.
bool ReadQuantities(JsonValue quantities, GpuResources& resources) {
  bool is_sound = true;
  quantities.ForEachMember([&](std::string_view name, JsonValue quantity) {
    const std::string resource = MetricSpelling(name);
    const double count = quantity.NumberOrNumeral().value_or(-1);
    if (!IsGpuResource(resource) || count == 0) return;
    is_sound = is_sound && IsGpuCount(count);
    if (IsGpuCount(count)) resources[resource] = count;
  });
  return is_sound;
}

// As the scheduler counts: an init container hands its GPUs on, unless it is a sidecar.
std::optional<GpuResources> GpusAskedFor(JsonValue spec) {
  GpuResources lasting;
  GpuResources passing;
  bool is_sound = true;
  const auto add = [&](JsonValue container, bool lasts) {
    GpuResources own;
    for (const std::string_view key : {"requests", "limits"})
      is_sound = ReadQuantities(container.Member("resources").Member(key), own) && is_sound;
    for (const auto& [resource, count] : own) {
      passing[resource] = std::max(passing[resource], lasting[resource] + count);
      if (lasts) lasting[resource] += count;
    }
  };
  spec.Member("initContainers").ForEachItem([&](JsonValue container) {
    add(container, TextAt(container, "restartPolicy") == "Always");
  });
  spec.Member("containers").ForEachItem([&](JsonValue container) { add(container, true); });
  return is_sound ? std::optional(passing) : std::nullopt;
}

void ReadOutcome(JsonValue object, PodSighting& pod) {
  const JsonValue status = object.Member("status");
  Stamp finished;
  bool ran_out_of_memory = false;
  for (const std::string_view key : {"initContainerStatuses", "containerStatuses"}) {
    status.Member(key).ForEachItem([&](JsonValue container) {
      const JsonValue ending = container.Member("state").Member("terminated");
      if (key == "containerStatuses" || ending.Member("exitCode").Integer() != 0)
        finished = std::max(finished, StampAt(ending, "finishedAt"));
      ran_out_of_memory = ran_out_of_memory || TextAt(ending, "reason") == "OOMKilled";
      const JsonValue before = container.Member("lastState").Member("terminated");
      if (before.Member("exitCode").Integer().value_or(0) != 0 && TextAt(before, "reason") != "OOMKilled")
        pod.container_died = std::max(pod.container_died, StampAt(before, "finishedAt"));
    });
  }
  const std::string phase = TextAt(status, "phase");
  pod.state = "RUNNING";
  if (phase != "Succeeded" && phase != "Failed") return;
  pod.end = finished ? finished : LatestIn(status.Member("conditions"), "lastTransitionTime");
  const std::string reason = TextAt(status, "reason");
  const bool was_stopped =
      object.Member("metadata").Member("deletionTimestamp").String() ||
      TextAt(ItemWith(status.Member("conditions"), "type", "DisruptionTarget"), "status") == "True" ||
      reason == "Evicted" || reason == "Preempting" || reason == "DeadlineExceeded";
  pod.state = was_stopped ? "CANCELLED" : "FAILED";
  if (ran_out_of_memory) pod.state = "OUT_OF_MEMORY";
  if (phase == "Succeeded") pod.state = "COMPLETED";
}

// A manager's time is that of its last change, so it can make a cordon too young but never too old.
Stamp CordonTime(JsonValue node) {
  const JsonValue taint = ItemWith(node.Member("spec").Member("taints"), "key", "node.kubernetes.io/unschedulable");
  if (const Stamp added = StampAt(taint, "timeAdded")) return added;
  Stamp earliest;
  node.Member("metadata").Member("managedFields").ForEachItem([&](JsonValue manager) {
    const Stamp time = StampAt(manager, "time");
    if (time && manager.Member("fieldsV1").Member("f:spec").Member("f:unschedulable").Exists())
      earliest = std::min(earliest.value_or(*time), *time);
  });
  return earliest;
}

// Gathers one dump at a time, since nothing but its latest time stamp dates it.
class DumpReader {
 public:
  explicit DumpReader(io::Input& input) : input_(input) {}

  void Add(JsonValue object, std::string_view usual_kind, bool is_listed, std::uint64_t line) {
    const std::string_view kind = object.Member("kind").String().value_or(usual_kind);
    const JsonValue metadata = object.Member("metadata");
    const std::string name = TextAt(metadata, "name");
    if (kind.empty() || (name.empty() && (kind == "Pod" || kind == "Node"))) {
      input_.Skip(object.Exists() ? "not a Kubernetes object" : "damaged JSON", line, "");
      return;
    }
    if (kind != "Pod" && kind != "Node") return;
    // Single objects in a row, as jq prints them, are one dump until one of them comes again.
    const std::string id = TextAt(metadata, "namespace") + "/" + name;
    if (!is_listed && dump_.singles.contains(id)) EndDump(false);
    if (!is_listed) dump_.singles.insert(id);
    dump_.latest = std::max(dump_.latest, LatestStamp(object));
    const std::string_view problem = kind == "Pod" ? AddPod(object, name) : AddNode(object, name);
    problem.empty() ? input_.CountRecords() : input_.Skip(problem, line, id);
  }

  // Only a whole list shows that something is gone.
  void EndDump(bool is_whole_list) {
    const TimeNs taken = dump_.latest.value_or(0);
    for (PodSighting& pod : dump_.pods) {
      pod.seen_running = pod.state == "RUNNING" ? taken : pod.start;
      sightings_.pods.push_back(std::move(pod));
    }
    for (ListedNode& listed : dump_.nodes) Keep(listed, taken);
    if (is_whole_list && !dump_.nodes.empty()) sightings_.nodes_listed = std::max(sightings_.nodes_listed, taken);
    if (is_whole_list && !dump_.name_spaces.empty()) {
      TimeNs& listed = sightings_.pods_listed[dump_.name_spaces.size() > 1 ? "" : *dump_.name_spaces.begin()];
      listed = std::max(listed, taken);
    }
    dump_ = {};
  }

  Sightings Finish() && {
    EndDump(false);
    return std::move(sightings_);
  }

 private:
  struct ListedNode {
    std::string name;
    NodeSupply supply;
    Stamp created;
    ServiceSighting cordon;
    ServiceSighting readiness;
  };

  struct Dump {
    std::vector<PodSighting> pods;
    std::vector<ListedNode> nodes;
    std::set<std::string> name_spaces;
    std::set<std::string> singles;
    Stamp latest;
    bool has_heartbeat = false;  // of a live node, so that `latest` is within minutes of the truth
  };

  std::string_view AddPod(JsonValue object, const std::string& name) {
    const JsonValue metadata = object.Member("metadata");
    const JsonValue spec = object.Member("spec");
    const JsonValue status = object.Member("status");
    PodSighting pod{.uid = TextAt(metadata, "uid"),
                    .name_space = std::string(metadata.Member("namespace").String().value_or("default")),
                    .name = name,
                    .node = TextAt(spec, "nodeName")};
    dump_.name_spaces.insert(pod.name_space);
    const std::string phase = TextAt(status, "phase");
    if (phase == "Pending" || pod.node.empty()) return {};
    auto resources = GpusAskedFor(spec);
    if (!resources) return "not a number of GPUs";
    if (resources->empty() && spec.Member("resourceClaims").Item(0).Exists()) input_.Warn(std::string(kClaimsLeftOut));
    if (resources->empty()) return {};
    const Stamp start = StampAt(status, "startTime");
    if (!start && phase == "Failed" && !status.Member("startTime").String()) return {};  // it never ran
    if (!start || phase.empty()) return "a pod without a phase or a start time";
    pod.start = *start;
    pod.resources = std::move(*resources);
    ReadOutcome(object, pod);
    dump_.pods.push_back(std::move(pod));
    return {};
  }

  std::string_view AddNode(JsonValue object, const std::string& name) {
    const JsonValue spec = object.Member("spec");
    const JsonValue status = object.Member("status");
    ListedNode node{.name = name, .created = StampAt(object.Member("metadata"), "creationTimestamp")};
    for (const std::string_view key : {"allocatable", "capacity"}) {
      if (!ReadQuantities(status.Member(key), node.supply.capacity)) return "not a number of GPUs";
    }
    if (GpuResources offered;
        status.Member("allocatable").Exists() && ReadQuantities(status.Member("allocatable"), offered)) {
      // The device plugin leaves behind the capacity of resources that it no longer offers, with 0 allocatable.
      for (const auto& [resource, count] : node.supply.capacity)
        node.supply.withheld += offered.empty() || offered.contains(resource) ? count : 0;
      for (const auto& [resource, count] : offered) node.supply.withheld -= count;
    }
    object.Member("metadata").Member("labels").ForEachMember([&](std::string_view key, JsonValue text) {
      if (const std::string label = MetricSpelling(key); IsGpuLabel(label))
        node.supply.labels[label] = text.String().value_or("");
    });
    node.cordon.is_out = spec.Member("unschedulable").Boolean().value_or(false);
    if (node.cordon.is_out) node.cordon.since = CordonTime(object);
    const JsonValue ready = ItemWith(status.Member("conditions"), "type", "Ready");
    node.readiness.is_out = ready.Exists() && TextAt(ready, "status") != "True";
    node.readiness.since = StampAt(ready, "lastTransitionTime");
    for (const std::string_view key : {"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted"}) {
      if (ItemWith(spec.Member("taints"), "key", key).Exists())
        node.cordon.is_scale_down = node.readiness.is_scale_down = true;
    }
    if (!node.readiness.is_out && StampAt(ready, "lastHeartbeatTime")) dump_.has_heartbeat = true;
    dump_.nodes.push_back(std::move(node));
    return {};
  }

  void Keep(ListedNode& listed, TimeNs taken) {
    NodeSightings& node = sightings_.nodes[listed.name];
    node.supplies[taken] = std::move(listed.supply);
    node.last_seen = std::max(node.last_seen, taken);
    if (listed.created) node.created = std::min(node.created.value_or(*listed.created), *listed.created);
    const auto keep = [&](ServiceSighting seen, std::vector<ServiceSighting>& track) {
      seen.first_seen = seen.last_seen = taken;
      if (seen.is_out && !seen.since && !dump_.has_heartbeat) {
        node.has_undated_outage = true;
      } else {
        track.push_back(seen);
      }
    };
    keep(listed.cordon, node.cordons);
    keep(listed.readiness, node.readiness);
  }

  io::Input& input_;
  Dump dump_;
  Sightings sightings_;
};

// `unquoted` takes the scanner's complaints, which quote the file.
Sightings ScanDumps(io::Input& input, io::Input& unquoted) {
  io::JsonArrayReader documents(unquoted, {"items"});
  io::JsonParser parser;
  io::JsonBatch batch;
  DumpReader dumps(input);
  const auto damage = [&] { return input.Record().skipped + unquoted.Record().skipped + unquoted.Warnings().size(); };
  while (documents.NextDocument()) {
    if (!documents.FoundArray()) {
      std::string object = "{";
      for (const std::string key : {"kind", "metadata", "spec", "status"}) {
        if (!documents.Member(key).empty()) object += fmt::format("\"{}\":{},", key, documents.Member(key));
      }
      object.back() = '}';
      dumps.Add(parser.Parse(object), "", false, 0);
      continue;
    }
    dumps.EndDump(false);
    const auto damage_before = damage();
    // The API's own lists name the kind once, at the top.
    const std::string_view list_kind = documents.Member("kind");
    const std::string_view kind = list_kind == "\"PodList\"" ? "Pod" : list_kind == "\"NodeList\"" ? "Node" : "";
    bool is_empty = true;
    while (documents.Next(batch)) {
      is_empty = false;
      std::uint64_t line = batch.first_line;
      const char* counted_to = batch.storage.data();
      for (const std::string_view element : batch.elements) {
        line += static_cast<std::uint64_t>(std::count(counted_to, element.data(), '\n'));
        counted_to = element.data();
        dumps.Add(parser.Parse(element), kind, true, line);
      }
    }
    if (is_empty && damage() == damage_before) input.CountRecords();  // that there is nothing is an answer
    dumps.EndDump(damage() == damage_before);
  }
  return std::move(dumps).Finish();
}

}  // namespace

bool IsKubectlJson(std::string_view head, const io::ReadOptions& /*options*/) {
  head = Trim(head);
  const auto opens = [](std::string_view text) { return text.starts_with('{') || text.starts_with('['); };
  if (!Contains(head, "\"apiVersion\"") || !Contains(head, "\"kind\"")) return false;
  // A loop may print the date first.
  if (!opens(head) && !opens(Trim(head.substr(head.find('\n') + 1)))) return false;
  const auto names = {"\"Pod\"", "\"Node\"", "\"PodList\"", "\"NodeList\"", "\"List\""};
  return std::ranges::any_of(names, [&](std::string_view name) { return Contains(head, name); });
}

Sightings ReadKubectlJson(io::Input& input) {
  io::Input unquoted(input.Name(), input.Path());
  Sightings sightings;
  try {
    sightings = ScanDumps(input, unquoted);
  } catch (const InputError& error) {
    if (!Contains(error.what(), "JSON is nested")) throw;
    input.Fail(0, "JSON is nested too deeply", "", "Check that this is what kubectl printed.");
  }
  for (const auto& [reason, count] : unquoted.Record().skipped_by_reason) {
    for (std::uint64_t i = 0; i < count; ++i) input.Skip(reason, 0, "");
  }
  for (const std::string& warning : unquoted.Warnings()) input.Warn(warning);
  if (!unquoted.Warnings().empty() && unquoted.Record().skipped == 0) input.Skip("cut short", 0, "");
  return sightings;
}

}  // namespace gputriage::sources::kubernetes
