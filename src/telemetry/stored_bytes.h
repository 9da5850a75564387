#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/temporary_file.h"

namespace gputriage::telemetry {

// Bytes that are kept in memory until the process holds too many, and in a temporary file from then on. Copies share
// them.
class StoredBytes {
 public:
  StoredBytes() = default;
  explicit StoredBytes(std::string_view bytes);

  void ReadInto(std::string& bytes) const;

 private:
  std::shared_ptr<const std::string> in_memory_;
  std::shared_ptr<io::TemporaryFile> file_;
  std::uint64_t offset_ = 0;
  std::size_t size_ = 0;
};

}  // namespace gputriage::telemetry
