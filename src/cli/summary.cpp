#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/prometheus_flags.h"
#include "cli/shard_flags.h"
#include "views/summary_view.h"

namespace gputriage::cli {
namespace {

int RunSummary(const Arguments& arguments) {
  if (WroteShard(arguments)) return 0;
  const Output output(arguments);
  Provenance provenance;
  report::View view = views::SummaryView(
      LoadRuns(arguments, provenance, {.samples = false, .charts = output.WantsPage()}), output.WantsPage());
  view.provenance.Prepend(provenance);
  return output.Present(view);
}

}  // namespace

Command SummaryCommand() {
  return {"summary",
          "What the GPUs drew and how hot they ran, by run, host and GPU. Each path is a run.",
          "PATH...",
          {"gputriage summary smi.csv", "gputriage summary before/ after/ --csv"},
          {OutputFlags(false), TelemetryInputFlags(), PrometheusFlags(), ShardFlags()},
          RunSummary};
}

}  // namespace gputriage::cli
