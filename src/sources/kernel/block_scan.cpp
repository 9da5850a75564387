#include "sources/kernel/block_scan.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "base/limits.h"
#include "base/parallel.h"
#include "io/descriptor.h"
#include "io/line_reader.h"
#include "io/read_alignment.h"
#include "io/read_meter.h"
#include "sources/kernel/needles.h"

namespace gputriage::sources::kernel {
namespace {

constexpr std::size_t kBlockBytes = io::BlockReader::kDefaultBlockBytes;
constexpr std::size_t kWholeFileBytes = std::size_t{16} << 20;  // up to here, every line is looked at
constexpr std::size_t kSamplesPerFile = std::size_t{1} << 15;
constexpr std::size_t kMostSampleGapBytes = 16384;
constexpr std::size_t kStreamSampleGapBytes = 1024;  // decompression leaves time for more

// A crash leaves a run of NUL, after which the log goes on.
constexpr bool EndsLine(char byte) { return byte == '\n' || byte == '\0'; }

std::size_t AfterLineEnd(std::string_view text) {
  return static_cast<std::size_t>(std::ranges::find_if(text, EndsLine) - text.begin()) + 1;
}

// A file that needs no decoding, so that each thread can read its own part.
class PlainFile {
 public:
  explicit PlainFile(const io::Input& input)
      : input_(input), file_(::open(input.Path().c_str(), O_RDONLY | O_CLOEXEC)) {
    struct stat status {};
    if (::fstat(file_.Get(), &status) != 0 || !S_ISREG(status.st_mode)) return;
    if (std::cmp_less_equal(status.st_size, kWholeFileBytes)) return;
    // Compression, UTF-16 and lone carriage returns all change the first line.
    std::string head = input.Head();
    head.resize(std::min(head.size(), AfterLineEnd(head)));
    std::string raw(head.size(), '\0');
    if (!head.empty() && Read(raw.data(), raw.size(), 0) == raw.size() && raw == head) {
      size_ = static_cast<std::size_t>(status.st_size);
    }
  }

  // 0 when the file is small or not plain.
  std::size_t Size() const { return size_; }

  // The lines that start in the block at `offset`.
  void ReadLines(std::size_t offset, io::TextBlock& block) const {
    const std::size_t start = offset == 0 ? 0 : offset - 1;
    const std::size_t owned = offset + kBlockBytes - 1 - start;
    for (std::size_t extra = 1024;; extra *= 4) {
      const std::size_t wanted = std::min(owned + std::min(extra, kMaxLineBytes + 1), size_ - start);
      block.storage.resize(std::max(block.storage.size(), io::kReadAlignmentBytes + wanted));
      char* const buffer = block.storage.data() + io::ReadAlignmentShift(block.storage.data(), start);
      const std::string_view text(buffer, Read(buffer, wanted, start));
      const std::size_t first = offset == 0 ? 0 : AfterLineEnd(text);
      block.text = {};
      if (first > std::min(owned, text.size())) return;
      const std::size_t end = text.size() > owned ? owned + AfterLineEnd(text.substr(owned)) : text.size() + 1;
      block.text = text.substr(first, end - first);
      if (end <= text.size() || text.size() < wanted || start + wanted == size_) return;
      if (extra > kMaxLineBytes) {
        input_.Fail(0, "a line is longer than 16 MiB", text.substr(owned),
                    "Check that this is a text file with one record on each line.");
      }
    }
  }

 private:
  std::size_t Read(char* buffer, std::size_t wanted, std::size_t offset) const {
    std::size_t size = 0;
    while (size < wanted) {
      const ssize_t count = ::pread(file_.Get(), buffer + size, wanted - size, static_cast<off_t>(offset + size));
      if (count == 0) break;
      if (count < 0 && errno != EINTR) input_.Fail(0, "cannot be read", "", "Check the disk, and copy the file again.");
      if (count > 0) size += static_cast<std::size_t>(count);
    }
    io::NoteRead(size);
    return size;
  }

