#pragma once

#include <string>
#include <string_view>

namespace gputriage {

// Appends one text cell, quoted as RFC 4180 asks. Text that a spreadsheet would run as a formula gets a leading
// apostrophe.
void AppendCsvText(std::string_view text, std::string& out);

}  // namespace gputriage
