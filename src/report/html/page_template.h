#pragma once

#include <string_view>

namespace gputriage::report::html {

// page/page.html with its styles and scripts in place. Defined by page/embed.cmake.
std::string_view PageTemplate();

}  // namespace gputriage::report::html
