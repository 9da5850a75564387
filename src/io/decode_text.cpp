#include <unicode/ucsdet.h>
#include <unicode/unistr.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>

#include "io/source_layers.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kSniffBytes = std::size_t{16} << 10;
constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
constexpr char kEndOfDosFile = 0x1a;
constexpr char kEscape = 0x1b;
constexpr std::size_t kLongestEscapeBytes = 512;

// Web pages, mail and word processors put these into copied text, where nobody sees them.
bool IsNoBreakSpace(UChar32 code) { return code == 0xa0 || code == 0x2007 || code == 0x202f; }
bool IsInvisible(UChar32 code) {
  const bool sets_direction =
      code == 0x200e || code == 0x200f || (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  return sets_direction || code == 0xfeff || code == 0x200b || code == 0x2060;
}

bool IsAsciiText(char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; }

icu::UnicodeString Decoded(std::string_view bytes, const char* encoding) {
  return {bytes.data(), static_cast<std::int32_t>(bytes.size()), encoding};
}

// Of the terminal's escape sequence that starts `text` (ECMA-48), or 1 where it is unfinished.
std::size_t EscapeLength(std::string_view text) {
  text = text.substr(0, kLongestEscapeBytes);
  if (text.substr(1).starts_with(']')) {  // a window title or a link
    const std::size_t end = text.find_first_of("\a\x1b\n", 2);
    if (end == std::string_view::npos || text[end] == '\n') return 1;
    return text[end] == '\a' ? end + 1 : end;
  }
  const bool has_parameters = text.substr(1).starts_with('[');
  std::size_t end = has_parameters ? 2 : 1;
  while (end < text.size() && text[end] >= ' ' && text[end] <= (has_parameters ? '?' : '/')) ++end;
  return end < text.size() && text[end] >= '0' && text[end] <= '~' ? end + 1 : 1;
}

// Of the leading ASCII other than NUL, escape and Ctrl-Z. Every byte of every file passes here, so the inner loop is
// one to vectorise.
std::size_t PlainLength(std::string_view text) {
  constexpr std::size_t kStep = 256;
  std::size_t length = 0;
  for (; length + kStep <= text.size(); length += kStep) {
    std::uint8_t highest = 0;
    std::uint8_t nearest_escape = 0xff;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStep; ++i) {
      highest = std::max(highest, static_cast<std::uint8_t>(text[length + i] - 1));
      nearest_escape = std::min(nearest_escape, static_cast<std::uint8_t>(text[length + i] ^ kEscape));
    }
    if (highest >= 0x7f || nearest_escape <= (kEndOfDosFile ^ kEscape)) break;
  }
  const auto is_plain = [](char c) { return static_cast<signed char>(c) > 0 && c != kEscape && c != kEndOfDosFile; };
  while (length < text.size() && is_plain(text[length])) ++length;
  return length;
}

// Rewrites a stream chunk by chunk.
class Transcoder : public ByteSource {
 public:
  explicit Transcoder(std::unique_ptr<ByteSource> inner) : inner_(std::move(inner)) {}

  std::size_t Read(char* buffer, std::size_t capacity) final {
    std::size_t size = 0;
    while (size < capacity) {
      if (given_ < converted_.size()) {
        const std::size_t count = converted_.copy(buffer + size, capacity - size, given_);
        given_ += count;
        size += count;
      } else if (finished_) {
        break;
      } else {
        size += Pull(buffer + size, capacity - size);
      }
    }
    return size;
  }
  bool EndedEarly() const final { return inner_->EndedEarly(); }

 protected:
  // How many leading bytes need no change.
  virtual std::size_t Accept(std::string_view /*bytes*/) { return 0; }
  // Returns the bytes used. Unless `is_last`, an incomplete character is left for the next call.
  virtual std::size_t Convert(std::string_view bytes, bool is_last, std::string& text) = 0;

