// Who held which GPU, by the labels of its series. All the data here is synthetic.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>

#include "ingest/telemetry_loader.h"
#include "support/scratch_dir.h"
#include "telemetry/digest_codec.h"

namespace gputriage::ingest {
namespace {

using enum Metric;
using testing::ElementsAre;
using testing::IsEmpty;

class Labels : public testing::Test {
 protected:
  static constexpr int kStartS = 1'772'366'400;  // 2026-03-01T12:00:00Z

  // A reading each minute, both ends included.
  static std::string Rows(const std::string& name, const std::string& labels, double value, int first, int last) {
    const std::string prefix = name.starts_with("nvidia") ? "" : name.starts_with("PROF") ? "DCGM_FI_" : "DCGM_FI_DEV_";
    std::string text;
    for (int minute = first; minute <= last; ++minute)
      text +=
          fmt::format("{}{}{{instance=\"n1:9400\",{}}} {} {}\n", prefix, name, labels, value, kStartS + 60 * minute);
    return text;
  }
  static std::string Util(const std::string& labels, int first, int last, double pct = 90) {
    return Rows("GPU_UTIL", labels, pct, first, last);
  }
  static std::string Pod(int gpu, const std::string& pod, const std::string& name_space = "ml") {
    return fmt::format(R"(gpu="{}",namespace="{}",pod="{}")", gpu, name_space, pod);
  }

  // The only host, after it has been stored as in a shard.
  telemetry::HostDigest Load(const std::vector<std::string>& texts) {
    const test::ScratchDir dir;
    for (std::size_t i = 0; i < texts.size(); ++i) dir.Write(fmt::format("site/{:03}.txt", i), texts[i]);
    const auto files = FindInputs({dir.Path("site")}, {InputKind::kTelemetry}, options, provenance);
    const telemetry::Fleet fleet = LoadRun(files, provenance).hosts;
    EXPECT_EQ(fleet.size(), 1);
    std::deque<std::string> blocks;
    telemetry::EncodeDigest(fleet.at(0), [&](std::string_view block) { blocks.emplace_back(block); });
    return telemetry::DecodeDigest([&] {
      std::string block = std::move(blocks.front());
      blocks.pop_front();
      return block;
    });
  }

  // "0 ml/chat 5-9" for GPU 0 in minutes 5 to 9.
  static std::vector<std::string> Uses(const telemetry::HostDigest& host) {
    const auto minute = [](TimeNs time) { return (time / kNsPerSecond - kStartS) / 60; };
    std::vector<std::string> uses;
    for (const telemetry::DeviceDigest& gpu : host.gpus.devices) {
      for (const auto& [holder, when, share] : gpu.labels) {
        uses.push_back(fmt::format("{} {} {}-{}{}", gpu.identity.index.value_or(-1),
                                   holder.pod.empty() ? holder.job : holder.name_space + "/" + holder.pod,
                                   minute(when.from), minute(when.until), share ? fmt::format(" {:.3}", *share) : ""));
      }
    }
    return uses;
  }
  double Mean(const std::string& text, Metric metric) {
    return Load({text}).gpus.devices.at(0)[metric].Mean().value_or(-1);
  }

