#pragma once

#include <cstdint>
#include <vector>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

// A place in a host. It holds one card at a time, and capacity counts it once.
struct Slots {
  std::vector<std::uint32_t> of_device;
  std::vector<std::vector<std::uint32_t>>
      cards;  // for each slot, its devices in the order in which they were last seen

  std::size_t Count() const { return cards.size(); }
};

Slots SlotsOf(const Track& track);

// From a device's first reading to its last.
Interval SeenDuring(const DeviceDigest& device);

}  // namespace gputriage::telemetry
