#pragma once

#include <cstddef>
#include <string_view>

namespace gputriage::sources::kernel {

inline constexpr std::size_t kStrideBytes = 256;

// The start of the first stride from `from` on that may hold a line that matters. The last, partial stride always may.
std::size_t FindNeedleStride(std::string_view text, std::size_t from);
// The same, as a processor without AVX2 does it.
std::size_t FindNeedleStridePortably(std::string_view text, std::size_t from);

std::size_t CountNewlines(std::string_view text);

}  // namespace gputriage::sources::kernel
