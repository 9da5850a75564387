#include "support/locations.h"

#include <cstdlib>
#include <filesystem>

namespace gputriage::test {

std::string ProgramPath() { return GPUTRIAGE_PROGRAM; }

std::string SourcePath(const std::string& relative) { return GPUTRIAGE_SOURCE_DIR "/" + relative; }

std::optional<std::string> ReferencePath(const std::string& relative) {
  const char* configured = std::getenv("GPUTRIAGE_REFERENCE_DIR");
  const std::string path = (configured != nullptr ? configured : SourcePath("../shared")) + "/" + relative;
  if (!std::filesystem::exists(path)) return std::nullopt;
  return path;
}

}  // namespace gputriage::test
