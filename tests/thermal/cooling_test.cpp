#include <fmt/core.h>
#include <gmock/gmock.h>

#include <functional>
#include <nlohmann/json.hpp>

#include "base/random.h"
#include "base/text.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::thermal {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::IsEmpty;

// One GPU at one moment of a synthetic fleet, which a test may change.
struct Moment {
  int node = 0;
  int gpu = 0;
  double progress = 0;  // through the log, from 0 to 1
  double power_w = 0;
  double resistance_c_per_w = 0;
  double inlet_c = 0;
};

struct FleetShape {
  int nodes = 64;
  int samples = 60;
  int step_s = 60;
  std::uint64_t seed = 1;
  bool log_inlet = false;
};

// Two rows of slots, GPUs that differ by 3%, nodes with their own inlet and load, and an idle start.
json Assess(const FleetShape& shape, const std::function<void(Moment&)>& plant) {
  constexpr std::array kSlots = {0.070, 0.050, 0.052, 0.067, 0.070, 0.050, 0.069, 0.051};
  Random random(shape.seed);
  std::string text =
      shape.log_inlet ? "time,host,gpu,power_w,temp_c,inlet_temp_c\n" : "time,host,gpu,power_w,temp_c,other\n";
  for (int node = 0; node < shape.nodes; ++node) {
    const double inlet_c = random.Normal(24, 1);
    const double load_w = random.Uniform(520, 680);
    std::array<double, 8> resistances{};
    for (int gpu = 0; gpu < 8; ++gpu) resistances[gpu] = kSlots[gpu] * random.Normal(1, 0.03);
    for (int sample = 0; sample < shape.samples; ++sample) {
      for (int gpu = 0; gpu < 8; ++gpu) {
        const double progress = static_cast<double>(sample) / shape.samples;
        Moment moment{node,
                      gpu,
                      progress,
                      sample % 60 < 8 && shape.samples > 1 ? 90 : random.Normal(load_w, 10),
                      resistances[gpu],
                      inlet_c};
        plant(moment);
        text += fmt::format(
            "{},n{},{},{:.0f},{:.0f},{:.1f}\n", 1772366400 + sample * shape.step_s, node, gpu, moment.power_w,
            random.Normal(moment.inlet_c + moment.resistance_c_per_w * moment.power_w, 0.4), moment.inlet_c);
      }
    }
  }
  const test::ScratchDir dir;
  return test::RunJson({"thermal", dir.Write("fleet.csv", text)});
}

std::vector<std::string> Warned(const json& result) {
  std::vector<std::string> ids;
  for (const json& finding : result.at("findings")) {
    const std::string gpu = finding.at("gpu").is_number() ? "/" + finding.at("gpu").dump() : "";
    if (finding.at("severity") != "info")
      ids.push_back(finding.at("kind").get<std::string>() + "/" + finding.value("host", "") + gpu);
  }
  return ids;
}

TEST(Cooling, FindsFifteenPerCentInAnySlotWithFewFalseAlarms) {
  constexpr int kFleets = 40;
  int found = 0;
  int false_alarms = 0;
  for (int seed = 1; seed <= kFleets; ++seed) {
    const json result = Assess({.samples = 30, .seed = static_cast<std::uint64_t>(seed)}, [](Moment& moment) {
      if (moment.node == moment.gpu) moment.resistance_c_per_w *= 1.15;
    });
    for (const std::string& id : Warned(result)) {
      const bool planted = id == fmt::format("hot_gpu/n{0}/{0}", id.back());
      ++(planted ? found : false_alarms);
    }
  }
  RecordProperty("found", found);
  RecordProperty("false_alarms", false_alarms);
  // A GPU that was 5% better than its peers to begin with cannot be told from a healthy one, which caps this near 94%.
  EXPECT_GE(found, 0.88 * 8 * kFleets);
  EXPECT_LE(false_alarms, kFleets * 504 / 1000);
}

