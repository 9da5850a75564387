#include "faults/kernel/needles.h"

#include <algorithm>
#include <array>
#include <cstdint>

// Every byte of a log passes through these loops, which are written for the compiler to vectorise. A clone is chosen
// before ThreadSanitizer has started, which that does not survive.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define GPUTRIAGE_WIDE_VECTORS [[gnu::target_clones("arch=x86-64-v4", "avx2", "default")]]
#else
#define GPUTRIAGE_WIDE_VECTORS
#endif

namespace gputriage::faults::kernel {
namespace {

constexpr std::uint8_t Mask(char byte, char wanted) { return byte == wanted ? 0xff : 0; }
// Arithmetic, because a chain of comparisons is compiled to branches.
constexpr std::uint8_t Unlike(char byte, char wanted) { return static_cast<std::uint8_t>(byte ^ wanted); }
constexpr std::uint8_t Least(std::uint8_t a, std::uint8_t b) { return a < b ? a : b; }

}  // namespace

GPUTRIAGE_WIDE_VECTORS std::size_t FindNeedleStride(std::string_view text, std::size_t from) {
  constexpr std::size_t kLookAheadBytes = 3;
  for (; from + kStrideBytes + kLookAheadBytes <= text.size(); from += kStrideBytes) {
    const char* bytes = text.data() + from;
    std::uint8_t least = 0xff;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStrideBytes; ++i) {
      const char* at = bytes + i;
      const std::uint8_t driver = Unlike(at[0], 'V') | Unlike(at[2], 'M') | Unlike(at[3], ':');    // NVRM
      const std::uint8_t nvswitch = Unlike(at[0], 'X') | Unlike(at[2], 'd') | Unlike(at[3], ' ');  // SXid
      const std::uint8_t boot = Unlike(at[0], 'x') | Unlike(at[2], 'v') | Unlike(at[3], 'e');      // Linux version
      const std::uint8_t repeat = Unlike(at[0], 'g') | Unlike(at[2], ' ') | Unlike(at[3], 'r');    // message repeated
      const std::uint8_t array = Unlike(at[0], '8') | Unlike(at[2], ',') | Unlike(at[3], '8');  // 78,86,82,77 is NVRM
      least = Least(least, Least(Least(driver, nvswitch), Least(boot, Least(repeat, array))));
    }
    if (least == 0) break;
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
