#include "io/line_reader.h"

#include <algorithm>
#include <cstring>

#include "base/limits.h"
#include "io/read_alignment.h"

#include "io/cut_compression.h"

namespace gputriage::io {
namespace {

constexpr std::size_t kNone = std::string_view::npos;
constexpr std::string_view kCellEdges = ",;\t|\n";

// string_view::rfind goes byte by byte.
std::size_t FindLast(std::string_view text, char wanted) {
  const void* found = text.empty() ? nullptr : ::memrchr(text.data(), wanted, text.size());
  return found == nullptr ? kNone : static_cast<std::size_t>(static_cast<const char*>(found) - text.data());
}

std::size_t LastLineEnd(std::string_view text) {
  const std::size_t newline = FindLast(text, '\n');
  return newline == kNone ? 0 : newline + 1;
}

// Inside a cell quotes come in pairs, so only the last run of odd length can have opened a cell that is still open.
std::size_t FindOpenQuote(std::string_view before) {
  const std::size_t reach = before.size() - std::min(before.size(), kMaxMultilineCellBytes + 1);
  for (std::size_t end = before.size(); end > reach;) {
    const std::size_t last = FindLast(before.substr(reach, end - reach), '"');
    if (last == kNone) break;
    end = before.find_last_not_of('"', reach + last) + 1;
    if ((reach + last - end) % 2 != 0) continue;
    const std::size_t edge = before.substr(0, end).find_last_not_of(" \r");
    return edge == kNone || kCellEdges.find(before[edge]) != kNone ? end : kNone;
  }
  return kNone;
}

// False only when the text shows that an open quote has no partner.
bool MayCloseQuote(std::string_view after) {
  for (std::size_t start = after.find('"'); start != kNone;) {
    const std::size_t end = after.find_first_not_of('"', start);
    if (end == kNone) break;
    if ((end - start) % 2 != 0) {
      const std::size_t edge = after.find_first_not_of(" \r", end);
      return edge == kNone || kCellEdges.find(after[edge]) != kNone;
    }
    start = after.find('"', end);
  }
  return true;
}

// Counting the lines of every block would slow every file for the sake of this one message.
std::uint64_t FirstLongLineNumber(const Input& input) {
  const auto source = input.OpenText();
  std::uint64_t line = 1;
  std::size_t length = 0;
  for (std::string chunk; !(chunk = ReadUpTo(*source, BlockReader::kDefaultBlockBytes)).empty();) {
    for (const char byte : chunk) {
      length = byte == '\n' ? 0 : length + 1;
      if (length == 0) ++line;
      if (length > kMaxLineBytes) return line;
    }
  }
  return 0;
}

}  // namespace

BlockReader::BlockReader(Input& input, bool quoted_cells, std::size_t block_bytes)
    : input_(input),
      source_(input.OpenText()),
      quoted_cells_(quoted_cells),
      block_bytes_(std::clamp<std::size_t>(block_bytes, 1, kMaxLineBytes)) {}

bool BlockReader::Next(TextBlock& block) {
  std::size_t size = carried_.size();
  std::size_t cut = 0;
  std::size_t start = 0;
  for (bool first = true; cut == 0; first = false) {
    const std::size_t wanted = std::min(std::max(block_bytes_, size), kMaxLineBytes);
    const std::size_t needed = kReadAlignmentBytes + size + wanted + TextBlock::kPaddingBytes;
    // The slack saves growing again for each slightly longer carried line.
    if (block.storage.size() < needed) block.storage.resize(needed + block_bytes_ / 16);
    if (first) {
      // Whole blocks have been read so far, so the file is at a round offset.
      start = ReadAlignmentShift(block.storage.data() + size, 0);
      std::ranges::copy(carried_, block.storage.data() + start);
    }
    const std::size_t count = source_->Read(block.storage.data() + start + size, wanted);
    size += count;
    const std::string_view text(block.storage.data() + start, size);
    RefuseLongLine(text);
    if (count < wanted) {
      if (EndedEarly()) NoteCutCompression(input_);
      cut = size;
      break;
    }
    cut = FindCut(text);
  }
  block.text = {block.storage.data() + start, cut};
  carried_.assign(block.storage.data() + start + cut, size - cut);
  return cut > 0;
}

// The delimiter is not known here, so any of them counts. Erring that way only moves the cut to an earlier line.
std::size_t BlockReader::FindCut(std::string_view text) const {
  const std::size_t last_line_end = LastLineEnd(text);
  if (cuts_at_returns_ && last_line_end == 0) return FindLast(text, '\r') + 1;
  if (!quoted_cells_) return last_line_end;
  for (std::size_t cut = last_line_end; cut > 0;) {
    const std::size_t quote = FindOpenQuote(text.substr(0, cut));
    if (quote == kNone || !MayCloseQuote(text.substr(cut))) return cut;
    cut = LastLineEnd(text.substr(0, quote));
  }
  return text.size() > kMaxLineBytes ? last_line_end : 0;
}

void BlockReader::RefuseLongLine(std::string_view text) const {
  while (text.size() > kMaxLineBytes) {
    const std::size_t line_end = LastLineEnd(text.substr(0, kMaxLineBytes + 1));
    if (line_end == 0) {
      input_.Fail(FirstLongLineNumber(input_), "a line is longer than 16 MiB", text,
                  "Check that this is a text file with one record on each line.");
    }
    text.remove_prefix(line_end);
  }
}

bool LineReader::Next(std::string_view& line) {
  if (rest_.empty()) {
    if (!blocks_.Next(block_)) return false;
    rest_ = block_.text;
  }
  const std::size_t newline = rest_.find('\n');
  unterminated_ = newline == kNone;
  line = rest_.substr(0, newline);
  rest_.remove_prefix(unterminated_ ? rest_.size() : newline + 1);
  while (line.ends_with('\r')) line.remove_suffix(1);
  ++line_number_;
  return true;
}

}  // namespace gputriage::io
