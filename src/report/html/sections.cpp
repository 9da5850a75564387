#include "report/html/sections.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/text.h"
#include "report/html/blocks.h"
#include "report/html/page_data.h"

namespace gputriage::report::html {
namespace {

constexpr std::size_t kSmallestShare = 1000;
constexpr std::size_t kLeadingSections = 16;

// A section's claim on the page, against the other sections' claims.
struct Claim {
  std::size_t section;
  double weight;
  std::size_t rank = 0;  // in its group
};

std::size_t Minus(std::size_t a, std::size_t b) { return a - std::min(a, b); }

std::string EncodeSection(const Section& section, std::size_t bytes) {
  // Text and tables go first: they seldom need their share, and charts can use what they leave.
  std::vector<std::size_t> order(section.blocks.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t i) { return !std::holds_alternative<LineChart>(section.blocks[i]); });
  Array blocks(order.size());
  std::size_t waiting = order.size();
  for (const std::size_t i : order) {
    const std::size_t share = bytes / waiting--;
    blocks[i] = std::visit([share](const auto& block) { return Encode(block, share); }, section.blocks[i]);
    bytes = Minus(bytes, PageJson(blocks[i]).size());
  }
  return PageJson(Object{{"id", Label(section.id)},
                         {"title", Label(section.title)},
                         {"group", Label(section.group)},
                         {"leads", section.leads},
                         {"isStory", section.is_story},
                         {"findings", section.findings},
                         {"blocks", std::move(blocks)}});
}

// Shares `bytes` by weight, passing on what a section does not use. Returns the bytes used.
std::size_t Serve(const std::vector<Section>& sections, const std::vector<Claim>& claims, std::size_t bytes,
                  std::vector<std::string>& encoded) {
  double weight_left = 0;
  for (const Claim& claim : claims) weight_left += claim.weight;
  std::size_t left = bytes;
  for (const Claim& claim : claims) {
    if (left < kSmallestShare) break;
    auto share = static_cast<std::size_t>(static_cast<double>(left) * std::min(1.0, claim.weight / weight_left));
    weight_left -= claim.weight;
    std::string json = EncodeSection(sections[claim.section], share);
    while (json.size() >= left && share > kSmallestShare) {
      share /= 2;
      json = EncodeSection(sections[claim.section], share);
    }
    if (json.size() >= left) continue;
    left -= json.size() + 1;
    encoded[claim.section] = std::move(json);
  }
  return bytes - left;
}

// The leading sections of a large group get about a fifth of its room between them.
std::vector<Claim> GroupClaims(const std::vector<Section>& sections) {
  std::map<std::string_view, std::size_t> sizes;
  for (const Section& section : sections) ++sizes[section.group];
  std::map<std::string_view, std::size_t> seen;
  std::vector<Claim> claims;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    const std::string& group = sections[i].group;
    if (group.empty()) continue;
    const double bonus = static_cast<double>(sizes[group]) / (4 * kLeadingSections);
    const std::size_t rank = seen[group]++;
    claims.push_back({i, rank < kLeadingSections ? 1 + bonus : 1, rank});
  }
  // The groups take turns, so that a long one cannot crowd out the others.
  std::ranges::stable_sort(claims, std::less(), &Claim::rank);
  return claims;
}

}  // namespace

EncodedSections EncodeSections(const std::vector<Section>& sections, std::size_t bytes) {
  std::vector<Claim> ungrouped;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    if (sections[i].group.empty()) ungrouped.push_back({i, 1});
  }
  const std::vector<Claim> grouped = GroupClaims(sections);
  std::vector<std::string> encoded(sections.size());
  bytes = Minus(bytes, 2);  // the brackets
  bytes -= Serve(sections, ungrouped, grouped.empty() ? bytes : bytes / 3, encoded);
  Serve(sections, grouped, bytes, encoded);

  EncodedSections result;
  for (std::size_t i = 0; i < sections.size(); ++i) {
    if (encoded[i].empty()) result.left_out.push_back(Label(sections[i].title));
  }
  std::erase(encoded, "");
  result.json = "[" + Join(encoded, ",") + "]";
  return result;
}

}  // namespace gputriage::report::html
