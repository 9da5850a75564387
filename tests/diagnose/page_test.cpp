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

json PageDataOf(std::vector<std::string> arguments) {
  arguments.insert(arguments.end(), {"--html", "-"});
  const std::string page = RunProgram(arguments).out;
  const std::size_t start = page.find('>', page.find("id=\"report-data\"")) + 1;
  return json::parse(page.substr(start, page.find("</script", start) - start));
}

std::vector<std::string> StatesOf(const json& fleet, std::size_t gpu) {
  std::vector<std::string> states;
  for (const char digit : fleet.at("courses").at(0).at(0).at(gpu).at(1).get<std::string>())
    states.push_back(fleet.at("lines").at(digit - '0'));
  return states;
}

TEST(DiagnosisPage, TheTimelineKeepsTheOrderOfAGpusStates) {
  const ScratchDir dir;
  const std::string log = dir.Write("gpus.csv", PlantedLog({.gpus = 2}, [](Reading& reading) {
                                      if (reading.gpu == 1 && reading.time_s > 600 && reading.time_s <= 3000)
                                        reading.util_pct = 0;
                                    }));
  const json fleet = PageDataOf({"diagnose", log}).at("fleet");
  EXPECT_THAT(StatesOf(fleet, 0), testing::ElementsAre("working"));
  EXPECT_THAT(StatesOf(fleet, 1), testing::ElementsAre("working", "idle", "working"));
  EXPECT_EQ(fleet.at("lines").at(fleet.at("nodes").at(0).at("mostly").get<std::string>().at(1) - '0'), "idle");
}

TEST(DiagnosisPage, WithAHistoryWhatChangedPointsAtTheNewFinding) {
  const ScratchDir dir;
  const auto run = [&](int duration_s) {
    const std::string log =
        dir.Write("gpus.csv", PlantedLog({.hosts = 2, .duration_s = duration_s}, [](Reading& reading) {
                    if (!reading.Is(1, 5) || reading.time_s <= 3600) return;
                    reading.reasons = 0x20;
                    reading.clock_mhz = 1188;
                  }));
    return PageDataOf({"diagnose", log, "--history", dir.Path("history.db")});
  };
  EXPECT_THAT(run(3600).at("overview").value("changesInWords", ""), HasSubstr("first run"));
  const json second = run(7200);
  const json& changes = second.at("overview").at("changes");
  ASSERT_EQ(changes.size(), 1);
  EXPECT_EQ(changes[0].at("text"), "New");
  EXPECT_EQ(second.at("findings").at(changes[0].at("finding").get<std::size_t>()).at("place"), "node1 GPU 5");
}

TEST(CoolingPage, TheLargerExcessComesFirstThoughTheOtherGpuIsHotter) {
  const ScratchDir dir;
  const std::string log =
      dir.Write("gpus.csv", PlantedLog({.hosts = 8}, [](Reading& reading) {
                  if (reading.host >= 4) reading.power_w = 300;
                  reading.temp_c = 25 + 0.075 * reading.power_w + (reading.Is(0, 1) ? 14 : reading.Is(7, 2) ? 33 : 0);
                }));
  const json findings = RunJson({"thermal", log}).at("findings");
  ASSERT_GE(findings.size(), 2);
  EXPECT_EQ(findings[0].at("host"), "node7");
  EXPECT_EQ(findings[1].at("host"), "node0");
}

}  // namespace
}  // namespace gputriage::test
