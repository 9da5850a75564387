#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "cli/prometheus_flags.h"
#include "cli/run_flags.h"
#include "cli/shard_flags.h"
#include "io/output_file.h"
#include "views/factor_study_view.h"
#include "views/heat_model_view.h"
#include "views/thermal_view.h"

namespace gputriage::cli {
namespace {

int RunThermal(const Arguments& arguments) {
  if (WroteShard(arguments)) return 0;
  const Output output(arguments);
  Provenance provenance;
  const telemetry::RunTable table = LoadRunTable(arguments, provenance);
  std::vector<const telemetry::HostDigest*> hosts;
  for (const telemetry::Run& run : table.runs) {
    for (const telemetry::HostDigest& host : run.hosts) hosts.push_back(&host);
  }
  if (hosts.empty() && !arguments.Has("--factors"))
    throw UsageError("The run table has no paths, so give --factors to study its figures.");

  report::View view = views::ThermalView(table.runs, thermal::AssessCooling(hosts), output.WantsPage());
  const bool conclusive = view.checks.front().status != CheckStatus::kNotChecked;
  const thermal::HeatFits fits = thermal::FitHeatModels(hosts);
  views::AddHeatModels(hosts, fits, output.WantsPage(), view);
  views::AddFactorStudy(table, arguments.List("--factors"), view);
  if (const auto path = arguments.Text("--save-model")) {
    if (*path == "-") throw UsageError("--save-model needs a file's name: the result goes to standard output.");
    io::WriteWholeFile(*path, thermal::ModelFileText(fits));
  }
  view.provenance.Prepend(provenance);
  return output.Present(view, conclusive);
}

}  // namespace

Command ThermalCommand() {
  FlagGroup analysis{
      "Analysis",
      {{"--save-model", takes::OutputFile(Product::kHeatModel), "Write the fitted heat model as TOML."},
       {"--factors", takes::Text("A,B"), "Study how these labels of the runs affect the spread (ANOVA)."}}};
  return {
      "thermal",
      "Tells a badly cooled GPU from a busy one or a back-row one, and fits a heat model.",
      "PATH...",
      {"gputriage thermal logs/ --html cooling.html", "gputriage thermal --runs runs.csv --factors hardware,workload"},
      {std::move(analysis), RunFlags(), OutputFlags(true), TelemetryInputFlags(), PrometheusFlags(), ShardFlags()},
      RunThermal};
}

}  // namespace gputriage::cli
