#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "io/input.h"

namespace gputriage::sources {

using TextVisitor = std::function<void(std::string_view text, std::uint64_t line)>;

// Cuts what a loop around curl leaves behind into JSON objects and the text between them, which may share a line
// with either neighbour. An object that breaks off is handed over as far as it goes.
void ScanJsonLog(io::Input& input, const TextVisitor& on_object, const TextVisitor& on_text);

}  // namespace gputriage::sources