TEST(Cooling, TellsAHotNodeFromAHotGpuAndNamesAWarmInlet) {
  const json result = Assess({.nodes = 16, .log_inlet = true}, [](Moment& moment) {
    if (moment.node == 3) moment.inlet_c += 10;
    if (moment.node == 5) moment.resistance_c_per_w *= 1.3;
    if (moment.node == 7 && moment.gpu == 1) moment.resistance_c_per_w *= 1.3;
  });
  // Nearest to slowdown first: 30% adds more to a back-row GPU than the inlet's 10 °C, and GPU 1 is in the front row.
  ASSERT_THAT(Warned(result), ElementsAre("hot_node/n5", "hot_node/n3", "hot_gpu/n7/1"));
  EXPECT_THAT(result["findings"][1]["action"].dump(), testing::HasSubstr("inlet is warm"));
  EXPECT_THAT(result["findings"][0]["action"].dump(), testing::HasSubstr("fans"));
  const json& gpu = result["gpus"][7 * 8 + 1];
  EXPECT_NEAR(gpu["excess_c"], 0.3 * 0.050 * gpu["power_w"].get<double>(), 2.5);
  EXPECT_GT(gpu["excess_c_ci95"][0], 0);
}

TEST(Cooling, SeesCreepAndAFaultThatBeganLate) {
  const json result = Assess({.nodes = 8, .samples = 720, .step_s = 3600}, [](Moment& moment) {
    if (moment.node == 2 && moment.gpu == 2) moment.resistance_c_per_w *= 0.9 + 0.14 * moment.progress;
    if (moment.node == 4 && moment.gpu == 4 && moment.progress > 0.7) moment.resistance_c_per_w *= 1.3;
  });
  EXPECT_THAT(Warned(result), ElementsAre("hot_gpu/n4/4", "thermal_creep/n2/2"));
}

TEST(Cooling, AHalfIdleNodeIsNotHotWhicheverHalf) {
  for (const unsigned busy : {0x0fU, 0xf0U, 0x27U, 0x59U, 0x03U}) {
    const json result = Assess({.nodes = 1}, [&](Moment& moment) {
      if ((busy >> moment.gpu & 1U) == 0) moment.power_w = 75;
    });
    EXPECT_THAT(result["findings"], IsEmpty()) << busy;
    EXPECT_GT(result["nodes"][0]["load_spread_c"], 0.7 * result["mean_spread_c"].get<double>());
  }
}

TEST(Cooling, ANodeWithAnotherSlotOrderIsNotHot) {
  EXPECT_THAT(Warned(Assess({.nodes = 16},
                            [](Moment& moment) {
                              if (moment.node == 0 && moment.gpu >= 6)
                                moment.resistance_c_per_w = moment.gpu == 6 ? 0.051 : 0.069;
                            })),
              IsEmpty());
}

TEST(Cooling, ASingleScrapeGivesOnlyAHint) {
  const json result = Assess({.samples = 1}, [](Moment& moment) {
    if (moment.node == 9 && moment.gpu == 0) moment.resistance_c_per_w *= 1.5;
  });
  ASSERT_EQ(result["findings"].size(), 1);
  EXPECT_EQ(result["findings"][0]["severity"], "info");
}

TEST(CoolingReference, NoRealSeriesHasAHotGpu) {
  REFERENCE_OR_SKIP(folder, "telemetry/data/multi-gpu-series");
  for (const std::string name :
       {"h100x8_b1.csv", "h100x8_i4.csv", "h100x8_t2.csv", "h100x8_t13_node0.csv", "h100x8_t13_node1.csv",
        "h100x8_t13_node0_bmc.csv", "h200x1_temp_power_clock.csv", ""}) {
    EXPECT_THAT(test::RunJson({"thermal", fmt::format("{}/{}", folder, name)})["findings"], IsEmpty()) << name;
  }
}

TEST(CoolingReference, TheHottestGpuRaisedByAQuarterIsNamedAlone) {
  REFERENCE_OR_SKIP(folder, "telemetry/data/multi-gpu-series");
  for (const auto& [name, hottest] :
       {std::pair("h100x8_t2", "0"), {"h100x8_t13_node0", "4"}, {"h100x8_t13_node1", "3"}}) {
    const std::string original = test::ReadFile(fmt::format("{}/{}.csv", folder, name));
    std::string raised;
    for (const std::string_view line : Split(Trim(original), '\n')) {
      const auto cells = Split(line, ',');
      std::string temp(cells[5]);
      if (cells[2] == hottest) temp = std::to_string(25 + 1.25 * (std::stod(temp) - 25));
      raised += fmt::format("{},{},{},{}\n", cells[0], cells[2], cells[4], temp);
    }
    const test::ScratchDir dir;
    for (const char* command : {"thermal", "diagnose"}) {
      EXPECT_THAT(Warned(test::RunJson({command, dir.Write("n1.csv", raised)})),
                  ElementsAre(std::string("hot_gpu/n1/") + hottest))
          << name;
    }
  }
}

}  // namespace
}  // namespace gputriage::thermal
