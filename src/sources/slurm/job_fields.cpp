#include "sources/slurm/job_fields.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>

#include "base/text.h"

namespace gputriage::sources {
namespace {

constexpr std::uint64_t kMostGpus = 1'000'000;

struct State {
  std::string_view name;
  std::string_view code;
};

constexpr std::array<State, 15> kStates = {{{"COMPLETED", "CD"},
                                            {"FAILED", "F"},
                                            {"CANCELLED", "CA"},
                                            {"TIMEOUT", "TO"},
                                            {"RUNNING", "R"},
                                            {"PENDING", "PD"},
                                            {"NODE_FAIL", "NF"},
                                            {"OUT_OF_MEMORY", "OOM"},
                                            {"PREEMPTED", "PR"},
                                            {"REQUEUED", "RQ"},
                                            {"RESIZING", "RS"},
                                            {"REVOKED", "RV"},
                                            {"SUSPENDED", "S"},
                                            {"BOOT_FAIL", "BF"},
                                            {"DEADLINE", "DL"}}};

std::optional<int> Plausible(std::uint64_t gpus) {
  return gpus <= kMostGpus ? std::optional(static_cast<int>(gpus)) : std::nullopt;
}

}  // namespace

std::optional<std::uint32_t> ParseWhole(std::string_view text) {
  std::uint32_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::string_view TakeUpTo(std::string_view& text, char separator) {
  const std::string_view part = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(part.size() + 1, text.size()));
  return part;
}

std::string_view ParseJobState(std::string_view cell) {
  std::string_view word = TakeUpTo(cell, ' ');
  const bool was_cut = word.ends_with('+');
  if (was_cut) word.remove_suffix(1);
  for (const State& state : kStates) {
    if (word == state.name || word == state.code || (was_cut && word.size() > 2 && state.name.starts_with(word)))
      return state.name;
  }
  const auto known =
      std::ranges::find_if(kStates, [&](const State& state) { return EqualsIgnoreCase(word, state.name); });
  if (known != kStates.end()) return known->name;
  // Slurm adds states, but the start of a known one is a row that was cut off.
  const bool is_new = std::ranges::all_of(word, [](char c) { return (c >= 'A' && c <= 'Z') || c == '_'; }) &&
                      std::ranges::none_of(kStates, [&](const State& state) { return state.name.starts_with(word); });
  return is_new ? word : std::string_view();
}

std::optional<double> ParseElapsed(std::string_view cell) {
  const auto days = Contains(cell, "-") ? ParseWhole(TakeUpTo(cell, '-')) : 0U;
  cell = TakeUpTo(cell, '.');
  const auto colons = std::ranges::count(cell, ':');
  if (!days || colons < 1 || colons > 2 || cell.ends_with(':')) return std::nullopt;
  double seconds = 0;
  while (!cell.empty()) {
    const auto part = ParseWhole(TakeUpTo(cell, ':'));
    if (!part) return std::nullopt;
    seconds = seconds * 60 + *part;
  }
  return *days * 86400.0 + seconds;
}

std::optional<int> GpusInTres(std::string_view cell) {
  std::uint64_t typed = 0;
  while (!cell.empty()) {
    const std::string_view entry = Trim(TakeUpTo(cell, ','));
    const bool is_total = entry.starts_with("gres/gpu=");
    if (!is_total && !entry.starts_with("gres/gpu:")) continue;
    const auto count = ParseWhole(entry.substr(entry.rfind('=') + 1));
    if (!count) return std::nullopt;
    if (is_total) return Plausible(*count);
    typed += *count;
  }
  return Plausible(typed);
}

bool SharesGpus(std::string_view tres) { return Contains(tres, "gres/shard") || Contains(tres, "gres/mps"); }

std::optional<double> MigShare(std::string_view type) {
  const std::size_t at = type.find("g.");
  if (at == std::string_view::npos || at == 0 || type[at - 1] < '1' || type[at - 1] > '7' ||
      !Contains(type.substr(at), "gb"))
    return std::nullopt;
  // Cards have seven compute slices, but for the A30 and the RTX PRO 6000. Some profiles are theirs alone.
  constexpr std::array kOfFour = {"a30", "rtx_pro_6000", "1g.6gb", "2g.12gb", "4g.24gb", "2g.48gb", "4g.96gb"};
  const std::string lower = ToLower(type);
  const bool of_four = std::ranges::any_of(kOfFour, [&](const char* sign) { return Contains(lower, sign); });
  return std::min(1.0, (type[at - 1] - '0') / (of_four ? 4.0 : 7.0));
}

double CardShareInTres(std::string_view cell) {
  if (!Contains(cell, "g.")) return 1;
  const double gpus = GpusInTres(cell).value_or(0);
  double slices = 0;
  double cards = 0;
  while (!cell.empty()) {
    std::string_view entry = Trim(TakeUpTo(cell, ','));
    if (!entry.starts_with("gres/gpu:")) continue;
    const auto share = MigShare(TakeUpTo(entry, '='));
    const double count = share ? ParseWhole(entry).value_or(0) : 0;
    slices += count;
    cards += count * share.value_or(0);
  }
  return slices > 0 ? (cards + std::max(0.0, gpus - slices)) / std::max(gpus, slices) : 1;
}

std::uint32_t ShardsInTres(std::string_view cell) {
  std::uint32_t shards = 0;
  while (!cell.empty()) {
    std::string_view entry = Trim(TakeUpTo(cell, ','));
    // The total is listed beside the counts by type.
    if (TakeUpTo(entry, '=').starts_with("gres/shard")) shards = std::max(shards, ParseWhole(entry).value_or(0));
  }
  return shards;
}

std::optional<int> GpusInGres(std::string_view cell) {
  std::uint64_t gpus = 0;
  while (!cell.empty()) {
    std::string_view entry = Trim(TakeUpTo(cell, ','));
    entry = TakeUpTo(entry, '(');
    if (!entry.starts_with("gpu:")) continue;
    const auto count = ParseWhole(entry.substr(entry.rfind(':') + 1));
    if (!count) return std::nullopt;
    gpus += *count;
  }
  return Plausible(gpus);
}

}  // namespace gputriage::sources
