#include "cli/flag_parser.h"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "base/text.h"

namespace gputriage::cli {
namespace {

[[noreturn]] void FailUnknownFlag(const Command& command, const std::string& word,
                                  const std::vector<std::string>& known) {
  const std::string flag = word.substr(0, word.find('='));
  const std::string nearest = NearestWord(flag, known);
  throw UsageError(
      fmt::format("{} has no option {}. {}", command.name, Printable(flag),
                  nearest.empty() ? "See gputriage " + command.name + " --help." : "Did you mean " + nearest + "?"));
}

void CheckOperands(const Command& command, const Arguments& arguments) {
  if (command.operands.empty() && !arguments.operands.empty()) {
    throw UsageError(fmt::format("{} takes only options, not {}.", command.name, Quoted(arguments.operands.front())));
  }
  if (!command.operands.empty() && !command.operands.starts_with('[') && arguments.operands.empty() &&
      !arguments.Has("--prometheus")) {
    throw UsageError(
        fmt::format("{} needs {} For example: {}", command.name, command.operands, command.examples.front()));
  }
}

}  // namespace

Arguments ParseArguments(const Command& command, const std::vector<std::string>& words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::map<std::string, CLI::Option*> options = {{"--help", app.add_flag("-h,--help")}};
  std::vector<std::string> known = {"--help"};
  for (const FlagGroup& group : command.flag_groups) {
    for (const Flag& flag : group.flags) {
      known.push_back(flag.name);
      CLI::Option* option =
          flag.value_name.empty() ? app.add_flag(flag.name)->disable_flag_override() : app.add_option(flag.name);
      if (flag.repeatable) option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
      options[flag.name] = option;
    }
  }
  const auto separator = std::find(words.begin(), words.end(), "--");
  try {
    app.parse(std::vector<std::string>(std::make_reverse_iterator(separator), words.rend()));
  } catch (const CLI::ParseError& error) {
    throw UsageError(fmt::format("{}. See gputriage {} --help.", error.what(), command.name));
  }

  Arguments arguments{.operands = app.remaining()};
  for (const std::string& word : arguments.operands) {
    if (word.size() > 1 && word.starts_with('-')) FailUnknownFlag(command, word, known);
  }
  if (separator != words.end()) arguments.operands.insert(arguments.operands.end(), separator + 1, words.end());
  for (const auto& [name, option] : options) {
    if (option->count() == 0) continue;
    const std::vector<std::string>& values = arguments.flags[name] = option->results();
    if (option->get_items_expected_max() == 0) continue;
    if (values.size() > 1 && option->get_multi_option_policy() != CLI::MultiOptionPolicy::TakeAll) {
      throw UsageError(name + " is given more than once.");
    }
    if (values.back().empty() || options.contains(values.back())) throw UsageError(name + " needs a value.");
  }
  if (!arguments.Has("--help")) CheckOperands(command, arguments);
  return arguments;
}

}  // namespace gputriage::cli
