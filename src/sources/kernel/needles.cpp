#include "sources/kernel/needles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#ifdef __x86_64__
#include <immintrin.h>
#endif

// Every byte of a log passes through these loops, which are written for the compiler to vectorise. A clone is chosen
// before ThreadSanitizer has started, which that does not survive.
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define GPUTRIAGE_WIDE_VECTORS [[gnu::target_clones("arch=x86-64-v4", "avx2", "default")]]
#else
#define GPUTRIAGE_WIDE_VECTORS
#endif

namespace gputriage::sources::kernel {
namespace {

// Three of four neighbouring bytes, rare in other lines.
struct Needle {
  char first, third, fourth;
};
constexpr std::array<Needle, 5> kNeedles{{
    {'V', 'M', ':'},  // NVRM:
    {'X', 'd', ' '},  // SXid
    {'x', 'v', 'e'},  // Linux version
    {'g', ' ', 'r'},  // message repeated
    {'8', ',', '8'},  // 78,86,82,77 is NVRM
}};
constexpr std::size_t kLookAheadBytes = 3;

constexpr std::uint8_t Mask(char byte, char wanted) { return byte == wanted ? 0xff : 0; }

#ifdef __x86_64__
// The needles differ in the low four bits of their third bytes, so those tell which one a place could hold.
constexpr std::array<char, 16> ByThirdByte(char Needle::*byte) {
  std::array<char, 16> table{};
  table.fill('\x80');  // a byte with this bit looks up 0, so no third byte matches an unused entry
  for (const Needle& needle : kNeedles) table[needle.third & 0xf] = needle.*byte;
  return table;
}
static_assert(std::ranges::count(ByThirdByte(&Needle::third), '\x80') == 16 - kNeedles.size());

// NOLINTBEGIN(portability-simd-intrinsics): other processors use FindNeedleStridePortably
[[gnu::target("avx2")]] std::size_t FindNeedleStrideWithAvx2(std::string_view text, std::size_t from) {
  static constexpr std::array kTables{ByThirdByte(&Needle::first), ByThirdByte(&Needle::third),
                                      ByThirdByte(&Needle::fourth)};
  const __m256i firsts = _mm256_broadcastsi128_si256(std::bit_cast<__m128i>(kTables[0]));
  const __m256i thirds = _mm256_broadcastsi128_si256(std::bit_cast<__m128i>(kTables[1]));
  const __m256i fourths = _mm256_broadcastsi128_si256(std::bit_cast<__m128i>(kTables[2]));
  for (; from + kStrideBytes + kLookAheadBytes <= text.size(); from += kStrideBytes) {
    __m256i found = _mm256_setzero_si256();
#pragma GCC unroll 2  // with more, GCC runs out of registers
    for (std::size_t i = 0; i < kStrideBytes; i += sizeof(__m256i)) {
      const char* at = text.data() + from + i;
      const __m256i first = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
      // Unlike loadu, this is not repeated for each use.
      const __m256i third = _mm256_lddqu_si256(reinterpret_cast<const __m256i*>(at + 2));
      const __m256i fourth = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at + 3));
      found |= _mm256_cmpeq_epi8(_mm256_shuffle_epi8(firsts, third), first) &
               _mm256_cmpeq_epi8(_mm256_shuffle_epi8(thirds, third), third) &
               _mm256_cmpeq_epi8(_mm256_shuffle_epi8(fourths, third), fourth);
    }
    if (_mm256_movemask_epi8(found) != 0) break;
  }
  return from;
}
// NOLINTEND(portability-simd-intrinsics)
#endif

}  // namespace

std::size_t FindNeedleStridePortably(std::string_view text, std::size_t from) {
  for (; from + kStrideBytes + kLookAheadBytes <= text.size(); from += kStrideBytes) {
    std::uint8_t found = 0;
    for (const Needle& needle : kNeedles) {
      for (std::size_t i = 0; i < kStrideBytes; ++i) {
        const char* at = text.data() + from + i;
        found |= Mask(at[0], needle.first) & Mask(at[2], needle.third) & Mask(at[3], needle.fourth);
      }
    }
    if (found != 0) break;
  }
  return from;
}

std::size_t FindNeedleStride(std::string_view text, std::size_t from) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return FindNeedleStrideWithAvx2(text, from);
#endif
  return FindNeedleStridePortably(text, from);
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

}  // namespace gputriage::sources::kernel
