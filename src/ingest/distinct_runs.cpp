#include "ingest/distinct_runs.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"

namespace gputriage::ingest {
namespace {

using Content = std::set<std::size_t>;  // a hash for each file

std::vector<Content> ContentOfEach(const std::vector<RunFiles>& runs) {
  std::vector<Content> contents(runs.size());
  ParallelFor(runs.size(), [&](std::size_t i) {
    for (const InputFile& file : runs[i].files) contents[i].insert(HashContent(file));
  });
  return contents;
}

// What only one of the two rows says is kept.
template <typename Entries>
void MergeEntries(Entries& kept, const Entries& copied, const ListedRun& first, const ListedRun& copy) {
  for (const auto& [name, value] : copied) {
    const auto& earlier = kept.try_emplace(name, value).first->second;
    if (earlier == value) continue;
    throw InputError(Printable(
        fmt::format("{}: the same data as {}, but {} is {} here and {} there. Correct it, or leave one of them out.",
                    copy.origin, first.origin, name, value, earlier)));
  }
}

void NoteCopy(const RunFiles& copy, const ListedRun& first, Provenance& provenance) {
  for (const InputFile& file : copy.files) {
    provenance.inputs.push_back({.path = file.name,
                                 .format = std::string(file.format->name),
                                 .left_out = fmt::format("the same content as {}, which counts once.", first.path)});
  }
}

}  // namespace

std::vector<RunFiles> DistinctRuns(std::vector<RunFiles> runs, Provenance& provenance) {
  const std::vector<Content> contents = ContentOfEach(runs);
  std::vector<RunFiles> distinct;
  std::map<Content, std::size_t> first_with;
  Content seen;
  std::vector<std::string> copies;
  std::vector<std::string> overlapping;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    const ListedRun& listed = runs[i].listed;
    const auto [entry, is_new] = first_with.try_emplace(contents[i], distinct.size());
    if (!is_new && !contents[i].empty()) {
      ListedRun& first = distinct[entry->second].listed;
      MergeEntries(first.row.labels, listed.row.labels, first, listed);
      MergeEntries(first.row.metrics, listed.row.metrics, first, listed);
      NoteCopy(runs[i], first, provenance);
      copies.push_back(listed.path);
      continue;
    }
    if (std::ranges::any_of(contents[i], [&](std::size_t hash) { return seen.contains(hash); }))
      overlapping.push_back(listed.path);
    seen.insert(contents[i].begin(), contents[i].end());
    distinct.push_back(std::move(runs[i]));
  }
  if (!copies.empty()) {
    provenance.warnings.push_back(fmt::format("{} paths hold {}. Copies count once: {}.", runs.size(),
                                              Count(distinct.size(), "distinct run"), ListSome(copies)));
  }
  if (!overlapping.empty()) {
    provenance.warnings.push_back(
        fmt::format("These runs share some files with an earlier one, so they are not independent: {}. If each file is "
                    "a run, list the files and not their folders.",
                    ListSome(overlapping)));
  }
  return distinct;
}

}  // namespace gputriage::ingest
