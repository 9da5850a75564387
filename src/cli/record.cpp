#include <fmt/core.h>

#include "base/text.h"
#include "cli/bmc_flags.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/record_flags.h"
#include "live/supervisor.h"

namespace gputriage::cli {
namespace {

constexpr double kMostWork = 1e30;

struct Request {
  live::RecorderOptions options;
  RunFacts stated;
  std::optional<double> duration_s;
  std::string program;  // without its folder or arguments, which may hold secrets
};

Request ReadRequest(const Arguments& arguments) {
  Request request{.options = ReadRecorderOptions(arguments),
                  .stated = {.flops = arguments.Number("--flops", 1, kMostWork),
                             .samples = arguments.Number("--samples", 1, kMostWork),
                             .tokens = arguments.Number("--tokens", 1, kMostWork),
                             .labels = ReadLabels(arguments)},
                  .duration_s = arguments.PositiveDurationS("--duration")};
  if (arguments.operands.empty()) return request;
  if (request.duration_s) {
    throw UsageError("--duration is for recording without a command. To limit a command, run it under timeout.");
  }
  const std::string& path = arguments.operands.front();
  request.program = path.substr(path.rfind('/') + 1);
  if (request.program.empty()) throw UsageError(fmt::format("{} is not a command.", Quoted(path)));
  return request;
}

int Record(const Request& request, const live::ObserverLink& link) {
  const auto nvml = std::make_shared<const devices::Nvml>();
  const std::string folder = Printable(ShellQuote(request.options.folder));
  const std::string gpus = Count(nvml->Gpus().size(), "GPU");
  const bool has_job = !request.program.empty();
  live::Recorder recorder(nvml, request.options);
  recorder.Note([&](RunFacts& facts) { facts.Merge(request.stated); });
  recorder.NoteJob(request.program, std::nullopt);
  recorder.Start();
  if (!has_job && !request.duration_s) PrintNote(fmt::format("Recording {} in {}. Ctrl-C stops.", gpus, folder));

  recorder.NoteJob(request.program, link.Observe(request.duration_s));
  const live::RecordingResult result = recorder.Finish();
  const std::string line = fmt::format(
      "Recorded {}{} for {}{}. Next: gputriage summary {}", gpus, result.node_readings > 0 ? " and the node" : "",
      FormatDuration(result.duration_s), result.complete ? "" : ", with parts missing", folder);
  has_job ? PrintNote(line) : Print(line + "\n");  // standard output is the job's
  return static_cast<int>(result.complete && result.gpu_readings > 0 ? ExitStatus::kDone : ExitStatus::kSystemFailed);
}

int RunRecord(const Arguments& arguments) {
  const Request request = ReadRequest(arguments);
  return live::Supervise({.job = arguments.operands,
                          .private_variables = {devices::kBmcPasswordVariable},
                          .observer = [&](const live::ObserverLink& link) { return Record(request, link); },
                          .tell_user = PrintNote});
}

}  // namespace

Command RecordCommand() {
  FlagGroup recording = RecordingFlags(Use::kRequired);
  recording.flags.push_back(
      {"--duration", takes::Duration(), "How long to record without a command. Default: until Ctrl-C."});
  return {"record",
          "Records this machine's GPUs and node power, while a command runs or until stopped.",
          "[-- COMMAND...]",
          {"gputriage record --out liquid/ --label cooling=liquid --bmc local -- python train.py",
           "gputriage record --out idle/ --duration 10m"},
          {recording,
           {"Work done by the whole run",
            {{"--flops", takes::Number(), "Floating-point operations on all GPUs, such as 3.2e18."},
             {"--samples", takes::Number(), "Training samples."},
             {"--tokens", takes::Number(), "Tokens trained on or served."}}},
           BmcFlags()},
          RunRecord};
}

}  // namespace gputriage::cli
