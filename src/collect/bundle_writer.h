#pragma once

#include <memory>
#include <string>

#include "io/temporary_file.h"

namespace gputriage::collect {

// A bundle that only its owner can read, and that takes the place of an earlier one at Commit. Not thread-safe.
class BundleWriter {
 public:
  virtual ~BundleWriter() = default;
  virtual void Add(const std::string& name, const io::TemporaryFile& content) = 0;
  virtual void Commit() = 0;
};

// An archive or a folder, by the name. Throws UsageError, now or at Commit, if anything but a bundle is there.
std::unique_ptr<BundleWriter> OpenBundle(const std::string& path);

}  // namespace gputriage::collect
