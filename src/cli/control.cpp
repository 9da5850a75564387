#include <fmt/core.h>

#include <csignal>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "live/actuation/guard.h"
#include "live/control/control_loop.h"

namespace gputriage::cli {
namespace {

std::atomic<bool> stop_control = false;

// Neither a second signal nor a closed terminal or pipe may cut the restoring short.
void RestoreOnSignals() {
  struct sigaction action {};
  action.sa_handler = SIG_IGN;
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaction(number, &action, nullptr);
  action.sa_handler = [](int) { stop_control = true; };
  action.sa_flags = SA_RESTART;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) sigaction(number, &action, nullptr);
}

int TellRestored(const live::RestoreReport& report) {
  PrintNote(fmt::format("Restored {}.", Count(report.restored.size(), "setting")));
  if (!report.yielded.empty()) PrintNote(fmt::format("Left as someone else set them: {}.", Join(report.yielded, ", ")));
  for (const std::string& failure : report.failed) PrintNote(failure);
  if (report.Complete()) return static_cast<int>(ExitStatus::kDone);
  PrintNote("The rest is still in the journal. Run control --restore again once the cause is fixed.");
  return static_cast<int>(ExitStatus::kSystemFailed);
}

int RunControl(const Arguments& arguments) {
  const std::string path = arguments.Text("--config").value_or("");
  const bool apply = arguments.Has("--apply");
  if (apply && arguments.Has("--restore")) throw UsageError("Give either --apply or --restore.");
  if (arguments.Has("--guard")) {
    if (apply || arguments.Has("--restore")) throw UsageError("Give --guard without --apply or --restore.");
    const live::ActuatorConfig actuators = live::ReadActuatorsOnly(path);
    RestoreOnSignals();
    const bool complete = live::GuardJournal(actuators, stop_control, TellRestored);
    return static_cast<int>(complete ? ExitStatus::kDone : ExitStatus::kSystemFailed);
  }
  if (arguments.Has("--restore")) {
    const live::ActuatorConfig actuators = live::ReadActuatorsOnly(path);
    RestoreOnSignals();
    return TellRestored(live::RestoreFromJournal(actuators));
  }
  const live::ControlConfig config = live::ReadControlConfig(path);
  for (const std::string& warning : config.site.warnings) PrintNote(warning);
  if (config.time_scale != 1)
    PrintNote("time_scale is set, and speeds up the rate limits too. It is only for a simulator.");
  RestoreOnSignals();
  const live::RestoreReport report = live::RunControlLoop(config, apply, stop_control, PrintNote);
  return apply ? TellRestored(report) : static_cast<int>(ExitStatus::kDone);
}

}  // namespace

Command ControlCommand() {
  return {"control",
          "Advises on clocks, routing, replicas and cooling beside vLLM or SGLang, or sets them.",
          "",
          {"gputriage control --config control.toml", "gputriage control --config control.toml --apply"},
          {{"Control",
            {{"--config", takes::InputPath(),
              "A TOML file that lists what to read and what may be written. Start from examples/control.toml.",
              Use::kRequired},
             {"--apply", takes::Nothing(), "Write the settings. Default: only advise."},
             {"--restore", takes::Nothing(), "Undo what a controller that no longer runs left behind, and exit."},
             {"--guard", takes::Nothing(), "Keep running beside a controller, and restore as soon as it has died."}}}},
          RunControl};
}

}  // namespace gputriage::cli
