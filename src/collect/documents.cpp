#include "collect/documents.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "io/json_array_reader.h"
#include "sources/kubernetes/gpu_resources.h"

namespace gputriage::collect {
namespace {

using Json = nlohmann::ordered_json;

// An object names the members to keep, also of each item of a list. 1 keeps a plain value, and 2 a map of them.
const Json& WantedFields() {
  static const Json wanted = [] {
    const Json container = Json::parse(R"({"restartPolicy": 1, "resources": {"requests": 2, "limits": 2}})");
    const Json state = Json::parse(R"({"running": {"startedAt": 1},
        "terminated": {"startedAt": 1, "finishedAt": 1, "exitCode": 1, "reason": 1}})");
    Json all = Json::parse(R"({"apiVersion": 1, "kind": 1,
        "metadata": {"name": 1, "namespace": 1, "uid": 1, "creationTimestamp": 1, "deletionTimestamp": 1, "labels": 2,
                     "managedFields": {"time": 1, "fieldsV1": {"f:spec": {"f:unschedulable": {}}}}},
        "spec": {"nodeName": 1, "unschedulable": 1, "taints": {"key": 1, "timeAdded": 1}, "resourceClaims": {}},
        "status": {"phase": 1, "reason": 1, "startTime": 1, "capacity": 2, "allocatable": 2,
                   "conditions": {"type": 1, "status": 1, "lastTransitionTime": 1, "lastHeartbeatTime": 1}}})");
    all["spec"]["containers"] = container;
    all["spec"]["initContainers"] = container;
    for (const char* key : {"containerStatuses", "initContainerStatuses"})
      all["status"][key] = {{"state", state}, {"lastState", state}};
    return all;
  }();
  return wanted;
}

Json Pick(const Json& value, const Json& wanted) {
  namespace kubernetes = sources::kubernetes;
  if (wanted == 1) return value.is_primitive() ? value : Json();
  if (value.is_array()) {
    Json items = Json::array();
    for (const Json& item : value) items.push_back(Pick(item, wanted));
    return items;
  }
  Json members = Json::object();
  if (!value.is_object()) return members;
  for (const auto& [key, member] : value.items()) {
    if (wanted == 2) {
      const std::string name = kubernetes::MetricSpelling(key);
      if (kubernetes::IsGpuResource(name) || kubernetes::IsGpuLabel(name)) members[key] = Pick(member, 1);
    } else if (wanted.contains(key)) {
      members[key] = Pick(member, wanted[key]);
    }
  }
  return members;
}

std::string OneLine(const Json& value) { return value.dump(-1, ' ', false, Json::error_handler_t::replace); }

}  // namespace

std::string ManifestText(const std::vector<sources::bundle::Item>& items, TimeNs since) {
  namespace bundle = sources::bundle;
  const auto whole_seconds = [](TimeNs time) { return FormatIsoTime(time / kNsPerSecond * kNsPerSecond); };
  Json manifest = {{bundle::kVersionKey, bundle::kManifestVersion}, {"since", whole_seconds(since)}};
  for (const bundle::Item& item : items) {
    Json entry = {{"host", item.host},
                  {"part", item.part},
                  {"tool", item.tool},
                  {"outcome", bundle::kOutcomeNames.at(static_cast<std::size_t>(item.outcome))},
                  {"time", whole_seconds(item.time)}};
    if (!item.file.empty()) entry["file"] = item.file;
    if (!item.detail.empty()) entry["detail"] = item.detail;
    if (item.waited_s > 0) entry["waited_s"] = item.waited_s;
    manifest["items"].push_back(std::move(entry));
  }
  return manifest.dump(1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::size_t SiftKubernetes(const std::string& path, io::TemporaryFile& kept) {
  std::size_t count = 0;
  bool is_whole = false;
  try {
    io::Input input("kubectl", path);
    io::JsonArrayReader list(input, {"items"});
    is_whole = list.NextDocument() && list.FoundArray();
    kept.Append(R"({"apiVersion": "v1", "kind": "List", "items": [)");
    for (io::JsonBatch batch; is_whole && list.Next(batch);) {
      for (const std::string_view element : batch.elements)
        kept.Append((count++ == 0 ? "\n" : ",\n") + OneLine(Pick(Json::parse(element), WantedFields())));
    }
    kept.Append("\n]}\n");
    is_whole = is_whole && input.Record().skipped == 0 && input.Warnings().empty();
  } catch (const InputError&) {
    is_whole = false;
  } catch (const Json::exception&) {
    is_whole = false;
  }
  if (!is_whole) throw InputError("it printed no whole list");
  return count;
}

}  // namespace gputriage::collect
