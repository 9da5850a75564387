#pragma once

#include "io/table.h"

namespace gputriage::telemetry {

// The layout of a table that `tool` wrote. Fails where the file has no such header.
io::TableLayout RequireTable(io::Input& input, const io::HeaderTest& is_header, std::string_view tool);

}  // namespace gputriage::telemetry
