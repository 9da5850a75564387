#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text.h"

// Each function removes what it recognises from the front of `text`.
namespace gputriage::sources::kernel {

inline bool Take(std::string_view& text, std::string_view start) {
  if (!text.starts_with(start)) return false;
  text.remove_prefix(start.size());
  return true;
}

template <typename Predicate>
std::string_view TakeWhile(std::string_view& text, Predicate belongs) {
  std::size_t size = 0;
  while (size < text.size() && belongs(text[size])) ++size;
  const std::string_view taken(text.data(), size);
  text.remove_prefix(size);
  return taken;
}

inline void TakeBlanks(std::string_view& text) {
  TakeWhile(text, [](char c) { return IsBlank(c); });
}

// Also removes the blanks after it.
inline std::string_view TakeWord(std::string_view& text) {
  const std::string_view word = TakeWhile(text, [](char c) { return !IsBlank(c); });
  TakeBlanks(text);
  return word;
}

inline std::optional<std::int64_t> TakeNumber(std::string_view& text, std::size_t most_digits = 9) {
  const std::string_view digits = TakeWhile(text, [](char c) { return IsDigit(c); });
  if (digits.empty() || digits.size() > most_digits) return std::nullopt;
  std::int64_t value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

// Removes everything up to the end of the first `mark`, if there is one.
inline bool TakeThrough(std::string_view& text, std::string_view mark) {
  const std::size_t at = text.find(mark);
  if (at == std::string_view::npos) return false;
  text.remove_prefix(at + mark.size());
  return true;
}

}  // namespace gputriage::sources::kernel
