#include "cli/command_line.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <new>

#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flag_parser.h"
#include "cli/help.h"
#include "cli/output.h"
#include "cli/overwriting.h"
#include "cli/suggestions.h"

namespace gputriage::cli {
namespace {

// The command that the first word names.
const Command& FindCommand(const std::vector<std::string>& words, const std::vector<Command>& commands) {
  const auto found = std::ranges::find(commands, words.front(), &Command::name);
  if (found == commands.end()) throw UsageError(ExplainUnknownCommand(words, commands));
  return *found;
}

std::size_t HelpWidth() { return std::min(kHelpWidth, TerminalWidth().value_or(kHelpWidth)); }

int Dispatch(const std::vector<std::string>& words) {
  const std::vector<Command> commands = AllCommands();
  if (words.empty()) {
    fmt::print(stderr, "{}", ProgramHelp(commands));
    return static_cast<int>(ExitStatus::kBadInput);
  }
  if (words[0] == "--version") {
    Print("gputriage " GPUTRIAGE_VERSION "\n");
    return 0;
  }
  if (words[0] == "--help" || words[0] == "-h" || words[0] == "help") {
    const bool of_command = words.size() > 1 && words[1] != "help" && !LooksLikeFlag(words[1]);
    Print(of_command ? CommandHelp(FindCommand({words[1]}, commands), HelpWidth())
                     : ProgramHelp(commands, HelpWidth()));
    return 0;
  }
  const Command& command = FindCommand(words, commands);
  const Arguments arguments = ParseArguments(command, {words.begin() + 1, words.end()}, commands);
  if (arguments.Has("--help")) {
    Print(CommandHelp(command, HelpWidth()));
    return 0;
  }
  RefuseHarmfulOutputs(command, arguments, words);
  if (const auto threads = arguments.Integer("--threads", 1, 1024)) LimitThreads(static_cast<std::size_t>(*threads));
  try {
    return command.run(arguments);
  } catch (const EmptyWindowError& error) {
    if (!arguments.Has("--fail-on")) throw;
    throw Error(ExitStatus::kCannotTell, error.what());
  }
}

int Fail(ExitStatus status, std::string_view message) {
  for (const std::string_view line : Split(Trim(message), '\n')) PrintNote(line);
  return static_cast<int>(status);
}

}  // namespace

int RunCommandLine(const std::vector<std::string>& words) {
  // A write past `ulimit -f` then fails as on a full disk. Unlike SIG_IGN, a handler is not passed on to a job.
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
  try {
    return Dispatch(words);
  } catch (const Error& error) {
    return Fail(error.Status(), error.what());
  } catch (const std::bad_alloc&) {
    return Fail(ExitStatus::kSystemFailed, "out of memory.");
  } catch (const std::exception& error) {
    return Fail(ExitStatus::kSystemFailed, std::string("unexpected failure: ") + error.what());
  }
}

}  // namespace gputriage::cli
