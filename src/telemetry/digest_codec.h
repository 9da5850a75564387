#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "telemetry/digest.h"

namespace gputriage::telemetry {

// Raise this, and keep reading the old layout, whenever a digest's fields change.
inline constexpr std::uint32_t kDigestVersion = 1;

// Little-endian and exact: decoding gives the same digest, bit for bit.
std::string EncodeDigest(const HostDigest& digest);
// Throws InputError for damaged bytes or a later version.
HostDigest DecodeDigest(std::string_view bytes);

}  // namespace gputriage::telemetry
