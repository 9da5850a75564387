#include <gmock/gmock.h>

#include "cli/commands.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::cli {
namespace {

using test::RunProgram;
using testing::HasSubstr;

constexpr std::string_view kLog = "time,gpu,power_w\n0,0,100\n1,0,100\n";

TEST(CommandLine, EveryCommandHasHelpWithAnExample) {
  for (const Command& command : AllCommands()) {
    EXPECT_THAT(RunProgram({"--help"}).out, HasSubstr("  " + command.name + " "));
    const test::Outcome help = RunProgram({command.name, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, HasSubstr("Examples:\n  gputriage " + command.name));
  }
}

TEST(CommandLine, WrongUsageNamesTheRemedy) {
  const test::ScratchDir dir;
  const std::string log = dir.Write("n1.csv", kLog);
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases = {
      {{"sumary"}, "Did you mean summary?"},
      {{"summary", log, "--jsno"}, "Did you mean --json?"},
      {{"summary"}, "needs PATH"},
      {{"summary", log, "--json", "--csv"}, "Choose one"},
      {{"summary", log, "--interval", "5"}, "with a unit"},
      {{"summary", log, "--html", "--json"}, "--html"},
      {{"summary", log, "--input-format", "excel"}, "nvidia-smi-csv"},
      {{"summary", dir.Path("absent.csv")}, "No such file"},
      {{"convert", dir.Path(), "--out", log}, "never changed"},
      {{"diagnose", log, "--fail-on", "info"}, "warning or critical"},
  };
  for (const auto& [words, remedy] : cases) {
    const test::Outcome outcome = RunProgram(words);
    EXPECT_EQ(outcome.status, 2) << remedy;
    EXPECT_THAT(outcome.err, HasSubstr(remedy));
    EXPECT_EQ(outcome.out, "");
  }
  EXPECT_EQ(test::ReadFile(log), kLog);
}

TEST(CommandLine, AFullDiskIsStatusThree) {
  const test::ScratchDir dir;
  EXPECT_EQ(test::RunShell(test::ProgramPath() + " summary " + dir.Write("n1.csv", kLog) + " >/dev/full").status, 3);
}

}  // namespace
}  // namespace gputriage::cli
