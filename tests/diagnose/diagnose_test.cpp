#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "planted_log.h"
#include "support/locations.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::test {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr const char* kDefaultCounters = "model,temp_c,power_w,util_pct,sm_clock_mhz";  // as dcgm-exporter ships

json Diagnose(const LogShape& shape, const Plant& plant) {
  const ScratchDir dir;
  return RunJson({"diagnose", dir.Write("log.csv", PlantedLog(shape, plant))});
}

// "warning clock_deficit/node0/3" for each finding.
std::vector<std::string> Found(const json& result) {
  std::vector<std::string> found;
  for (const json& finding : result.at("findings")) {
    std::string label =
        fmt::format("{} {}", finding.at("severity").get<std::string>(), finding.at("kind").get<std::string>());
    if (finding.at("host").is_string()) label += "/" + finding.at("host").get<std::string>();
    if (finding.at("gpu").is_number()) label += "/" + finding.at("gpu").dump();
    found.push_back(label);
  }
  return found;
}

const json& Worst(const json& result) { return result.at("findings").at(0); }
double HoursLost(const json& result) { return Worst(result).at("gpu_hours_lost"); }

std::string Status(const json& result, const std::string& name) {
  for (const json& check : result.at("checks")) {
    if (check.at("name") == name) return check.at("status");
  }
  return "absent";
}

void Throttle(Reading& r) {
  r.temp_c = 88;
  r.clock_mhz = 1485;  // three quarters
  r.reasons = 0x20;
}

TEST(Healthy, PassesEveryTelemetryCheck) {
  const json result = Diagnose({.hosts = 2}, [](Reading&) {});
  EXPECT_THAT(Found(result), IsEmpty());
  std::vector<std::string> passed;
  for (const json& check : result.at("checks")) {
    if (check.at("status") == "passed") passed.push_back(check.at("name"));
  }
  EXPECT_THAT(passed, testing::IsSupersetOf({"thermal_throttle", "hardware_throttle", "clock_deficit",
                                             "low_thermal_margin", "frozen_sensor", "missing_gpu", "log_gap"}));
}

TEST(Healthy, SaysSoAndNamesWhatItCouldNotCheck) {
  const ScratchDir dir;
  const std::string log = dir.Write("log.csv", PlantedLog({.columns = "temp_c,power_w"}, [](Reading&) {}));
  const std::string text = RunProgram({"diagnose", log}).out;
  EXPECT_THAT(text, HasSubstr("Nothing wrong"));
  EXPECT_THAT(text, HasSubstr("600 W"));
  EXPECT_THAT(text, HasSubstr("nvidia-smi --query-gpu="));
  EXPECT_EQ(Status(RunJson({"diagnose", log}), "thermal_throttle"), "not_checked");
}

TEST(Healthy, JobsThatComeAndGoRaiseNothing) {
  const auto plant = [](Reading& r) {
    if ((r.time_s / 70 + r.gpu + r.host) % 3 == 0) r.Idle();
  };
  EXPECT_THAT(Found(Diagnose({.hosts = 2, .duration_s = 40000}, plant)), IsEmpty());
}

TEST(Throttling, IsOneFindingWithItsCost) {
  const json result = Diagnose({}, [](Reading& r) {
    if (r.gpu == 5 && r.time_s >= 1800) Throttle(r);
  });
  ASSERT_THAT(Found(result), ElementsAre("critical thermal_throttle/node0/5"));
  EXPECT_NEAR(HoursLost(result), 0.5 * 0.25, 0.005);
  EXPECT_EQ(Worst(result).at("basis"), "extrapolated");
  EXPECT_EQ(Worst(result).at("first_seen"), "2026-03-01T00:30:00Z");
  EXPECT_THAT(Worst(result).at("action"), HasSubstr("\n$ scontrol update NodeName=node0 State=DRAIN"));
}

TEST(Throttling, OfAWholeNodeIsOneFindingCostedByItsOwnClock) {
  const json result = Diagnose({}, [](Reading& r) {
    if (r.time_s >= 1800) Throttle(r);
  });
  ASSERT_THAT(Found(result), ElementsAre("critical thermal_throttle/node0"));
  EXPECT_NEAR(HoursLost(result), 8 * 0.5 * 0.25, 0.04);
}

TEST(Throttling, ForAMomentIsAHint) {
  const auto plant = [](Reading& r) {
    if (r.gpu == 5 && r.time_s == 0) Throttle(r);
  };
  EXPECT_THAT(Found(Diagnose({}, plant)), ElementsAre("info thermal_throttle/node0/5"));
  EXPECT_THAT(Found(Diagnose({.duration_s = 0}, plant)), ElementsAre("info thermal_throttle/node0/5"));
}

