#include "io/byte_source.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <string_view>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/read_meter.h"
#include "io/source_layers.h"

namespace gputriage::io {
namespace {

class FileSource final : public ByteSource {
 public:
  explicit FileSource(std::string path)
      : path_(std::move(path)), descriptor_(::open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (descriptor_ < 0) Fail("opened");
  }
  ~FileSource() override { ::close(descriptor_); }
  FileSource(const FileSource&) = delete;
  FileSource& operator=(const FileSource&) = delete;

  std::size_t Read(char* buffer, std::size_t capacity) override {
    std::size_t size = 0;
    while (size < capacity) {
      const ssize_t count = ::read(descriptor_, buffer + size, capacity - size);
      if (count == 0) break;
      if (count < 0 && errno != EINTR) Fail("read");
      if (count > 0) size += static_cast<std::size_t>(count);
    }
    NoteRead(size);
    return size;
  }

 private:
  [[noreturn]] void Fail(std::string_view action) const {
    const std::string reason = std::generic_category().message(errno);
    throw InputError(fmt::format("{}: cannot be {}: {}.", Printable(path_), action, reason));
  }

  std::string path_;
  int descriptor_;
};

class PrefixedSource final : public ByteSource {
 public:
  PrefixedSource(std::string head, std::unique_ptr<ByteSource> rest) : head_(std::move(head)), rest_(std::move(rest)) {}

  std::size_t Read(char* buffer, std::size_t capacity) override {
    const std::size_t size = head_.copy(buffer, capacity, given_);
    given_ += size;
    return size == capacity ? size : size + rest_->Read(buffer + size, capacity - size);
  }
  bool EndedEarly() const override { return rest_->EndedEarly(); }

 private:
  std::string head_;
  std::size_t given_ = 0;
  std::unique_ptr<ByteSource> rest_;
};

bool IsZstd(std::string_view magic) {
  // pzstd starts with a skippable frame.
  const bool skippable = magic.size() == 4 && (magic[0] & 0xf0) == 0x50 && magic.substr(1) == "\x2a\x4d\x18";
  return skippable || magic == "\x28\xb5\x2f\xfd";
}

}  // namespace

std::unique_ptr<ByteSource> PutBack(std::string head, std::unique_ptr<ByteSource> rest) {
  return std::make_unique<PrefixedSource>(std::move(head), std::move(rest));
}

std::unique_ptr<ByteSource> OpenBytes(const std::string& path) {
  auto file = std::make_unique<FileSource>(path);
  const std::string magic = ReadUpTo(*file, 4);
  auto bytes = PutBack(magic, std::move(file));
  if (magic.starts_with("\x1f\x8b")) return Gunzip(std::move(bytes));
  if (IsZstd(magic)) return Unzstd(std::move(bytes));
  return bytes;
}

std::unique_ptr<ByteSource> OpenText(const std::string& path) { return DecodeText(OpenBytes(path)); }

std::string ReadUpTo(ByteSource& source, std::size_t most_bytes) {
  constexpr std::size_t kStepBytes = std::size_t{256} << 10;
  std::string bytes;
  while (bytes.size() < most_bytes) {
    const std::size_t size = bytes.size();
    const std::size_t wanted = std::min(kStepBytes, most_bytes - size);
    bytes.resize(size + wanted);
    bytes.resize(size + source.Read(bytes.data() + size, wanted));
    if (bytes.size() < size + wanted) break;
  }
  return bytes;
}

}  // namespace gputriage::io
