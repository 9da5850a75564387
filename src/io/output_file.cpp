#include "io/output_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <random>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "io/descriptor.h"
#include "io/unfinished_files.h"

namespace gputriage::io {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kBufferBytes = std::size_t{256} << 10;
constexpr mode_t kNewFileMode = 0666;

// These lead to a regular file when the shell has redirected them, and that file must not be replaced.
bool NamesOpenDescriptor(std::string_view path) {
  return path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/") ||
         path.starts_with("/proc/self/fd/");
}

std::string TemporaryNameBeside(const std::string& target) {
  std::random_device random;
  std::string name = fs::path(target).replace_filename(fmt::format(".gputriage-{:08x}{:08x}.tmp", random(), random()));
  RemoveIfKilled(name);
  return name;
}

}  // namespace

OutputFile::OutputFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) throw UsageError("The name of the file to write is empty.");
  std::error_code ignored;
  const fs::file_status status = fs::status(path_, ignored);
  if (path_ == "-") {
    descriptor_ = ::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  } else if (fs::is_directory(status)) {
    throw UsageError(fmt::format("Cannot write {}: it is a folder. Give the name of a file.", Printable(path_)));
  } else if (NamesOpenDescriptor(path_) || fs::is_other(status)) {
    descriptor_ = ::open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  } else {
    OpenBeside();
  }
  if (descriptor_ < 0) Fail();
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (temporary_.empty()) return;
  ::unlink(temporary_.c_str());
  KeepIfKilled(temporary_);
}

// A file without a name leaves nothing behind if the process is killed. NFS has no such files.
void OutputFile::OpenBeside() {
  std::error_code error;
  const fs::path resolved = fs::canonical(path_, error);  // a link keeps pointing at the file
  target_ = error ? path_ : resolved.string();
  const fs::path folder = fs::path(target_).has_parent_path() ? fs::path(target_).parent_path() : ".";
  if (!fs::is_directory(folder, error) && error != std::errc::permission_denied) {
    throw UsageError(
        fmt::format("Cannot write {}: the folder {} does not exist.", Printable(path_), Printable(folder.string())));
  }
  if (::access("/proc/self/fd", X_OK) == 0)
    descriptor_ = ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, kNewFileMode);
  if (descriptor_ >= 0) return;
  temporary_ = TemporaryNameBeside(target_);
  descriptor_ = ::open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, kNewFileMode);
}

void OutputFile::Write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > kBufferBytes) Flush();
  if (bytes.size() <= kBufferBytes) {
    buffer_ += bytes;
  } else if (!WriteAll(descriptor_, bytes)) {
    Fail();
  }
}

void OutputFile::Commit() {
  Flush();
  if (target_.empty()) return;
  if (struct stat old{}; ::stat(target_.c_str(), &old) == 0) {
    ::fchmod(descriptor_, old.st_mode & 0777);  // some file systems keep no modes
    // A power cut must not trade the old content for an empty file.
    if (::fdatasync(descriptor_) != 0 && errno != EINVAL) Fail();
  }
  if (temporary_.empty()) {
    temporary_ = TemporaryNameBeside(target_);
    const std::string nameless = fmt::format("/proc/self/fd/{}", descriptor_);
    if (::linkat(AT_FDCWD, nameless.c_str(), AT_FDCWD, temporary_.c_str(), AT_SYMLINK_FOLLOW) != 0) Fail();
  }
  if (::close(std::exchange(descriptor_, -1)) != 0 || std::rename(temporary_.c_str(), target_.c_str()) != 0) Fail();
  KeepIfKilled(std::exchange(temporary_, {}));
  target_.clear();
}

void OutputFile::Flush() {
  if (!WriteAll(descriptor_, buffer_)) Fail();
  buffer_.clear();
}

void OutputFile::Fail() const {
  const std::string reason = std::generic_category().message(errno);
  throw SystemError(
      fmt::format("Cannot write {}: {}.", path_ == "-" ? "to standard output" : Printable(path_), reason));
}

bool WouldReplaceContent(const std::string& path) {
  std::error_code absent;
  return path != "-" && !NamesOpenDescriptor(path) && fs::is_regular_file(path, absent) && !fs::is_empty(path, absent);
}

void WriteWholeFile(const std::string& path, std::string_view bytes) {
  OutputFile file(path);
  file.Write(bytes);
  file.Commit();
}

}  // namespace gputriage::io
