// Input past the limits, and surroundings that fail. The inputs are the fuzzer's synthetic seeds.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/fake_gpus.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

using testing::HasSubstr;

#ifdef __SANITIZE_ADDRESS__
constexpr const char* kMemoryCap = "";  // the sanitizer reserves terabytes
#else
constexpr const char* kMemoryCap = "ulimit -v 976562;";
#endif

class Hostile : public testing::Test {
 protected:
  Hostile() {
    std::filesystem::create_directory(dir.Path("out"));
    std::filesystem::create_directory_symlink(SourcePath("tests/fuzz/seeds"), dir.Path("seeds"));
  }

  // In the scratch folder, where $G is the program and temporary files go to out/.
  Outcome Shell(const std::string& script) const {
    return RunShell(fmt::format("cd {}; export TMPDIR=out LD_LIBRARY_PATH={}; G={}; {}", ShellQuote(dir.Path()),
                                ShellQuote(FakesFolder()), ShellQuote(ProgramPath()), script));
  }

  void ExpectRefusedUnderCap(const std::string& command, const std::string& bytes, const std::string& message) const {
    dir.Write("rank0", bytes);
    const Outcome outcome = Shell(fmt::format("{} $G {} rank0 --threads 2", kMemoryCap, command));
    EXPECT_EQ(outcome.status, 2) << command << " " << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }

  // Compressed: `start`, and then 4 GiB of one character.
  std::string Bomb(const std::string& start, char filler, const std::string& packer = "zstd") const {
    dir.Write("start", start);
    std::string bytes = Shell(packer + " -c start").out;
    const std::string member = Shell(fmt::format("head -c 4M /dev/zero | tr '\\0' '{}' | {} -c", filler, packer)).out;
    for (int i = 0; i < 1024; ++i) bytes += member;
    return bytes;
  }

  std::string Seed(const std::string& name) const { return ReadFile(dir.Path("seeds/" + name)); }
  bool LeftNothing() const { return std::filesystem::is_empty(dir.Path("out")); }

  ScratchDir dir;
  // Each takes its input last.
  const std::vector<std::pair<std::string, std::string>> analyses = {
      {"diagnose", "seeds/tidy-csv/1"},
      {"summary", "seeds/tidy-csv/1"},
      {"thermal", "seeds/tidy-csv/1"},
      {"compare --by cooling --baseline air --runs", "seeds/run-table/1"},
      {"stragglers", "seeds/operation-trace/1"},
      {"faults", "seeds/spares/1"},
      {"spares --job-nodes 2 --fleet-nodes 8 --duration 1d", "seeds/spares/1"},
      {"calibrate", "seeds/serving-measurements/1"},
      {"simulate --policy static", "seeds/requests-csv/1"},
  };
};

TEST_F(Hostile, ALongLineIsRefusedHoweverWellItCompresses) {
  const std::string message = "longer than 16 MiB";
  ExpectRefusedUnderCap("summary", Seed("tidy-csv/1") + std::string((16 << 20) + 1, '7') + "\n", message);
  ExpectRefusedUnderCap("summary", Bomb(Seed("tidy-csv/1"), '7', "gzip"), message);
  ExpectRefusedUnderCap("faults", Bomb(Seed("followed-kernel-log/1"), 'a'), message);
}

TEST_F(Hostile, BombsWithoutLinesAreRefused) {
  const std::string trace = R"({"schemaVersion":1,"traceEvents":[{"ph":"X","name":")";
  ExpectRefusedUnderCap("stragglers", Bomb(trace, 'a'), "hold no JSON record");
  ExpectRefusedUnderCap("calibrate", Bomb(Seed("vllm-bench/1"), ' '), "over 256 MiB");
  ExpectRefusedUnderCap("stragglers", Bomb("\x80\x02pg_status", 'a'), "larger than 256 MiB");
}

TEST_F(Hostile, DeepNestingIsRefused) {
  ExpectRefusedUnderCap("stragglers", Bomb(R"({"schemaVersion":1,"traceEvents":[)", '['), "256 levels");
  ExpectRefusedUnderCap("stragglers", "\x80\x02\x8c\x09pg_status" + std::string(1 << 20, '('), "256 levels");
  ExpectRefusedUnderCap("simulate seeds/requests-csv/1 --config", "a = " + std::string(1 << 20, '['), "256");
}