TEST(Throttling, TellsThePowerBrakeFromHeatAndRanksByCost) {
  const json result = Diagnose({}, [](Reading& r) {
    if (r.gpu == 1) {
      Throttle(r);
      r.reasons = 0x48;
    } else if (r.gpu == 6) {
      r.clock_mhz = 495;
      r.reasons = 0x88;
    }
  });
  EXPECT_THAT(Found(result), ElementsAre("critical hardware_throttle/node0/6", "critical thermal_throttle/node0/1"));
}

TEST(ClockDeficit, NeedsNoThrottleFlag) {
  const json result = Diagnose({.columns = kDefaultCounters}, [](Reading& r) {
    if (r.gpu != 3) return;
    r.clock_mhz = 1980 * 0.85;
    r.power_w *= 0.85;
    r.temp_c -= 6;
  });
  ASSERT_THAT(Found(result), ElementsAre("warning clock_deficit/node0/3"));
  EXPECT_NEAR(HoursLost(result), 0.15, 0.005);
  EXPECT_EQ(Worst(result).at("cause"), "unknown");
}

TEST(ClockDeficit, OfAHotGpuIsNotAlsoAThinMargin) {
  const json result = Diagnose({.columns = kDefaultCounters}, [](Reading& r) {
    if (r.gpu == 3) Throttle(r);
  });
  ASSERT_THAT(Found(result), ElementsAre("warning clock_deficit/node0/3"));
  EXPECT_EQ(Worst(result).at("cause"), "heat");
}

TEST(ClockDeficit, OfAWholeNodeShowsAgainstTheFleet) {
  const json result = Diagnose({.hosts = 4}, [](Reading& r) {
    if (r.host == 2) r.clock_mhz = 990;
  });
  ASSERT_THAT(Found(result), ElementsAre("warning clock_deficit/node2"));
  EXPECT_NEAR(HoursLost(result), 8 * 0.5, 0.05);
}

TEST(ClockDeficit, FromALowerLimitIsExplained) {
  const json result = Diagnose({}, [](Reading& r) {
    if (r.gpu != 2) return;
    r.limit_w = 400;
    r.AtCap(1400);
  });
  ASSERT_THAT(Found(result), ElementsAre("info clock_deficit/node0/2"));
  EXPECT_EQ(Worst(result).at("cause"), "power_cap");
  EXPECT_THAT(Worst(result).at("evidence").dump(), HasSubstr("400 W and the usual one is 700 W"));
}

TEST(ClockDeficit, IsNotAHeavierJobAtTheCap) {
  const auto other_host = [](Reading& r) { r.AtCap(r.host == 1 ? 1400 : 1850 + 10 * r.gpu); };
  EXPECT_THAT(Found(Diagnose({.hosts = 5}, other_host)), IsEmpty());
  EXPECT_THAT(Found(Diagnose({.hosts = 5, .columns = kDefaultCounters}, other_host)),
              ElementsAre("info clock_deficit/node1"));
  const auto same_host = [](Reading& r) {
    r.AtCap(r.gpu == 0 ? 1400 : 1850);
    if (r.gpu == 0) r.memory_mib = 20000;
  };
  EXPECT_THAT(Found(Diagnose({}, same_host)), IsEmpty());
}

TEST(ClockDeficit, AtTheCapNeedsMemoryToShowOneJob) {
  for (const double heavy_mhz : {1600, 1100}) {
    const auto plant = [&](Reading& r) { r.AtCap(r.gpu == 0 ? heavy_mhz : 1850); };
    for (const std::string more : {"", ",power_limit_w", ",throttle_reasons"}) {
      const json result = Diagnose({.columns = kDefaultCounters + more}, plant);
      ASSERT_THAT(Found(result), ElementsAre("info clock_deficit/node0/0")) << more;
      EXPECT_THAT(Worst(result).at("evidence").dump(), HasSubstr("A heavier job"));
      EXPECT_TRUE(Worst(result).at("gpu_hours_lost").is_null());
      EXPECT_EQ(result.at("ledger").at("gpu_hours").at("slowed"), 0);
    }
    EXPECT_THAT(Found(Diagnose({}, plant)), ElementsAre("warning clock_deficit/node0/0"));
  }
}

