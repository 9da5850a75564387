// The readers of dmon output and of dcgm-exporter's series. All the data here is synthetic.
#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "sources/formats.h"
#include "support/scratch_dir.h"

namespace gputriage::sources {
namespace {

using enum Metric;
using testing::Contains;
using testing::DoubleEq;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kNoonS = 1'772'366'400;  // 2026-03-01T12:00:00Z

class Recording final : public SampleSink {
 public:
  // Also checks that of these five formats only the right one claims the text.
  Recording(const Format& format, std::string_view text, const io::ReadOptions& options = {})
      : input_("log", dir_.Write("log", text), options) {
    for (const Format* other : {&kDcgmiDmon, &kNvidiaSmiDmon, &kPrometheusJson, &kPrometheusText, &kSeriesCsv}) {
      EXPECT_EQ(other->detect(text, options), other == &format) << other->name;
    }
    format.read(input_, *this);
  }

  DeviceId Gpu(std::string_view host, const GpuIdentity& gpu) override {
    const std::string name = std::string(host) + "/" + gpu.Label();
    if (std::ranges::count(gpus_, name) == 0) gpus_.push_back(name);
    model_ = gpu.model;
    return static_cast<DeviceId>(std::ranges::find(gpus_, name) - gpus_.begin());
  }
  DeviceId Node(std::string_view /*host*/) override { throw std::logic_error("these formats have no node readings"); }
  void Add(std::span<Sample> samples) override { samples_.insert(samples_.end(), samples.begin(), samples.end()); }

  std::vector<double> Values(Metric metric) const {
    std::vector<double> values;
    for (const Sample& sample : samples_) {
      if (sample.Has(metric)) values.push_back(sample.Get(metric));
    }
    return values;
  }

  // Round numbers, or seconds.
  std::vector<double> Times(TimeKind kind, double origin_s = 0) const {
    std::vector<double> times;
    for (const Sample& sample : samples_) {
      EXPECT_EQ(sample.time_kind, kind);
      times.push_back(kind == TimeKind::kRound ? static_cast<double>(sample.time)
                                               : ToSeconds(sample.time - FromSeconds(origin_s)));
    }
    return times;
  }

  const std::vector<Sample>& Samples() const { return samples_; }
  const std::vector<std::string>& Gpus() const { return gpus_; }
  const std::string& Model() const { return model_; }
  const io::Input& Input() const { return input_; }
  std::uint64_t Skipped() const { return input_.Record().skipped; }