 private:
  // Reads into the caller's buffer, and returns how much of that can stay there.
  std::size_t Pull(char* buffer, std::size_t capacity) {
    const std::size_t wanted = raw_.empty() ? capacity : std::min(capacity, kChunkBytes);
    const std::string_view bytes(buffer, inner_->Read(buffer, wanted));
    finished_ = bytes.size() < wanted;
    const std::size_t accepted = raw_.empty() ? Accept(bytes) : 0;
    raw_ += bytes.substr(accepted);
    converted_.clear();
    given_ = 0;
    raw_.erase(0, Convert(raw_, finished_, converted_));
    return accepted;
  }

  std::unique_ptr<ByteSource> inner_;
  std::string raw_;
  std::string converted_;
  std::size_t given_ = 0;
  bool finished_ = false;
};

class Utf16Decoder final : public Transcoder {
 public:
  Utf16Decoder(std::unique_ptr<ByteSource> inner, std::string encoding)
      : Transcoder(std::move(inner)),
        encoding_(std::move(encoding)),
        newline_(encoding_.ends_with("BE") ? "\0\n" : "\n\0", 2) {}

 private:
  std::size_t Convert(std::string_view bytes, bool is_last, std::string& text) override {
    std::size_t at = 0;
    for (; !has_ended_ && at + (is_last ? 2 : kLookAheadBytes) <= bytes.size(); at += 2) {
      has_ended_ = at_line_start_ && IsNarrowText(bytes.substr(at, kLookAheadBytes));
      if (has_ended_) break;
      at_line_start_ = bytes.substr(at, 2) == newline_;
    }
    // The first half of a surrogate pair waits for its second.
    if (!has_ended_ && !is_last && at > 0 && (bytes[at - 2 + newline_.find('\0')] & 0xfc) == 0xd8) at -= 2;
    Decoded(bytes.substr(0, at), encoding_.c_str()).toUTF8String(text);
    if (!has_ended_) return at;
    text += bytes.substr(at);
    return bytes.size();
  }

  // A program that appends to a file writes its own encoding. No UTF-16 has so many bytes of ASCII in a row.
  static bool IsNarrowText(std::string_view bytes) {
    if (bytes.starts_with("\uFEFF")) bytes.remove_prefix(3);
    const auto ascii = std::ranges::count_if(bytes, [](char c) { return IsAsciiText(c) || c == kEscape; });
    return ascii >= 8 && bytes.size() - static_cast<std::size_t>(ascii) <= bytes.size() / 16 &&
           bytes.find('\0') == std::string_view::npos;
  }

  static constexpr std::size_t kLookAheadBytes = 48;
  std::string encoding_;
  std::string_view newline_;
  bool at_line_start_ = true;
  bool has_ended_ = false;
};

class Utf8Cleaner final : public Transcoder {
 public:
  using Transcoder::Transcoder;

 private:
  std::size_t Accept(std::string_view bytes) override {
    const std::size_t length = PlainLength(bytes);
    if (length > 0) at_line_start_ = bytes[length - 1] == '\n' || bytes[length - 1] == '\r';
    return length;
  }

  std::size_t Convert(std::string_view bytes, bool is_last, std::string& text) override {
    std::string_view rest = bytes;
    while (true) {
      const std::size_t plain = Accept(rest);
      text += rest.substr(0, plain);
      rest.remove_prefix(plain);
      if (rest.empty() || (!is_last && rest.size() < (rest[0] == kEscape ? kLongestEscapeBytes + 1 : 4)))
        return bytes.size() - rest.size();
      if (rest[0] == kEscape || rest[0] == kEndOfDosFile) {
        rest.remove_prefix(DropControl(rest));
      } else if (IsUtf16Filler(rest)) {
        rest.remove_prefix(rest[0] == '\0' ? 1 : 2);
      } else {
        rest.remove_prefix(rest[0] == '\0' ? DropNulRun(rest, text) : CopyCharacter(rest, text));
      }
    }
  }

  // A shell follows its codes with a return, in front of a command's first line.
  std::size_t DropControl(std::string_view rest) const {
    const std::size_t length = rest[0] == kEscape ? EscapeLength(rest) : 1;
    return length + (at_line_start_ && rest.substr(length).starts_with('\r') ? 1 : 0);
  }

