#include "sources/bundle/manifest.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "io/json.h"

namespace gputriage::sources::bundle {
namespace {

bool IsBundleManifest(std::string_view head, const io::ReadOptions& /*options*/) {
  return head.starts_with('{') && Trim(head.substr(1)).starts_with(fmt::format("\"{}\"", kVersionKey));
}

// A wait for the driver has its length as the figure.
void ReadHungDrivers(io::Input& input, Inspections& found) {
  for (const Item& item : ReadManifest(input)) {
    input.CountRecords();
    if (item.outcome != Outcome::kHung || item.tool != "nvidia-smi" || !input.Options().window.Contains(item.time))
      continue;
    found.stated.push_back({.ailment = Ailment::kDriverNotLoaded,
                            .host = item.host,
                            .figure = item.waited_s,
                            .when = Interval{item.time - FromSeconds(item.waited_s), item.time}});
  }
  if (found.stated.empty()) found.check.clear();  // the list alone passes no check
}

}  // namespace

std::optional<Outcome> OutcomeNamed(std::string_view name) {
  const auto* found = std::ranges::find(kOutcomeNames, name);
  if (found == kOutcomeNames.end()) return std::nullopt;
  return static_cast<Outcome>(found - kOutcomeNames.begin());
}

std::string Item::DescribeGap() const {
  std::string why = tool + " failed";
  if (outcome == Outcome::kUnreachable) why = "not reached";
  if (outcome == Outcome::kMissing) why = tool + " is not on the PATH";
  if (outcome == Outcome::kHung) why = fmt::format("{} gave no answer in {}", tool, FormatDuration(waited_s));
  if (!detail.empty()) why += ": " + detail;
  return Printable(fmt::format("{}{}{} ({})", part, part.empty() || host.empty() ? "" : " of ", host, why));
}

std::vector<Item> ReadManifest(const io::Input& input) {
  constexpr std::size_t kChunkBytes = std::size_t{1} << 20;
  std::string text;
  const auto source = input.OpenText();
  for (std::string chunk; !(chunk = io::ReadUpTo(*source, kChunkBytes)).empty();) text += chunk;
  io::JsonParser parser;
  const io::JsonValue root = parser.Parse(text);
  const auto version = root.Member(kVersionKey).Integer();
  if (version > kManifestVersion)
    input.Fail(0, fmt::format("this bundle has version {}", *version), "", "Read it with a newer gputriage.");
  const auto fail = [&] { input.Fail(0, "the bundle's manifest is damaged", "", "Copy or collect it again."); };
  if (!version) fail();
  std::vector<Item> items;
  root.Member("items").ForEachItem([&](io::JsonValue entry) {
    const auto text_at = [&](std::string_view key) { return std::string(entry.Member(key).String().value_or("")); };
    const auto outcome = OutcomeNamed(text_at("outcome"));
    const auto time = ParseTime(text_at("time"));
    const double waited_s = entry.Member("waited_s").Number().value_or(0);
    if (!outcome || !time || std::abs(waited_s) > 365 * kSecondsPerDay || (outcome == Outcome::kHung && waited_s <= 0))
      return fail();
    items.push_back({text_at("host"), text_at("part"), text_at("tool"), *outcome, text_at("file"), text_at("detail"),
                     waited_s, time->ns});
  });
  if (items.empty()) fail();
  return items;
}

const InspectionFormat kManifestFormat{"bundle-manifest", "driver_not_answering", IsBundleManifest, ReadHungDrivers};

}  // namespace gputriage::sources::bundle
