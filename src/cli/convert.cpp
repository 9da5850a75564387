#include <fmt/core.h>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "ingest/telemetry_loader.h"
#include "io/output_file.h"

namespace gputriage::cli {
namespace {

int RunConvert(const Arguments& arguments) {
  const std::string path = arguments.Text("--out").value_or("-");
  Provenance provenance;
  const auto files = FindInputs(arguments, {ingest::InputKind::kTelemetry}, provenance);
  io::OutputFile file(path);
  const std::uint64_t rows = ingest::WriteTidyCsv(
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
          {{"Output", {{"--out", "FILE", "Where to write. Default: standard output."}}}, TelemetryInputFlags()},
          RunConvert};
}

}  // namespace gputriage::cli
