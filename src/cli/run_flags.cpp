#include "cli/run_flags.h"

#include <fmt/core.h>

#include "base/text.h"
#include "cli/input_flags.h"
#include "ingest/distinct_runs.h"
#include "ingest/telemetry_loader.h"
#include "ingest/unexamined.h"
#include "views/summary_data.h"

namespace gputriage::cli {
namespace {

std::vector<std::string> MetricNames() {
  std::vector<std::string> names;
  for (const report::Member& figure : views::RunFigures({})) {
    if (figure.key != "name" && figure.key != "start" && figure.key != "end") names.push_back(figure.key);
  }
  return names;
}

std::vector<ingest::ListedRun> ListRuns(const Arguments& arguments, Provenance& provenance) {
  const auto table = arguments.Text("--runs");
  if (!table) return ingest::MatchRuns(arguments.Text("--label-pattern").value_or(""), arguments.operands, provenance);
  if (arguments.Has("--label-pattern") || !arguments.operands.empty())
    throw UsageError("--runs lists the runs and their labels, so give neither paths nor --label-pattern with it.");
  return ingest::ReadRunList(*table, arguments.Has("--strict"), MetricNames(), provenance);
}

// A row of a table must be usable. A pattern also matches notes and pictures, which are passed over.
std::vector<ingest::RunFiles> FindRunFiles(const Arguments& arguments, Provenance& provenance) {
  std::vector<ingest::RunFiles> runs;
  Arguments one_run = arguments;
  for (ingest::ListedRun& listed : ListRuns(arguments, provenance)) {
    one_run.operands = {listed.path};
    try {
      std::vector<ingest::InputFile> files;
      if (!listed.path.empty()) files = FindInputs(one_run, {ingest::InputKind::kTelemetry}, provenance);
      for (ingest::InputFile& file : files) file.named &= arguments.Has("--runs");
      runs.push_back({std::move(listed), std::move(files)});
    } catch (const InputError& error) {
      if (arguments.Has("--runs")) throw InputError(fmt::format("{}: {}", listed.origin, error.what()));
      provenance.inputs.push_back({.path = listed.path, .left_out = error.what()});
      ingest::NoteUnexamined({&provenance.inputs.back(), 1}, provenance);
      provenance.warnings.push_back(fmt::format("Not a run: {}", error.what()));
    }
  }
  return runs;
}

telemetry::RunTable LoadListed(const Arguments& arguments, Provenance& provenance) {
  auto runs = ingest::DistinctRuns(FindRunFiles(arguments, provenance), provenance);
  telemetry::RunTable table;
  ingest::ReadAccount account;
  for (auto& [listed, files] : runs) {
    if (!files.empty()) {
      telemetry::Run run = ingest::LoadRun(files, account);
      run.name = listed.row.name;
      if (run.Empty()) {
        provenance.warnings.push_back(listed.path + " adds no samples, so it is not a run.");
        continue;
      }
      listed.row.run = table.runs.size();
      table.runs.push_back(std::move(run));
    }
    table.rows.push_back(std::move(listed.row));
  }
  std::move(account).WriteTo(provenance);
  if (table.rows.empty())
    ingest::FailNoTelemetry(provenance, runs.empty() ? std::span<const ingest::InputFile>() : runs.front().files);
  return table;
}

telemetry::RunTable LoadOperands(const Arguments& arguments, Provenance& provenance) {
  telemetry::RunTable table{.runs = LoadRuns(arguments, provenance)};
  for (std::size_t i = 0; i < table.runs.size(); ++i) table.rows.push_back({.name = table.runs[i].name, .run = i});
  return table;
}

// A figure that the table states stands: it may be one that no log holds, such as the work done.
void AddMeasuredFigures(const telemetry::Run& run, telemetry::RunRow& row, std::vector<std::string>& overridden) {
  row.labels.insert(run.facts.labels.begin(), run.facts.labels.end());
  for (const auto& [key, value] : views::RunFigures(telemetry::Summarize(run))) {
    const auto* real = std::get_if<double>(&value.Get());
    const auto* whole = std::get_if<std::int64_t>(&value.Get());
    if (real == nullptr && whole == nullptr) continue;
    if (!row.metrics.try_emplace(key, real != nullptr ? *real : static_cast<double>(*whole)).second)
      overridden.push_back(fmt::format("{} of {}", key, row.name));
  }
}

}  // namespace

FlagGroup RunFlags() {
  return {"Labelled runs",
          {{"--runs", takes::InputPath(),
            "A row for each run: labels, and a path or figures named as in summary --csv.", Use::kReplacesOperands},
           {"--label-pattern", takes::Text("PATTERN"),
            "Each path below the folders that matches is a run, such as '{hardware}/{workload}/*'."}}};
}

telemetry::RunTable LoadRunTable(const Arguments& arguments, Provenance& provenance) {
  if (arguments.Has("--prometheus") && (arguments.Has("--runs") || arguments.Has("--label-pattern")))
    throw UsageError("--prometheus is one run, and cannot be combined with --runs or --label-pattern.");
  telemetry::RunTable table = arguments.Has("--runs") || arguments.Has("--label-pattern")
                                  ? LoadListed(arguments, provenance)
                                  : LoadOperands(arguments, provenance);
  std::vector<std::string> overridden;
  for (telemetry::RunRow& row : table.rows) {
    if (row.run) AddMeasuredFigures(table.runs[*row.run], row, overridden);
  }
  if (!overridden.empty())
    provenance.assumptions.push_back("The table's figure is used in place of the log's: " + ListSome(overridden) + ".");
  return table;
}

}  // namespace gputriage::cli
