#include "ingest/shard_merge.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "ingest/prometheus_input.h"

namespace gputriage::ingest {
namespace {

void RequireWholeSet(const std::vector<InputFile>& files, const std::vector<Shard>& shards) {
  const std::uint32_t count = shards[0].id.count;
  std::map<std::uint32_t, std::string> name_by_number;
  for (std::size_t i = 0; i < shards.size(); ++i) {
    if (shards[i].archive != shards[0].archive || shards[i].id.count != count) {
      throw InputError(fmt::format(
          "{} and {} are not of one set: their files, flags or number of shards differ. Write all shards with the same "
          "command, from logs that are no longer growing.",
          files[0].name, files[i].name));
    }
    const auto [first, is_new] = name_by_number.try_emplace(shards[i].id.number, files[i].name);
    if (!is_new) {
      throw InputError(fmt::format("shard {}/{} is given twice, as {} and {}. Remove one.", first->first, count,
                                   first->second, files[i].name));
    }
  }
  if (name_by_number.size() == count) return;
  std::uint32_t missing = 1;
  while (name_by_number.contains(missing)) ++missing;
  throw InputError(
      fmt::format("shard {0}/{1} is missing ({2} of {1} given). Write it with --shard {0}/{1}, and merge again.",
                  missing, count, shards.size()));
}

void RequireCovered(const std::vector<InputFile>& files, const Shard& shard) {
  const std::set<std::string> covered(shard.absolute_paths.begin(), shard.absolute_paths.end());
  for (const InputFile& file : files) {
    if (!IsShard(file) && !covered.contains(AbsolutePath(file))) {
      throw InputError(fmt::format(
          "{} is telemetry that the shards were not made from. Write them again with it, or leave it out.", file.name));
    }
  }
  const TimeWindow& asked = files[0].options.window;
  if ((asked.since && asked.since != shard.window.since) || (asked.until && asked.until != shard.window.until))
    throw UsageError("--since and --until cannot cut shards. Give the same dates when you write them.");
}

// A file that names one host first, in its path and its rows, and others later defeats the plan.
void RequireSeparateHosts(const std::vector<Shard>& shards) {
  std::map<std::string, std::uint32_t> holders;
  for (const Shard& shard : shards) {
    for (const telemetry::HostDigest& host : shard.hosts) {
      if (holders.try_emplace(ShortHostName(host.host), shard.id.number).first->second == shard.id.number) continue;
      throw InputError(fmt::format(
          "two shards hold {}, because a file that is named after one host holds others too. Rename that file.",
          host.host));
    }
  }
}

void SortDistinct(std::vector<std::string>& texts) {
  std::ranges::sort(texts);
  texts.erase(std::unique(texts.begin(), texts.end()), texts.end());
  std::ranges::stable_sort(texts, [](const auto& a, const auto& b) { return NaturalLess(a, b); });
}

template <typename Item>
void MoveOnto(std::vector<Item>& whole, std::vector<Item>& part) {
  std::ranges::move(part, std::back_inserter(whole));
}

// Several shards read a file that holds several hosts, and all say the same of it.
void TidyAccount(Shard& whole) {
  std::map<std::string, std::size_t> position;  // 0 for a file that was left out before reading began
  for (std::size_t i = 0; i < whole.file_names.size(); ++i) position[whole.file_names[i]] = i + 1;
  ReadAccount::Contents& account = whole.account;
  // Of a server, each has counted only its own hosts' readings.
  std::uint64_t from_server = 0;
  for (const InputRecord& record : account.records) from_server += record.format == kServerFormat ? record.records : 0;
  for (InputRecord& record : account.records) {
    if (record.format == kServerFormat) record.records = from_server;
  }
  std::set<std::string> seen;
  std::erase_if(account.records, [&](const InputRecord& record) { return !seen.insert(record.path).second; });
  std::ranges::stable_sort(account.records, {}, [&](const InputRecord& record) { return position[record.path]; });
  SortDistinct(account.file_warnings);
  for (auto* notes : {&account.warnings, &account.assumptions}) {
    for (auto& [sentence, subjects] : *notes) SortDistinct(subjects);
  }
}

}  // namespace

std::string AbsolutePath(const InputFile& file) {
  if (IsServer(file)) return file.name;
  std::error_code ignored;
  return std::filesystem::weakly_canonical(file.name, ignored);
}

Shard MergeShards(const std::vector<InputFile>& files) {
  std::vector<InputFile> shard_files;
  std::ranges::copy_if(files, std::back_inserter(shard_files), IsShard);
  std::vector<Shard> shards(shard_files.size());
  ParallelFor(shards.size(), [&](std::size_t i) { shards[i] = ReadShard(shard_files[i]); });
  RequireWholeSet(shard_files, shards);
  RequireCovered(files, shards[0]);
  RequireSeparateHosts(shards);

  Shard whole = std::move(shards[0]);
  whole.id = {};
  for (Shard& part : std::span(shards).subspan(1)) {
    MoveOnto(whole.hosts, part.hosts);
    whole.silences.Narrow(part.silences);
    whole.facts_by_file.merge(part.facts_by_file);
    MoveOnto(whole.account.records, part.account.records);
    MoveOnto(whole.account.file_warnings, part.account.file_warnings);
    for (auto& [sentence, subjects] : part.account.warnings) MoveOnto(whole.account.warnings[sentence], subjects);
    for (auto& [sentence, subjects] : part.account.assumptions) MoveOnto(whole.account.assumptions[sentence], subjects);
  }
  whole.account.empty_stretches = whole.silences.Unexamined();
  if (!whole.account.empty_stretches.empty())
    whole.account.warnings[whole.silences.Warning()] = {whole.silences.server};
  TidyAccount(whole);
  const TimeWindow& asked = files[0].options.window;
  if (asked.since != whole.window.since || asked.until != whole.window.until) {
    whole.account.warnings["The shards were cut with --since or --until. Give the same dates here, to cut other logs."]
        .push_back(whole.run_name);
  }
  return whole;
}

}  // namespace gputriage::ingest