TEST(Healthy, NamesTheComparisonsThatHadNoPeers) {
  const auto headline = [](const LogShape& shape, const Plant& plant) {
    const ScratchDir dir;
    std::string text = RunProgram({"diagnose", dir.Write("log.csv", PlantedLog(shape, plant))}).out;
    std::ranges::replace(text, '\n', ' ');
    return text;
  };
  const auto slow = [](Reading& r) { r.clock_mhz = 990; };
  EXPECT_THAT(headline({.gpus = 1}, slow), HasSubstr("Not checked: low clocks, hot GPUs, hot nodes and missing GPUs."));
  EXPECT_THAT(headline({}, slow),
              HasSubstr("Not checked: hot nodes and missing GPUs. Checked only in part: low clocks."));
  EXPECT_THAT(headline({.hosts = 6}, slow), Not(testing::ContainsRegex("Not checked:|Checked only in part")));
  const auto lone_model = [](Reading& r) {
    if (r.host == 0) r.model = "NVIDIA H200";
  };
  EXPECT_THAT(headline({.hosts = 6}, lone_model),
              HasSubstr("Checked only in part: low clocks, hot nodes and missing GPUs."));
  // At the cap, one neighbour is too few to compare with.
  const auto one_slow = [](Reading& r) { r.AtCap(r.Is(0, 1) ? 1200 : 1850); };
  EXPECT_THAT(headline({.hosts = 6, .gpus = 2}, one_slow), HasSubstr("Checked only in part: low clocks"));
}

TEST(ClockDeficit, IsNotIdlenessAnotherModelOrABriefDip) {
  const auto plant = [](Reading& r) {
    if (r.gpu == 1) r.Idle();
    if (r.gpu == 2) r.model = "NVIDIA A100-SXM4-80GB";
    if (r.gpu == 2 || (r.gpu == 3 && r.time_s < 100)) r.clock_mhz = 1410;
  };
  EXPECT_THAT(Found(Diagnose({.hosts = 2}, plant)), IsEmpty());
}

TEST(ClockDeficit, IsNotAnUnnamedCardWithOtherMemory) {
  const auto plant = [](Reading& r) {
    if (r.gpu != 2) return;
    r.clock_mhz = 1410;
    r.power_w -= 200;
    r.memory_total_mib = 40960;
  };
  EXPECT_THAT(Found(Diagnose({.columns = "power_w,util_pct,sm_clock_mhz,mem_total_mib"}, plant)), IsEmpty());
  EXPECT_THAT(Found(Diagnose({.columns = "power_w,util_pct,sm_clock_mhz"}, plant)),
              ElementsAre("warning clock_deficit/node0/2"));
}

TEST(Margin, PrefersWhatTheGpuReportsAndLabelsWhatIsAssumed) {
  const auto plant = [](Reading& r) {
    if (r.gpu == 4) r.temp_c = 84;
    r.slowdown_c = 95;
    r.margin_c = (r.gpu == 0 ? 70 : 95) - r.temp_c;
  };
  const json assumed = Diagnose({.columns = "model,temp_c"}, plant);
  ASSERT_THAT(Found(assumed), ElementsAre("warning low_thermal_margin/node0/4"));
  EXPECT_THAT(Worst(assumed).at("message"), HasSubstr("3 °C short of its assumed slowdown point"));
  EXPECT_THAT(Found(Diagnose({.columns = "model,temp_c,slowdown_temp_c"}, plant)), IsEmpty());
  const json reported = Diagnose({.columns = "model,temp_c,temp_margin_c"}, plant);
  ASSERT_THAT(Found(reported), ElementsAre("warning low_thermal_margin/node0/0"));
  EXPECT_THAT(Worst(reported).dump(), Not(HasSubstr("assumed")));
}

TEST(FrozenSensor, PowerThatStaysWhileTheGpuHeats) {
  const json result =
      Diagnose({.gpus = 1, .duration_s = 700, .step_s = 1, .columns = "temp_c,power_w"}, [](Reading& r) {
        r.power_w = 46.19;
        r.temp_c = 35 + 30.0 * r.time_s / 700;
      });
  EXPECT_THAT(Found(result), ElementsAre("warning frozen_sensor/node0/0"));
}

TEST(FrozenSensor, TemperatureThatStaysWhileTheLoadChanges) {
  const json result = Diagnose({}, [](Reading& r) {
    if (r.time_s / 600 % 2 == 0) r.Idle();
    if (r.gpu == 7) r.temp_c = 44;
  });
  EXPECT_THAT(Found(result), ElementsAre("warning frozen_sensor/node0/7"));
}

TEST(FrozenSensor, AStalledCollectorIsOneFinding) {
  const json result = Diagnose({}, [](Reading& r) {
    if (r.time_s < 1800) return;
    r.power_w = 601.37;
    r.temp_c = 60;
  });
  EXPECT_THAT(Found(result), ElementsAre("warning frozen_sensor/node0"));
}

