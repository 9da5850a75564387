#pragma once

#include <cstddef>

namespace gputriage::io {

// Is told of every read from a file, on the thread that read, in bytes as they lie on disk.
using ReadWatcher = void (*)(std::size_t bytes);

void WatchReads(ReadWatcher watcher);  // null for none
void NoteRead(std::size_t bytes);

}  // namespace gputriage::io
