#include "live/actuation/locks.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "live/actuation/journal.h"

namespace gputriage::live {
namespace {

[[noreturn]] void FailToLock(const std::string& path) {
  const std::string reason = std::generic_category().message(errno);
  throw SystemError(fmt::format("Cannot use the lock {}: {}.", Printable(path), reason));
}

io::Descriptor Lock(const std::string& path, const std::string& what) {
  std::error_code reported_by_open;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_by_open);
  io::Descriptor file(open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  if (file.Get() >= 0 && flock(file.Get(), LOCK_EX | LOCK_NB) == 0) return file;
  if (errno != EWOULDBLOCK) FailToLock(path);
  throw ControllerIsRunning(fmt::format("Another controller is running and owns {}. Stop it first.", Printable(what)));
}

// Two devices that get the same name only exclude each other.
std::string FileName(const std::string& device) {
  constexpr std::size_t kLongest = 240;
  std::string name = device.substr(device.size() - std::min(device.size(), kLongest));
  std::ranges::replace_if(
      name, [](char c) { return c == '/' || c == ' '; }, '_');
  return name + ".lock";
}

}  // namespace

Locks::Locks(const std::string& state_dir, std::string lock_dir) : lock_dir_(std::move(lock_dir)) {
  if (state_dir.empty()) throw UsageError("Changing or restoring anything needs state_dir in the configuration.");
  held_[state_dir] = Lock(state_dir + "/lock", state_dir);
  state_dir_ = std::filesystem::canonical(state_dir).string();
}

void Locks::Take(const std::string& device) {
  const std::string path = lock_dir_ + "/" + FileName(device);
  if (held_.contains(path)) return;
  io::Descriptor file = Lock(path, device);
  // The file names its last owner's state folder. What that one left on the device must not pass for the original.
  std::string last_owner(PATH_MAX, '\0');
  const ssize_t size = pread(file.Get(), last_owner.data(), last_owner.size(), 0);
  if (size < 0) FailToLock(path);
  last_owner.resize(static_cast<std::size_t>(size));
  if (last_owner != state_dir_) {
    if (!last_owner.empty() && std::ranges::count(LoadJournal(last_owner), device, &JournalEntry::device) > 0) {
      throw SystemError(fmt::format(
          "Another controller left {} changed. Run control --restore with its configuration, whose state_dir is {}.",
          Printable(device), Printable(last_owner)));
    }
    if (ftruncate(file.Get(), 0) != 0 || !io::WriteAll(file.Get(), state_dir_)) FailToLock(path);
  }
  held_[path] = std::move(file);
}

}  // namespace gputriage::live