TEST(FrozenSensor, IsNotAnIdleGpuOrOneThatWarmsAtItsCap) {
  EXPECT_THAT(Found(Diagnose({}, [](Reading& r) { r.Idle(); })), IsEmpty());
  const auto warming = [](Reading& r) {
    r.power_w = 700;
    r.temp_c = 40 + r.time_s / 120.0;
  };
  EXPECT_THAT(Found(Diagnose({.columns = "temp_c,power_w"}, warming)), IsEmpty());
}

TEST(MissingGpu, ShowsInASingleScrapeAndIsNamedOnlyByAHole) {
  const json result =
      Diagnose({.hosts = 31, .duration_s = 0}, [](Reading& r) { r.logged = !r.Is(4, 7) && !r.Is(9, 2); });
  EXPECT_THAT(Found(result), ElementsAre("warning missing_gpu/node4", "warning missing_gpu/node9/2"));
}

TEST(MissingGpu, IsNotASmallerTypeOfNode) {
  const auto plant = [](Reading& r) {
    if (r.host == 0) r.model = "NVIDIA L40S";
    r.logged = r.gpu < (r.host == 0 ? 7 : r.host < 3 ? 4 : 8);
  };
  EXPECT_THAT(Found(Diagnose({.hosts = 8, .duration_s = 0}, plant)), IsEmpty());
}

TEST(MissingGpu, VanishesMidLogWithOrWithoutItsRows) {
  for (bool Reading::*const flag : {&Reading::logged, &Reading::answers}) {
    const json result = Diagnose({}, [&](Reading& r) { r.*flag = r.gpu != 6 || r.time_s < 900; });
    ASSERT_THAT(Found(result), ElementsAre("warning missing_gpu/node0/6"));
    EXPECT_NEAR(HoursLost(result), 0.75, 0.01);
  }
  EXPECT_THAT(Found(Diagnose({}, [](Reading& r) { r.logged = r.gpu < 3 || r.time_s < 3600; })), IsEmpty());
}

TEST(LogGap, SharedByManyHostsIsOneFinding) {
  const json result = Diagnose({.hosts = 5}, [](Reading& r) {
    r.logged = (r.time_s <= 600 || r.time_s >= 1200) && (r.host != 3 || r.time_s <= 2000 || r.time_s >= 2200);
  });
  ASSERT_THAT(Found(result), ElementsAre("warning log_gap", "info log_gap/node3"));
  EXPECT_THAT(Worst(result).at("message"), HasSubstr("5 hosts"));
  EXPECT_EQ(Worst(result).at("last_seen"), "2026-03-01T00:20:00Z");
}

TEST(LogGap, IncludesAHostThatFallsSilent) {
  const json result = Diagnose({.hosts = 4}, [](Reading& r) { r.logged = r.host != 1 || r.time_s < 1000; });
  EXPECT_THAT(Found(result), ElementsAre("warning log_gap/node1"));
}

TEST(LogGap, IsNotCheckedInAFewSeconds) {
  EXPECT_EQ(Status(Diagnose({.duration_s = 3, .step_s = 1}, [](Reading&) {}), "log_gap"), "not_checked");
}

TEST(RealLogs, HealthyNodesRaiseNoWarning) {
  REFERENCE_OR_SKIP(folder, "telemetry/data/multi-gpu-series");
  const ScratchDir dir;
  for (const char* name : {"h100x8_t2", "h100x8_b1", "h100x8_i4", "h100x8_t13_node0", "h100x8_t13_node1",
                           "h100x8_t13_node0_bmc", "h200x1_temp_power_clock"}) {
    const Outcome outcome = RunProgram({"diagnose", folder + "/" + name + ".csv", "--html", dir.Path("r.html")});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("Nothing wrong"));
    EXPECT_THAT(ReadFile(dir.Path("r.html")), HasSubstr("Mean temperature"));
  }
}

TEST(RealLogs, TheFleetExportHasOneHostWithSevenGpus) {
  REFERENCE_OR_SKIP(path, "telemetry/data/prometheus/h100_fleet_export.csv");
  const json result = RunJson({"diagnose", path});
  EXPECT_EQ(result.at("summary").at("gpu_count"), 247);
  EXPECT_EQ(result.at("summary").at("host_count"), 31);
  EXPECT_THAT(Found(result), testing::Contains(Not(testing::StartsWith("info"))).Times(1));
  EXPECT_EQ(Worst(result).at("kind"), "missing_gpu");
  EXPECT_EQ(Worst(result).at("host"), "mtv5-dgx1-hgpu-012");
}

}  // namespace
}  // namespace gputriage::test
