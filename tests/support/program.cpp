#include "support/program.h"

#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::test {

Outcome RunShell(const std::string& command) {
  const ScratchDir dir;
  const std::string redirected =
      "(" + command + ") </dev/null >" + ShellQuote(dir.Path("out")) + " 2>" + ShellQuote(dir.Path("err"));
  const int status = std::system(redirected.c_str());
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), ReadFile(dir.Path("out")),
          ReadFile(dir.Path("err"))};
}

Outcome RunProgram(const std::vector<std::string>& arguments, const std::vector<std::string>& environment) {
  std::string command = "env";
  for (const auto& entry : environment) command += " " + ShellQuote(entry);
  command += " " + ShellQuote(ProgramPath());
  for (const auto& argument : arguments) command += " " + ShellQuote(argument);
  return RunShell(command);
}

nlohmann::json RunJson(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin() + 1, "--json");
  const Outcome outcome = RunProgram(arguments);
  if (outcome.status != 0) throw std::runtime_error("status " + std::to_string(outcome.status) + ": " + outcome.err);
  return nlohmann::json::parse(outcome.out);
}

}  // namespace gputriage::test
