// No output flag replaces a file that is not an earlier output of its kind. All data here is synthetic.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage {
namespace {

class Overwriting : public testing::Test {
 protected:
  Overwriting() {
    for (const char* host : {"a", "b"})
      dir.Write(fmt::format("logs/{}.csv", host),
                fmt::format("time,host,gpu,power_w\n1772366400,{0},0,300\n1772366410,{0},0,310\n", host));
  }

  // Through a shell, which expands the globs.
  test::Outcome Run(const std::string& words) const {
    return test::RunShell(fmt::format("cd {} && {} {}", ShellQuote(dir.Path()), test::ProgramPath(), words));
  }

  void ExpectKept(const std::string& file, const std::string& words) const {
    const std::string before = test::ReadFile(dir.Path(file));
    ASSERT_NE(before, "");
    const test::Outcome outcome = Run(words);
    EXPECT_EQ(outcome.status, 2) << words;
    EXPECT_THAT(outcome.err, testing::HasSubstr("never changed")) << words;
    EXPECT_EQ(test::ReadFile(dir.Path(file)), before) << words;
  }

  test::ScratchDir dir;
};

TEST_F(Overwriting, AForgottenNameCostsNoLog) {
  for (const char* start : {"diagnose --html", "faults --html", "summary --html", "thermal --save-model",
                            "stragglers --timeline", "calibrate --out", "convert --out", "summary --shard 1/1 --out"})
    ExpectKept("logs/a.csv", fmt::format("{} logs/*.csv", start));
  ExpectKept("logs/a.csv", "demo --html logs/a.csv");
}

TEST_F(Overwriting, AGlobOfTidyTablesOrShardsLosesNone) {
  ASSERT_EQ(Run("convert logs/a.csv --out 1.csv").status, 0);
  dir.Write("2.csv", test::ReadFile(dir.Path("logs/b.csv")));
  ExpectKept("1.csv", "convert --out *.csv");
  ASSERT_EQ(Run("convert logs/b.csv --out 1.tidy").status, 0);
  ExpectKept("1.csv", "convert --out 1.*");
  EXPECT_EQ(Run("convert --out=1.csv 2.csv").status, 0);

  ASSERT_EQ(Run("summary logs --shard 1/2 --out 1.shard").status, 0);
  ASSERT_EQ(Run("summary logs --shard 2/2 --out 2.shard").status, 0);
  ExpectKept("1.shard", "summary logs --shard 1/2 --out *.shard");
}

TEST_F(Overwriting, AnInputIsKeptThoughItIsOfTheSameKind) {
  ASSERT_EQ(Run("convert logs --out x").status, 0);
  dir.Write("copy", test::ReadFile(dir.Path("x")));
  for (const char* words : {"convert - --out x <x", "convert /dev/stdin --out x <x", "convert copy x --out ./x"})
    ExpectKept("x", words);

  dir.Write("run/samples.csv", test::ReadFile(dir.Path("x")));
  dir.Write("run/run.json", "{}");
  ExpectKept("run/samples.csv", "convert logs --out run/samples.csv");
}

TEST_F(Overwriting, ALookAlikeIsKept) {
  dir.Write("index.html", "<!DOCTYPE html>\n<html lang=\"en\">\n<p>Our wiki</p></html>\n");
  ExpectKept("index.html", "summary logs --html index.html");
  dir.Write("rank0.json", "{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n{\"ph\":\"X\",\"name\":\"gemm\"}\n]}\n");
  ExpectKept("rank0.json", "stragglers logs --timeline rank0.json");
  ASSERT_EQ(Run("convert logs --out tidy").status, 0);
  ExpectKept("tidy", "summary logs --html tidy");
}

TEST_F(Overwriting, EarlierOutputsEmptyFilesAndDevicesAreWritten) {
  ASSERT_EQ(Run("demo --out demo").status, 0);
  dir.Write("sweep.csv", "clock_mhz,batch_tokens,time_ms\n1200,8,10\n1200,512,60\n");
  for (const char* start :
       {"summary logs --html", "convert logs --out", "summary logs --shard 1/1 --out", "calibrate sweep.csv --out",
        "thermal demo/nvidia-smi --save-model", "stragglers demo/traces/job-4109 --timeline"}) {
    dir.Write("out", "");
    for (const char* target : {"out", "out", "/dev/null", "/dev/stdout >>out"})
      EXPECT_EQ(Run(fmt::format("{} {}", start, target)).status, 0) << start << " " << target;
  }
}

}  // namespace
}  // namespace gputriage