  // PowerShell's >> appends UTF-16 to any file. Without its zero halves and its mark, Western text in it is whole.
  bool IsUtf16Filler(std::string_view rest) {
    if (rest[0] != '\0') {
      const bool is_mark = rest.starts_with("\xff\xfe") || rest.starts_with("\xfe\xff");
      return is_mark && rest.substr(2, 2).find('\0') != std::string_view::npos;
    }
    const bool another_follows = rest.size() > 2 && rest[1] != '\0' && rest[2] == '\0';
    return std::exchange(filler_follows_, another_follows) || another_follows;
  }

  // The mark keeps a number that the crash cut short from passing for a whole one.
  std::size_t DropNulRun(std::string_view rest, std::string& text) {
    if (!at_line_start_) text += "\uFFFD\n";
    at_line_start_ = true;
    // The last may be half of a UTF-16 character, which is judged the same wherever a read has ended.
    return std::max<std::size_t>(std::min(rest.find_first_not_of('\0'), rest.size()) - 1, 1);
  }

  std::size_t CopyCharacter(std::string_view rest, std::string& text) {
    static const icu::UnicodeString legacy = [] {
      std::string bytes(256, '\0');
      std::iota(bytes.begin(), bytes.end(), '\0');
      return Decoded(bytes, "windows-1252");
    }();
    std::size_t length = 0;
    UChar32 code = 0;
    U8_NEXT(rest.data(), length, rest.size(), code);
    const bool is_utf8 = code >= 0;
    if (!is_utf8) code = legacy[static_cast<unsigned char>(rest[0])];
    if (!IsInvisible(code)) {
      at_line_start_ = false;
      icu::UnicodeString(IsNoBreakSpace(code) ? UChar32{' '} : code).toUTF8String(text);
    }
    return is_utf8 ? length : 1;
  }

  bool at_line_start_ = true;
  bool filler_follows_ = false;
};

class CarriageReturnDecoder final : public Transcoder {
 public:
  using Transcoder::Transcoder;

 private:
  std::size_t Convert(std::string_view bytes, bool /*is_last*/, std::string& text) override {
    for (const char byte : bytes) {
      if (byte != '\n' || !after_return_) text += byte == '\r' ? '\n' : byte;
      after_return_ = byte == '\r';
    }
    return bytes.size();
  }

  bool after_return_ = false;
};

// ICU's name for it, or nothing where ICU is in doubt.
std::string EncodingOf(std::string_view head) {
  constexpr std::size_t kTellingBytes = 32;
  constexpr int kLeastConfidencePct = 50;
  UErrorCode status = U_ZERO_ERROR;
  const icu::LocalUCharsetDetectorPointer detector(ucsdet_open(&status));
  ucsdet_setText(detector.getAlias(), head.data(), static_cast<std::int32_t>(std::min(head.size(), kTellingBytes)),
                 &status);
  const UCharsetMatch* match = ucsdet_detect(detector.getAlias(), &status);
  return match != nullptr && ucsdet_getConfidence(match, &status) >= kLeastConfidencePct
             ? ucsdet_getName(match, &status)
             : "";
}

// Told by control characters that no terminal log has.
bool IsBinary(std::string_view head) {
  head = head.substr(0, 4096);
  const auto controls = std::ranges::count_if(head, [](char c) { return (c >= 1 && c <= 6) || (c >= 16 && c <= 25); });
  return controls > 2 && static_cast<std::size_t>(controls) > head.size() / 100;
}

std::string Peek(std::unique_ptr<ByteSource>& source) {
  std::string head = ReadUpTo(*source, kSniffBytes);
  source = PutBack(head, std::move(source));
  return head;
}

}  // namespace

std::unique_ptr<ByteSource> DecodeText(std::unique_ptr<ByteSource> bytes) {
  std::string head = Peek(bytes);
  if (std::string encoding = EncodingOf(head); encoding.starts_with("UTF-16")) {
    bytes = std::make_unique<Utf16Decoder>(std::move(bytes), std::move(encoding));
    head = Peek(bytes);
  }
  if (IsBinary(head)) return bytes;
  if (head.find('\n') == std::string::npos && head.find('\r') != std::string::npos) {
    bytes = std::make_unique<CarriageReturnDecoder>(std::move(bytes));
  }
  return std::make_unique<Utf8Cleaner>(std::move(bytes));
}

}  // namespace gputriage::io
