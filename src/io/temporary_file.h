#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gputriage::io {

// Scratch space under $TMPDIR that has no name there, so that nothing is left behind however the process ends.
// Failures throw SystemError.
class TemporaryFile {
 public:
  TemporaryFile();
  ~TemporaryFile();
  TemporaryFile(const TemporaryFile&) = delete;
  TemporaryFile& operator=(const TemporaryFile&) = delete;

  void Append(std::string_view bytes);
  // As the time at which it was last written.
  void SetDate(std::int64_t epoch_s) const;
  void ReadAt(std::uint64_t offset, char* buffer, std::size_t size) const;
  std::uint64_t SizeBytes() const { return size_bytes_; }
  // Opens the file again for as long as this object lives.
  std::string Path() const;

 private:
  int descriptor_ = -1;
  std::uint64_t size_bytes_ = 0;
};

}  // namespace gputriage::io
