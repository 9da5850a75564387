#include "io/temporary_file.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/text.h"
#include "io/descriptor.h"

namespace gputriage::io {
namespace {

std::string TemporaryFolder() {
  const char* folder = ::secure_getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

[[noreturn]] void Fail(std::string_view action, int error) {
  throw SystemError(
      fmt::format("Cannot {} a temporary file in {}: {}. Set TMPDIR to a writable folder with free space.", action,
                  Printable(TemporaryFolder()), std::generic_category().message(error)));
}

}  // namespace

TemporaryFile::TemporaryFile() {
  // Ctrl-C could come between making a name and removing it. NFS has no files without one.
  descriptor_ = ::open(TemporaryFolder().c_str(), O_RDWR | O_TMPFILE | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor_ >= 0) return;
  std::string name = TemporaryFolder() + "/gputriage-XXXXXX";
  descriptor_ = ::mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) Fail("create", errno);
  ::unlink(name.c_str());
}

TemporaryFile::~TemporaryFile() { ::close(descriptor_); }

void TemporaryFile::Append(std::string_view bytes) {
  if (!WriteAll(descriptor_, bytes)) Fail("write", errno);
  size_bytes_ += bytes.size();
}

void TemporaryFile::SetDate(std::int64_t epoch_s) const {
  const std::array<timespec, 2> times{{{epoch_s, 0}, {epoch_s, 0}}};
  if (::futimens(descriptor_, times.data()) != 0) Fail("date", errno);
}

void TemporaryFile::ReadAt(std::uint64_t offset, char* buffer, std::size_t size) const {
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = ::pread(descriptor_, buffer + done, size - done, static_cast<off_t>(offset + done));
    if (count == 0) Fail("read", ENODATA);
    if (count < 0 && errno != EINTR) Fail("read", errno);
    if (count > 0) done += static_cast<std::size_t>(count);
  }
}

// By process id, so that a child process can open it too.
std::string TemporaryFile::Path() const { return fmt::format("/proc/{}/fd/{}", ::getpid(), descriptor_); }

}  // namespace gputriage::io
