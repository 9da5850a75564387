#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace gputriage::io {

// Undoes base64 and then gzip. Nothing when the text is damaged, or would be longer than `most_bytes`.
std::optional<std::string> UnpackText(std::string_view base64, std::size_t most_bytes);

}  // namespace gputriage::io