  IngestOptions options;
  Provenance provenance;
};

TEST_F(Labels, AStretchSurvivesTwoLostReadingsButNotThree) {
  const std::string job = R"(gpu="0",hpc_job="7")";
  const std::string free = R"(gpu="0")";
  const std::vector<std::string> pieces = {Util(job, 0, 9),   Util(free, 10, 11),
                                           Util(job, 12, 19), Util(free, 20, 22),
                                           Util(job, 23, 29), Util(R"(gpu="0",hpc_job="8")", 30, 39)};
  const std::string whole = pieces[0] + pieces[1] + pieces[2] + pieces[3] + pieces[4] + pieces[5];
  const std::string unsorted = pieces[5] + pieces[2] + pieces[0] + pieces[4] + pieces[1] + pieces[3];
  for (const auto& files : std::vector<std::vector<std::string>>{{whole}, pieces, {unsorted}, {whole, pieces[2]}}) {
    const telemetry::HostDigest host = Load(files);
    EXPECT_THAT(Uses(host), ElementsAre("0 7 0-19", "0 7 23-29", "0 8 30-39"));
    EXPECT_FALSE(host.runs_pods || host.is_filtered);
  }
}

TEST_F(Labels, AFasterSourceDoesNotSplitThem) {
  std::string fast = "time,host,gpu,power_w\n";
  for (int second = 0; second < 1200; second += 5) fast += fmt::format("{},n1,0,300\n", kStartS + second);
  EXPECT_THAT(Uses(Load({fast, Util(R"(gpu="0",hpc_job="7")", 0, 19)})), ElementsAre("0 7 0-19"));
}

TEST_F(Labels, FollowTheWindowAndLoseAStrayDate) {
  const std::string job = R"(gpu="0",hpc_job="7")";
  EXPECT_THAT(Uses(Load({Util(job, 0, 19) + Util(job, 600'000, 600'000)})), ElementsAre("0 7 0-19"));
  options.read.window = {.since = FromSeconds(kStartS + 290), .until = FromSeconds(kStartS + 610)};
  EXPECT_THAT(Uses(Load({Util(job, 0, 19)})), ElementsAre("0 7 5-10"));
}

TEST_F(Labels, TheExportersOwnPodHoldsNothing) {
  const telemetry::HostDigest free = Load({Util(Pod(0, "nvidia-dcgm-exporter-x7k2p", "gpu-operator"), 0, 9)});
  EXPECT_THAT(Uses(free), IsEmpty());
  EXPECT_TRUE(free.runs_pods);
  const std::string exporter = Pod(0, "metrics-q9w8z", "monitoring");
  const std::string held = exporter + R"(,exported_namespace="ml",exported_pod="chat")";
  EXPECT_THAT(Uses(Load({Util(exporter, 0, 9) + Util(held, 10, 19) + Util(exporter, 20, 29)})),
              ElementsAre("0 ml/chat 10-19"));
  EXPECT_THAT(Uses(Load({Util(R"(gpu="0",pod_namespace="ml",pod_name="old")", 0, 9)})), ElementsAre("0 ml/old 0-9"));
}

TEST_F(Labels, AreReadFromTablesAndReplies) {
  EXPECT_THAT(Uses(Load({"time,host,gpu,namespace,pod,DCGM_FI_DEV_GPU_UTIL\n2026-03-01 12:00:00,n1,0,ml,a,9\n"
                         "2026-03-01 12:01:00,n1,0,ml,a,9\n2026-03-01 12:02:00,n1,0,,,0\n"})),
              ElementsAre("0 ml/a 0-1"));
  EXPECT_THAT(Uses(Load({R"({"status":"success","data":{"resultType":"matrix","result":[{"metric":{"__name__":
      "DCGM_FI_DEV_GPU_TEMP","gpu":"3","hpc_job":"7"},"values":[[1772366400,"50"],[1772366460,"51"]]}]}})"})),
              ElementsAre("3 7 0-1"));
}

TEST_F(Labels, JobstatsGivesTheJobAsAValueOrALabel) {
  const std::string gpu = R"(minor_number="2",uuid="GPU-a1",name="NVIDIA A100-PCIE-40GB",job="GPU nodes")";
  const std::string jobs = Rows("nvidia_gpu_jobId", gpu, 0, 0, 4) + Rows("nvidia_gpu_jobId", gpu, 61234567, 5, 19);
  const telemetry::HostDigest host = Load({jobs, Rows("nvidia_gpu_power_usage_milliwatts", gpu, 250000, 0, 19),
                                           Rows("nvidia_gpu_memory_used_bytes", gpu, 0x1p30, 0, 19)});
  EXPECT_THAT(Uses(host), ElementsAre("2 61234567 5-19"));
  EXPECT_EQ(host.gpus.devices.at(0).identity.model, "NVIDIA A100-PCIE-40GB");
  EXPECT_EQ(host.gpus.devices.at(0)[kPowerW].Mean(), 250);
  EXPECT_EQ(host.gpus.devices.at(0)[kMemUsedMib].Mean(), 1024);
  EXPECT_THAT(Uses(Load({Rows("nvidia_gpu_duty_cycle", gpu + R"(,jobid="0")", 0, 0, 4) +
                         Rows("nvidia_gpu_duty_cycle", gpu + R"(,jobid="9")", 80, 5, 9)})),
              ElementsAre("2 9 5-9"));
}

