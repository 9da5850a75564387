#include "ingest/minor_numbers.h"

#include <cstddef>
#include <string_view>

#include "base/error.h"
#include "base/parallel.h"
#include "base/text.h"
#include "ingest/prometheus_input.h"
#include "ingest/shard_file.h"
#include "sources/patterns.h"

namespace gputriage::ingest {
namespace {

using sources::Groups;
using sources::Pattern;

template <typename Visit>
void ForEachMatch(const Pattern& pattern, std::string_view text, Visit visit) {
  while (const Groups found = pattern.Find(text)) {
    visit(found);
    text.remove_prefix(static_cast<std::size_t>(found[0].data() - text.data()) + found[0].size());
  }
}

std::map<std::string, int> MinorNumbersIn(const io::Input& input) {
  constexpr std::size_t kMostBytes = std::size_t{2} << 20;
  static const Pattern sign(R"((?i)minor.number|"nvidia\d)");
  static const Pattern listed(
      R"((?s)(?:<uuid>|GPU UUID +: )(GPU-[\w-]+).{0,200}?(?:<minor_number>|Minor Number +: )(\d{1,3}))");
  static const Pattern labels(R"(\{[^{}]*\})");
  static const Pattern uuid(R"((?i)\buuid"?[=:] ?"(GPU-[\w-]+))");
  static const Pattern index(R"re(\b(?:gpu|ordinal)"?[=:] ?"(\d{1,3})")re");
  static const Pattern minor(R"re(\b(?:minor_number|device)"?[=:] ?"(?:nvidia)?(\d{1,3})")re");
  std::map<std::string, int> minors;
  if (!sign.Find(input.Head())) return minors;
  const std::string text = io::ReadUpTo(*input.OpenText(), kMostBytes);
  ForEachMatch(listed, text, [&](const Groups& card) { minors.emplace(NormalizeUuid(card[1]), card.Whole(2)); });
  ForEachMatch(labels, text, [&](const Groups& series) {
    // dcgm-exporter makes its `device` from the index, so a label that repeats the index shows nothing.
    const Groups number = minor.Find(series[0]);
    if (!number || index.Find(series[0])[1] == number[1]) return;
    if (const Groups card = uuid.Find(series[0])) minors.emplace(NormalizeUuid(card[1]), number.Whole(1));
  });
  return minors;
}

}  // namespace

std::map<std::string, int> ReadMinorNumbers(const std::vector<InputFile>& files) {
  std::vector<std::map<std::string, int>> found(files.size());
  ParallelFor(files.size(), [&](std::size_t i) {
    if (files[i].format->kind != InputKind::kTelemetry || IsShard(files[i]) || IsServer(files[i])) return;
    try {
      found[i] = MinorNumbersIn(files[i].Open());
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): it was reported when the file was read
    }
  });
  std::map<std::string, int> minors;
  for (std::map<std::string, int>& own : found) minors.merge(own);
  return minors;
}

}  // namespace gputriage::ingest
