#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace gputriage::sources {

// Reads cells such as "213.07 W", eight bytes at a time and with no loop: most of a log's time is spent here. Whatever
// it declines goes to the general parser.
class PlainDecimal {
 public:
  // How many bytes before a cell's end must be readable.
  static constexpr std::size_t kLookBehindBytes = 16;

  // The text that follows the number in every cell. One that is too long makes Parse decline them all.
  void Expect(std::string_view suffix) {
    suffix_size_ = suffix.size() < kWordBytes ? suffix.size() : kLookBehindBytes << 32;
    suffix_ = suffix_mask_ = 0;
    for (std::size_t i = 0; i < suffix.size() && i < kWordBytes; ++i) {
      suffix_ = suffix_ >> 8 | std::uint64_t{static_cast<unsigned char>(suffix[i])} << 56;
      suffix_mask_ = suffix_mask_ >> 8 | std::uint64_t{0xff} << 56;
    }
  }

  // Up to eight characters: digits, with at most one point between them. Correctly rounded.
  [[gnu::always_inline]] bool Parse(std::string_view cell, double& value) const {
    static constexpr std::array<double, kWordBytes> kDivisorByPoint = {1e7, 1e6, 1e5, 1e4, 1e3, 1e2, 1e1, 1};
    const std::size_t size = cell.size() - suffix_size_;
    if (size - 1 >= kWordBytes || (WordBefore(cell.data() + cell.size()) & suffix_mask_) != suffix_) return false;
    if (size <= sizeof(std::uint32_t) && ParseSmallInteger(cell.data() + size, size, value)) return true;
    // Each digit becomes its value, and the bytes before the number become leading zeros.
    std::uint64_t digits = (WordBefore(cell.data() + size) ^ Each('0')) & ~std::uint64_t{0} << 8 * (kWordBytes - size);
    const std::uint64_t others = ((digits + Each(0x76)) | digits) & Each(0x80);
    if (others == 0) {
      value = Combine(digits);
      return true;
    }
    const int point = std::countr_zero(others) / 8;
    if ((others & (others - 1)) != 0 || (digits >> 8 * point & 0xff) != ('.' ^ '0') || size == 1) return false;
    const std::uint64_t before_point = (others >> 7) - 1;
    digits = (digits & before_point) << 8 | (digits & ~before_point << 8);
    value = Combine(digits) / kDivisorByPoint[point];
    return true;
  }

 private:
  static_assert(std::endian::native == std::endian::little);
  static constexpr std::size_t kWordBytes = 8;

  static constexpr std::uint64_t Each(std::uint64_t byte) { return byte * 0x0101010101010101; }

  static std::uint64_t WordBefore(const char* end) {
    std::uint64_t word = 0;
    std::memcpy(&word, end - kWordBytes, kWordBytes);
    return word;
  }

  // The same steps on half a word, which is enough for most readings and takes half the instructions.
  static bool ParseSmallInteger(const char* end, std::size_t size, double& value) {
    std::uint32_t digits = 0;
    std::memcpy(&digits, end - sizeof digits, sizeof digits);
    digits = (digits ^ 0x30303030) & ~std::uint32_t{0} << 8 * (sizeof digits - size);
    if ((((digits + 0x76767676) | digits) & 0x80808080) != 0) return false;
    digits = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff;
    value = static_cast<std::int32_t>(digits * (1 + (100 << 16)) >> 16);
    return true;
  }

  // Joins neighbouring digits, then pairs, then fours.
  static double Combine(std::uint64_t digits) {
    digits = (digits * (1 + (10 << 8)) >> 8) & 0x00ff00ff00ff00ff;
    digits = (digits * (1 + (100 << 16)) >> 16) & 0x0000ffff0000ffff;
    return static_cast<std::int32_t>(digits * (1 + (std::uint64_t{10000} << 32)) >> 32);
  }

  std::size_t suffix_size_ = 0;
  std::uint64_t suffix_ = 0;
  std::uint64_t suffix_mask_ = 0;
};

}  // namespace gputriage::sources
