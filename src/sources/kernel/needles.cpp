#include "sources/kernel/needles.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <set>
#include <stdexcept>
#include <vector>

#include "model/signatures.h"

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
constexpr std::size_t kLookAheadBytes = 3;

// Needles that differ in the low four bits of their third bytes, so that those tell which one a place could hold.
struct NeedleBank {
  static constexpr char kUnused = '\x80';  // a byte with this bit looks up 0, so no third byte matches it

  NeedleBank() { thirds.fill(kUnused); }
  std::array<char, 16> firsts{}, thirds{}, fourths{};
};

const std::vector<Needle>& Needles() {
  static const auto needles = [] {
    // NVRM:, SXid, Linux version, message repeated, and NVRM as the journal's list of bytes.
    std::set<std::string_view> marks = {"VRM:", "Xid ", "x ve", "ge r", "86,8"};
    for (const Signature& signature : Signatures()) marks.insert(signature.mark);
    std::vector<Needle> all;
    all.reserve(marks.size());
    for (const std::string_view mark : marks) all.push_back({mark.at(0), mark.at(2), mark.at(3)});
    return all;
  }();
  return needles;
}

constexpr std::uint8_t Mask(char byte, char wanted) { return byte == wanted ? 0xff : 0; }

#ifdef __x86_64__
using NeedleBanks = std::array<NeedleBank, 2>;

NeedleBanks SortIntoBanks() {
  NeedleBanks banks;
  for (const Needle& needle : Needles()) {
    const std::size_t place = needle.third & 0xf;
    NeedleBank& bank = banks[banks[0].thirds[place] == NeedleBank::kUnused ? 0 : 1];
    if (bank.thirds[place] != NeedleBank::kUnused) throw std::logic_error("Choose another mark for a signature.");
    bank.firsts[place] = needle.first;
    bank.thirds[place] = needle.third;
    bank.fourths[place] = needle.fourth;
  }
  return banks;
}

// NOLINTBEGIN(portability-simd-intrinsics): other processors use FindNeedleStridePortably
[[gnu::target("avx2")]] inline __m256i Lookup(const std::array<char, 16>& table, __m256i thirds) {
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(std::bit_cast<__m128i>(table)), thirds);
}

[[gnu::target("avx2")]] std::size_t FindNeedleStrideWithAvx2(std::string_view text, std::size_t from) {
  static const NeedleBanks kBanks = SortIntoBanks();
  for (; from + kStrideBytes + kLookAheadBytes <= text.size(); from += kStrideBytes) {
    __m256i found = _mm256_setzero_si256();
#pragma GCC unroll 2  // with more, GCC runs out of registers
    for (std::size_t i = 0; i < kStrideBytes; i += sizeof(__m256i)) {
      const char* at = text.data() + from + i;
      const __m256i first = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
      // Unlike loadu, this is not repeated for each use.
      const __m256i third = _mm256_lddqu_si256(reinterpret_cast<const __m256i*>(at + 2));
      const __m256i fourth = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at + 3));
#pragma GCC unroll 2
      for (const NeedleBank& bank : kBanks) {
        found |= _mm256_cmpeq_epi8(Lookup(bank.firsts, third), first) &
                 _mm256_cmpeq_epi8(Lookup(bank.thirds, third), third) &
                 _mm256_cmpeq_epi8(Lookup(bank.fourths, third), fourth);
      }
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
    for (const Needle& needle : Needles()) {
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
