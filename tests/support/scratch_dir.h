#pragma once

#include <string>
#include <string_view>

namespace gputriage::test {

// A temporary folder that is removed with its contents.
class ScratchDir {
 public:
  ScratchDir();
  ~ScratchDir();
  ScratchDir(const ScratchDir&) = delete;
  ScratchDir& operator=(const ScratchDir&) = delete;

  std::string Path(const std::string& relative = "") const;
  // Creates the folders on the way, and returns the file's path.
  std::string Write(const std::string& relative, std::string_view content) const;

 private:
  std::string root_;
};

std::string ReadFile(const std::string& path);

}  // namespace gputriage::test
