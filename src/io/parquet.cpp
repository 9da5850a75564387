#include "io/parquet.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"
#include "io/subprocess.h"

namespace gputriage::io {

std::shared_ptr<TemporaryFile> ParquetToCsv(const Input& input) {
  auto csv = std::make_shared<TemporaryFile>();
  // The file goes in as standard input, so that its name is never read as SQL or as a pattern.
  constexpr const char* kQuery =
      "SET autoinstall_known_extensions = false; SET enable_progress_bar = false;"
      "COPY (SELECT * FROM read_parquet('/proc/self/fd/0')) TO '/dev/stdout' (FORMAT csv, HEADER)";
  const ProcessResult result = RunProcess(
      {.arguments = {"duckdb", "-init", "/dev/null", "-batch", "-bail", "-c", kQuery}, .input_path = input.Path()},
      [&](std::string_view bytes) { csv->Append(bytes); });
  if (!result.started) {
    input.Fail(0, "reading Parquet needs the duckdb program", "",
               "Put it on the PATH (conda-forge calls it duckdb-cli), or export the table as CSV.");
  }
  if (!result.Succeeded()) {
    const std::size_t error = result.errors.find("Error");
    input.Fail(0, "duckdb cannot read it as Parquet",
               Trim(result.errors.substr(error == std::string::npos ? 0 : error)), "Check that the file is whole.");
  }
  return csv;
}

void CsvToParquet(const TemporaryFile& csv, std::string_view types,
                  const std::function<void(std::string_view)>& write) {
  const std::string query = fmt::format(
      "SET autoinstall_known_extensions = false; SET enable_progress_bar = false;"
      "COPY (FROM read_csv('/proc/self/fd/0', auto_detect = false, header = true, quote = '\"', escape = '\"', "
      "columns = {})) TO '/dev/stdout' (FORMAT parquet, COMPRESSION zstd)",
      types);
  const ProcessResult result = RunProcess(
      {.arguments = {"duckdb", "-init", "/dev/null", "-batch", "-bail", "-c", query}, .input_path = csv.Path()}, write);
  if (!result.started) {
    throw SystemError(
        "writing Parquet needs the duckdb program. Put it on the PATH (conda-forge calls it duckdb-cli), or write "
        "CSV.");
  }
  if (!result.Succeeded()) throw SystemError(fmt::format("duckdb could not write Parquet: {}", Trim(result.errors)));
}

}  // namespace gputriage::io
