#include <gmock/gmock.h>

#include <set>

#include "base/text.h"
#include "cli/commands.h"
#include "cli/flag_parser.h"
#include "cli/help.h"
#include "cli/input_flags.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::cli {
namespace {

using test::RunProgram;
using testing::HasSubstr;

constexpr std::string_view kLog = "time,gpu,power_w\n0,0,100\n1,0,100\n";

using Words = std::vector<std::string>;
using Refusals = std::vector<std::pair<Words, std::string>>;

void ExpectRefusals(const Refusals& cases) {
  for (const auto& [words, remedy] : cases) {
    const test::Outcome outcome = RunProgram(words);
    EXPECT_EQ(outcome.status, 2) << remedy;
    EXPECT_THAT(outcome.err, HasSubstr(remedy));
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(CommandLine, EveryCommandHasHelpWithAnExampleThatFitsTwoScreens) {
  constexpr std::size_t kScreenRows = 32;
  for (const Command& command : AllCommands()) {
    EXPECT_THAT(RunProgram({"--help"}).out, HasSubstr("  " + command.name + " "));
    const test::Outcome help = RunProgram({command.name, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_THAT(help.out, HasSubstr("Examples:\n  gputriage " + command.name));
    EXPECT_EQ(RunProgram({"help", command.name}).out, help.out);
    const auto lines = Split(help.out, '\n');
    EXPECT_LE(lines.size(), 2 * kScreenRows) << command.name;
    for (const std::string_view line : lines) EXPECT_LE(line.size(), 100) << line;
  }
}

TEST(CommandLine, HelpWrapsToANarrowTerminalAndOutranksMistakes) {
  for (const Command& command : AllCommands()) {
    const std::string help = CommandHelp(command, 72);
    for (const std::string_view line : Split(help, '\n')) {
      if (Contains(line, "gputriage ")) continue;  // an example stays whole, to be pasted
      EXPECT_LE(line.size(), 72) << line;
    }
  }
  EXPECT_THAT(RunProgram({"record", "--interval", "soon", "-h"}).out,
              HasSubstr("Usage: gputriage record --out DIR [options] [-- COMMAND...]"));
}

// The arguments of gputriage in a shell line without quotes.
Words ArgumentsIn(std::string_view line) {
  line = line.substr(0, line.find('>'));
  const auto words = SplitWords(line.substr(line.find("gputriage ")));
  return {words.begin() + 1, words.end()};
}

TEST(CommandLine, EveryExampleParses) {
  const std::vector<Command> commands = AllCommands();
  for (const Command& command : commands) {
    for (const std::string& example : command.examples) {
      SCOPED_TRACE(example);
      const Words words = ArgumentsIn(example);
      EXPECT_EQ(words.front(), command.name);
      const Arguments arguments = ParseArguments(command, {words.begin() + 1, words.end()}, commands);
      ReadInputFlags(arguments);
      for (const Flag& flag : command.Flags()) {
        if (flag.value.kind == FlagValue::Kind::kInteger) arguments.Integer(flag.name, 0, 1000000);
        if (flag.value.kind == FlagValue::Kind::kNumber) arguments.Number(flag.name, 0, 1e30);
      }
    }
  }
}

TEST(CommandLine, AFlagTakesOneKindOfValueInEveryCommand) {
  std::map<std::string, Flag> seen;
  for (const Command& command : AllCommands()) {
    for (const Flag& flag : command.Flags()) {
      // It names what to compare against: an earlier recording for burn, one side of the run table for compare.
      if (flag.name == "--baseline") continue;
      // Elsewhere it names any column of the user's table. The ledger has fixed ones.
      if (flag.name == "--by" && command.name == "usage") continue;
      SCOPED_TRACE(command.name + " " + flag.name);
      const Flag& first = seen.try_emplace(flag.name, flag).first->second;
      EXPECT_EQ(flag.value.kind, first.value.kind);
      EXPECT_EQ(flag.value.words, first.value.words);
      EXPECT_EQ(flag.use == Use::kRepeatable, first.use == Use::kRepeatable);
    }
  }
}

TEST(CommandLine, FlagsAreSpeltAndDescribedAlike) {
  for (const Command& command : AllCommands()) {
    std::set<std::string> names;
    for (const Flag& flag : command.Flags()) {
      EXPECT_TRUE(names.insert(flag.name).second) << flag.name;
      EXPECT_THAT(flag.name, testing::MatchesRegex("-(-[a-z0-9]+)+"));
      EXPECT_THAT(flag.help, testing::MatchesRegex("[A-Z].*[.?]"));
    }
  }
}

TEST(CommandLine, AMistypedCommandGetsTheNearest) {
  const test::ScratchDir dir;
  const std::string log = dir.Write("n1.csv", kLog);
  ExpectRefusals({{{"sumary"}, "Did you mean summary?"},
                  {{"help", "termal"}, "Did you mean thermal?"},
                  {{"Diagnose"}, "Did you mean diagnose?"},
                  {{"--diagnose"}, "Did you mean diagnose?"},
                  {{"con"}, "Did you mean control or convert?"},
                  {{"version"}, "Did you mean --version?"},
                  {{"-V"}, "Did you mean --version?"},
                  {{"-help"}, "Did you mean --help?"},
                  {{"frobnicate"}, "See gputriage --help."},
                  {{"--since", "7d", "summary", "my logs"}, "first: gputriage summary --since 7d 'my logs'"},
                  {{"--json"}, "The command comes first"},
                  {{log, "--json"}, "gputriage diagnose " + log + " --json"}});
}

TEST(CommandLine, AMistypedFlagGetsTheNearest) {
  ExpectRefusals({{{"summary", "x", "--jsno"}, "Did you mean --json?"},
                  {{"summary", "x", "--start", "1d"}, "Did you mean --since?"},
                  {{"burn", "--time", "1m"}, "Did you mean --duration?"},
                  {{"report", "x"}, "Did you mean diagnose?"},
                  {{"summary", "x", "--timezone", "PST"}, "Give a name such as"},
                  {{"summary", "x", "--cvs"}, "Did you mean --csv?"},
                  {{"summary", "x", "-json"}, "no option -json. Did you mean --json?"},
                  {{"summary", "x", "-html", "a.html"}, "no option -html. Did you mean --html?"},
                  {{"summary", "x", "\u2014json"}, "Did you mean --json?"},
                  {{"summary", "x", "--HOST_PATTERN=a"}, "Did you mean --host-pattern?"},
                  {{"summary", "x", "--format", "json"}, "Did you mean --json?"},
                  {{"summary", "x", "--fail-on", "warning"}, "It belongs to diagnose, usage, thermal"},
                  {{"summary", "x", "--tp", "2"}, "It belongs to calibrate.\n"},
                  {{"summary", "x", "--zzz"}, "See gputriage summary --help."},
                  {{"convert", "x", "-o", "y"}, "Did you mean --out?"},
                  {{"convert", "x", "--output", "y"}, "Did you mean --out?"},
                  {{"serve", "--port", "1"}, "Did you mean --listen HOST:PORT?"},
                  {{"spares", "--mtbf", "9h"}, "Did you mean --node-mtbf?"},
                  {{"faults", "x", "--fleet", "9"}, "Did you mean --fleet-gpus or --fleet-nodes?"},
                  {{"record", "--out", "x", "python", "-u"}, "put -- before"}});
}

TEST(CommandLine, AMistypedChoiceGetsTheNearest) {
  ExpectRefusals({{{"diagnose", "x", "--fail-on", "warn"}, "Did you mean warning?"},
                  {{"diagnose", "x", "--scheduler", "SLURM"}, "Did you mean slurm?"},
                  {{"summary", "x", "--input-format", "nvidia_smi_csv"}, "Did you mean nvidia-smi-csv?"},
                  {{"simulate", "x", "--policy", "static,autoscael"}, "Did you mean autoscale?"},
                  {{"simulate", "x", "--scenario", "heat-wave"}, "Did you mean heat_wave?"},
                  {{"simulate", "x", "--profile", "a100-lama70b"}, "Did you mean a100-llama70b?"},
                  {{"stragglers", "x", "--fix", "rnak=2"}, "Did you mean rank?"},
                  {{"burn", "--precision", "bf-16"}, "Did you mean bf16?"}});
}

TEST(CommandLine, WrongUsageNamesTheRemedy) {
  const test::ScratchDir dir;
  const std::string log = dir.Write("n1.csv", kLog);
  const std::string other = dir.Write("n2.csv", kLog);
  const Refusals cases = {
      {{"summary"}, "needs PATH... or --prometheus URL"},
      {{"convert"}, "needs PATH...\n"},
      {{"control"}, "needs --config FILE"},
      {{"summary", log, "--html"}, "needs a value: --html FILE"},
      {{"summary", "--html=", log}, "needs a value: --html FILE"},
      {{"summary", log, "--json=false"}, "takes no value"},
      {{"summary", log, "--since", "1d", "--since", "2d"}, "more than once"},
      {{"summary", "--shard", "1/2", "--out", dir.Path("s"), "--prometheus", "unused"}, "needs --since"},
      {{"compare", "--runs", log, "--html", log}, "never changed"},
      {{"thermal", other, "--html", dir.Path("a"), "--save-model", dir.Path("./a")}, "both write"},
      {{"summary", log, "--json", "--csv"}, "Choose one"},
      {{"summary", log, "--interval", "5"}, "with a unit"},
      {{"summary", log, "--html", "--json"}, "--html"},
      {{"summary", log, "--input-format", "excel"}, "nvidia-smi-csv"},
      {{"summary", dir.Path("absent.csv")}, "No such file"},
      {{"convert", dir.Path(), "--out", log}, "never changed"},
      {{"diagnose", log, "--fail-on", "info"}, "warning or critical"},
  };
  ExpectRefusals(cases);
  EXPECT_EQ(test::ReadFile(log), kLog);
}

TEST(CommandLine, AFullDiskIsStatusThree) {
  const test::ScratchDir dir;
  EXPECT_EQ(test::RunShell(test::ProgramPath() + " summary " + dir.Write("n1.csv", kLog) + " >/dev/full").status, 3);
}

}  // namespace
}  // namespace gputriage::cli
