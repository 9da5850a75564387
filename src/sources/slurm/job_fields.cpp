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

std::optional<int> Plausible(std::uint64_t gpus) {
  return gpus <= kMostGpus ? std::optional(static_cast<int>(gpus)) : std::nullopt;
}

}  // namespace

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

bool HoldsMigSlices(std::string_view tres) {
  const std::size_t at = tres.find("g.");
  return at != std::string_view::npos && at > 0 && IsDigit(tres[at - 1]) && Contains(tres.substr(at), "gb");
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
