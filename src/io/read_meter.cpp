#include "io/read_meter.h"

#include <atomic>

namespace gputriage::io {
namespace {

std::atomic<ReadWatcher>& Watcher() {
  static std::atomic<ReadWatcher> watcher = nullptr;
  return watcher;
}

}  // namespace

void WatchReads(ReadWatcher watcher) { Watcher() = watcher; }

void NoteRead(std::size_t bytes) {
  if (const ReadWatcher watcher = Watcher()) watcher(bytes);
}

}  // namespace gputriage::io
