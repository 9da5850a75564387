#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "ingest/host_names.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::ingest {
namespace {

using nlohmann::json;
using test::RunJson;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr int kNoon = 1772366400;  // 2026-03-01T12:00:00Z

// One GPU at 360 W, so each second is 1e-4 kWh.
std::string Log(int from_s, int to_s, const std::string& host = "") {
  std::string text = "time,host,gpu,power_w\n";
  for (int s = from_s; s <= to_s; ++s) text += fmt::format("{},{},0,360\n", kNoon + s, host);
  return text;
}

std::vector<std::string> Hosts(const std::vector<std::string>& paths, const std::string& pattern = "") {
  std::vector<InputFile> files;
  files.reserve(paths.size());
  for (const std::string& path : paths) files.push_back({.name = path});
  NameHosts(files, pattern);
  std::vector<std::string> hosts;
  hosts.reserve(files.size());
  for (const InputFile& file : files) hosts.push_back(file.host);
  return hosts;
}

TEST(HostNames, ComeFromTheFileOrItsFolder) {
  EXPECT_THAT(Hosts({"/x/gpu07.csv", "/x/gpu07.csv.1.gz", "/x/gpu07-2026-03-01.csv", "/x/gpu07_bmc.csv"}),
              testing::Each("gpu07"));
  EXPECT_THAT(Hosts({"/x/a1/smi.csv", "/x/a1/ipmi.txt", "/x/b2/smi.csv"}), ElementsAre("a1", "a1", "b2"));
  EXPECT_THAT(Hosts({"/x/a1/run.csv", "/x/b2/run.csv"}), ElementsAre("a1", "b2"));
  EXPECT_THAT(Hosts({"/x/2026-03-01/n1.csv", "/x/2026-03-02/n1.csv"}), ElementsAre("n1", "n1"));
  EXPECT_THAT(Hosts({"/x/job4_gpu07_try2.csv"}, "_(gpu\\d+)_"), ElementsAre("gpu07"));
}

TEST(HostNames, ShortAndFullAreOneUnlessTwoDomainsShareIt) {
  const auto names = UniteHostNames({"a", "A.example.org", "b.east", "b.west", "10.0.0.1", "10.0.0.2"});
  EXPECT_EQ(names.at("A.example.org"), "a");
  EXPECT_NE(names.at("b.east"), names.at("b.west"));
  EXPECT_NE(names.at("10.0.0.1"), names.at("10.0.0.2"));
}

TEST(Ingest, RotatedOverlappingAndRepeatedFilesCountEachSecondOnce) {
  const std::vector<std::vector<std::string>> folders = {
      {Log(50, 100, "n1"), Log(0, 49, "n1.example.org")},
      {Log(0, 70, "n1"), Log(30, 100, "n1")},
      {Log(0, 30, "n1"), Log(70, 100, "n1"), Log(31, 69, "n1")},
      {Log(0, 100, "n1"), Log(0, 100, "n1")},
  };
  for (const auto& logs : folders) {
    const test::ScratchDir dir;
    for (std::size_t i = 0; i < logs.size(); ++i) dir.Write(fmt::format("part{}.csv", i), logs[i]);
    json run = RunJson({"summary", dir.Path()})["runs"][0];
    EXPECT_EQ(run["gpu_count"], 1);
    EXPECT_NEAR(run["gpu_energy_kwh"], 0.01, 1e-12);
  }
}

TEST(Ingest, ASlowerPaceIsNotARowOfGaps) {
  std::string text = Log(0, 1800);
  for (int s = 1830; s <= 3600; s += 30) text += fmt::format("{},,0,360\n", kNoon + s);
  const test::ScratchDir dir;
  EXPECT_NEAR(RunJson({"summary", dir.Write("n1.csv", text)})["runs"][0]["gpu_energy_kwh"], 0.36, 1e-9);
}

TEST(Ingest, ARunKeepsAFileThatAnotherHasToo) {
  const test::ScratchDir dir;
  dir.Write("a/1.csv", Log(0, 100, "n1"));
  dir.Write("b/1.csv", Log(0, 100, "n1"));
  dir.Write("b/2.csv", Log(5000, 5100, "n2"));
  json runs = RunJson({"summary", dir.Path("a"), dir.Path("b"), dir.Path("a")})["runs"];
  ASSERT_EQ(runs.size(), 2);
  EXPECT_EQ(runs[1]["gpu_count"], 2);
  EXPECT_NEAR(runs[1]["total_gpu_power_w"], 360, 1e-9) << "the two hosts never ran together";
}

TEST(Ingest, StaleOrPartialEvidenceCannotPass) {
  const test::ScratchDir dir;
  const std::string whole = dir.Write("1.csv", Log(0, 3600, "n1"));
  const auto status = [](std::vector<std::string> words) {
    words.insert(words.begin(), {"diagnose", "--fail-on", "critical"});
    return test::RunProgram(words).status;
  };
  EXPECT_EQ(status({whole}), 0);
  EXPECT_EQ(status({whole, "--since", "1h"}), 4);
  EXPECT_EQ(status({whole, "--since", "20000d"}), 4);
  EXPECT_EQ(status({whole, dir.Write("2.csv", Log(0, 600, "n2"))}), 4);
}

TEST(Ingest, AnUnusableFileIsAnErrorOnlyWhenNamed) {
  const test::ScratchDir dir;
  dir.Write("n1.csv", Log(0, 10));
  const std::string junk = dir.Write("n2.csv", "hello\n");
  json result = RunJson({"summary", dir.Path()});
  EXPECT_EQ(result["runs"][0]["gpu_count"], 1);
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("n2.csv"));
  const test::Outcome named = test::RunProgram({"summary", dir.Path("n1.csv"), junk});
  EXPECT_EQ(named.status, 2);
  EXPECT_THAT(named.err, testing::AllOf(HasSubstr("n2.csv:1"), HasSubstr("hello")));
}

