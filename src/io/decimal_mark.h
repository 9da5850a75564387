#pragma once

#include <string_view>

#include "io/table.h"

namespace gputriage::io {

// Sets the layout's decimal mark and number warning from a sample of its data rows. Part of DetectTable.
void DetectDecimalMark(std::string_view data_rows, TableLayout& layout);

}  // namespace gputriage::io
