#include "telemetry/device_table.h"

#include "base/error.h"
#include "base/limits.h"
#include "base/text.h"

namespace gputriage::telemetry {
namespace {

// The surest name first.
std::vector<std::string> Names(const Device& device) {
  const std::string prefix = device.host + '\n';
  if (device.is_node) return {prefix + "node"};
  std::vector<std::string> names;
  if (!device.identity.uuid.empty()) names.push_back(prefix + device.identity.uuid);
  // A board may hold two GPUs.
  if (!device.identity.serial.empty()) names.push_back(prefix + device.identity.serial + device.identity.Label());
  if (!device.identity.pci.empty()) names.push_back(prefix + device.identity.pci);
  if (device.identity.index) names.push_back(prefix + std::to_string(*device.identity.index));
  if (device.identity.Label() == "GPU") names.push_back(prefix);
  return names;
}

}  // namespace

DeviceId DeviceTable::Intern(Device device) {
  const std::vector<std::string> names = Names(device);
  auto id = static_cast<DeviceId>(devices_.size());
  for (const std::string& name : names) {
    const auto found = by_name_.find(name);
    if (found != by_name_.end() && devices_[found->second].identity.SameGpu(device.identity)) {
      id = found->second;
      break;
    }
  }
  if (id < devices_.size()) {
    devices_[id].identity.Complete(device.identity);
  } else if (devices_.size() == kMaxGpus) {
    throw InputError("more than " + Count(kMaxGpus, "GPU") + ", which is the limit. Check which column names the GPU");
  } else {
    devices_.push_back(std::move(device));
  }
  for (const std::string& name : names) by_name_[name] = id;
  return id;
}

HolderId DeviceTable::InternHolder(const Holder& holder) {
  const auto [entry, is_new] = holder_ids_.try_emplace(holder, static_cast<HolderId>(holders_.size()));
  if (is_new) holders_.push_back(&entry->first);
  return entry->second;
}

}  // namespace gputriage::telemetry
