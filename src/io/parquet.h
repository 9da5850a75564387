#pragma once

#include <memory>
#include <string_view>

#include "io/input.h"
#include "io/temporary_file.h"

// Debian has no Parquet library, so Parquet goes through the duckdb program.

namespace gputriage::io {

inline bool IsParquet(std::string_view head) { return head.starts_with("PAR1"); }

// The table as CSV with a header. Fails, saying what to install, when duckdb is not on the PATH.
std::shared_ptr<TemporaryFile> ParquetToCsv(const Input& input);

}  // namespace gputriage::io
