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
  std::uint32_t address = 0;  // the same for all devices at one PCI address
};

// Takes one host's sightings log by log, in file order. Those that another already stands for lose their count.
void DiscountCopies(std::vector<Sighting>& sightings);

}  // namespace gputriage::sources::kernel
