#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "io/input.h"
#include "sources/kernel/entry.h"

namespace gputriage::sources::kernel {

// Every line of a block that may matter, and a sample of the others.
struct ScannedBlock {
  std::string_view text;
  std::string_view previous_text;  // the block before
  std::vector<Entry> entries;
  std::uint64_t lines = 0;
  bool sampled = false;  // some ordinary lines were passed over
};

// Scans on all cores, and calls `visit` with one block at a time, in file order.
void ScanBlocks(io::Input& input, const std::function<void(const ScannedBlock&)>& visit);

}  // namespace gputriage::sources::kernel
