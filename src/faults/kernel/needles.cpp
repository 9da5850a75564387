#include "faults/kernel/needles.h"

#include <algorithm>
#include <array>
#include <cstdint>

// Every byte of a log passes through these loops, which are written for the compiler to vectorise. A clone is chosen
// before ThreadSanitizer has started, which that does not survive.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define GPUTRIAGE_WIDE_VECTORS [[gnu::target_clones("avx2", "default")]]
#else
#define GPUTRIAGE_WIDE_VECTORS
#endif

namespace gputriage::faults::kernel {
namespace {

constexpr std::uint8_t Mask(char byte, char wanted) { return byte == wanted ? 0xff : 0; }

}  // namespace

GPUTRIAGE_WIDE_VECTORS std::size_t FindNeedleStride(std::string_view text, std::size_t from) {
  constexpr std::size_t kLookAheadBytes = 3;
  for (; from + kStrideBytes + kLookAheadBytes <= text.size(); from += kStrideBytes) {
    const char* bytes = text.data() + from;
    std::uint8_t found = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStrideBytes; ++i) {
      const char first = bytes[i];
      const char third = bytes[i + 2];
      const char fourth = bytes[i + 3];
      found |= Mask(first, 'V') & Mask(third, 'M');                      // NVRM
      found |= Mask(first, 'X') & Mask(third, 'd');                      // SXid
      found |= Mask(first, 'x') & Mask(third, 'v');                      // Linux version
      found |= Mask(first, 'g') & Mask(third, ' ') & Mask(fourth, 'r');  // message repeated
      found |= Mask(first, '8') & Mask(third, ',') & Mask(fourth, '8');  // NVRM as a journal's bytes: 78,86,82,77
    }
    if (found != 0) break;
  }
  return from;
}

GPUTRIAGE_WIDE_VECTORS std::size_t CountNewlines(std::string_view text) {
  constexpr std::size_t kLanes = 64;
  constexpr std::size_t kRounds = 64;  // few enough for a byte to count them
  std::size_t count = 0;
  for (; text.size() >= kLanes * kRounds; text.remove_prefix(kLanes * kRounds)) {
    std::array<std::uint8_t, kLanes> lanes{};
    for (std::size_t round = 0; round < kRounds; ++round) {
      for (std::size_t i = 0; i < kLanes; ++i) lanes[i] -= Mask(text[round * kLanes + i], '\n');
    }
    for (const std::uint8_t lane : lanes) count += lane;
  }
  return count + static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

}  // namespace gputriage::faults::kernel
