#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "io/input.h"

namespace gputriage::sources {

// Containers hold indices, so a shared or circular value is never expanded.
struct PickleNode {
  enum class Kind { kNone, kBoolean, kInteger, kFloat, kString, kList, kDict };

  Kind kind = Kind::kNone;
  std::int64_t integer = 0;
  double real = 0;
  std::string_view text;
  std::vector<std::uint32_t> items;  // of a dict: key, value, key, value
};

struct Pickle {
  std::vector<PickleNode> nodes;
  std::uint32_t root = 0;
};

// Reads plain data and fails on any other opcode; nothing is ever run. Strings point into `bytes`.
Pickle ParsePickle(std::string_view bytes, const io::Input& input);

// Looks into a pickle as io::JsonValue does into JSON.
class PickleValue {
 public:
  PickleValue() = default;
  explicit PickleValue(const Pickle& pickle) : PickleValue(&pickle, pickle.root) {}

  bool Exists() const { return node_ != nullptr; }
  PickleValue Member(std::string_view key) const;
  PickleValue Item(std::size_t index) const;

  std::optional<std::string_view> String() const;
  std::optional<double> Number() const;
  std::optional<std::int64_t> Integer() const;
  std::optional<bool> Boolean() const;

  void ForEachItem(const std::function<void(PickleValue)>& visit) const;
  void ForEachMember(const std::function<void(std::string_view, PickleValue)>& visit) const;

 private:
  PickleValue(const Pickle* pickle, std::uint32_t index) : pickle_(pickle), node_(&pickle->nodes[index]) {}
  bool Is(PickleNode::Kind kind) const { return node_ != nullptr && node_->kind == kind; }

  const Pickle* pickle_ = nullptr;
  const PickleNode* node_ = nullptr;
};

}  // namespace gputriage::sources
