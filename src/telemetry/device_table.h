#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "model/gpu_identity.h"
#include "model/sample.h"

namespace gputriage::telemetry {

struct Device {
  std::string host;
  bool is_node = false;
  GpuIdentity identity;
};

// Gives each GPU one id, however its samples name it.
class DeviceTable {
 public:
  // Throws InputError past the limit on GPUs.
  DeviceId Intern(Device device);

  const Device& operator[](DeviceId id) const { return devices_[id]; }
  std::size_t Size() const { return devices_.size(); }

 private:
  std::vector<Device> devices_;
  std::unordered_map<std::string, DeviceId> by_name_;  // under each of its names, with the host
};

}  // namespace gputriage::telemetry
