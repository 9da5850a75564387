#include "telemetry/digest_codec.h"

#include <fmt/core.h>

#include <bit>
#include <cstring>
#include <type_traits>

#include "base/error.h"

namespace gputriage::telemetry {
namespace {

static_assert(std::endian::native == std::endian::little);
// Version 1 stores these as they lie in memory, and this many series for each device.
static_assert(sizeof(Bucket) == 32 && sizeof(Pause) == 16 && kMetricCount == 19 && reason::kCount == 9);

template <typename T>
constexpr bool kIsRaw =
    std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Bucket> || std::is_same_v<T, Pause>;

// Lists each type's fields once, for both directions. `T` is const when encoding.
template <typename Codec, typename T>
void Fields(Codec& codec, T& item) {
  using Type = std::remove_const_t<T>;
  const auto all = [&](auto&... fields) { (Fields(codec, fields), ...); };
  if constexpr (kIsRaw<Type>) {
    codec.Bytes(&item, sizeof item);
  } else if constexpr (std::is_same_v<Type, std::optional<int>>) {
    int value = item.value_or(-1);
    all(value);
    if constexpr (!std::is_const_v<T>) item = value < 0 ? std::nullopt : std::optional(value);
  } else if constexpr (std::is_same_v<Type, GpuIdentity>) {
    all(item.index, item.uuid, item.pci, item.model);
  } else if constexpr (std::is_same_v<Type, IntervalTotals>) {
    all(item.size_class, item.steady, item.count, item.duration_s, item.integral);
  } else if constexpr (std::is_same_v<Type, Series>) {
    all(item.count);
    if (item.Empty()) return;
    all(item.sum, item.min, item.max, item.first_time, item.last_time, item.first_value, item.last_value, item.resets,
        item.last_class, item.intervals);
  } else if constexpr (std::is_same_v<Type, Span>) {
    all(item.first_time, item.last_time, item.rounds, item.spread_c, item.duration_s);
  } else if constexpr (std::is_same_v<Type, DeviceDigest>) {
    all(item.identity, item.samples, item.temp_histogram.first_step, item.temp_histogram.counts, item.buckets);
    ForEachSeries([&](auto& series, bool) { all(series); }, item);
  } else if constexpr (std::is_same_v<Type, Track>) {
    all(item.clock, item.rounds, item.spread_c, item.longest_pauses, item.span_shift, item.spans, item.devices);
  } else if constexpr (std::is_same_v<Type, HostDigest>) {
    all(item.host, item.gpus, item.node);
  } else {
    codec.List(item);
  }
}

struct Encoder {
  std::string bytes;

  void Bytes(const void* data, std::size_t size) { bytes.append(static_cast<const char*>(data), size); }
  template <typename Items>
  void List(const Items& items) {
    const std::uint64_t count = items.size();
    Fields(*this, count);
    for (const auto& item : items) Fields(*this, item);
  }
};

[[noreturn]] void FailDamaged() { throw InputError("the digest is damaged or cut short. Write it again"); }

struct Decoder {
  std::string_view rest;

  void Bytes(void* data, std::size_t size) {
    if (rest.size() < size) FailDamaged();
    std::memcpy(data, rest.data(), size);
    rest.remove_prefix(size);
  }
  template <typename Items>
  void List(Items& items) {
    std::uint64_t count = 0;
    Fields(*this, count);
    // One at a time, so that a damaged count runs out of bytes before it runs out of memory.
    for (; count > 0; --count) {
      items.push_back({});
      Fields(*this, items.back());
    }
    items.shrink_to_fit();
  }
};

bool IsSound(const Track& track) {
  constexpr int kTimeBits = 63;
  bool sound = track.clock <= Clock::kUtc && track.span_shift >= 0 && track.span_shift < kTimeBits &&
               track.spans.empty() == track.devices.empty();
  for (const DeviceDigest& device : track.devices) {
    sound = sound && device.buckets.size() == track.spans.size() &&
            std::abs(static_cast<std::int64_t>(device.temp_histogram.first_step)) < 1000;
  }
  return sound;
}

}  // namespace

std::string EncodeDigest(const HostDigest& digest) {
  Encoder encoder;
  Fields(encoder, kDigestVersion);
  Fields(encoder, digest);
  return std::move(encoder.bytes);
}

HostDigest DecodeDigest(std::string_view bytes) {
  Decoder decoder{bytes};
  std::uint32_t version = 0;
  Fields(decoder, version);
  if (version != kDigestVersion) {
    throw InputError(fmt::format("the digest has version {}, and this program reads version {}. Upgrade gputriage",
                                 version, kDigestVersion));
  }
  HostDigest digest;
  Fields(decoder, digest);
  if (!decoder.rest.empty() || !IsSound(digest.gpus) || !IsSound(digest.node)) FailDamaged();
  return digest;
}

}  // namespace gputriage::telemetry
