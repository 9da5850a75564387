#include <fmt/core.h>

#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "io/line_reader.h"
#include "io/number.h"
#include "sources/operations/operation_files.h"

namespace gputriage::sources {
namespace {

using stragglers::JobDescription;

struct SizeKey {
  std::string_view name;
  std::optional<int> JobDescription::*field;
};
constexpr auto kSizeKeys = std::to_array<SizeKey>({{"dp_size", &JobDescription::dp_size},
                                                   {"pp_size", &JobDescription::pp_size},
                                                   {"tp_size", &JobDescription::tp_size},
                                                   {"dsp_size", &JobDescription::dsp_size},
                                                   {"vpp_size", &JobDescription::vpp_size},
                                                   {"world_size", &JobDescription::world_size}});

// A quoted scalar's content, or a plain one without its comment.
std::string_view Scalar(std::string_view text) {
  text = Trim(text);
  if (text.starts_with('"') || text.starts_with('\'')) return text.substr(1, text.find(text[0], 1) - 1);
  return Trim(text.substr(0, std::min(text.find(" #"), text.find("\t#"))));
}

struct KeyValue {
  std::string key;
  std::string_view value;
};

KeyValue SplitEntry(std::string_view line) {
  const std::size_t colon = line.find(':');
  if (colon == std::string_view::npos) return {};
  return {ToLower(Scalar(line.substr(0, colon))), Scalar(line.substr(colon + 1))};
}

}  // namespace

bool IsJobDescription(std::string_view head, const io::ReadOptions& /*options*/) {
  if (Trim(head).starts_with('{')) return false;
  const auto lines = Split(head, '\n');
  const auto has = [&](std::string_view key) {
    return std::ranges::any_of(lines, [&](std::string_view line) { return SplitEntry(line).key == key; });
  };
  return has("dp_size") && has("pp_size");
}

JobDescription ReadJobDescription(io::Input& input) {
  JobDescription description{.path = input.Name()};
  io::LineReader lines(input);
  for (std::string_view line; lines.Next(line);) {
    const KeyValue entry = SplitEntry(line);
    if (entry.key == "trial_name") description.name = Printable(entry.value);
    const auto* key = std::ranges::find(kSizeKeys, entry.key, &SizeKey::name);
    if (key == kSizeKeys.end() || entry.value == "~" || io::IsMissingCell(entry.value)) continue;
    const auto size = io::ParseInteger(entry.value);
    if (!size || *size < 1 || *size > static_cast<std::int64_t>(kMaxGpus)) {
      input.Fail(lines.LineNumber(), fmt::format("{} is not a count", key->name), line,
                 "Give a whole number from 1 to a million.");
    }
    std::optional<int>& field = description.*key->field;
    if (field && *field != *size) {
      input.Fail(lines.LineNumber(), fmt::format("{} has a second value", key->name), line, "Keep one of the two.");
    }
    field = static_cast<int>(*size);
  }
  input.CountRecords();
  return description;
}

}  // namespace gputriage::sources
