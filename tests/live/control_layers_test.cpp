#include <dlfcn.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "live/control/control_metrics.h"
#include "live/control/control_writer.h"
#include "live/control/global_layer.h"
#include "live/control/replica_layer.h"
#include "live/control/sources.h"
#include "support/fake_gpus.h"
#include "support/scratch_dir.h"

namespace gputriage::live {
namespace {

using devices::EngineMetrics;
using testing::HasSubstr;
using testing::Not;

EngineMetrics Parse(const std::string& text) {
  return devices::ParseEngineMetrics(text, 2, 0.1).value_or(EngineMetrics{.waiting = -1});
}

TEST(EngineMetrics, SumsEnginesButNeverTwoNamesOfOneQuantity) {
  const EngineMetrics metrics = Parse(R"(vllm:num_requests_waiting{engine="0"} 2
vllm:num_requests_waiting{engine="1"} 3
vllm:num_requests_running 7
vllm:kv_cache_usage_perc 0.6
vllm:gpu_cache_usage_perc 0.6
vllm:time_to_first_token_seconds_bucket{le="1.0"} 90
vllm:time_to_first_token_seconds_bucket{le="2.5"} 99
vllm:time_to_first_token_seconds_bucket{le="+Inf"} 100
vllm:inter_token_latency_seconds_bucket{le="0.1"} 980
vllm:inter_token_latency_seconds_bucket{le="+Inf"} 1000
vllm:time_per_output_token_seconds_bucket{le="0.1"} 980
vllm:time_per_output_token_seconds_bucket{le="+Inf"} 1000
)");
  EXPECT_EQ(metrics.waiting, 5);
  EXPECT_EQ(metrics.kv_share, 0.6);
  // One lies above 2.5 s. Of the nine from 1 s to 2.5 s, a falling tail puts fewer than a third above 2 s.
  EXPECT_THAT(metrics.first_tokens.missed, testing::AllOf(testing::Gt(1), testing::Lt(4)));
  EXPECT_EQ(metrics.gaps.all, 1000);
  EXPECT_EQ(metrics.gaps.missed, 20);
}

TEST(EngineMetrics, RequestsOfOneTokenDoNotDiluteTheSlowOnes) {
  control::EngineTracker tracker;
  tracker.Add({}, 0);
  tracker.Add(Parse(R"(vllm:num_requests_waiting 0
vllm:num_requests_running 0
vllm:prompt_tokens_total 90000
vllm:generation_tokens_total 9000
vllm:request_success_total 1000
vllm:time_to_first_token_seconds_bucket{le="+Inf"} 1000
vllm:request_time_per_output_token_seconds_bucket{le="0.1"} 992
vllm:request_time_per_output_token_seconds_bucket{le="+Inf"} 1000
vllm:request_generation_tokens_bucket{le="1.0"} 600
vllm:request_generation_tokens_bucket{le="+Inf"} 1000
)"),
              1);
  EXPECT_EQ(tracker.Load().total.finished, 1000);
  EXPECT_EQ(tracker.Load().total.requests_with_gaps, 400);
  EXPECT_EQ(tracker.Load().total.slow_requests, 8);
}

TEST(EngineMetrics, ReadsSglangAndRefusesTheImpossible) {
  EXPECT_EQ(Parse("sglang_num_queue_reqs 4\nsglang:num_running_reqs 1\n").waiting, 4);
  const std::string running = "vllm:num_requests_running 1\n";
  for (const char* rest : {"", "vllm:num_requests_waiting NaN", "vllm:num_requests_waiting -3",
                           "vllm:num_requests_waiting 0\nvllm:kv_cache_usage_perc 40",
                           "vllm:num_requests_waiting 0\nvllm:request_success_total 9"})
    EXPECT_FALSE(devices::ParseEngineMetrics(running + rest, 2, 0.1)) << rest;
}

TEST(EngineMetrics, CountsSglangsRequestsOnceOverRanksAndPriorities) {
  const auto metrics = Parse(R"(sglang:num_queue_reqs{priority="",} 5
sglang:num_queue_reqs{priority="0"} 2
sglang:num_queue_reqs{priority="1"} 3
sglang:num_running_reqs{dp_rank="0",tp_rank="0"} 10
sglang:num_running_reqs{dp_rank="0",tp_rank="1"} 10
sglang:num_running_reqs{dp_rank="1",tp_rank="0"} 7
sglang:num_running_reqs{dp_rank="1",tp_rank="1"} 7
)");
  EXPECT_EQ(metrics.waiting, 5);
  EXPECT_EQ(metrics.running, 17);
}

TEST(EngineMetrics, CountsAcrossARestartAndEstimatesTheBacklog) {
  control::EngineTracker tracker;
  tracker.Add({.prompt_tokens = 9e6, .first_tokens = {1000, 50}}, 0);
  tracker.Add({.prompt_tokens = 9e6 + 5000, .first_tokens = {1010, 51}}, 1);
  tracker.Add({.waiting = 3, .prompt_tokens = 1000, .first_tokens = {2, 0}}, 2);
  EXPECT_EQ(tracker.Load().total.first_tokens, 12);
  EXPECT_EQ(tracker.Load().total.late_first_tokens, 1);
  EXPECT_NEAR(tracker.Load().backlog_tokens, 1500, 1e-6);
}

// The example's site slows down at 85 C and permits a supply of 18 to 27 C.
class ControlLayers : public testing::Test {
 protected:
  InstanceAdvice RunLocal(int steps, InstanceReading reading) {
    for (int step = 0; step < steps; ++step) {
      if (reading.engine && reading.engine->running > 0 && !frozen) reading.engine->output_tokens = ++output_tokens;
      local.Step(now_s += 0.2, 0.2, std::vector{reading, reading});
    }
    return local.Advice()[0].value_or(InstanceAdvice());
  }