  const io::Input& input_;
  io::Descriptor file_;
  std::size_t size_ = 0;
};

struct Slot {
  io::TextBlock block;
  EntryParser parser;
  ScannedBlock scanned;
  std::size_t offset = 0;
  std::size_t sample_gap_bytes = 0;  // 0: every line
};

std::size_t LineStart(std::string_view text, std::size_t at) {
  const void* newline = ::memrchr(text.data(), '\n', at);
  return newline == nullptr ? 0 : static_cast<std::size_t>(static_cast<const char*>(newline) - text.data()) + 1;
}

// Parses the lines that reach into [from, to), and returns where the next one starts.
std::size_t ParseLines(std::size_t from, std::size_t to, Slot& slot) {
  const std::string_view text = slot.block.text;
  std::size_t start = LineStart(text, from);
  while (start < std::min(to, text.size())) {
    std::string_view line = text.substr(start, text.find('\n', start) - start);
    start += line.size() + 1;
    while (!line.empty()) {
      const std::string_view piece = line.substr(0, line.find('\0'));
      if (!piece.empty()) slot.scanned.entries.push_back(slot.parser.Parse(piece));
      line.remove_prefix(std::min(line.find_first_not_of('\0', piece.size()), line.size()));
    }
  }
  return start;
}

void Scan(Slot& slot) {
  const std::string_view text = slot.block.text;
  slot.parser.Forget();
  slot.scanned.entries.clear();
  slot.scanned.text = text;
  slot.scanned.lines = CountNewlines(text);
  slot.scanned.sampled = slot.sample_gap_bytes > 0;
  if (text.empty()) return;
  if (!EndsLine(text.back())) ++slot.scanned.lines;
  if (!slot.scanned.sampled) {
    ParseLines(0, text.size(), slot);
    return;
  }
  std::size_t needle = FindNeedleStride(text, 0);
  std::size_t sample = 0;
  // Uneven steps, lest hosts that write in turn be met in step.
  for (std::uint64_t jitter = slot.offset, next = 0; next < text.size();) {
    if (sample < needle) {
      next = ParseLines(std::max<std::size_t>(sample, next), sample + 1, slot);
    } else {
      next = ParseLines(std::max<std::size_t>(needle, next), needle + kStrideBytes, slot);
    }
    if (needle < next && next < text.size()) needle = FindNeedleStride(text, next);
    jitter = jitter * 6364136223846793005U + 1442695040888963407U;
    if (sample < next) sample = next + (jitter >> 33) % (2 * slot.sample_gap_bytes);
  }
}

std::size_t SampleGapBytes(std::size_t offset, std::size_t plain_size) {
  if (plain_size == 0) return offset < kWholeFileBytes ? 0 : kStreamSampleGapBytes;
  const bool at_an_end = offset == 0 || offset + 2 * kBlockBytes >= plain_size;
  return at_an_end ? 0 : std::min(plain_size / kSamplesPerFile, kMostSampleGapBytes);
}

}  // namespace

void ScanBlocks(io::Input& input, const std::function<void(const ScannedBlock&)>& visit) {
  const PlainFile plain(input);
  std::optional<io::BlockReader> stream;
  if (plain.Size() == 0) stream.emplace(input);
  // More blocks in flight would push each other out of the cache.
  std::vector<Slot> slots(std::min<std::size_t>(ThreadCount() + 1, 32));
  io::TextBlock previous;
  std::size_t offset = 0;
  const auto fill = [&](std::size_t number) {
    Slot& slot = slots[number];
    slot.offset = std::exchange(offset, offset + kBlockBytes);
    slot.sample_gap_bytes = SampleGapBytes(slot.offset, plain.Size());
    return stream ? stream->Next(slot.block) : slot.offset < plain.Size();
  };
  const auto work = [&](std::size_t number) {
    if (!stream) plain.ReadLines(slots[number].offset, slots[number].block);
    Scan(slots[number]);
  };
  const auto drain = [&](std::size_t number) {
    slots[number].scanned.previous_text = previous.text;
    visit(slots[number].scanned);
    std::swap(previous, slots[number].block);
  };
  OrderedPipeline(slots.size(), fill, work, drain);
}

}  // namespace gputriage::sources::kernel
