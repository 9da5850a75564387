#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace gputriage::sources {

// What a pattern found: the whole, then its groups.
struct Groups {
  std::array<std::string_view, 8> texts;
  bool found = false;

  explicit operator bool() const { return found; }
  std::string_view operator[](std::size_t group) const { return texts.at(group); }
  double Number(std::size_t group) const;  // 0 for a group that is none
  int Whole(std::size_t group) const;
};

// An RE2 expression over bytes. This keeps RE2's headers out of the readers.
class Pattern {
 public:
  explicit Pattern(std::string_view expression);
  Groups Find(std::string_view text) const;
  // Only the whole of what it finds, which is several times faster.
  std::optional<std::string_view> Locate(std::string_view text) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

// Many of them, searched in one pass.
class PatternSet {
 public:
  template <typename Rows, typename Member>
  PatternSet(const Rows& rows, Member expression) {
    std::vector<std::string_view> expressions;
    expressions.reserve(rows.size());
    for (const auto& row : rows) expressions.push_back(row.*expression);
    Compile(expressions);
  }
  // The first row whose expression is in the text.
  std::optional<std::size_t> First(std::string_view text) const;

 private:
  struct Compiled;
  void Compile(const std::vector<std::string_view>& expressions);
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace gputriage::sources
