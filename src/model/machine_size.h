#pragma once

#include <cstddef>

namespace gputriage {

// A host with more GPUs is a fleet whose log names no hosts. Its GPUs share no air, and comparing each with all the
// others would take hours.
inline constexpr std::size_t kMostGpusInMachine = 128;

}  // namespace gputriage
