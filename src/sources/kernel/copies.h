#pragma once

#include <cstdint>
#include <vector>

#include "model/records.h"

namespace gputriage::sources::kernel {

// A message of one host, while its logs are being merged.
struct Sighting {
  Event message;
  Fingerprint fingerprint;
  std::uint32_t log = 0;
  std::uint32_t address = 0;                   // the same for all devices at one PCI address
  TimeNs since_boot = Fingerprint::kNoUptime;  // of a dated one whose boot is logged; only roughly its uptime
};

// A boot is logged a while after it began, and the kernel's clock drifts.
constexpr TimeNs UptimeSlack(TimeNs uptime) { return 900 * kNsPerSecond + uptime / 1000; }

// Takes one host's sightings log by log, in file order. Those that another already stands for lose their count.
void DiscountCopies(std::vector<Sighting>& sightings);

}  // namespace gputriage::sources::kernel
