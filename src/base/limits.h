#pragma once

#include <cstddef>

namespace gputriage {

// Input beyond these limits is refused at once.
inline constexpr std::size_t kMaxLineBytes = std::size_t{16} << 20;
inline constexpr std::size_t kMaxNesting = 256;
inline constexpr std::size_t kMaxGpus = 1'000'000;

}  // namespace gputriage
