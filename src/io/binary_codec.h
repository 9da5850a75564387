#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "base/error.h"

// Little-endian records. A Layout lists each type's fields once, for both directions:
//
//   static constexpr std::string_view kName;  // for messages
//   template <typename Codec, typename T> static void Fields(Codec& codec, T& item);  // T is const when encoding
//
// Fields calls codec.Raw for a number, codec.List for a container, and codec(a, b, ...) for the parts of anything else.
namespace gputriage::io {

static_assert(std::endian::native == std::endian::little);

template <typename Layout>
class BinaryEncoder {
 public:
  void operator()(const auto&... items) { (Layout::Fields(*this, items), ...); }
  void Raw(const auto& item) { bytes_.append(reinterpret_cast<const char*>(&item), sizeof item); }
  void List(const auto& items) {
    Raw(std::uint64_t{items.size()});
    for (const auto& item : items) (*this)(item);
  }
  std::string Take() { return std::move(bytes_); }

  Layout layout;

 private:
  std::string bytes_;
};

// Throws InputError when the bytes run out.
template <typename Layout>
class BinaryDecoder {
 public:
  explicit BinaryDecoder(std::string_view bytes) : rest_(bytes) {}

  void operator()(auto&... items) { (Layout::Fields(*this, items), ...); }
  void Raw(auto& item) {
    if (rest_.size() < sizeof item) FailDamaged();
    std::memcpy(&item, rest_.data(), sizeof item);
    rest_.remove_prefix(sizeof item);
  }
  template <typename Items>
  void List(Items& items) {
    std::uint64_t count = 0;
    // One at a time, so that a damaged count runs out of bytes before it runs out of memory.
    for (Raw(count); count > 0; --count) {
      if constexpr (requires { typename Items::mapped_type; }) {
        typename Items::key_type key{};
        (*this)(key);
        (*this)(items[key]);
      } else {
        items.push_back({});
        (*this)(items.back());
      }
    }
    if constexpr (requires { items.shrink_to_fit(); }) items.shrink_to_fit();
  }
  bool AtEnd() const { return rest_.empty(); }

  // Any from 1 to `known`.
  std::uint32_t RequireVersion(std::uint32_t known) {
    std::uint32_t version = 0;
    Raw(version);
    if (version >= 1 && version <= known) return version;
    throw InputError("the " + std::string(Layout::kName) + " has version " + std::to_string(version) +
                     ", and this program reads up to version " + std::to_string(known) + ". Upgrade gputriage");
  }
  [[noreturn]] static void FailDamaged() {
    throw InputError("the " + std::string(Layout::kName) + " is damaged or cut short. Write it again");
  }

  Layout layout;

 private:
  std::string_view rest_;
};

}  // namespace gputriage::io
