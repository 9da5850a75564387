#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "io/input.h"
#include "io/temporary_file.h"

// Debian has no Parquet library, so Parquet goes through the duckdb program.

namespace gputriage::io {

inline bool IsParquet(std::string_view head) { return head.starts_with("PAR1"); }

// The table as CSV with a header. Fails, saying what to install, when duckdb is not on the PATH.
std::shared_ptr<TemporaryFile> ParquetToCsv(const Input& input);

// Hands over a CSV table as Parquet. `types` is a DuckDB struct of every column's name and type, in their order.
// Throws SystemError, saying what to install when duckdb is not on the PATH.
void CsvToParquet(const TemporaryFile& csv, std::string_view types, const std::function<void(std::string_view)>& write);

}  // namespace gputriage::io
