#pragma once

#include <string>
#include <string_view>

namespace gputriage::io {

// A file that appears whole at Commit, or not at all. "-", a pipe or a device is written directly. Buffered.
// Failures throw SystemError; a folder that does not exist throws UsageError.
class OutputFile {
 public:
  explicit OutputFile(std::string path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  void Write(std::string_view bytes);
  void Commit();

 private:
  void OpenBeside();
  void Flush();
  [[noreturn]] void Fail() const;

  std::string path_;
  std::string target_;     // the file that Commit replaces; empty when writing directly
  std::string temporary_;  // empty while the content has no name
  int descriptor_ = -1;
  std::string buffer_;
};

void WriteWholeFile(const std::string& path, std::string_view bytes);

// Whether writing there would lose bytes: not so for a new or empty file, a device or an open descriptor.
bool WouldReplaceContent(const std::string& path);

}  // namespace gputriage::io
