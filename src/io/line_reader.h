#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "io/input.h"

namespace gputriage::io {

// An opening quote whose partner is on another line and farther away than this is a stray one.
inline constexpr std::size_t kMaxMultilineCellBytes = std::size_t{64} << 10;

// Whole lines of a file. Reuse one block for many reads.
struct TextBlock {
  static constexpr std::size_t kPaddingBytes = 64;

  // Ends in a newline, except at the end of a file that has none. kPaddingBytes after it may be read.
  std::string_view text;
  std::vector<char> storage;
};

// Cuts a file into blocks of whole lines, for readers that work on several at once. Refuses an over-long line, and
// warns on the input when a compressed file ends early.
class BlockReader {
 public:
  static constexpr std::size_t kDefaultBlockBytes = std::size_t{256} << 10;

  // With `quoted_cells`, a block never ends inside a quoted cell that spans lines.
  explicit BlockReader(Input& input, bool quoted_cells = false, std::size_t block_bytes = kDefaultBlockBytes);

  // A progress bar may draw one line again for days. After this call, a block of such a line ends in a return.
  void CutAtReturnsToo() { cuts_at_returns_ = true; }
  bool Next(TextBlock& block);
  bool EndedEarly() const { return source_->EndedEarly(); }

 private:
  std::size_t FindCut(std::string_view text) const;
  void RefuseLongLine(std::string_view text) const;

  Input& input_;
  std::unique_ptr<ByteSource> source_;
  bool quoted_cells_;
  bool cuts_at_returns_ = false;
  std::size_t block_bytes_;
  std::string carried_;
};

class LineReader {
 public:
  explicit LineReader(Input& input) : blocks_(input) {}

  // The line comes without its LF or CRLF and lasts until the next call.
  bool Next(std::string_view& line);
  std::uint64_t LineNumber() const { return line_number_; }
  // True when the line just read is the last and has no newline, so that it may have been cut short.
  bool Unterminated() const { return unterminated_; }

 private:
  BlockReader blocks_;
  TextBlock block_;
  std::string_view rest_;
  std::uint64_t line_number_ = 0;
  bool unterminated_ = false;
};

}  // namespace gputriage::io
