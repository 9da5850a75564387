#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "model/gpu_identity.h"
#include "model/holder.h"
#include "model/sample.h"

namespace gputriage::telemetry {

struct Device {
  std::string host;
  bool is_node = false;
  GpuIdentity identity;
};

// Gives each GPU one id, however its samples name it, and each holder another.
class DeviceTable {
 public:
  // Throws InputError past the limit on GPUs.
  DeviceId Intern(Device device);

  const Device& operator[](DeviceId id) const { return devices_[id]; }
  std::size_t Size() const { return devices_.size(); }

  HolderId InternHolder(const Holder& holder);
  // For what has turned out to be no holder.
  void Disown(HolderId id) { holders_[id] = nullptr; }
  const Holder* FindHolder(HolderId id) const { return holders_[id]; }

 private:
  std::map<Holder, HolderId> holder_ids_;
  std::vector<const Holder*> holders_ = {nullptr};
  std::vector<Device> devices_;
  std::unordered_map<std::string, DeviceId> by_name_;  // under each of its names, with the host
};

}  // namespace gputriage::telemetry