TEST(Ingest, WindowAndZoneApply) {
  const test::ScratchDir dir;
  const std::string path = dir.Write("n1.csv", "time,power_w\n2026-03-01 13:00:00,100\n2026-03-01 14:00:00,300\n");
  const auto power_w = [&](const std::string& zone) {
    return RunJson(
        {"summary", path, "--since", "2026-03-01T12:30Z", "--timezone", zone})["runs"][0]["mean_gpu_power_w"];
  };
  EXPECT_EQ(power_w("n1*=Europe/Oslo"), 300);
  EXPECT_EQ(power_w("n2*=Europe/Oslo"), 200);
  EXPECT_EQ(test::RunProgram({"summary", path, "--until", "2020-01-01"}).status, 2);
}

TEST(Ingest, ReadsCompressedStandardInput) {
  const test::ScratchDir dir;
  const test::Outcome outcome =
      test::RunShell("gzip -c " + dir.Write("n1.csv", Log(0, 100)) + " | " + test::ProgramPath() + " summary - --json");
  EXPECT_NEAR(json::parse(outcome.out)["runs"][0]["gpu_energy_kwh"], 0.01, 1e-12);
}

// Several blocks long, with every kind of reading, holes and a host name that a spreadsheet would run.
std::vector<std::string> VariedRows() {
  Random random(3);
  std::vector<std::string> rows;
  for (int round = 0; round < 3000; ++round) {
    for (int gpu = 0; gpu < 8; ++gpu) {
      if (random.Below(50) == 0) continue;
      rows.push_back(fmt::format("{}.{:03},{},{},{:.2f},{},{},{},{}\n", kNoon + round + (round > 2000 ? 900 : 0), gpu,
                                 gpu < 4 ? "=n1" : "n2", gpu % 4, random.Uniform(100, 700), 40 + random.Below(40),
                                 random.Below(3) * 32, round * 400'000, 3000 + round % 75));
    }
  }
  return rows;
}

json RunOfRows(const test::ScratchDir& dir, const std::vector<std::string>& rows, const std::string& threads) {
  std::string text = "time,host,gpu,power_w,temp_c,throttle_reasons,energy_mj,node_power_w\n";
  for (const std::string& row : rows) text += row;
  return RunJson({"summary", dir.Write("log.csv", text), "--threads", threads})["runs"][0];
}

TEST(Ingest, NeitherThreadsNorRowOrderChangeTheResult) {
  const test::ScratchDir dir;
  std::vector<std::string> rows = VariedRows();
  const json in_order = RunOfRows(dir, rows, "1");
  EXPECT_EQ(in_order["gpu_count"], 8);
  EXPECT_EQ(RunOfRows(dir, rows, "4"), in_order);
  Random random(4);
  for (std::size_t i = rows.size(); i > 1; --i) std::swap(rows[i - 1], rows[random.Below(i)]);
  EXPECT_EQ(RunOfRows(dir, rows, "2"), in_order);
}

TEST(Convert, ReadsBackToTheSameSummary) {
  const test::ScratchDir dir;
  RunOfRows(dir, VariedRows(), "1");
  dir.Write("undated/n3.csv.1", "gpu,temp_c\n0,50\n1,60\n0,52\n1,70\n");
  dir.Write("undated/n3.csv.2", "gpu,temp_c\n0,55\n1,66\n");
  dir.Write("n4.csv", "elapsed_s,power_w\n0,100\n0.5,200\n");
  const test::ScratchDir out;
  ASSERT_EQ(test::RunProgram({"convert", dir.Path(), "--out", out.Path("tidy.csv")}).status, 0);
  json original = RunJson({"summary", dir.Path()})["runs"][0];
  json converted = RunJson({"summary", out.Path("tidy.csv")})["runs"][0];
  converted["name"] = original["name"];
  EXPECT_EQ(json::diff(original, converted), json::array());
  EXPECT_THAT(test::ReadFile(out.Path("tidy.csv")), testing::Not(HasSubstr(",=n1")));
}

}  // namespace
}  // namespace gputriage::ingest
