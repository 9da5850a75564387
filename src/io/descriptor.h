#pragma once

#include <unistd.h>

#include <cerrno>
#include <string_view>

namespace gputriage::io {

// False, with errno set, when not everything could be written.
inline bool WriteAll(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) return false;
    if (count > 0) bytes.remove_prefix(static_cast<std::size_t>(count));
  }
  return true;
}

}  // namespace gputriage::io
