#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/evidence_loader.h"
#include "cli/fault_flags.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "views/availability_view.h"
#include "views/faults_view.h"

namespace gputriage::cli {
namespace {

// A pass needs logs for most of the fleet's time.
constexpr double kLeastCoverage = 0.5;

std::string NameGroupColumns(const FaultRecords& records) {
  std::set<std::string> names;
  for (const InventoryRow& row : records.inventory) {
    for (const auto& [name, label] : row.groups) names.insert(Printable(name));
  }
  return names.empty() ? "" : " The inventory has " + ListSome({names.begin(), names.end()}, names.size()) + ".";
}

// Telemetry takes long to read, so it is left out unless it may show that a neighbour held a faulty GPU.
diagnose::Evidence LoadFaultEvidence(const Arguments& arguments, const FaultOptions& options, Provenance& provenance) {
  using ingest::InputKind;
  const auto files = FindInputs(arguments, {InputKind::kFaults}, provenance);
  diagnose::Evidence evidence = LoadEvidence(files, ReadYearFlag(arguments), options, provenance);
  const auto is_unread_telemetry = [](const InputRecord& input) {
    return !input.left_out.empty() && !input.format.empty() &&
           ingest::FormatNamed(input.format).kind == InputKind::kTelemetry;
  };
  if (std::ranges::none_of(evidence.faults.killed_jobs, &faults::KilledJob::may_be_neighbour) ||
      std::ranges::none_of(provenance.inputs, is_unread_telemetry) ||
      std::ranges::any_of(files, &ingest::InputFile::from_pipe))
    return evidence;
  provenance = {};
  return LoadEvidence(FindInputs(arguments, {InputKind::kFaults, InputKind::kTelemetry}, provenance),
                      ReadYearFlag(arguments), options, provenance, TelemetryUse::kHoldersOnly);
}

int RunFaults(const Arguments& arguments) {
  const Output output(arguments);
  const FaultOptions options = ReadFaultFlags(arguments);
  Provenance provenance;
  const diagnose::Evidence evidence = LoadFaultEvidence(arguments, options, provenance);
  const FaultRecords& records = evidence.records;
  if (records.Empty()) {
    if (options.window.since || options.window.until)
      throw EmptyWindowError("no record lies between --since and --until. Widen the window.");
    throw InputError("no kernel log, job record, fault history or table of lifetimes could be used.\n" +
                     Join(provenance.warnings, "\n"));
  }
  const faults::FaultStudy& study = evidence.faults;
  if (!options.group_by.empty() && records.lifetimes.rows.empty() &&
      study.groups.columns.size() != options.group_by.size()) {
    throw UsageError("--by needs columns of an inventory or a table of lifetimes among the paths, not " +
                     Quoted(*arguments.Text("--by")) + "." + NameGroupColumns(records));
  }
  report::View view = views::FaultsView(records, study);
  views::AddAvailability(
      faults::AnalyseAvailability(records.history, records.inventory, options, faults::SpanOfLogsAndJobs(records)),
      view);
  views::AddSurvival(faults::AnalyseLifetimes(records.lifetimes, options), view);
  view.provenance.Prepend(provenance);
  return output.Present(view, !records.log.hosts.empty() && study.observation.coverage.value_or(1) >= kLeastCoverage);
}

}  // namespace

Command FaultsCommand() {
  FlagGroup analysis{
      "Analysis",
      {{"--coalesce", takes::Duration(), "Lines of one GPU and code this close together are one error. Default: 5s."},
       {"--by", takes::Text("A,B"), "Compare the groups in these columns of the inventory or the table of lifetimes."},
       {"--planned-pattern", takes::Text("REGEX"), "Outages with such a reason are planned maintenance."},
       {"--gpu-memory-gb", takes::Number(), "Each GPU's memory, for rates per GB."}}};
  return {"faults",
          "Incidents, failure rates, killed jobs and availability, from kernel logs and Slurm's records.",
          "PATH...",
          {"gputriage faults logs/ sacct.txt --fleet-gpus 512 --html faults.html", "dmesg -T | gputriage faults -"},
          {FleetFlags(), std::move(analysis), OutputFlags(true), InputFlags()},
          RunFaults};
}

}  // namespace gputriage::cli
