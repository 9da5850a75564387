#include "sources/slurm/host_list.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/text.h"

namespace gputriage::sources {
namespace {

constexpr std::size_t kLongestName = 255;
constexpr std::size_t kMostDigits = 18;

struct Range {
  std::uint64_t first = 0;
  std::uint64_t last = 0;
  std::size_t width = 0;
};

std::optional<Range> ParseRange(std::string_view text) {
  const std::size_t dash = text.find('-');
  const std::string_view first = text.substr(0, dash);
  const std::string_view last = dash == std::string_view::npos ? first : text.substr(dash + 1);
  if (!AllDigits(first) || !AllDigits(last) || std::max(first.size(), last.size()) > kMostDigits) return std::nullopt;
  Range range{.width = first.size()};
  std::from_chars(first.data(), first.data() + first.size(), range.first);
  std::from_chars(last.data(), last.data() + last.size(), range.last);
  return range.first <= range.last ? std::optional(range) : std::nullopt;
}

// Replaces each of the names from `begin` on by one for each number in `group`.
HostListStatus Multiply(std::string_view group, std::size_t begin, std::vector<std::string>& names) {
  std::vector<Range> ranges;
  std::uint64_t count = 0;
  for (const std::string_view part : Split(group, ',')) {
    const auto range = ParseRange(Trim(part));
    if (!range) return HostListStatus::kMalformed;
    count += range->last - range->first + 1;
    if (count > (kMostNamesInHostList - begin) / (names.size() - begin)) return HostListStatus::kTooLarge;
    ranges.push_back(*range);
  }
  const std::vector<std::string> stems(names.begin() + static_cast<std::ptrdiff_t>(begin), names.end());
  names.resize(begin);
  for (const std::string& stem : stems) {
    for (const Range& range : ranges) {
      for (std::uint64_t number = range.first; number <= range.last; ++number) {
        const std::string digits = std::to_string(number);
        names.emplace_back(stem).append(range.width - std::min(range.width, digits.size()), '0').append(digits);
      }
    }
  }
  return HostListStatus::kExpanded;
}

// Expands up to the first comma outside brackets, and removes that much from `list`.
HostListStatus ExpandItem(std::string_view& list, std::vector<std::string>& names) {
  const std::size_t begin = names.size();
  if (begin == kMostNamesInHostList) return HostListStatus::kTooLarge;
  names.emplace_back();
  while (true) {
    const auto stop = std::ranges::find_if(list, [](char c) { return c == '[' || c == ']' || c == ','; });
    const std::string_view literal = Trim(std::string_view(list.begin(), stop));
    if (names.back().size() + literal.size() > kLongestName) return HostListStatus::kMalformed;
    for (std::size_t i = begin; i < names.size(); ++i) names[i] += literal;
    list = {stop, list.end()};
    if (list.empty() || list[0] == ',') break;
    const std::size_t close = list.find(']');
    if (close == 0 || close == std::string_view::npos) return HostListStatus::kMalformed;
    const HostListStatus status = Multiply(list.substr(1, close - 1), begin, names);
    if (status != HostListStatus::kExpanded) return status;
    list.remove_prefix(close + 1);
  }
  if (!list.empty()) list.remove_prefix(1);
  return names.back().empty() ? HostListStatus::kMalformed : HostListStatus::kExpanded;
}

// People also list nodes on lines, or with semicolons or blanks. "DGX 1" is one name, so a blank parts only names that
// start alike.
std::string WithCommas(std::string_view list) {
  const auto stem = [](std::string_view word) { return word.substr(0, word.find_first_of("0123456789[")); };
  std::string parted;
  std::string_view previous;
  for (const std::string_view word : SplitWords(list)) {
    if (!previous.empty()) {
      const std::string_view gap(previous.end(), word.begin());
      const bool is_marked = Contains(",;", previous.substr(previous.size() - 1)) || Contains(",;", word.substr(0, 1));
      const bool starts_alike = !stem(word).empty() && stem(word) != word && stem(word) == stem(previous);
      parted += !is_marked && (starts_alike || Contains(gap, "\n")) ? "," : gap;
    }
    parted += previous = word;
  }
  std::ranges::replace(parted, ';', ',');
  return parted;
}

}  // namespace

HostListStatus ExpandHostList(std::string_view list, std::vector<std::string>& names) {
  names.clear();
  HostListStatus status = HostListStatus::kExpanded;
  while (status == HostListStatus::kExpanded && !list.empty()) status = ExpandItem(list, names);
  if (status != HostListStatus::kExpanded) names.clear();
  return status;
}

bool ReadHostList(const io::Input& input, std::uint64_t line, std::string_view list, std::vector<std::string>& names) {
  const bool is_typed = std::ranges::any_of(list, [](char c) { return IsBlank(c) || c == ';'; });
  const HostListStatus status = is_typed ? ExpandHostList(WithCommas(list), names) : ExpandHostList(list, names);
  if (status == HostListStatus::kTooLarge) {
    input.Fail(line, "a host list has more than a million names", list, "Check its ranges.");
  }
  return status == HostListStatus::kExpanded;
}

}  // namespace gputriage::sources