TEST_F(Labels, ASharedCardIsItsOwnRowOrItsPodsTogether) {
  const std::string pods = Util(Pod(0, "a"), 0, 9, 50) + Util(Pod(0, "b"), 0, 9, 0) + Util(Pod(0, "c"), 0, 9, 7);
  const std::string card = Util(R"(gpu="0")", 0, 9, 96);
  EXPECT_EQ(Mean(card + pods, kUtilPct), 96);
  EXPECT_EQ(Mean(pods + card, kUtilPct), 96);
  EXPECT_EQ(Mean(pods, kUtilPct), 57);
  EXPECT_EQ(Mean(pods + pods, kUtilPct), 57);
  EXPECT_EQ(Mean(pods + Util(Pod(0, "d"), 0, 9, 60), kUtilPct), 100);
  const auto both = [](const std::string& name, double value) {
    return Rows(name, Pod(0, "a"), value, 0, 9) + Rows(name, Pod(0, "b"), value, 0, 9);
  };
  EXPECT_EQ(Mean(pods + both("FB_USED", 4000), kMemUsedMib), 8000);
  EXPECT_EQ(Mean(pods + both("POWER_USAGE", 300), kPowerW), 300);
  EXPECT_THAT(Uses(Load({card + pods})), ElementsAre("0 ml/a 0-9", "0 ml/b 0-9", "0 ml/c 0-9"));
  // Older exporters repeat the card's readings for each pod, and all do for each job.
  EXPECT_EQ(Mean(both("GPU_UTIL", 40) + both("FB_USED", 4000), kUtilPct), 40);
  EXPECT_EQ(Mean(Util(R"(gpu="0",hpc_job="1")", 0, 9, 40) + Util(R"(gpu="0",hpc_job="2")", 0, 9, 40), kUtilPct), 40);
}

TEST_F(Labels, SlicesCountByTheirSize) {
  const std::string large = Pod(0, "a") + R"(,GPU_I_ID="1",GPU_I_PROFILE="4g.40gb")";
  const std::string small = R"(gpu="0",GPU_I_ID="9",GPU_I_PROFILE="1g.10gb+me")";
  const auto both = [&](const std::string& name, double of_large, double of_small) {
    return Rows(name, large, of_large, 0, 9) + Rows(name, small, of_small, 0, 9);
  };
  const telemetry::HostDigest host = Load({both("PROF_GR_ENGINE_ACTIVE", 0.7, 0.35) + both("FB_USED", 30000, 500) +
                                           both("PROF_PIPE_TENSOR_ACTIVE", 0.35, 0) + both("POWER_USAGE", 200, 200)});
  const telemetry::DeviceDigest& card = host.gpus.devices.at(0);
  EXPECT_NEAR(card[kUtilPct].Mean().value_or(0), 45, 1e-9);
  EXPECT_NEAR(card[kTensorActivePct].Mean().value_or(0), 20, 1e-9);
  EXPECT_EQ(card[kMemUsedMib].Mean(), 30500);
  EXPECT_EQ(card[kPowerW].Mean(), 200);
  EXPECT_THAT(Uses(host), ElementsAre("0 ml/a 0-9 0.571"));
  EXPECT_EQ(Mean(Util(R"(gpu="0",modelName="NVIDIA A30",GPU_I_ID="1",GPU_I_PROFILE="2g.12gb")", 0, 9, 80), kUtilPct),
            40);
  EXPECT_EQ(Mean(both("FB_USED", 1, 1) + Util(R"(gpu="0",GPU_I_ID="1")", 0, 9), kUtilPct), -1);
}

TEST_F(Labels, AnExportOfOneNamespaceIsFilteredButADeadGpuIsNot) {
  const std::string lasting = Util(Pod(0, "a"), 0, 59);
  EXPECT_TRUE(Load({lasting + Util(Pod(1, "b"), 10, 29)}).is_filtered);
  EXPECT_FALSE(Load({lasting + Util(Pod(1, "b"), 0, 59)}).is_filtered);
  EXPECT_FALSE(Load({lasting + Util(Pod(1, "a"), 0, 29)}).is_filtered) << "the pod outlived its GPU";
  EXPECT_FALSE(Load({Util(Pod(0, "a"), 0, 19) + Util(Pod(0, "a"), 40, 59)}).is_filtered) << "a gap in monitoring";
  EXPECT_FALSE(Load({lasting + Util(Pod(1, "b", "web"), 10, 29)}).is_filtered);
  EXPECT_FALSE(Load({lasting + Util(R"(gpu="1")", 0, 9) + Util(Pod(1, "b"), 10, 29)}).is_filtered);
}

TEST_F(Labels, ActivityIsReadFromScrapesAndDmon) {
  for (const std::string& text :
       {Rows("PROF_SM_ACTIVE", R"(gpu="0")", 0.75, 0, 1) + Rows("PROF_PIPE_TENSOR_ACTIVE", R"(gpu="0")", 0.5, 0, 1) +
            Rows("PROF_DRAM_ACTIVE", R"(gpu="0")", 0.25, 0, 1),
        std::string("#Entity SMACT TENSO DRAMA\nID\nGPU 0 0.750 0.500 0.250\n")}) {
    EXPECT_EQ(Mean(text, kSmActivePct), 75);
    EXPECT_EQ(Mean(text, kTensorActivePct), 50);
    EXPECT_EQ(Mean(text, kDramActivePct), 25);
  }
}

}  // namespace
}  // namespace gputriage::ingest
