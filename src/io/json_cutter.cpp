// Finds the brackets outside strings 64 bytes at a time, with a bit for each byte (the method of Langdale and Lemire's
// simdjson). simdjson cannot do this step itself: it needs whole documents, and gives up at the first damage.
#include "io/json_cutter.h"

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

#if defined(__SSE2__)
#include <emmintrin.h>
#endif

#include "base/limits.h"
#include "base/text.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kBlockBytes = 64;

struct ByteClasses {
  std::uint64_t quotes = 0;
  std::uint64_t backslashes = 0;
  std::uint64_t brackets = 0;
  std::uint64_t separators = 0;  // commas, colons, blanks and control characters
};

// Setting bit 0x20 turns [ and ] into { and }.
ByteClasses Classify(const char* block) {
  ByteClasses classes;
#if defined(__SSE2__)
#pragma GCC unroll 4
  for (std::size_t at = 0; at < kBlockBytes; at += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(block + at));
    const __m128i folded = _mm_or_si128(bytes, _mm_set1_epi8(0x20));
    const auto equal = [](__m128i lanes, char c) { return _mm_cmpeq_epi8(lanes, _mm_set1_epi8(c)); };
    const auto bits = [at](__m128i lanes) { return static_cast<std::uint64_t>(_mm_movemask_epi8(lanes)) << at; };
    const __m128i blanks = equal(_mm_subs_epu8(bytes, _mm_set1_epi8(' ')), 0);
    classes.quotes |= bits(equal(bytes, '"'));
    classes.backslashes |= bits(equal(bytes, '\\'));
    classes.brackets |= bits(_mm_or_si128(equal(folded, '{'), equal(folded, '}')));
    classes.separators |= bits(_mm_or_si128(blanks, _mm_or_si128(equal(bytes, ','), equal(bytes, ':'))));
  }
#else
  for (std::size_t at = 0; at < kBlockBytes; ++at) {
    const auto c = static_cast<unsigned char>(block[at]);
    const auto bit = [at](bool set) { return static_cast<std::uint64_t>(set) << at; };
    classes.quotes |= bit(c == '"');
    classes.backslashes |= bit(c == '\\');
    classes.brackets |= bit((c | 0x20) == '{' || (c | 0x20) == '}');
    classes.separators |= bit(c <= ' ' || c == ',' || c == ':');
  }
#endif
  return classes;
}

// Follows strings from one block to the next.
class StringTracker {
 public:
  struct Marks {
    std::uint64_t brackets = 0;  // outside strings
    std::uint64_t damage = 0;    // text straight after a closing quote, which shows that a quote was not escaped
  };

  Marks Next(const ByteClasses& classes) {
    const std::uint64_t quotes = classes.quotes & ~Escaped(classes.backslashes);
    std::uint64_t inside = quotes;
#pragma GCC unroll 6
    for (int step = 0; step < 6; ++step) inside ^= inside << (1 << step);
    inside ^= inside_carry_;
    inside_carry_ = 0 - (inside >> 63);

    const std::uint64_t closing = quotes & ~inside;
    const std::uint64_t after_closing = closing << 1 | closing_carry_;
    closing_carry_ = closing >> 63;
    return {classes.brackets & ~inside, after_closing & ~(classes.separators | classes.brackets)};
  }

 private:
  std::uint64_t Escaped(std::uint64_t backslashes) {
    std::uint64_t escaped = escape_carry_;
    escape_carry_ = 0;
    for (backslashes &= ~escaped; backslashes != 0;) {
      const std::uint64_t first = backslashes & (0 - backslashes);
      escaped |= first << 1;
      escape_carry_ = first >> 63;
      backslashes &= ~(first | first << 1);
    }
    return escaped;
  }

  std::uint64_t inside_carry_ = 0;
  std::uint64_t closing_carry_ = 0;
  std::uint64_t escape_carry_ = 0;
};

// Follows brackets, and collects the elements that they enclose.
class BracketTracker {
 public:
  BracketTracker(std::string_view text, std::size_t outer_depth, std::vector<std::string_view>& elements)
      : text_(text), outer_depth_(outer_depth), elements_(elements) {}

  // Nothing while the scan can go on.
  std::optional<JsonCut> Take(std::size_t at) { return text_[at] == '{' || text_[at] == '[' ? Open(at) : Close(at); }
  JsonCut StopWith(JsonCut::Stop stop) const { return {stop, unfinished_}; }

 private:
  std::optional<JsonCut> Open(std::size_t at) {
    // A value follows a colon inside an object and nowhere else. This catches an element that was never closed.
    const bool in_object = depth_ > 0 && opened_[depth_ - 1] == '{';
    if (FollowsColon(at) != in_object) return StopWith(JsonCut::Stop::kDamage);
    if (depth_ == 0) unfinished_ = at;
    if (outer_depth_ + depth_ >= kMaxNesting) return StopWith(JsonCut::Stop::kTooDeep);
    opened_[depth_++] = text_[at];
    return std::nullopt;
  }

  std::optional<JsonCut> Close(std::size_t at) {
    const char opener = text_[at] == '}' ? '{' : '[';
    if (depth_ == 0 && opener == '[') return JsonCut{JsonCut::Stop::kArrayEnd, at};
    if (depth_ == 0 || opened_[depth_ - 1] != opener) return StopWith(JsonCut::Stop::kDamage);
    if (--depth_ == 0) {
      elements_.push_back(text_.substr(unfinished_, at + 1 - unfinished_));
      unfinished_ = at + 1;
    }
    return std::nullopt;
  }

  bool FollowsColon(std::size_t at) const {
    while (at > 0 && IsBlank(text_[at - 1])) --at;
    return at > 0 && text_[at - 1] == ':';
  }

  std::string_view text_;
  std::size_t outer_depth_;
  std::vector<std::string_view>& elements_;
  std::array<char, kMaxNesting> opened_{};
  std::size_t depth_ = 0;
  std::size_t unfinished_ = 0;
};

}  // namespace

JsonCut CutJsonElements(std::string_view text, std::size_t outer_depth, std::vector<std::string_view>& elements) {
  StringTracker strings;
  BracketTracker brackets(text, outer_depth, elements);
  std::array<char, kBlockBytes> last_block{};
  for (std::size_t start = 0; start < text.size(); start += kBlockBytes) {
    const char* block = &text[start];
    if (text.size() - start < kBlockBytes) {
      text.copy(last_block.data(), kBlockBytes, start);
      block = last_block.data();
    }
    const auto marks = strings.Next(Classify(block));
    const std::uint64_t before_damage = (marks.damage - 1) & ~marks.damage;
    for (std::uint64_t bits = marks.brackets & before_damage; bits != 0; bits &= bits - 1) {
      if (const auto cut = brackets.Take(start + static_cast<std::size_t>(std::countr_zero(bits)))) return *cut;
    }
    if (marks.damage != 0) return brackets.StopWith(JsonCut::Stop::kDamage);
  }
  return brackets.StopWith(JsonCut::Stop::kTextEnd);
}

}  // namespace gputriage::io
