#include "faults/spares.h"

#include <fmt/core.h>

#include "base/limits.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "ingest/fault_loader.h"
#include "views/spares_view.h"

namespace gputriage::cli {
namespace {

constexpr double kLongestS = 1000 * 365 * kSecondsPerDay;

std::optional<double> SpanS(const Arguments& arguments, const std::string& flag) {
  const auto span_s = arguments.PositiveDurationS(flag);
  if (span_s && (*span_s < 0.001 || *span_s > kLongestS))
    throw UsageError(flag + " must lie between 1ms and 1,000 years.");
  return span_s;
}

faults::SparesRequest ReadRequest(const Arguments& arguments) {
  faults::SparesRequest request{.job_nodes = arguments.Integer("--job-nodes", 1, faults::kMostJobNodes),
                                .node_mtbf_s = SpanS(arguments, "--node-mtbf"),
                                .repair_s = SpanS(arguments, "--repair-time"),
                                .restart_s = arguments.DurationS("--restart-time"),
                                .checkpoint_write_s = SpanS(arguments, "--checkpoint-time")};
  request.duration_s = SpanS(arguments, "--duration").value_or(request.duration_s);
  request.confidence = arguments.Number("--confidence", 0.5, 0.999999).value_or(request.confidence);
  return request;
}

std::optional<faults::Availability> LoadHistory(const Arguments& arguments, Provenance& provenance) {
  if (arguments.operands.empty()) {
    for (const char* flag : {"--fleet-nodes", "--planned-pattern", "--since", "--until"}) {
      if (arguments.Has(flag))
        throw UsageError(fmt::format("{} describes an outage history. Give its path too.", flag));
    }
    return std::nullopt;
  }
  const FaultOptions options{.fleet_nodes = arguments.Integer("--fleet-nodes", 1, kMaxGpus),
                             .window = ReadInputFlags(arguments).read.window,
                             .planned_pattern = arguments.Text("--planned-pattern").value_or("")};
  const auto files = FindInputs(arguments, {ingest::InputKind::kFaults}, provenance);
  const FaultRecords records = ingest::LoadFaultRecords(files, std::nullopt, provenance);
  auto history =
      faults::AnalyseAvailability(records.history, records.inventory, options, faults::SpanOfLogsAndJobs(records));
  if (!history) {
    throw InputError(
        "the paths hold no node outages. Give the output of `TZ=UTC sacctmgr -P show event Start=DATE`, or a fault "
        "history.\n" +
        Join(provenance.warnings, "\n"));
  }
  return history;
}

int RunSpares(const Arguments& arguments) {
  const Output output(arguments);
  const faults::SparesRequest request = ReadRequest(arguments);
  Provenance provenance;
  const auto history = LoadHistory(arguments, provenance);
  report::View view = views::SparesView(faults::PlanSpares(request, history), history);
  view.provenance.Prepend(provenance);
  return output.Present(view);
}

}  // namespace

Command SparesCommand() {
  FlagGroup job{
      "Job",
      {{"--job-nodes", takes::Integer(), "The nodes that the job needs. Default with a history: the whole fleet."},
       {"--duration", takes::Duration(), "How long it runs. Default: 30d."},
       {"--confidence", takes::Number("SHARE"), "The probability of never running short. Default: 0.99."},
       {"--restart-time", takes::Duration(), "How long the job stalls after a failure. Default: 5m."},
       {"--checkpoint-time", takes::Duration(), "How long it stalls to write a checkpoint. Default: 5m."}}};
  FlagGroup failures{
      "Failures (given, or measured from an outage history among the paths)",
      {{"--node-mtbf", takes::Duration(), "The mean time between faults of one node."},
       {"--repair-time", takes::Duration(), "How long a failed node is out, on average."},
       {"--fleet-nodes", takes::Integer(), "The nodes that the history covers. An inventory CSV does the same."},
       {"--planned-pattern", takes::Text("REGEX"), "Outages with such a reason are planned maintenance."}}};
  return {"spares",
          "The spare nodes and the checkpoint interval that a job needs, from failure rates or an outage history.",
          "[PATH...]",
          {"gputriage spares --job-nodes 152 --node-mtbf 288.8h --repair-time 2.2h --duration 30d",
           "gputriage spares events.psv --fleet-nodes 400 --job-nodes 256 --html spares.html"},
          {std::move(job), std::move(failures), OutputFlags(false), InputFlags()},
          RunSpares};
}

}  // namespace gputriage::cli
