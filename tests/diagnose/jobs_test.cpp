#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "planted_log.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

// Synthetic, as is the telemetry. Job 13 began an hour before the log did, and 14 has no telemetry at all.
constexpr std::string_view kJobs =
    "JobID|State|Start|End|AllocTRES|NodeList\n"
    "11|COMPLETED|2026-03-01T00:00:00|2026-03-01T01:00:00|gres/gpu=16|node0.example.org,node1.example.org\n"
    "12|COMPLETED|2026-03-01T00:00:00|2026-03-01T01:00:00|gres/gpu=2|node2.example.org\n"
    "13|COMPLETED|2026-02-28T23:00:00|2026-03-01T01:00:00|gres/gpu=8|node3.example.org\n"
    "14|COMPLETED|2026-03-01T00:00:00|2026-03-01T01:00:00|gres/gpu=8|node9.example.org\n"
    "15|COMPLETED|2026-03-01T01:10:00|2026-03-01T01:50:00|gres/gpu=8|node1.example.org\n";

// A busy GPU draws 500 W and an idle one 100 W.
void PlantJobs(Reading& reading) {
  const bool idle = (reading.host == 2 && reading.gpu >= 2) || (reading.host == 3 && reading.time_s <= 1800);
  if (idle) reading.Idle();
  reading.power_w = idle ? 100 : 500;
  if (reading.Is(1, 5) && reading.time_s <= 1800) {
    reading.reasons = 0x20;
    reading.clock_mhz = 1188;
  }
}

class JobsTest : public ::testing::Test {
 protected:
  JobsTest() {
    scratch.Write("gpus.csv", PlantedLog({.hosts = 4, .duration_s = 7200}, PlantJobs));
    scratch.Write("sacct.txt", kJobs);
  }
  json Story(const std::string& id) const { return RunJson({"diagnose", scratch.Path(), "--job", id}); }
  static double Figure(const json& story, const char* key) { return story.at("jobs").at(0).at(key).get<double>(); }

  ScratchDir scratch;
};

TEST_F(JobsTest, MeasuresAWholeJobAndSuspectsItsSlowGpu) {
  const json story = Story("11");
  EXPECT_NEAR(Figure(story, "gpu_energy_kwh"), 16 * 0.5, 0.02);
  EXPECT_NEAR(Figure(story, "throttled_gpu_hours"), 0.5, 0.01);
  EXPECT_EQ(Figure(story, "idle_gpu_hours"), 0);
  EXPECT_EQ(story.at("jobs").at(0).at("basis"), "measured");
  const json& suspects = story.at("job").at("suspects");
  ASSERT_EQ(suspects.size(), 1);
  EXPECT_EQ(suspects[0].at("host"), "node1");
  EXPECT_EQ(suspects[0].at("gpu"), 5);
  EXPECT_NEAR(suspects[0].at("clock_deficit_share").get<double>(), 0.4 / 2, 0.01);
  ASSERT_EQ(story.at("findings").size(), 1);
  EXPECT_EQ(story.at("findings")[0].at("host"), "node1");
}

TEST_F(JobsTest, DoesNotChargeAJobWithGpusThatNobodyHeld) {
  const json story = Story("12");
  EXPECT_NEAR(Figure(story, "gpu_energy_kwh"), 2 * 0.5, 0.01);
  EXPECT_EQ(Figure(story, "idle_gpu_hours"), 0);
  EXPECT_EQ(story.at("jobs").at(0).at("basis"), "inferred");
  EXPECT_TRUE(story.at("job").at("suspects").empty());
}

TEST_F(JobsTest, RanksByWasteAndCountsOnlyWhatWasSeen) {
  const json result = RunJson({"diagnose", scratch.Path()});
  EXPECT_EQ(result.at("jobs").at(0).at("id"), "13");
  EXPECT_NEAR(Figure(result, "coverage"), 0.5, 0.01);
  EXPECT_NEAR(Figure(result, "idle_gpu_hours"), 4, 0.1);
  EXPECT_NEAR(Figure(result, "gpu_energy_kwh"), 4 * 0.1 + 4 * 0.5, 0.03);
  EXPECT_EQ(result.at("job_totals").at("with_telemetry"), 4);
  EXPECT_TRUE(Story("14").at("jobs").at(0).at("gpu_energy_kwh").is_null());
  EXPECT_EQ(RunProgram({"diagnose", scratch.Path(), "--job", "14", "--fail-on", "warning"}).status, 4);
}

TEST_F(JobsTest, ALaterJobOnTheNodeIsNotConcerned) {
  const json story = Story("15");
  EXPECT_TRUE(story.at("findings").empty());
  EXPECT_TRUE(story.at("job").at("suspects").empty());
}

TEST_F(JobsTest, AnUnknownIdIsAnErrorWithTheNearest) {
  const Outcome run = RunProgram({"diagnose", scratch.Path(), "--job", "19"});
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("15"));
}

TEST_F(JobsTest, AFaultIsToldAndMarkedOnTheChartsOfItsNodeAndGpu) {
  scratch.Write(
      "kern.log",
      "2026-03-01T00:10:00+0000 node1.example.org kernel: NVRM: Xid (PCI:0000:07:00): 48, pid=1, Double bit error\n");
  EXPECT_EQ(Story("11").at("job").at("incidents").size(), 1);
  EXPECT_TRUE(Story("15").at("job").at("incidents").empty());
  const std::string page = RunProgram({"diagnose", scratch.Path(), "--html", "-"}).out;
  for (const char* id : {R"("id":"host:node1)", R"("id":"gpu:node1 GPU 5")"}) {
    const std::size_t start = page.find(id);
    ASSERT_NE(start, std::string::npos) << id;
    EXPECT_THAT(page.substr(start, page.find(R"("id":)", start + 1) - start), HasSubstr(R"(,"Xid 48 on )"));
  }
}

TEST_F(JobsTest, ThrottlingIsUnknownWithoutReasons) {
  scratch.Write("gpus.csv",
                PlantedLog({.hosts = 2, .columns = "model,temp_c,power_w,util_pct,sm_clock_mhz"}, PlantJobs));
  const json story = Story("11");
  EXPECT_TRUE(story.at("jobs").at(0).at("throttled_gpu_hours").is_null());
  EXPECT_EQ(story.at("job").at("suspects").at(0).at("gpu"), 5);
}

}  // namespace
}  // namespace gputriage::test
