#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "ingest/telemetry_loader.h"
#include "views/summary_view.h"

namespace gputriage::cli {
namespace {

int RunSummary(const Arguments& arguments) {
  const Output output(arguments);
  Provenance provenance;
  const auto files = FindInputs(arguments, {ingest::InputKind::kTelemetry}, provenance);
  report::View view = views::SummaryView(ingest::LoadRuns(arguments.operands, files, provenance), output.WantsPage());
  view.provenance.Prepend(provenance);
  return output.Present(view);
}

}  // namespace

Command SummaryCommand() {
  return {"summary",
          "What the GPUs drew and how hot they ran, by run, host and GPU. Each path is a run.",
          "PATH...",
          {"gputriage summary smi.csv", "gputriage summary before/ after/ --csv"},
          {OutputFlags(false), TelemetryInputFlags()},
          RunSummary};
}

}  // namespace gputriage::cli
