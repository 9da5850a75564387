#include "cli/help.h"

#include <fmt/core.h>

#include "base/text.h"

namespace gputriage::cli {
namespace {

constexpr std::size_t kWidth = 100;

// A term, and its meaning wrapped in a column beside it.
std::string Entry(const std::string& term, std::string_view meaning, std::size_t column) {
  std::string text;
  std::string line = fmt::format("  {:<{}} ", term, column - 4);
  for (const std::string_view word : SplitWords(meaning)) {
    if (line.size() + word.size() >= kWidth) {
      text += line + "\n";
      line.assign(column - 1, ' ');
    }
    line.append(" ").append(word);
  }
  return text + line + "\n";
}

}  // namespace

std::string ProgramHelp(const std::vector<Command>& commands) {
  std::string text =
      "gputriage finds where a GPU cluster loses GPU-hours and energy, and what to do first.\n\n"
      "Usage: gputriage COMMAND [options]\n\nCommands:\n";
  for (const Command& command : commands) text += Entry(command.name, command.summary, 15);
  return text +
         "\nExamples:\n"
         "  gputriage demo\n"
         "  gputriage diagnose logs/ --html report.html\n\n"
         "gputriage COMMAND --help lists a command's options; gputriage --version gives the version.\n"
         "Exit status: 0 done, 1 a check failed, 2 wrong usage or unusable input, 3 a device, server or disk\n"
         "failed, 4 too little evidence to tell.\n";
}

std::string CommandHelp(const Command& command) {
  std::string text = fmt::format("{}\n\nUsage: gputriage {} {}{}[options]\n\nExamples:\n", command.summary,
                                 command.name, command.operands, command.operands.empty() ? "" : " ");
  for (const std::string& example : command.examples) text += "  " + example + "\n";
  for (const FlagGroup& group : command.flag_groups) {
    text += "\n" + group.title + ":\n";
    for (const Flag& flag : group.flags) text += Entry(flag.name + " " + flag.value_name, flag.help, 32);
  }
  return text;
}

}  // namespace gputriage::cli
