#include "ingest/prometheus_silences.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace gputriage::ingest {
namespace {

// Scrapes may be minutes apart, so a shorter stretch says nothing, unless it is a quarter of a short window.
constexpr TimeNs kNotableSilenceNs = 300 * kNsPerSecond;
constexpr TimeNs kShortestSilenceNs = 90 * kNsPerSecond;
// Silences bar an all-clear when they fill this share of the window, or when its end has been silent for this long.
constexpr double kMostSilentShare = 0.1;
constexpr double kMostFinalSilenceS = 900;

// The longest first.
std::vector<std::string> BarringStretches(ServerSilences silences) {
  const auto length_s = [](const auto& stretch) { return ToSeconds(stretch.second) - ToSeconds(stretch.first); };
  double silent_s = 0;
  bool ends_silent = false;
  for (const auto& stretch : silences.stretches) {
    silent_s += length_s(stretch);
    ends_silent = stretch.second == silences.end && length_s(stretch) >= kMostFinalSilenceS;
  }
  if (silent_s < kMostSilentShare * ToSeconds(silences.window_ns) && !ends_silent) return {};
  std::ranges::stable_sort(silences.stretches, std::greater(),
                           [](const auto& each) { return each.second - each.first; });
  std::vector<std::string> phrases;
  phrases.reserve(silences.stretches.size());
  for (const auto& [from, to] : silences.stretches)
    phrases.push_back(fmt::format("the {} from {}", FormatDuration(ToSeconds(to - from)), FormatIsoTime(from)));
  return phrases;
}

}  // namespace

void ServerSilences::Add(TimeNs from, TimeNs to) {
  if (to - from >= std::clamp(window_ns / 4, kShortestSilenceNs, kNotableSilenceNs)) stretches.emplace_back(from, to);
}

void ServerSilences::Narrow(const ServerSilences& other) {
  const auto own = std::exchange(stretches, {});
  auto theirs = other.stretches.begin();
  for (auto ours = own.begin(); ours != own.end() && theirs != other.stretches.end();) {
    Add(std::max(ours->first, theirs->first), std::min(ours->second, theirs->second));
    ++(ours->second < theirs->second ? ours : theirs);
  }
}

std::string ServerSilences::Warning() const {
  const auto phrases = BarringStretches(*this);
  return phrases.empty() ? "" : fmt::format("There is no GPU reading in {}.", ListSome(phrases));
}

std::vector<std::string> ServerSilences::Unexamined() const {
  auto phrases = BarringStretches(*this);
  for (std::string& phrase : phrases) phrase += " (no readings in Prometheus)";
  return phrases;
}

}  // namespace gputriage::ingest
