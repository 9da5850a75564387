#include "ingest/bundles.h"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "base/text.h"
#include "ingest/unexamined.h"
#include "sources/bundle/manifest.h"

namespace gputriage::ingest {

void ApplyManifests(std::vector<InputFile>& files, Provenance& provenance) {
  namespace bundle = sources::bundle;
  std::multimap<std::string_view, InputFile*> by_name;
  std::vector<InputRecord> gaps;
  std::vector<std::string> phrases;
  for (const InputFile& manifest : files) {
    if (!manifest.name.ends_with(bundle::kManifestName)) continue;
    if (by_name.empty()) {
      for (InputFile& file : files) by_name.emplace(file.name, &file);
    }
    const std::string folder = manifest.name.substr(0, manifest.name.size() - bundle::kManifestName.size());
    const auto note_gap = [&](const bundle::Item& item, const std::string& phrase) {
      const std::string path = Printable(folder + (std::filesystem::path(item.host) / item.part).string());
      gaps.push_back({.path = path, .left_out = fmt::format("{}: {}{}", path, kNotCollected, phrase)});
      phrases.push_back(phrase);
    };
    for (const bundle::Item& item : bundle::ReadManifest(manifest.Open())) {
      if (item.IsGap()) note_gap(item, item.DescribeGap());
      if (item.file.empty()) continue;
      const auto [first, end] = by_name.equal_range(folder + item.file);
      if (first == end) note_gap(item, Printable(item.file) + " (gone from the bundle)");
      for (auto member = first; member != end; ++member) {
        InputFile& file = *member->second;
        file.stated_host = item.host;
        file.options.zone = TimeZone();
        if (item.part == bundle::kKernelLogPart) file.format = &FormatNamed(kKernelLogFormat);
      }
    }
  }
  if (gaps.empty()) return;
  provenance.warnings.push_back(fmt::format("Not collected: {}.", ListSome(phrases)));
  provenance.inputs.insert(provenance.inputs.end(), gaps.begin(), gaps.end());
  NoteUnexamined(gaps, provenance);
}

}  // namespace gputriage::ingest
