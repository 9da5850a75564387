#include "telemetry/slots.h"

#include <algorithm>
#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <utility>

namespace gputriage::telemetry {

Interval SeenDuring(const DeviceDigest& device) {
  std::optional<Interval> seen;
  for (const Series& series : device.metrics.Held()) {
    const Interval own{series.first_time, series.last_time};
    if (!series.Empty()) seen = seen.value_or(own).Spanning(own);
  }
  return seen.value_or(Interval());
}

Slots SlotsOf(const Track& track) {
  // The driver numbers the GPUs that it finds, so an address is the surer name.
  const bool by_address =
      std::ranges::none_of(track.devices, [](const DeviceDigest& gpu) { return gpu.identity.pci.empty(); });
  std::map<std::pair<std::string_view, int>, std::uint32_t> by_name;
  std::vector<std::uint64_t> samples;
  Slots slots;
  for (const DeviceDigest& gpu : track.devices) {
    const GpuIdentity& identity = gpu.identity;
    const auto fresh = static_cast<std::uint32_t>(slots.Count());
    std::uint32_t slot = fresh;
    if (by_address || identity.index) {
      slot = by_name
                 .try_emplace(by_address ? std::pair(std::string_view(identity.pci), 0)
                                         : std::pair(std::string_view(), *identity.index),
                              fresh)
                 .first->second;
      // Two cards that are read side by side are not in one slot, whatever they are called.
      if (slot != fresh && samples[slot] + gpu.samples > track.rounds.count) slot = fresh;
    }
    if (slot == fresh) {
      slots.cards.emplace_back();
      samples.push_back(0);
    }
    samples[slot] += gpu.samples;
    slots.cards[slot].push_back(static_cast<std::uint32_t>(slots.of_device.size()));
    slots.of_device.push_back(slot);
  }
  for (std::vector<std::uint32_t>& cards : slots.cards)
    std::ranges::sort(cards, std::less(), [&](std::uint32_t i) { return SeenDuring(track.devices[i]).until; });
  return slots;
}

}  // namespace gputriage::telemetry
