#include "ingest/shard_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <type_traits>

#include "base/error.h"
#include "ingest/prometheus_input.h"
#include "io/binary_codec.h"
#include "io/output_file.h"
#include "model/figures.h"
#include "telemetry/digest_codec.h"

// The layout: kMagic, the version, then blocks, each a length, bytes and their hash. The first block is the header and
// ends with the number of hosts; the others are the hosts' digests and samples. Numbers are little-endian.
// A shard whose inputs include a server has one more block at the end, with its silences.

namespace gputriage::ingest {
namespace {

constexpr std::string_view kMagic = "gputriage shard of host digests\n";
// Raise this, and keep reading the old layout, whenever Fields changes.
// Version 2 has the header of version 1, and the samples of each digest after it. Version 3 has later digests.
constexpr std::uint32_t kShardVersion = 3;

struct ShardLayout {
  static constexpr std::string_view kName = "shard";

  template <typename Codec, typename T>
  static void Fields(Codec& codec, T& item) {
    using Type = std::remove_const_t<T>;
    if constexpr (std::is_arithmetic_v<Type> || std::is_enum_v<Type>) {
      codec.Raw(item);
    } else if constexpr (requires { item.has_value(); }) {
      std::uint8_t present = item.has_value() ? 1 : 0;
      auto value = item.value_or(0);
      codec(present, value);
      if constexpr (!std::is_const_v<T>) item = present != 0 ? Type(value) : std::nullopt;
    } else if constexpr (requires { item.second; }) {
      codec(item.first, item.second);
    } else if constexpr (std::is_same_v<Type, GpuIdentity>) {
      codec(item.index, item.uuid, item.pci, item.model);
    } else if constexpr (std::is_same_v<Type, InputRecord>) {
      codec(item.path, item.format, item.records, item.skipped, item.skipped_by_reason, item.left_out);
    } else if constexpr (std::is_same_v<Type, Finding>) {
      // Only a load test's findings are stored.
      std::string kind(Name(Kind::kBurnFailed));
      auto failure = std::is_const_v<T> ? std::get<StoredWords>(item.symptom) : StoredWords();
      codec(kind, item.severity, item.host, item.gpu, item.subject, item.job_ids, item.first_seen, item.last_seen,
            item.stated_cause, failure.message, failure.evidence, failure.action, item.gpu_hours_lost, item.kwh_lost,
            item.basis);
      if constexpr (!std::is_const_v<T>) {
        item.kind = Kind::kBurnFailed;
        item.symptom = std::move(failure);
      }
    } else if constexpr (std::is_same_v<Type, GpuThroughput>) {
      codec(item.host, item.gpu, item.tflops);
    } else if constexpr (std::is_same_v<Type, RunFacts>) {
      codec(item.duration_s, item.gpu_count, item.gpu_energy_kwh, item.host_energy_kwh, item.co2_kg,
            item.idle_gpu_power_w, item.idle_node_power_w, item.flops, item.samples, item.tokens, item.tflops_per_gpu,
            item.samples_per_s, item.gpus, item.labels, item.setup, item.findings);
    } else if constexpr (std::is_same_v<Type, ServerSilences>) {
      codec(item.server, item.window_ns, item.end, item.stretches);
    } else if constexpr (std::is_same_v<Type, Shard>) {
      codec(item.id.number, item.id.count, item.archive, item.run_name, item.window.since, item.window.until,
            item.file_names, item.absolute_paths, item.account.records, item.account.file_warnings,
            item.account.warnings, item.account.assumptions, item.facts_by_file);
    } else {
      codec.List(item);
    }
  }
};

using Encoder = io::BinaryEncoder<ShardLayout>;
using Decoder = io::BinaryDecoder<ShardLayout>;

template <typename Number>
void WriteNumber(io::OutputFile& file, const Number number) {
  Encoder encoder;
  encoder(number);
  file.Write(encoder.Take());
}

template <typename Number>
Number ReadNumber(io::ByteSource& source) {
  const std::string bytes = io::ReadUpTo(source, sizeof(Number));
  Decoder decoder{bytes};
  Number number = 0;
  decoder(number);
  return number;
}

void WriteBlock(io::OutputFile& file, std::string_view bytes) {
  WriteNumber<std::uint64_t>(file, bytes.size());
  file.Write(bytes);
  WriteNumber(file, StableHash(bytes));
}

std::string ReadBlock(io::ByteSource& source) {
  std::string bytes = io::ReadUpTo(source, ReadNumber<std::uint64_t>(source));
  if (ReadNumber<std::uint64_t>(source) != StableHash(bytes)) Decoder::FailDamaged();
  return bytes;
}

// The hashes show that the bytes are those that were written, but not who wrote them.
bool HasSoundFacts(Shard& shard) {
  const auto is_sound = [](const Finding& finding) {
    return finding.severity >= Severity::kInfo && finding.severity <= Severity::kCritical &&
           (finding.basis == Basis::kMeasured || finding.basis == Basis::kExtrapolated) &&
           IsRealFigure(finding.gpu_hours_lost.value_or(0)) && IsRealFigure(finding.kwh_lost.value_or(0));
  };
  for (auto& [file, facts] : shard.facts_by_file) {
    if (file >= shard.file_names.size() || !DropUnrealFigures(facts).empty()) return false;
    if (!std::ranges::all_of(facts.findings, is_sound)) return false;
  }
  return true;
}

bool IsOfServer(const Shard& shard) {
  return std::ranges::count(shard.account.records, kServerFormat, &InputRecord::format) > 0;
}

Shard Decode(io::ByteSource& source) {
  if (io::ReadUpTo(source, kMagic.size()) != kMagic) Decoder::FailDamaged();
  Decoder(io::ReadUpTo(source, sizeof kShardVersion)).RequireVersion(kShardVersion);
  const std::string header = ReadBlock(source);
  Decoder decoder{header};
  Shard shard;
  std::uint64_t hosts = 0;
  for (decoder(shard, hosts); hosts > 0; --hosts)
    shard.hosts.push_back(telemetry::DecodeDigest([&] { return ReadBlock(source); }));
  if (IsOfServer(shard)) {
    const std::string block = ReadBlock(source);
    Decoder silences{block};
    silences(shard.silences);
    for (const auto& [from, to] : shard.silences.stretches) {
      if (from < 0 || to < from) Decoder::FailDamaged();
    }
  }
  if (shard.id.number < 1 || shard.id.number > shard.id.count || !io::ReadUpTo(source, 1).empty())
    Decoder::FailDamaged();
  if (!HasSoundFacts(shard)) Decoder::FailDamaged();
  return shard;
}

}  // namespace

const sources::Format kShardFormat = {
    .name = "shard",
    .detect = [](std::string_view head, const io::ReadOptions&) { return head.starts_with(kMagic); },
    .read =
        [](io::Input& input, SampleSink&) {
          input.Fail(0, "a shard holds digests and no samples", "", "Give the logs that it was made from.");
        }};

void WriteShard(const Shard& shard, const std::string& path) {
  io::OutputFile file(path);
  file.Write(kMagic);
  WriteNumber(file, kShardVersion);
  Encoder header;
  header(shard, std::uint64_t{shard.hosts.size()});
  WriteBlock(file, header.Take());
  for (const telemetry::HostDigest& host : shard.hosts)
    EncodeDigest(host, [&](std::string_view bytes) { WriteBlock(file, bytes); });
  if (IsOfServer(shard)) {
    Encoder silences;
    silences(shard.silences);
    WriteBlock(file, silences.Take());
  }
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
