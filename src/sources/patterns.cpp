#include "sources/patterns.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <tuple>

#include "io/number.h"

namespace gputriage::sources {

struct Pattern::Compiled : RE2 {
  using RE2::RE2;
};

struct PatternSet::Compiled : RE2::Set {
  using RE2::Set::Set;
};

double Groups::Number(std::size_t group) const { return io::ParseNumber(texts.at(group)).value_or(0); }
int Groups::Whole(std::size_t group) const { return static_cast<int>(std::clamp(Number(group), -1e9, 1e9)); }

Pattern::Pattern(std::string_view expression) : compiled_(std::make_shared<Compiled>(expression, RE2::Latin1)) {
  if (!compiled_->ok()) throw std::logic_error(compiled_->error());
}

Groups Pattern::Find(std::string_view text) const {
  Groups groups;
  std::array<re2::StringPiece, std::tuple_size_v<decltype(groups.texts)>> pieces;
  const int count = std::min<int>(pieces.size(), 1 + compiled_->NumberOfCapturingGroups());
  groups.found = compiled_->Match(text, 0, text.size(), RE2::UNANCHORED, pieces.data(), count);
  for (std::size_t i = 0; groups.found && i < pieces.size(); ++i)
    groups.texts[i] = {pieces[i].data(), pieces[i].size()};
  return groups;
}

std::optional<std::string_view> Pattern::Locate(std::string_view text) const {
  re2::StringPiece whole;
  if (!compiled_->Match(text, 0, text.size(), RE2::UNANCHORED, &whole, 1)) return std::nullopt;
  return std::string_view(whole.data(), whole.size());
}

void PatternSet::Compile(const std::vector<std::string_view>& expressions) {
  RE2::Options options(RE2::Latin1);
  options.set_max_mem(std::int64_t{64} << 20);
  const auto set = std::make_shared<Compiled>(options, RE2::UNANCHORED);
  for (const std::string_view expression : expressions) {
    if (std::string problem; set->Add(expression, &problem) < 0) throw std::logic_error(problem);
  }
  if (!set->Compile()) throw std::bad_alloc();
  compiled_ = set;
}

std::optional<std::size_t> PatternSet::First(std::string_view text) const {
  // Without a list to fill, the search allocates nothing.
  std::vector<int> rows;
  if (!compiled_->Match(text, nullptr) || !compiled_->Match(text, &rows)) return std::nullopt;
  return std::ranges::min(rows);
}

}  // namespace gputriage::sources
