#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

// Raise this, and keep reading the old layout, whenever a digest's fields change. A new metric is no such change, since
// a digest names those that it has.
inline constexpr std::uint32_t kDigestVersion = 3;

// Little-endian and exact: decoding gives the same digest, bit for bit. The digest is one block, and each chunk of its
// samples another, so that no more than a chunk of them is in memory.
void EncodeDigest(const HostDigest& digest, const std::function<void(std::string_view)>& write_block);

// Throws InputError for damaged bytes or a later version.
HostDigest DecodeDigest(const std::function<std::string()>& read_block);

}  // namespace gputriage::telemetry