  // Gives the supply temperature, or 0 where the cooling is handed back.
  double RunGlobal(double elapsed_s, const NodeReading& second, std::optional<double> dew_point_c = {}) {
    global.Note({{Node(60), second}, dew_point_c, now_s += elapsed_s});
    global.Step(now_s, elapsed_s);
    return global.Advice().value_or(plant::CoolingSetting{0}).supply_c;
  }

  static std::vector<GpuState> Gpus(double temp_c, double clock_mhz = 1830) {
    return std::vector<GpuState>(4, {temp_c, 300, clock_mhz});
  }
  static NodeReading Node(double temp_c) { return {std::vector<GpuState>(8, {temp_c, 300}), 23}; }

  ControlConfig config = ReadControlConfig(test::SourcePath("examples/control.toml"));
  const serving::Profile& profile = config.pools[0].profile;
  LocalLayer local{config, false};
  GlobalLayer global{config, false, [] { return 22; }};
  double now_s = 0;
  double output_tokens = 0;
  bool frozen = false;
};

constexpr EngineMetrics kSwamped{.waiting = 200, .running = 50};

TEST_F(ControlLayers, OnlyASettingThatWasAppliedIsJudgedByTheMeter) {
  config.site = plant::LiquidSite();
  config.sets_flow = true;
  config.site.usual_supply_c = 18;  // so cold that a warmer supply pays
  NodeReading node{std::vector<GpuState>(8, {42, 500}), 19};
  const auto leaves_usual_for_good = [&](bool apply) {
    GlobalLayer layer{config, apply, [] { return 18; }};
    for (int minute = 0; minute <= 50; ++minute) {
      for (GpuState& gpu : node.gpus) gpu.temp_c = 42 + minute % 2;
      layer.Note({{node, node}, 10, 60.0 * minute, minute == 0 ? 10'000 : 10'100});
      layer.Step(60.0 * minute, 60);
    }
    const plant::CoolingSetting advice = layer.Advice().value();
    return advice.supply_c != config.site.usual_supply_c || advice.flow;
  };
  EXPECT_TRUE(leaves_usual_for_good(false));
  EXPECT_FALSE(leaves_usual_for_good(true));
}

TEST_F(ControlLayers, ClocksFollowTheQueue) {
  EXPECT_EQ(RunLocal(30, {EngineMetrics(), Gpus(50)}).clock_mhz, profile.lowest_mhz);
  EXPECT_GT(local.SavedJ(), 0);
  EXPECT_EQ(RunLocal(1, {kSwamped, Gpus(50)}).clock_mhz, profile.highest_mhz);
}

TEST_F(ControlLayers, ASilentEngineOrGpuIsHandedBack) {
  EXPECT_GT(RunLocal(5, {kSwamped, Gpus(50)}).clock_mhz, 0);
  EXPECT_EQ(RunLocal(30, {{}, Gpus(50)}).clock_mhz, 0);
  EXPECT_GT(RunLocal(1, {kSwamped, Gpus(50)}).clock_mhz, 0);
  std::vector<GpuState> one_lost = Gpus(50);
  one_lost[2] = {};
  EXPECT_EQ(RunLocal(30, {kSwamped, one_lost}).clock_mhz, 0);
}

TEST_F(ControlLayers, FrozenMetricsAreStaleUnlessTheEngineIsIdle) {
  frozen = true;
  EXPECT_GT(RunLocal(60, {EngineMetrics(), Gpus(50)}).clock_mhz, 0);
  EXPECT_EQ(RunLocal(60, {kSwamped, Gpus(50)}).clock_mhz, 0);
  EXPECT_THAT(local.Trouble(0), HasSubstr("frozen"));
}

TEST_F(ControlLayers, ClocksFallBeforeLoadIsShed) {
  const InstanceAdvice warm = RunLocal(60, {kSwamped, Gpus(82.5)});
  EXPECT_LT(warm.clock_mhz, profile.highest_mhz);
  EXPECT_EQ(warm.weight_share, 1);
  EXPECT_EQ(RunLocal(1, {kSwamped, Gpus(84)}).weight_share, 0.5);
  EXPECT_GT(RunLocal(1, {kSwamped, Gpus(90)}).weight_share, 0);
}

TEST_F(ControlLayers, AHotGpuIsNeitherRaisedNorHandedBack) {
  EXPECT_EQ(RunLocal(5, {kSwamped, Gpus(82, 1200)}).clock_mhz, 1200);
  const InstanceAdvice advice = RunLocal(60, {{}, Gpus(84, 1200)});
  EXPECT_EQ(advice.clock_mhz, profile.lowest_mhz);
  EXPECT_EQ(RunLocal(1, {{}, Gpus(70)}).clock_mhz, 0);
}

TEST_F(ControlLayers, ASilentEnginesHotGpuIsSlowedOnlyForItsHeatAndNotTakenAgain) {
  EXPECT_EQ(RunLocal(60, {{}, Gpus(83)}).clock_mhz, 0) << "it was never heard, so it is not known to be idle";
  EngineMetrics full = kSwamped;
  full.kv_share = 0.99;
  ASSERT_LT(RunLocal(5, {full, Gpus(81.5, 1500)}).concurrency, 256U);
  const InstanceAdvice held = RunLocal(300, {{}, Gpus(81.5, 1500)});
  EXPECT_EQ(held.clock_mhz, 1500);
  EXPECT_EQ(held.concurrency, 256U);
  EXPECT_EQ(held.weight_share, 1);
  EXPECT_THAT(local.Alerts(), testing::Contains(HasSubstr("once its GPUs have cooled")));
  EXPECT_EQ(RunLocal(1, {{}, Gpus(80)}).clock_mhz, 0);
  EXPECT_EQ(RunLocal(60, {{}, Gpus(84)}).clock_mhz, 0);
}

TEST_F(ControlLayers, AHotGpuIsHandedBackOnceItsTemperatureIsUnknownToo) {
  ASSERT_GT(RunLocal(5, {kSwamped, Gpus(83)}).clock_mhz, 0);
  EXPECT_EQ(RunLocal(30, {}).clock_mhz, 0);
}

TEST_F(ControlLayers, CoolingNeedsEveryRackAndGoesColdestAtOnceForAHotGpu) {
  EXPECT_EQ(RunGlobal(1, {}), 0);
  EXPECT_THAT(global.Trouble(), HasSubstr("rack-2"));
  EXPECT_GT(RunGlobal(1, Node(60)), 21);
  EXPECT_EQ(RunGlobal(1, Node(83)), 18);
  NodeReading one_lost = Node(60);
  one_lost.gpus.pop_back();
  EXPECT_EQ(RunGlobal(61, one_lost), 0);
}

TEST_F(ControlLayers, LiquidStaysAboveAFreshDewPoint) {
  config.site.liquid = true;
  EXPECT_EQ(RunGlobal(1, Node(83)), 0);
  EXPECT_EQ(RunGlobal(1, Node(83), 19), 21);
  EXPECT_EQ(RunGlobal(1, Node(83), 22), 24);
  EXPECT_EQ(RunGlobal(1, Node(83), 26), 0);
}

TEST_F(ControlLayers, NoFlowIsPlannedWhereOnlyTheSupplyCanBeWritten) {
  for (const double temp_c : {45, 83}) {
    ASSERT_GT(RunGlobal(61, Node(temp_c)), 0);
    EXPECT_EQ(global.Advice().value_or(plant::CoolingSetting{0, 1}).flow, std::nullopt);
  }
}

TEST_F(ControlLayers, ReplicasFollowThePoolsTrafficAndVanishWithIt) {
  config.pools[0].max_replicas = 8;
  ReplicaLayer cautious(config);
  config.pools[0].powers_off = true;
  ReplicaLayer replicas(config);
  EngineMetrics counted;
  const auto run = [&](int duration_s, double requests_per_s) {
    for (int second = 0; second < duration_s; ++second) {
      counted.finished = counted.first_tokens.all += requests_per_s / 2;
      counted.prompt_tokens = 1000 * counted.finished;
      counted.gaps.all = counted.output_tokens = 200 * counted.finished;
      for (ReplicaLayer* layer : {&replicas, &cautious}) {
        for (const char* replica : {"a", "b"}) layer->Note(0, replica, counted, now_s);
        layer->Step(now_s, 1);
      }
      ++now_s;
    }
    return replicas.Advice()[0].value_or(0);
  };
  EXPECT_EQ(run(600, 1), 8) << "nothing is given up before the traffic is known";
  EXPECT_EQ(run(7200, 1), 4) << "half stays on until a whole day is known";
  EXPECT_EQ(run(86400, 1), 1);
  EXPECT_EQ(cautious.Advice()[0], 8) << "by default nothing is powered off";
  EXPECT_GE(run(20, 30), 3) << "it grows within seconds";
  EXPECT_GE(run(7200, 1), 2) << "the peak stays in view";
  replicas.Step(now_s + 61, 61);
  EXPECT_EQ(replicas.Advice()[0], std::nullopt);
  EXPECT_THAT(replicas.Trouble(0), HasSubstr("stale"));
}

TEST_F(ControlLayers, TheWriterNeverRaisesAHotGpuAndHandsBackOnlyTheStaleInstance) {
  const test::ScratchDir dir;
  ASSERT_NE(dlopen((test::FakesFolder() + "/libnvidia-ml.so.1").c_str(), RTLD_NOW), nullptr);
  setenv("FAKE_NVML_FILE", dir.Write("gpus", "").c_str(), 1);
  config.actuators = {.state_dir = dir.Path("state"), .clocks = ClockLimits{900, 1800}, .lock_dir = dir.Path("locks")};
  const devices::Nvml nvml;
  const std::vector<std::vector<std::size_t>> gpus{{0}, {1}};
  Actuators actuators(config.actuators, true, {&nvml, {0, 1}, {}});
  ControlWriter writer(config, gpus, actuators);
  const auto write = [&](std::optional<InstanceAdvice> first, std::optional<InstanceAdvice> second) {
    const std::size_t written = test::ReadFile(dir.Path("gpus")).size();
    writer.WriteInstances(std::vector{first, second}, now_s++);
    return test::ReadFile(dir.Path("gpus")).substr(written);
  };
  EXPECT_EQ(write(InstanceAdvice{.clock_mhz = 600, .hot = true}, InstanceAdvice{1200}), "\n1.locked=1200\n");
  EXPECT_EQ(write(InstanceAdvice{1500}, InstanceAdvice{1200}), "\n0.locked=1500\n");
  EXPECT_EQ(write(InstanceAdvice{1500}, {}), "\n1.locked=0\n");
  EXPECT_TRUE(actuators.RestoreAll().Complete());
  unsetenv("FAKE_NVML_FILE");
}

TEST_F(ControlLayers, AdviceHasNamesOfItsOwn) {
  ControlState state{.instances = {InstanceAdvice{1200}, {}}, .replicas = {2}};
  EXPECT_THAT(ControlMetrics(config, state), Not(HasSubstr("gputriage_control_")));
  state.applies = true;
  EXPECT_THAT(ControlMetrics(config, state), HasSubstr("gputriage_control_desired_replicas{pool=\"llama\"} 2\n"));
  EXPECT_THAT(ControlMetrics(config, state), Not(HasSubstr("gputriage_advised_")));
}

TEST(ControlSources, AnAgentsZeroTemperatureIsNoReading) {
  const NodeReading node = ParseAgentMetrics(R"(gputriage_gpu_temperature_celsius{gpu="0"} 61
gputriage_gpu_temperature_celsius{gpu="1"} 0
gputriage_gpu_power_watts{gpu="0"} 400
gputriage_node_inlet_celsius 24
)");
  ASSERT_EQ(node.gpus.size(), 2);
  EXPECT_EQ(node.gpus[0].power_w, 400);
  EXPECT_EQ(node.gpus[1].temp_c, std::nullopt);
  EXPECT_EQ(node.inlet_c, 24);
}

TEST(ControlConfig, RefusesWhatCannotBeControlledSafely) {
  const test::ScratchDir folder;
  folder.Write("liquid.toml", "cooling = 'liquid'\n");
  const std::string node = "[[node]]\nname = 'n'\nrack = 'a'\ngpu_count = 8\nagent_url = 'http://n.example'\n";
  const std::string instance = "[[instance]]\nname = 'i'\nmetrics_url = 'http://i.example'\n";
  const std::string discovered =
      "[prometheus]\nurl = 'http://p.example'\n[[pool]]\nname = 'p'\ndiscover_labels = ['job=p']\ngpus_per_replica = "
      "2\n";
  for (const auto& [text, complaint] : std::vector<std::pair<std::string, std::string>>{
           {"period = '1s'\n", "nothing to control"},
           {"[loop]\nracks = ['a', 'b']\n" + node, "every rack must be watched"},
           {"site = 'liquid.toml'\n[loop]\nracks = ['a']\n" + node, "dew point"},
           {"[[pool]]\nname = 'p'\n", "neither an [[instance]] nor prometheus_labels"},
           {"[[pool]]\nname = 'p'\nprometheus_labels = ['job=p']\n", "needs a url"},
           {"listen = '127.0.0.1:1'\ntls_cert = 'c'\n", "both tls_cert and tls_key"},
           {instance +
                "gpus = [0, 1]\n[[instance]]\nname = 'j'\nmetrics_url = 'http://j.example'\ngpus = [2, 3, 4, 5]\n",
            "Give each size"},
           {instance + "gpus = [0, 1]\ncanary = true\n", "Leave some to compare with"},
           {"[[pool]]\nname = 'p'\ncanary_gpus = [0, 1]\n", "needs discover_labels"},
           {discovered + "canary_gpus = [0]\n", "one whole replica"},
           {discovered + instance + "gpus = [0, 1]\n", "Either list or discover"},
           {instance + "gpus = [0, 0]\n", "one instance"},
           {instance + "gpus = [0, 1, 2]\n", "does not cover"}}) {
    const std::string path = folder.Write("control.toml", text);
    EXPECT_THAT([&] { ReadControlConfig(path); }, testing::ThrowsMessage<InputError>(HasSubstr(complaint)));
  }
}

}  // namespace
}  // namespace gputriage::live