 private:
  test::ScratchDir dir_;
  io::Input input_;
  std::vector<std::string> gpus_;
  std::string model_;
  std::vector<Sample> samples_;
};

std::string FailureOf(const Format& format, std::string_view text) {
  try {
    const Recording recording(format, text);
  } catch (const InputError& error) {
    return error.what();
  }
  return "no failure";
}

TEST(Dcgm, TheXidGaugeIsReadInEveryLayout) {
  const Recording scrape(
      kPrometheusText,
      "DCGM_FI_DEV_XID_ERRORS{gpu=\"0\",err_code=\"79\",err_msg=\"GPU has fallen off the bus, {sic}\"} 79\n"
      "DCGM_FI_DEV_XID_ERROR{gpu=\"1\"} 0\nDCGM_FI_DEV_XID_ERRORS{gpu=\"2\"} 9223372036854775794\n");
  EXPECT_THAT(scrape.Values(kXid), ElementsAre(79, 0));
  EXPECT_THAT(Recording(kDcgmiDmon, "#Entity TMPTR XIDER\nGPU 0 40 48\nGPU 1 40 N/A\n").Values(kXid), ElementsAre(48));
  EXPECT_THAT(Recording(kSeriesCsv, "time,gpu,DCGM_FI_DEV_XID_ERRORS\n1772366400,0,94\n").Values(kXid),
              ElementsAre(94));
}

TEST(Dcgm, ATimeColumnThatNamesItsZoneIsUtcAndUnusedColumnsAreNamed) {
  for (const std::string time : {"timeUtc", "TIMEUTC", "timestamp_gmt", "UTC time"}) {
    const Recording log(kSeriesCsv, time + ",node,metric,value,gpu,uuid,driverVersion\n" +
                                        "2026-03-01 12:10:00,n1,DCGM_FI_DEV_FB_USED,7.0,2,gpu_0a1b,570.1\n" +
                                        "2026-03-01 12:20:00,n1,DCGM_FI_DEV_FB_USED,,2,gpu_0a1b,570.1\n");
    EXPECT_THAT(log.Times(TimeKind::kUtc, kNoonS), ElementsAre(600)) << time;
    EXPECT_THAT(log.Gpus(), ElementsAre("n1/GPU 2"));
    EXPECT_THAT(log.Input().Assumptions(), Contains(HasSubstr("Columns not used: driverVersion.")));
  }
}

TEST(Dcgm, AContainerIsNoHost) {
  const auto gpus = [](const std::vector<std::string>& label_sets) {
    std::string text;
    for (const std::string& labels : label_sets) text += "DCGM_FI_DEV_GPU_TEMP{gpu=\"0\"," + labels + "} 50\n";
    return Recording(kPrometheusText, text).Gpus();
  };
  EXPECT_THAT(
      gpus({R"(Hostname="91b72265b1f5",instance="a:9400")", R"(Hostname="nvidia-dcgm-x7k2p",instance="b:9400")"}),
      ElementsAre("a/GPU 0", "b/GPU 0"));
  EXPECT_THAT(gpus({R"(UUID="GPU-1",Hostname="91b72265b1f5")", R"(UUID="GPU-1",Hostname="0123456789ab")",
                    R"(UUID="GPU-2",Hostname="ba9876543210")"}),
              ElementsAre("91b72265b1f5/GPU 0", "ba9876543210/GPU 0"));
  EXPECT_THAT(gpus({R"(UUID="GPU-1",Hostname="dcgm-exporter-x7k2p",instance="10.1.0.4:9400")",
                    R"(UUID="GPU-1",Hostname="dcgm-exporter-q9w8z",instance="10.1.0.9:9400")"}),
              ElementsAre("10.1.0.4/GPU 0"));
}

TEST(NvidiaSmiDmon, ReadsRoundsPastRepeatedHeadersAndDamage) {
  const std::string header = "# gpu pwr gtemp mtemp sm mem mclk pclk\n# Idx W C C % % MHz MHz\n";
  const Recording log(kNvidiaSmiDmon, header + "0 600 61 - 99 10 2619 1980\n1 500 51 - - - 2619 1755\nKilled\n" +
                                          header + "0 610 62 - 98 11 2619 1980\n1 510 52 - - - 2619 17");
  EXPECT_THAT(log.Values(kPowerW), ElementsAre(600, 500, 610));
  EXPECT_THAT(log.Values(kSmClockMhz), ElementsAre(1980, 1755, 1980));
  EXPECT_THAT(log.Values(kMemUtilPct), ElementsAre(10, 11));
  EXPECT_THAT(log.Values(kMemTempC), IsEmpty());
  EXPECT_THAT(log.Times(TimeKind::kRound), ElementsAre(0, 0, 1));
  EXPECT_EQ(log.Skipped(), 2);
}

TEST(NvidiaSmiDmon, ALastRowIsComparedWithItsOwnGpu) {
  const std::string log = "# gpu pclk\n# Idx MHz\n0 345\n1 1980\n0 345";
  EXPECT_THAT(Recording(kNvidiaSmiDmon, log).Values(kSmClockMhz), ElementsAre(345, 1980, 345));
  EXPECT_THAT(Recording(kNvidiaSmiDmon, log + "\n1 198").Values(kSmClockMhz), ElementsAre(345, 1980, 345));
}

TEST(NvidiaSmiDmon, ReadsEachKindOfTime) {
  const Recording dated(kNvidiaSmiDmon,
                        "#Date Time gpu pwr temp\n#YYYYMMDD HH:MM:SS Idx W C\n20260301 12:00:05 0 70 30\n");
  EXPECT_THAT(dated.Times(TimeKind::kLocal, kNoonS), ElementsAre(5));
  EXPECT_THAT(dated.Values(kTempC), ElementsAre(30));
  const Recording overnight(kNvidiaSmiDmon, "#Time, gpu, pwr\n23:59:59, 0, 70\n00:00:01, 0, 71\n");
  EXPECT_THAT(overnight.Times(TimeKind::kElapsed), ElementsAre(86399, 86401));
  const Recording stamped(kNvidiaSmiDmon, "1772366400 # gpu pwr\n1772366401 0 70\n1772366403 0 71\n");
  EXPECT_THAT(stamped.Times(TimeKind::kUtc, kNoonS), ElementsAre(1, 3));
}

TEST(NvidiaSmiDmon, KeepsTheShareOfTimeThrottled) {
  std::string text = "# gpu pviol tviol\n# Idx % bool\n0 0 1\n";
  for (int row = 0; row < 20; ++row) text += "0 25 0\n";
  const Recording log(kNvidiaSmiDmon, text);
  EXPECT_EQ(std::ranges::count(log.Samples(), reason::kPowerCap, &Sample::reasons), 5);
  EXPECT_EQ(log.Samples().front().reasons, reason::kSwThermal);
  EXPECT_EQ(log.Samples().front().reasons_known, reason::kSwThermal | reason::kPowerCap);
  EXPECT_FALSE(kNvidiaSmiDmon.detect("# gpu pid type sm mem command\n", {}));
}

std::string Scrape(const std::vector<std::pair<std::string, std::string>>& readings) {
  std::string text;
  for (const auto& [name, value] : readings)
    text.append(name).append(R"({gpu="0",hostname="gpu07"} )").append(value).append("\n");
  return text;
}

// The names and units of dcgm-exporter 4.9.
TEST(DcgmFields, AreReadInBaseUnits) {
  const Recording log(kPrometheusText, Scrape({{"DCGM_FI_DEV_SM_CLOCK_HERTZ", "2520000000"},
                                               {"DCGM_FI_DEV_MEMORY_CLOCK_HERTZ", "9223372036854775794"},
                                               {"DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL", "3000000"},
                                               {"DCGM_FI_DEV_GPU_UTIL_RATIO", "0.75"},
                                               {"DCGM_FI_PROF_GR_ENGINE_UTIL_RATIO", "0.5"},
                                               {"DCGM_FI_DEV_FB_USED_BYTES", "42949672960"},
                                               {"DCGM_FI_DEV_GPU_THERMAL_THROTTLE_SECONDS_TOTAL", "12.5"}}));
  EXPECT_THAT(log.Gpus(), ElementsAre("gpu07/GPU 0"));
  EXPECT_THAT(log.Values(kSmClockMhz), ElementsAre(DoubleEq(2520)));
  EXPECT_THAT(log.Values(kMemClockMhz), IsEmpty());
  EXPECT_THAT(log.Values(kEnergyJ), ElementsAre(3e6));
  EXPECT_THAT(log.Values(kUtilPct), ElementsAre(75));
  EXPECT_THAT(log.Values(kMemUsedMib), ElementsAre(40960));
  EXPECT_THAT(log.Values(kSwThermalS), ElementsAre(12.5));
}

TEST(DcgmFields, AreReadUnderEarlierMeanings) {
  const Recording log(kPrometheusText, Scrape({{"dcgm_gpu_temp", "61"}, {"dcgm_total_energy_consumption", "5000"}}));
  EXPECT_THAT(log.Values(kTempC), ElementsAre(61));
  EXPECT_THAT(log.Values(kEnergyJ), ElementsAre(5));
  EXPECT_THAT(Recording(kPrometheusText, Scrape({{"DCGM_FI_DEV_GPU_UTIL_RATIO", "57"}})).Values(kUtilPct),
              ElementsAre(57));
}

TEST(DcgmFields, ARatiosUnitIsDecidedForItsSeries) {
  const auto scrapes = [](const std::string& name, const std::vector<std::string>& values) {
    std::string text;
    for (const std::string& value : values) text += Scrape({{"DCGM_FI_DEV_" + name, value}});
    return text;
  };
  const auto util = [&](const std::vector<std::string>& values, const std::string& more = "") {
    return Recording(kPrometheusText, scrapes("GPU_UTIL_RATIO", values) + more).Values(kUtilPct);
  };
  EXPECT_THAT(util({"1", "0", "57", "1"}), ElementsAre(1, 0, 57, 1));
  EXPECT_THAT(util({"1", "0", "0.75", "1"}), ElementsAre(100, 0, 75, 100));
  EXPECT_THAT(util({"0.5", "57.5", "1"}), ElementsAre(0.5, 57.5, 1));        // means of percentages
  EXPECT_THAT(util({"57", "1", "0.75", "1"}), ElementsAre(57, 1, 75, 100));  // an upgrade
  EXPECT_THAT(util({"1"}, scrapes("SM_CLOCK_HERTZ", {"1980000000"})), ElementsAre(100));
  EXPECT_THAT(util({"1"}, "DCGM_FI_DEV_GPU_UTIL_RATIO{gpu=\"1\",hostname=\"gpu07\"} 98\n"), ElementsAre(1, 98));
  EXPECT_THAT(Recording(kPrometheusText, scrapes("MEMORY_UTIL_RATIO", {"1", "40"})).Values(kMemUtilPct),
              ElementsAre(1, 40));

  const Recording unknown(kPrometheusText, scrapes("GPU_UTIL_RATIO", {"0", "1"}));
  EXPECT_THAT(unknown.Values(kUtilPct), ElementsAre(0));
  EXPECT_THAT(unknown.Input().Warnings(), ElementsAre(testing::HasSubstr("1% or 100%")));
}

TEST(DcgmFields, ALastValueIsComparedWithItsOwnSeries) {
  const std::string scrapes = Scrape({{"DCGM_FI_DEV_POWER_USAGE", "650"}, {"DCGM_FI_DEV_GPU_UTIL", "9"}}) +
                              R"(DCGM_FI_DEV_POWER_USAGE{gpu="0",hostname="gpu07"} 65)";
  const std::string table =
      "timestamp,metric_name,gpu,value\n1772366400,DCGM_FI_DEV_POWER_USAGE,0,650\n1772366400,DCGM_FI_DEV_GPU_UTIL,0,9\n"
      "1772366410,DCGM_FI_DEV_POWER_USAGE,0,65";
  for (const auto& [format, text] : {std::pair(&kPrometheusText, scrapes), {&kSeriesCsv, table}}) {
    EXPECT_THAT(Recording(*format, text).Values(kPowerW), ElementsAre(650));
    EXPECT_THAT(Recording(*format, text + "5").Values(kPowerW), ElementsAre(650, 655));
  }
}

TEST(DcgmFields, SlowdownStartsAtTheHighestOperatingTemperature) {
  for (const auto& [operating_c, expected_c] : {std::pair("85", 85), {"0", 89}}) {
    const Recording log(kPrometheusText,
                        Scrape({{"DCGM_FI_DEV_SLOWDOWN_TEMP", "89"}, {"DCGM_FI_DEV_GPU_MAX_OP_TEMP", operating_c}}));
    EXPECT_THAT(log.Values(kSlowdownTempC), ElementsAre(expected_c));
  }
}

TEST(DcgmiDmon, ReadsWholeGpusInTheirUnits) {
  const Recording log(kDcgmiDmon,
                      "#Entity  DVNAM  TMPTR  POWINST  POWER  TOTEC  DVCCTR\nID  C  W  W  mJ\n"
                      "GPU 1  NVIDIA H100 PCIe  45  99  57.500  3000000000  68\n"
                      "GPU-I 3  NVIDIA H100 PCIe  45  99  57.500  3000000000  68\n"
                      "GPU 0 LINK 3  N/A  N/A  N/A  N/A  N/A  N/A\n"
                      "GPU 0  NVIDIA H100 PCIe  2147483634  99  N/A  9223372036854775794  N/A\n"
                      "GPU 1  NVIDIA H100 PCIe  46  99  58.5  3000058000  0\n");
  EXPECT_THAT(log.Gpus(), ElementsAre("/GPU 1", "/GPU 0"));
  EXPECT_EQ(log.Model(), "NVIDIA H100 PCIe");
  EXPECT_THAT(log.Values(kTempC), ElementsAre(45, 46));
  EXPECT_THAT(log.Values(kPowerW), ElementsAre(57.5, 58.5));
  EXPECT_THAT(log.Values(kEnergyJ), ElementsAre(DoubleEq(3e6), DoubleEq(3'000'058)));
  EXPECT_THAT(log.Times(TimeKind::kRound), ElementsAre(0, 0, 1));
  EXPECT_EQ(log.Samples()[0].reasons, reason::kHwThermal | reason::kPowerCap);
  EXPECT_EQ(log.Samples()[1].reasons_known, 0);
  EXPECT_EQ(log.Skipped(), 0);
}

TEST(DcgmiDmon, UsesDatesOnlyWhenEachRoundHasOne) {
  const std::string round = "#Entity TMPTR\nID C\nGPU 0 45\n";
  const std::string noon = "Sun Mar  1 12:00:00 UTC 2026\n";
  EXPECT_THAT(
      Recording(kDcgmiDmon, noon + round + "Sun Mar  1 12:00:30 UTC 2026\n" + round).Times(TimeKind::kUtc, kNoonS),
      ElementsAre(0, 30));
  EXPECT_THAT(Recording(kDcgmiDmon, noon + round + round).Times(TimeKind::kRound), ElementsAre(0, 1));
  EXPECT_THAT(FailureOf(kDcgmiDmon, "03/04/2026 12:00:00\n" + round), HasSubstr("--date-order"));
  EXPECT_THAT(FailureOf(kDcgmiDmon, "#Entity TMPTR\nGPU-I 0 45\n"), HasSubstr("whole GPU"));
  EXPECT_THAT(FailureOf(kDcgmiDmon, "a: #Entity TMPTR\na: GPU 0 45\nb: GPU 0 70\n"), HasSubstr("each host"));
}

std::string Line(const std::string& field, const std::string& labels, const std::string& value) {
  return "DCGM_FI_DEV_" + field + "{" + labels + "} " + value + "\n";
}

TEST(PrometheusText, NumbersAppendedScrapesThoughPodsChange) {
  const auto temp = [](const std::string& labels) { return Line("GPU_TEMP", labels, "50"); };
  const Recording log(kPrometheusText, temp(R"(gpu="0",pod="a")") + temp(R"(gpu="0",pod="b")") + temp(R"(gpu="1")") +
                                           temp(R"(gpu="0",Hostname="other")") + temp(R"(gpu="0",pod="c")") +
                                           temp(R"(gpu="1")"));
  EXPECT_THAT(log.Times(TimeKind::kRound), ElementsAre(0, 0, 0, 0, 1, 1));
}

TEST(PrometheusText, ReadsEachKindOfTime) {
  const auto power = [](const std::string& value) { return Line("POWER_USAGE", R"(gpu="0")", value); };
  for (const std::string& text : {power("70 1772366400000") + power("71 1772366415500"),
                                  power("70 1772366400") + power("71 1772366415.5") + "# EOF\n",
                                  "# 2026-03-01T12:00:00Z\n" + power("70") + "1772366415.5\n" + power("71"),
                                  "1772366400 " + power("70") + "1772366415.5 " + power("71")}) {
    const Recording log(kPrometheusText, text);
    EXPECT_THAT(log.Times(TimeKind::kUtc, kNoonS), ElementsAre(0, 15.5)) << text;
    EXPECT_EQ(log.Skipped(), 0) << text;
  }
}

TEST(PrometheusText, SlicesAreOneGpuAndOneScrape) {
  const std::string first = R"(gpu="0",GPU_I_ID="3")";
  const std::string second = R"(gpu="0",GPU_I_ID="4")";
  const Recording log(kPrometheusText, Line("POWER_USAGE", first, "52") + Line("POWER_USAGE", second, "53") +
                                           Line("GPU_UTIL", first, "100") + Line("GPU_UTIL", second, "50"));
  EXPECT_EQ(log.Gpus().size(), 1);
  EXPECT_THAT(log.Times(TimeKind::kRound), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(log.Input().Assumptions(), Contains(HasSubstr("MIG")));
}

TEST(PrometheusText, UsesAFallbackOnlyForGpusWithNothingBetter) {
  const Recording log(kPrometheusText, Line("POWER_MGMT_LIMIT", R"(gpu="0")", "700") +
                                           Line("POWER_MGMT_LIMIT", R"(gpu="1")", "650") + "junk\n" +
                                           Line("ENFORCED_POWER_LIMIT", R"(gpu="0")", "500"));
  EXPECT_THAT(log.Values(kPowerLimitW), ElementsAre(650, 500));
  EXPECT_EQ(log.Input().Record().records, 3);
  EXPECT_EQ(log.Skipped(), 1);
}

TEST(PrometheusText, LeavesOutBlanksAndATornValue) {
  const std::string text = Line("MEMORY_TEMP", R"(gpu="0")", "9223372036854775794") +
                           Line("GPU_TEMP", R"(gpu="0")", "NaN") + Line("POWER_USAGE", R"(gpu="0")", "600") +
                           R"(DCGM_FI_DEV_POWER_USAGE{gpu="1"} 61)";
  EXPECT_EQ(Recording(kPrometheusText, text).Samples().size(), 1);
  EXPECT_THAT(Recording(kPrometheusText, text + "0").Values(kPowerW), ElementsAre(600, 610));
}

TEST(PrometheusText, FindsTheHost) {
  const Recording log(kPrometheusText, Line("GPU_TEMP", R"(gpu="0", hostname="a", instance="10.0.0.1:9400")", "1") +
                                           Line("GPU_TEMP", R"(gpu="0",Hostname="dcgm-exporter-x7k",node="b")", "1") +
                                           Line("GPU_TEMP", R"(device="nvidia2",instance="c:9400")", "1") +
                                           Line("GPU_TEMP", R"(gpu="0",instance="localhost:9400")", "1"));
  EXPECT_THAT(log.Gpus(), ElementsAre("a/GPU 0", "b/GPU 0", "c/GPU 2", "/GPU 0"));
}

std::string Reply(const std::string& result) {
  return R"({"status":"success","data":{"resultType":"matrix","result":[)" + result +
         R"(]},"warnings":["store down"]})";
}

TEST(PrometheusJson, ReadsAppendedRangeAndInstantReplies) {
  const std::string metric = R"({"metric":{"__name__":"DCGM_FI_DEV_GPU_TEMP","gpu":"2","Hostname":"a"},)";
  const Recording log(
      kPrometheusJson,
      Reply(metric + R"("values":[[1772366400.25,"50"],[1772366415,"NaN"],[1772366420,"x"],[1772366430,"52"]]})") +
          R"({"status":"error","errorType":"timeout","error":"slow"})" +
          Reply(metric + R"("value":[1772366460,"53"]},)" + metric + R"("value":})"));
  EXPECT_THAT(log.Gpus(), ElementsAre("a/GPU 2"));
  EXPECT_THAT(log.Values(kTempC), ElementsAre(50, 52, 53));
  EXPECT_THAT(log.Times(TimeKind::kUtc, kNoonS), ElementsAre(0.25, 30, 60));
  EXPECT_EQ(log.Skipped(), 3);
  EXPECT_THAT(log.Input().Warnings(), ElementsAre(HasSubstr("store down")));
}

TEST(PrometheusJson, SaysWhyAReplyIsOfNoUse) {
  EXPECT_THAT(FailureOf(kPrometheusJson, R"({"status":"error","errorType":"bad_data","error":"parse error"})"),
              HasSubstr("parse error"));
  EXPECT_THAT(FailureOf(kPrometheusJson, Reply("")), HasSubstr("time range"));
  EXPECT_THAT(
      FailureOf(kPrometheusJson, Reply(R"({"metric":{"__name__":"DCGM_FI_DEV_GPU_TEMP"},"value":[1772366400,"5"]})")),
      HasSubstr("which GPU"));
  const std::string nameless = Reply(R"({"metric":{"gpu":"0"},"value":[1772366400,"61"]})");
  EXPECT_THAT(FailureOf(kPrometheusJson, nameless), HasSubstr("--columns"));
  EXPECT_THAT(Recording(kPrometheusJson, nameless, {.columns = {"DCGM_FI_DEV_POWER_USAGE"}}).Values(kPowerW),
              ElementsAre(61));
}

TEST(SeriesCsv, ReadsEveryLayoutAlike) {
  for (
      const char* text : {
          "timestamp,metric_name,gpu_id,Hostname,value\n1772366400,DCGM_FI_DEV_POWER_USAGE,0,a,70.5\n"
          "1772366400,DCGM_FI_DEV_DEC_UTIL,0,a,3\n1772366400,DCGM_FI_DEV_POWER_USAGE,1,a,1200\n",
          "Export\nTime;__name__;Value;labels\n1772366400;DCGM_FI_DEV_POWER_USAGE;70,5;gpu=0,host=a\n"
          "1772366400;DCGM_FI_DEV_POWER_USAGE;1200;gpu=1,host=a\n",
          R"("Time","DCGM_FI_DEV_POWER_USAGE{Hostname=""a"", gpu=""0""}","{__name__=""DCGM_FI_DEV_POWER_USAGE"", Hostname=""a"", gpu=""1""}")"
          "\n1772366400000,70.5 W,1.2 kW\n1772366415000,,\n",
          "time,host,gpu,DCGM_FI_DEV_POWER_USAGE\n1772366400,a,0,70.5\n1772366400,a,1,1200\n",
      }) {
    const Recording log(kSeriesCsv, text);
    EXPECT_THAT(log.Gpus(), ElementsAre("a/GPU 0", "a/GPU 1")) << text;
    EXPECT_THAT(log.Values(kPowerW), ElementsAre(70.5, 1200)) << text;
    EXPECT_THAT(log.Times(TimeKind::kUtc, kNoonS), ElementsAre(0, 0)) << text;
    EXPECT_EQ(log.Skipped(), 0) << text;
  }
}

TEST(SeriesCsv, DoesNotGuessAtAPointAmongDecimalCommas) {
  const Recording log(kSeriesCsv, "metric;gpu;value\nDCGM_FI_DEV_POWER_USAGE;0;70,5\nDCGM_FI_DEV_FB_USED;0;73.420\n");
  EXPECT_THAT(log.Values(kMemUsedMib), IsEmpty());
  EXPECT_EQ(log.Skipped(), 1);
}

TEST(SeriesCsv, SkipsAValueInAnUnknownUnit) {
  const Recording log(kSeriesCsv, "metric,gpu,value\nDCGM_FI_DEV_GPU_TEMP,0,140 °F\nDCGM_FI_DEV_GPU_TEMP,1,60 °C\n");
  EXPECT_THAT(log.Values(kTempC), ElementsAre(60));
  EXPECT_EQ(log.Skipped(), 1);
}

}  // namespace
}  // namespace gputriage::sources
