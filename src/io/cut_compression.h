#pragma once

#include <string>
#include <string_view>

#include "io/input.h"

namespace gputriage::io {

// Reading may run beside parsing, which owns the record, so the loss is kept as this warning until the file is done.
inline constexpr std::string_view kCutCompressionWarning =
    "The compressed data is cut short or damaged; only what came before that was read.";

// For a stream that EndedEarly.
inline void NoteCutCompression(Input& input) {
  if (input.Options().strict)
    input.Fail(0, "the compressed data is cut short or damaged", "", "Copy the file again, or leave out --strict.");
  input.Warn(std::string(kCutCompressionWarning));
}

}  // namespace gputriage::io
