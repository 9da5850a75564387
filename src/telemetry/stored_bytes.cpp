#include "telemetry/stored_bytes.h"

#include <atomic>
#include <mutex>

namespace gputriage::telemetry {
namespace {

constexpr std::size_t kMemoryBudgetBytes = std::size_t{48} << 20;
// A file goes when its last bytes do, so that a process which runs for weeks does not fill the disk.
constexpr std::uint64_t kLargestFileBytes = std::uint64_t{1} << 30;

std::atomic<std::size_t> bytes_in_memory = 0;

}  // namespace

StoredBytes::StoredBytes(std::string_view bytes) : size_(bytes.size()) {
  if (bytes_in_memory + size_ <= kMemoryBudgetBytes) {
    bytes_in_memory += size_;
    in_memory_.reset(new std::string(bytes), [](const std::string* kept) {
      bytes_in_memory -= kept->size();
      delete kept;
    });
    return;
  }
  static std::mutex mutex;
  static std::weak_ptr<io::TemporaryFile> open_file;
  const std::lock_guard lock(mutex);
  file_ = open_file.lock();
  if (!file_ || file_->SizeBytes() > kLargestFileBytes) open_file = file_ = std::make_shared<io::TemporaryFile>();
  offset_ = file_->SizeBytes();
  file_->Append(bytes);
}

void StoredBytes::ReadInto(std::string& bytes) const {
  bytes.resize(size_);
  if (in_memory_) in_memory_->copy(bytes.data(), size_);
  if (file_) file_->ReadAt(offset_, bytes.data(), size_);
}

}  // namespace gputriage::telemetry
