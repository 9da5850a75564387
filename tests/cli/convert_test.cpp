#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage {
namespace {

using test::RunJson;
using test::RunProgram;
using test::RunShell;

constexpr const char* kLog =
    "timestamp,host,gpu,name,power_w,temp_c\n"
    "2026-03-01T00:00:00.25Z,007,0,\"=A, \"\"B\"\"\",300.17,61\n"
    "2026-03-01T00:00:10.25Z,007,0,\"=A, \"\"B\"\"\",411.03,\n"
    "2026-03-01T00:00:20.25Z,007,0,\"=A, \"\"B\"\"\",290.5,64\n";

TEST(ParquetTelemetry, ReadsBackToTheSameSummaryInAnyZone) {
  if (!test::HasDuckDb()) GTEST_SKIP() << "no duckdb";
  const test::ScratchDir dir;
  const std::string log = dir.Write("log.csv", kLog);
  const std::string parquet = dir.Path("it's.parquet");
  ASSERT_EQ(RunProgram({"convert", log, "--out", parquet}, {"TZ=Asia/Kolkata"}).err, "");
  EXPECT_TRUE(test::ReadFile(parquet).starts_with("PAR1"));
  auto expected = RunJson({"summary", log})["runs"];
  expected[0]["name"] = parquet;
  for (const std::string zone : {"TZ=UTC", "TZ=America/St_Johns"})
    EXPECT_EQ(nlohmann::json::parse(RunProgram({"summary", parquet, "--json"}, {zone}).out)["runs"], expected) << zone;
}

TEST(ParquetTelemetry, FromAnotherToolIsRead) {
  if (!test::HasDuckDb()) GTEST_SKIP() << "no duckdb";
  const test::ScratchDir dir;
  const std::string query =
      "COPY (SELECT TIMESTAMP '2026-03-01' + to_minutes(range // 2) AS timestamp, 'gpu07' AS host, range % 2 AS gpu, "
      "(300 + range % 2 * 200)::FLOAT AS power_w FROM range(122)) TO 'a.parquet'";
  ASSERT_EQ(RunShell("cd " + dir.Path() + " && duckdb -c \"" + query + "\"").status, 0);
  const auto run = RunJson({"summary", dir.Path("a.parquet")})["runs"][0];
  EXPECT_EQ(run["end"], "2026-03-01T01:00:00Z");
  EXPECT_EQ(run["gpu_energy_kwh"], 0.8);
}

TEST(ParquetTelemetry, WithoutDuckDbAnEarlierFileIsKept) {
  const test::ScratchDir dir;
  const std::string parquet = dir.Write("a.parquet", "");
  const auto outcome = RunProgram({"convert", dir.Write("log.csv", kLog), "--out", parquet}, {"PATH=" + dir.Path()});
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, testing::HasSubstr("duckdb-cli"));
  EXPECT_EQ(test::ReadFile(parquet), "");
}

}  // namespace
}  // namespace gputriage
