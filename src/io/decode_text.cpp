#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>

#include "io/source_layers.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kSniffBytes = std::size_t{16} << 10;
constexpr std::size_t kChunkBytes = std::size_t{64} << 10;
constexpr char32_t kReplacement = 0xfffd;

// Windows-1252 differs from Latin-1 only from 0x80 to 0x9f.
constexpr std::u16string_view kWindows1252 = u"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
static_assert(kWindows1252.size() == 32);

void AppendUtf8(char32_t code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const unsigned following = 1U + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xff80U >> following) | (code >> (6 * following)));
  for (unsigned i = following; i-- > 0;) text += static_cast<char>(0x80 | ((code >> (6 * i)) & 0x3f));
}

// Of the valid multi-byte character that starts `text`, or 0.
std::size_t Utf8Length(std::string_view text) {
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(text[at]); };
  const std::size_t length = 2U + (byte(0) >= 0xe0 ? 1 : 0) + (byte(0) >= 0xf0 ? 1 : 0);
  if (byte(0) < 0xc2 || byte(0) > 0xf4 || text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
  }
  const bool overlong = (byte(0) == 0xe0 && byte(1) < 0xa0) || (byte(0) == 0xf0 && byte(1) < 0x90);
  const bool no_character = (byte(0) == 0xed && byte(1) > 0x9f) || (byte(0) == 0xf4 && byte(1) > 0x8f);
  return overlong || no_character ? 0 : length;
}

// Of the leading ASCII other than NUL. Every byte of every file passes here, so the inner loop is one to vectorise.
std::size_t PlainLength(std::string_view text) {
  constexpr std::size_t kStep = 256;
  std::size_t length = 0;
  for (; length + kStep <= text.size(); length += kStep) {
    std::uint8_t highest = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < kStep; ++i)
      highest = std::max(highest, static_cast<std::uint8_t>(text[length + i] - 1));
    if (highest >= 0x7f) break;
  }
  while (length < text.size() && static_cast<signed char>(text[length]) > 0) ++length;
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

enum class ByteOrder { kLittle, kBig };

class Utf16Decoder final : public Transcoder {
 public:
  Utf16Decoder(std::unique_ptr<ByteSource> inner, ByteOrder order)
      : Transcoder(std::move(inner)), high_byte_(order == ByteOrder::kBig ? 0 : 1) {}

 private:
  std::size_t Convert(std::string_view bytes, bool is_last, std::string& text) override {
    const auto unit = [&](std::size_t at) -> char32_t {
      return static_cast<unsigned char>(bytes[at + high_byte_]) * 256U +
             static_cast<unsigned char>(bytes[at + 1 - high_byte_]);
    };
    std::size_t at = 0;
    for (; at + (is_last ? 2 : 4) <= bytes.size(); at += 2) {
      char32_t code = unit(at);
      if ((code & 0xfc00) == 0xd800 && at + 4 <= bytes.size() && (unit(at + 2) & 0xfc00) == 0xdc00) {
        at += 2;
        code = 0x10000 + ((code & 0x3ff) << 10) + (unit(at) & 0x3ff);
      } else if ((code & 0xf800) == 0xd800) {
        code = kReplacement;
      }
      AppendUtf8(code, text);
    }
    return at;
  }

  std::size_t high_byte_;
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
      if (rest.empty() || (!is_last && rest.size() < 4)) return bytes.size() - rest.size();
      rest.remove_prefix(rest[0] == '\0' ? DropNulRun(rest, text) : CopyCharacter(rest, text));
    }
  }

  // The mark keeps a number that the crash cut short from passing for a whole one.
  std::size_t DropNulRun(std::string_view rest, std::string& text) {
    if (!at_line_start_) text += "\uFFFD\n";
    at_line_start_ = true;
    return std::min(rest.find_first_not_of('\0'), rest.size());
  }

  std::size_t CopyCharacter(std::string_view rest, std::string& text) {
    if (rest.starts_with("\uFEFF")) return 3;  // also in the middle, where files were joined
    at_line_start_ = false;
    const std::size_t length = Utf8Length(rest);
    const auto byte = static_cast<unsigned char>(rest[0]);
    text += rest.substr(0, length);
    if (length == 0) AppendUtf8(byte < 0xa0 ? kWindows1252[byte - 0x80U] : byte, text);
    return std::max<std::size_t>(length, 1);
  }

  bool at_line_start_ = true;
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

// Without a byte-order mark, UTF-16 shows in the zero half of its ASCII characters.
std::optional<ByteOrder> DetectUtf16(std::string_view head) {
  if (head.starts_with("\xff\xfe")) return ByteOrder::kLittle;
  if (head.starts_with("\xfe\xff")) return ByteOrder::kBig;
  const auto is_text = [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; };
  std::size_t little = 0;
  std::size_t big = 0;
  head = head.substr(0, 512);
  for (std::size_t at = 0; at + 1 < head.size(); at += 2) {
    if (is_text(head[at]) && head[at + 1] == '\0') ++little;
    if (head[at] == '\0' && is_text(head[at + 1])) ++big;
  }
  if (std::max(little, big) <= head.size() / 4) return std::nullopt;
  return little > big ? ByteOrder::kLittle : ByteOrder::kBig;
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
  if (const auto order = DetectUtf16(head)) {
    bytes = std::make_unique<Utf16Decoder>(std::move(bytes), *order);
    head = Peek(bytes);
  }
  if (IsBinary(head)) return bytes;
  if (head.find('\n') == std::string::npos && head.find('\r') != std::string::npos) {
    bytes = std::make_unique<CarriageReturnDecoder>(std::move(bytes));
  }
  return std::make_unique<Utf8Cleaner>(std::move(bytes));
}

}  // namespace gputriage::io
