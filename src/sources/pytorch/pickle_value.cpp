#include <algorithm>

#include "sources/pytorch/pickle.h"

namespace gputriage::sources {
namespace {

using Kind = PickleNode::Kind;

// An entry has about 25 keys. Without a limit, one huge dict that is referred to many times would take quadratic time.
constexpr std::size_t kMostKeysSearched = 128;

}  // namespace

PickleValue PickleValue::Member(std::string_view key) const {
  if (!Is(Kind::kDict)) return {};
  for (std::size_t at = 0; at < std::min(node_->items.size(), 2 * kMostKeysSearched); at += 2) {
    if (pickle_->nodes[node_->items[at]].text == key) return {pickle_, node_->items[at + 1]};
  }
  return {};
}

PickleValue PickleValue::Item(std::size_t index) const {
  return Is(Kind::kList) && index < node_->items.size() ? PickleValue(pickle_, node_->items[index]) : PickleValue();
}

std::optional<std::string_view> PickleValue::String() const {
  return Is(Kind::kString) ? std::optional(node_->text) : std::nullopt;
}

std::optional<double> PickleValue::Number() const {
  if (Is(Kind::kInteger)) return static_cast<double>(node_->integer);
  return Is(Kind::kFloat) ? std::optional(node_->real) : std::nullopt;
}

std::optional<std::int64_t> PickleValue::Integer() const {
  return Is(Kind::kInteger) ? std::optional(node_->integer) : std::nullopt;
}

std::optional<bool> PickleValue::Boolean() const {
  return Is(Kind::kBoolean) ? std::optional(node_->integer != 0) : std::nullopt;
}

void PickleValue::ForEachItem(const std::function<void(PickleValue)>& visit) const {
  if (!Is(Kind::kList)) return;
  for (const std::uint32_t item : node_->items) visit({pickle_, item});
}

void PickleValue::ForEachMember(const std::function<void(std::string_view, PickleValue)>& visit) const {
  if (!Is(Kind::kDict)) return;
  for (std::size_t at = 0; at < node_->items.size(); at += 2) {
    visit(pickle_->nodes[node_->items[at]].text, {pickle_, node_->items[at + 1]});
  }
}

}  // namespace gputriage::sources
