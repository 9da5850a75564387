#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "ingest/file_search.h"
#include "ingest/run_list.h"

namespace gputriage::ingest {
namespace {

using Labels = std::map<std::string, std::string>;
using Parts = std::span<const std::string_view>;

// Each wildcard multiplies the ways in which a name can be matched.
constexpr std::size_t kMostWildcardsInPart = 6;

[[noreturn]] void FailPattern(std::string_view pattern, std::string_view problem) {
  throw UsageError(
      fmt::format("--label-pattern {} {}. Write it like '{{hardware}}/{{workload}}/*.csv'.", Quoted(pattern), problem));
}

std::vector<std::string_view> PartsOf(std::string_view path) {
  auto parts = Split(path, '/');
  std::erase_if(parts, [](std::string_view part) { return part.empty() || part == "."; });
  return parts;
}

void CheckPattern(std::string_view pattern) {
  std::set<std::string_view> names;
  for (std::size_t open = pattern.find_first_of("{}"); open != std::string_view::npos;) {
    const std::size_t close = pattern.find_first_of("{}/", open + 1);
    if (pattern[open] != '{' || close == std::string_view::npos || pattern[close] != '}' || close == open + 1)
      FailPattern(pattern, "has a brace that does not enclose a name");
    if (!names.insert(pattern.substr(open, close - open)).second) FailPattern(pattern, "names a label twice");
    open = pattern.find_first_of("{}", close + 1);
  }
  if (names.empty()) FailPattern(pattern, "names no label");
  for (const std::string_view part : PartsOf(pattern)) {
    if (std::cmp_greater(std::ranges::count(part, '*') + std::ranges::count(part, '{'), kMostWildcardsInPart))
      FailPattern(pattern, fmt::format("has over {} labels and stars in one name", kMostWildcardsInPart));
  }
}

// A label takes as few characters as it can, and at least one.
bool MatchName(std::string_view pattern, std::string_view name, Labels& labels) {
  while (!pattern.empty() && pattern[0] != '*' && pattern[0] != '{') {
    if (!name.starts_with(pattern[0])) return false;
    pattern.remove_prefix(1);
    name.remove_prefix(1);
  }
  if (pattern.empty()) return name.empty();
  const bool is_label = pattern[0] == '{';
  const std::size_t end = is_label ? pattern.find('}') : 0;
  for (std::size_t taken = is_label ? 1 : 0; taken <= name.size(); ++taken) {
    if (!MatchName(pattern.substr(end + 1), name.substr(taken), labels)) continue;
    if (is_label) labels[std::string(pattern.substr(1, end - 1))] = name.substr(0, taken);
    return true;
  }
  return false;
}

// The number of the path's last parts that lie below what the pattern matches.
std::optional<std::size_t> MatchPath(Parts pattern, Parts path, Labels& labels) {
  if (pattern.empty()) return path.size();
  if (path.empty()) return std::nullopt;
  if (pattern[0] != "**") {
    return MatchName(pattern[0], path[0], labels) ? MatchPath(pattern.subspan(1), path.subspan(1), labels)
                                                  : std::nullopt;
  }
  if (pattern.size() == 1) return 0;
  const auto below = MatchPath(pattern.subspan(1), path, labels);
  return below ? below : MatchPath(pattern, path.subspan(1), labels);
}

}  // namespace

std::vector<ListedRun> MatchRuns(const std::string& pattern, const std::vector<std::string>& folders,
                                 Provenance& provenance) {
  CheckPattern(pattern);
  std::vector<ListedRun> runs;
  std::set<std::string> listed;
  std::vector<std::string> unmatched;
  for (const InputFile& file : SearchPaths(folders, provenance)) {
    if (file.named)
      throw UsageError(fmt::format("--label-pattern looks inside folders, and {} is not one.", Printable(file.name)));
    const std::string relative = file.name.substr(folders[file.operand].size());
    Labels labels;
    const auto below = MatchPath(PartsOf(pattern), PartsOf(relative), labels);
    if (!below) {
      unmatched.push_back(relative.substr(relative.find_first_not_of('/')));
      continue;
    }
    std::filesystem::path path = file.name;
    for (std::size_t i = 0; i < *below; ++i) path = path.parent_path();
    if (listed.insert(path).second) runs.push_back({{.name = path, .labels = labels}, path, path});
  }
  if (runs.empty()) {
    throw InputError(fmt::format(
        "nothing below {} matches --label-pattern {}. {}", Printable(ListSome(folders)), Quoted(pattern),
        unmatched.empty() ? "There is no file." : "It must match paths such as " + Quoted(unmatched[0]) + "."));
  }
  if (!unmatched.empty()) {
    provenance.warnings.push_back(
        fmt::format("--label-pattern leaves out {}: {}.", Count(unmatched.size(), "file"), ListSome(unmatched)));
  }
  return runs;
}

}  // namespace gputriage::ingest
