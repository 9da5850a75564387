#include "stragglers/rank_text.h"

#include <algorithm>
#include <charconv>
#include <string>

#include "base/limits.h"
#include "base/text.h"

namespace gputriage::stragglers {
namespace {

constexpr std::string_view kDigits = "0123456789";

std::string_view FileName(std::string_view path) { return path.substr(path.rfind('/') + 1); }

}  // namespace

std::optional<int> ParseRank(std::string_view text) {
  std::size_t rank = 0;
  if (!AllDigits(text) || std::from_chars(text.begin(), text.end(), rank).ec != std::errc()) return std::nullopt;
  return rank < kMaxGpus ? std::optional(static_cast<int>(rank)) : std::nullopt;
}

std::vector<int> ParseRankList(std::string_view text) {
  if (!text.starts_with('[') || !text.ends_with(']')) return {};
  std::vector<int> ranks;
  for (const std::string_view part : Split(text.substr(1, text.size() - 2), ',')) {
    const auto rank = ParseRank(Trim(part));
    if (!rank) return {};
    ranks.push_back(*rank);
  }
  return ranks;
}

std::optional<int> RankAfterWord(std::string_view path, std::string_view word) {
  const std::string name = ToLower(FileName(path));
  for (std::size_t at = name.find(word); at != std::string::npos; at = name.find(word, at + 1)) {
    const std::string_view before = std::string_view(name).substr(0, at);
    if (before.ends_with("local_") || before.ends_with("local")) continue;
    std::string_view rest = std::string_view(name).substr(at + word.size());
    if (rest.find_first_of("-_=.") == 0) rest.remove_prefix(1);
    if (const auto rank = ParseRank(rest.substr(0, rest.find_first_not_of(kDigits)))) return rank;
  }
  return std::nullopt;
}

std::optional<int> RankAtEnd(std::string_view path) {
  std::string_view name = FileName(path);
  for (auto dot = name.rfind('.'); dot != std::string_view::npos; dot = name.rfind('.')) {
    if (!std::ranges::all_of(name.substr(dot + 1), IsLetter)) break;
    name = name.substr(0, dot);
  }
  return ParseRank(name.substr(name.find_last_not_of(kDigits) + 1));
}

}  // namespace gputriage::stragglers
