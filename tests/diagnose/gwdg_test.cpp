#include <gmock/gmock.h>

#include "base/text.h"
#include "diagnose/site/answer.h"
#include "support/locations.h"
#include "support/program.h"

// Production dcgm-exporter data with real failures: Bidollahkhani, Nordsiek and Kunkel (2026),
// doi:10.5281/zenodo.19052367. The episodes are model-labelled from the data, in the SOURCES.md beside it.
namespace gputriage::test::site {
namespace {

struct GwdgNode {
  const char* name;
  std::size_t dead_gpus;
  const char* died;  // to the hour
  double dead_gpu_hours;
  double kwh;
  bool badly_cooled;
};

class Gwdg : public testing::TestWithParam<GwdgNode> {};

TEST_P(Gwdg, HasItsEpisodesNamedWithTheirHoursAndEnergy) {
  REFERENCE_OR_SKIP(folder, "telemetry/data/gwdg");
  const GwdgNode& node = GetParam();
  const ScratchDir dir;
  const Outcome unpacked =
      RunShell("bzip2 -dc " + ShellQuote(folder) + "/" + node.name + "_*.bz2 >" + ShellQuote(dir.Path("node.csv")));
  ASSERT_EQ(unpacked.status, 0) << unpacked.err;
  const Answer answer(dir);
  SCOPED_TRACE(answer.Listing());

  EXPECT_EQ(answer["ledger"].at("gpu_count"), 4);
  EXPECT_NEAR(answer.Hours("down"), node.dead_gpu_hours, 0.02 * node.dead_gpu_hours);
  EXPECT_NEAR(answer.Kwh("total"), node.kwh, 0.03 * node.kwh);
  EXPECT_NEAR(answer["summary"].at("gpu_energy_kwh").get<double>(), node.kwh, 0.03 * node.kwh);

  double fault_gpu_hours = 0;
  bool blames_heat = false;
  for (const nlohmann::json& alarm : answer.Alarms()) {
    blames_heat = blames_heat || alarm.at("cause") == "heat";
    if (alarm.at("kind") != "gpu_fault") continue;
    ASSERT_GT(node.dead_gpus, 0);
    EXPECT_THAT(alarm.at("first_seen").get<std::string>(), testing::StartsWith(node.died));
    if (node.dead_gpus == 1) {
      EXPECT_EQ(alarm.at("gpu"), 3);
    }
    fault_gpu_hours += alarm.at("gpu_hours_lost").get<double>();
  }
  EXPECT_NEAR(fault_gpu_hours, node.dead_gpu_hours, 0.02 * node.dead_gpu_hours);
  EXPECT_EQ(blames_heat, node.badly_cooled);
}

INSTANTIATE_TEST_SUITE_P(Nodes, Gwdg,
                         testing::Values(GwdgNode{"ggpu142", 4, "2025-09-08T12", 382, 68.6, false},
                                         GwdgNode{"ggpu149", 4, "2025-06-11T16", 95.3, 98.9, false},
                                         GwdgNode{"ggpu129", 1, "2026-01-07T23", 34.2, 75.6, true},
                                         GwdgNode{"ggpu143", 0, "", 0, 106.1, false}),
                         [](const auto& named) { return named.param.name; });

}  // namespace
}  // namespace gputriage::test::site
