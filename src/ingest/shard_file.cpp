#include "ingest/shard_file.h"

#include <fmt/core.h>

#include <cstring>
#include <type_traits>

#include "base/error.h"
#include "io/output_file.h"
#include "telemetry/digest_codec.h"

// The layout: kMagic, the version, then blocks, each a length, bytes and their hash. The first block is the header and
// ends with the number of hosts; each of the others is a host's digest. Numbers are little-endian.

namespace gputriage::ingest {
namespace {

constexpr std::string_view kMagic = "gputriage shard of host digests\n";
// Raise this, and keep reading the old layout, whenever Fields changes.
constexpr std::uint32_t kShardVersion = 1;

[[noreturn]] void FailDamaged() { throw InputError("the shard is damaged or cut short. Write it again"); }

// Lists each type's fields once, for both directions. `T` is const when encoding.
template <typename Codec, typename T>
void Fields(Codec& codec, T& item) {
  using Type = std::remove_const_t<T>;
  const auto all = [&](auto&... fields) { (Fields(codec, fields), ...); };
  if constexpr (std::is_arithmetic_v<Type> || std::is_enum_v<Type>) {
    codec.Bytes(&item, sizeof item);
  } else if constexpr (requires { item.has_value(); }) {
    std::uint8_t present = item.has_value() ? 1 : 0;
    auto value = item.value_or(0);
    all(present, value);
    if constexpr (!std::is_const_v<T>) item = present != 0 ? Type(value) : std::nullopt;
  } else if constexpr (requires { item.second; }) {
    all(item.first, item.second);
  } else if constexpr (std::is_same_v<Type, GpuIdentity>) {
    all(item.index, item.uuid, item.pci, item.model);
  } else if constexpr (std::is_same_v<Type, InputRecord>) {
    all(item.path, item.format, item.records, item.skipped, item.skipped_by_reason, item.left_out);
  } else if constexpr (std::is_same_v<Type, Finding>) {
    all(item.kind, item.severity, item.host, item.gpu, item.subject, item.job_ids, item.first_seen, item.last_seen,
        item.cause, item.message, item.evidence, item.action, item.gpu_hours_lost, item.kwh_lost, item.basis);
  } else if constexpr (std::is_same_v<Type, telemetry::GpuThroughput>) {
    all(item.host, item.gpu, item.tflops);
  } else if constexpr (std::is_same_v<Type, telemetry::RunFacts>) {
    all(item.duration_s, item.gpu_count, item.gpu_energy_kwh, item.host_energy_kwh, item.co2_kg, item.idle_gpu_power_w,
        item.idle_node_power_w, item.flops, item.samples, item.tokens, item.tflops_per_gpu, item.samples_per_s,
        item.gpus, item.labels, item.setup, item.findings);
  } else if constexpr (std::is_same_v<Type, Shard>) {
    all(item.id.number, item.id.count, item.archive, item.run_name, item.window.since, item.window.until,
        item.file_names, item.absolute_paths, item.account.records, item.account.file_warnings, item.account.warnings,
        item.account.assumptions, item.facts_by_file);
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
    for (Fields(*this, count); count > 0; --count) {
      if constexpr (requires { typename Items::mapped_type; }) {
        typename Items::key_type key{};
        Fields(*this, key);
        Fields(*this, items[key]);
      } else {
        items.push_back({});
        Fields(*this, items.back());
      }
    }
  }
};

template <typename Number>
void WriteNumber(io::OutputFile& file, const Number number) {
  Encoder encoder;
  Fields(encoder, number);
  file.Write(encoder.bytes);
}

template <typename Number>
Number ReadNumber(io::ByteSource& source) {
  const std::string bytes = io::ReadUpTo(source, sizeof(Number));
  Decoder decoder{bytes};
  Number number = 0;
  Fields(decoder, number);
  return number;
}

void WriteBlock(io::OutputFile& file, std::string_view bytes) {
  WriteNumber<std::uint64_t>(file, bytes.size());
  file.Write(bytes);
  WriteNumber(file, StableHash(bytes));
}

std::string ReadBlock(io::ByteSource& source) {
  std::string bytes = io::ReadUpTo(source, ReadNumber<std::uint64_t>(source));
  if (ReadNumber<std::uint64_t>(source) != StableHash(bytes)) FailDamaged();
  return bytes;
}

Shard Decode(io::ByteSource& source) {
  if (io::ReadUpTo(source, kMagic.size()) != kMagic) FailDamaged();
  if (const auto version = ReadNumber<std::uint32_t>(source); version != kShardVersion) {
    throw InputError(fmt::format("the shard has version {}, and this program reads version {}. Upgrade gputriage",
                                 version, kShardVersion));
  }
  const std::string header = ReadBlock(source);
  Decoder decoder{header};
  Shard shard;
  std::uint64_t hosts = 0;
  Fields(decoder, shard);
  for (Fields(decoder, hosts); hosts > 0; --hosts) shard.hosts.push_back(telemetry::DecodeDigest(ReadBlock(source)));
  if (shard.id.number < 1 || shard.id.number > shard.id.count || !io::ReadUpTo(source, 1).empty()) FailDamaged();
  return shard;
}

}  // namespace

const telemetry::Format kShardFormat = {
    .name = "shard",
    .detect = [](std::string_view head, const io::ReadOptions&) { return head.starts_with(kMagic); },
    .read =
        [](io::Input& input, telemetry::SampleSink&) {
          input.Fail(0, "a shard holds digests and no samples", "", "Give the logs that it was made from.");
        }};

void WriteShard(const Shard& shard, const std::string& path) {
  io::OutputFile file(path);
  file.Write(kMagic);
  WriteNumber(file, kShardVersion);
  Encoder header;
  const std::uint64_t hosts = shard.hosts.size();
  Fields(header, shard);
  Fields(header, hosts);
  WriteBlock(file, header.bytes);
  for (const telemetry::HostDigest& host : shard.hosts) WriteBlock(file, telemetry::EncodeDigest(host));
  file.Commit();
}

Shard ReadShard(const InputFile& file) {
  const auto source = io::OpenBytes(file.path);
  try {
    return Decode(*source);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}.", file.name, error.what()));
  }
}

}  // namespace gputriage::ingest
