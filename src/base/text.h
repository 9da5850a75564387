#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace gputriage {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }
constexpr bool IsLetter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; }
constexpr char ToLower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr std::string_view Trim(std::string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

constexpr bool Contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

bool AllDigits(std::string_view text);  // false for empty text
std::string ToLower(std::string_view text);
bool EqualsIgnoreCase(std::string_view a, std::string_view b);

std::vector<std::string_view> Split(std::string_view text, char separator);  // keeps empty parts
std::vector<std::string_view> SplitWords(std::string_view text);             // at runs of blanks
std::string Join(const std::vector<std::string>& parts, std::string_view separator);

// "a, b, c and 4 more".
std::string ListSome(const std::vector<std::string>& names, std::size_t most = 3);
// "1 GPU", "1,024 GPUs". `plural` defaults to the noun with an s.
std::string Count(std::size_t count, std::string_view noun, std::string_view plural = {});
// "9,100.5".
std::string WithThousands(double value, int decimals = 0);

// Orders gpu2 before gpu10.
bool NaturalLess(std::string_view a, std::string_view b);

// The candidate that `word` is most likely a slip for, or empty when none is close.
std::string NearestWord(std::string_view word, const std::vector<std::string>& candidates);

// Valid UTF-8 without control characters, so that text from a file cannot drive a terminal.
std::string Printable(std::string_view text);
// Printable, shortened and in quotes, for messages.
std::string Quoted(std::string_view text);
// One word for a POSIX shell.
std::string ShellQuote(std::string_view text);

}  // namespace gputriage
