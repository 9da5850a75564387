#pragma once

#include <memory>
#include <string_view>

#include "io/temporary_file.h"

namespace gputriage::collect {

// What goes into the bundle of a tool's output: no commands, comments, environments or annotations. Null when that
// holds no record. Throws InputError for output that is not understood.
std::unique_ptr<io::TemporaryFile> Sift(std::string_view part, const io::TemporaryFile& output);

}  // namespace gputriage::collect
