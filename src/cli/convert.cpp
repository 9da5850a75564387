#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "ingest/telemetry_loader.h"
#include "io/output_file.h"
#include "io/parquet.h"

namespace gputriage::cli {
namespace {

std::string_view ParquetType(std::string_view column) {
  if (column == "time") return "TIMESTAMPTZ";
  if (column == "host" || column == "uuid" || column == "pci" || column == "model" || column == "serial")
    return "VARCHAR";
  const bool whole =
      column == "gpu" || column == "round" || column == "tidy_version" || column.starts_with("throttle_reasons");
  return whole ? "BIGINT" : "DOUBLE";
}

std::uint64_t WriteParquet(const std::vector<ingest::InputFile>& files,
                           const std::function<void(std::string_view)>& write, Provenance& provenance) {
  io::TemporaryFile csv;
  std::string header;
  const auto keep = [&](std::string_view text) {
    if (header.empty()) header = text.substr(0, text.find('\n'));
    csv.Append(text);
  };
  const std::uint64_t rows = ingest::WriteTidyCsv(files, keep, provenance);
  std::vector<std::string> types;
  for (const std::string_view column : Split(header, ','))
    types.push_back(fmt::format("'{}': '{}'", column, ParquetType(column)));
  io::CsvToParquet(csv, "{" + Join(types, ", ") + "}", write);
  return rows;
}

int RunConvert(const Arguments& arguments) {
  const std::string path = arguments.Text("--out").value_or("-");
  Provenance provenance;
  const auto files = FindInputs(arguments, {ingest::InputKind::kTelemetry}, provenance);
  io::OutputFile file(path);
  if (path == "-") EndProgress();  // the rows may go to the same terminal
  const auto convert = ToLower(path).ends_with(".parquet") ? WriteParquet : ingest::WriteTidyCsv;
  const std::uint64_t rows = convert(
      files, [&](std::string_view text) { file.Write(text); }, provenance);
  file.Commit();
  PrintWarnings(provenance);
  for (const std::string& assumption : provenance.assumptions) PrintNote("assumed: " + assumption);
  if (path != "-") Print(fmt::format("Wrote {} to {}\n", Count(rows, "row"), Printable(path)));
  return 0;
}

}  // namespace

Command ConvertCommand() {
  return {"convert",
          "Writes any telemetry as one tidy CSV, with a row for each GPU and time.",
          "PATH...",
          {"gputriage convert logs/ --out tidy.csv", "gputriage convert dmon.txt --interval 1s > tidy.csv"},
          {{"Output",
            {{"--out", takes::OutputFile(Product::kTidyTable),
              "Where to write; Parquet if it ends in .parquet. Default: standard output."}}},
           TelemetryInputFlags()},
          RunConvert};
}

}  // namespace gputriage::cli
