#pragma once

#include <optional>
#include <string>

namespace gputriage::test {

std::string ProgramPath();
std::string SourcePath(const std::string& relative);

// A file or folder of the public reference data, or nothing when that data is absent.
std::optional<std::string> ReferencePath(const std::string& relative);

}  // namespace gputriage::test

// Declares `name` as the path of a reference file, or skips the test.
#define REFERENCE_OR_SKIP(name, relative)                                 \
  const auto name##_found = ::gputriage::test::ReferencePath(relative);   \
  if (!name##_found) GTEST_SKIP() << "no reference data: " << (relative); \
  const std::string& name = *name##_found  // NOLINT(bugprone-macro-parentheses): a declaration
