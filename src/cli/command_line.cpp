#include "cli/command_line.h"

#include <fmt/core.h>

#include <new>

#include "base/parallel.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/flag_parser.h"
#include "cli/help.h"
#include "cli/output.h"

namespace gputriage::cli {
namespace {

const Command& FindCommand(const std::vector<Command>& commands, const std::string& word) {
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (command.name == word) return command;
    names.push_back(command.name);
  }
  const std::string nearest = NearestWord(word, names);
  throw UsageError(fmt::format("{} is not a command. {}", Quoted(word),
                               nearest.empty() ? "See gputriage --help." : "Did you mean " + nearest + "?"));
}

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
    Print(words.size() > 1 ? CommandHelp(FindCommand(commands, words[1])) : ProgramHelp(commands));
    return 0;
  }
  const Command& command = FindCommand(commands, words[0]);
  const Arguments arguments = ParseArguments(command, {words.begin() + 1, words.end()});
  if (arguments.Has("--help")) {
    Print(CommandHelp(command));
    return 0;
  }
  if (const auto threads = arguments.Integer("--threads", 1, 1024)) LimitThreads(static_cast<std::size_t>(*threads));
  try {
    return command.run(arguments);
  } catch (const EmptyWindowError& error) {
    if (!arguments.Has("--fail-on")) throw;
    throw Error(ExitStatus::kCannotTell, error.what());
  }
}

int Fail(ExitStatus status, std::string_view message) {
  for (const std::string_view line : Split(message, '\n')) PrintNote(line);
  return static_cast<int>(status);
}

}  // namespace

int RunCommandLine(const std::vector<std::string>& words) {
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