TEST_F(Hostile, MoreThanAMillionGpusOrNamesAreRefused) {
  std::string log = "timestamp,host,gpu,uuid,pci.bus_id,name,power_w\n";
  for (int gpu = 0; gpu <= 1'000'000; ++gpu) {
    log += fmt::format("1772366400,node{}.cluster.example.org,{},GPU-{:08x}-0b1c-4d2e-8f30-415263748596,", gpu / 8,
                       gpu % 8, gpu);
    log += fmt::format("00000000:{}B:00.0,NVIDIA H100 80GB HBM3,300\n", gpu % 8);
  }
  ExpectRefusedUnderCap("summary", log, "more than a million GPUs");
  ExpectRefusedUnderCap("faults", "host,gpus\nn[1-125001],8\n", "more than a million GPUs");
  const std::string jobs = "JobID|State|Start|End|NodeList\n";
  const std::string job = "|COMPLETED|2026-03-01T00:00:00|2026-03-01T01:00:00|";
  ExpectRefusedUnderCap("faults", jobs + "1" + job + "r[1-1000]n[1-1001]\n", "more than a million names");
  ExpectRefusedUnderCap("faults", jobs + "1" + job + "a[1-600000]\n2" + job + "b[1-600000]\n", "a million nodes");
}

TEST_F(Hostile, WorkWithoutEndIsNotBegun) {
  ExpectRefusedUnderCap("simulate", "time_s,requests_per_s\n0,1e300\n60,1\n", "a million requests a second");
  ExpectRefusedUnderCap("summary", Seed("gpu-burn/1") + "\n\tGPU 20000: OK\n", "than one machine holds");

  std::string fleet = "timestamp,gpu,power_w,temp_c,util_pct\n";
  for (int row = 0; row < 12 * 2000; ++row)
    fleet += fmt::format("{},{},{},{},99\n", 1772366400 + row / 2000 * 60, row % 2000, 600 + row % 50, 60 + row % 13);
  const auto result = RunJson({"thermal", dir.Write("fleet.csv", fleet)});
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("Add a host column"));
  EXPECT_TRUE(result["gpus"][0]["excess_c"].is_null());
}

TEST_F(Hostile, AClosedPipeEndsQuietlyAndAFullOneSaysSo) {
  std::vector<std::string> commands = {"convert seeds/tidy-csv/1", "burn --duration 100ms", "--help"};
  for (const auto& [command, input] : analyses) commands.push_back(fmt::format("{} {}", command, input));
  Shell("mkfifo pipe");
  for (const std::string& command : commands) {
    const Outcome closed = Shell("exec 3<>pipe 4>pipe 3<&-; env --default-signal=PIPE $G " + command + " >&4");
    EXPECT_EQ(closed.status, 141) << command << closed.err;
    EXPECT_THAT(closed.err, testing::Not(HasSubstr("pipe")));
    const Outcome full = Shell("$G " + command + " >/dev/full");
    EXPECT_EQ(full.status, 3) << command;
    EXPECT_THAT(full.err, HasSubstr("Cannot write to standard output: No space left"));
  }
  EXPECT_TRUE(LeftNothing());
}

// The limit on a file's size stands in for a full disk.
TEST_F(Hostile, AFullDiskKeepsTheEarlierFileAndLeavesNoOther) {
  std::vector<std::string> commands = {"convert seeds/tidy-csv/1 --out",
                                       "summary seeds/tidy-csv/1 --shard 1/1 --out",
                                       "stragglers seeds/operation-trace/1 --timeline",
                                       "calibrate seeds/serving-measurements/1 --out",
                                       "summary - <seeds/tidy-csv/1 --html",
                                       "burn --duration 100ms --html"};
  for (const auto& [command, input] : analyses) commands.push_back(fmt::format("{} {} --html", command, input));
  for (const std::string& command : commands) {
    const std::string earlier = dir.Write("out/result", "");
    Shell("$G " + command + " out/result");
    const std::string before = ReadFile(earlier);
    ASSERT_NE(before, "") << command;
    const std::string said = Shell("(ulimit -f 0; $G " + command + " out/result 2>&1; echo status $?) | cat").out;
    EXPECT_THAT(said, testing::ContainsRegex("Cannot write .*File too large.*status 3")) << command;
    EXPECT_EQ(ReadFile(earlier), before);
    std::filesystem::remove(earlier);
    EXPECT_TRUE(LeftNothing()) << command;
  }
}

TEST_F(Hostile, CtrlCWhileReadingLeavesNothing) {
  std::vector<std::string> commands = {"convert pipe --out out/tidy.csv"};
  for (const auto& [command, input] : analyses) commands.push_back(command + " pipe --html out/page.html");
  Shell("mkfifo pipe");
  for (const std::string& command : commands) {
    // Opening the pipe waits until the program has.
    const std::string script = "env --default-signal=INT $G " + command + " & exec 3>pipe; kill -INT $!; wait $!";
    EXPECT_EQ(Shell(script).status, 130) << command;
    EXPECT_TRUE(LeftNothing()) << command;
  }
}

}  // namespace
}  // namespace gputriage::test
