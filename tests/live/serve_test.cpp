#include <gtest/gtest.h>

#include <cmath>

#include "io/metrics_text.h"
#include "live/serve/error_window.h"
#include "live/serve/node_state.h"
#include "live/serve/track_window.h"

namespace gputriage::live {
namespace {

using telemetry::Metric;

constexpr TimeNs kStart = 1'800'000'000 * kNsPerSecond;

TimeNs At(int second) { return kStart + second * kNsPerSecond; }

telemetry::Sample Reading(telemetry::DeviceId gpu, int second, double temp_c) {
  telemetry::Sample sample{.time = At(second), .device = gpu, .time_kind = telemetry::TimeKind::kUtc, .values = {}};
  sample.Set(Metric::kTempC, temp_c);
  sample.Set(Metric::kPowerW, 600);
  sample.Set(Metric::kUtilPct, 100);
  return sample;
}

TEST(MetricsText, EscapesLabelsAndLeavesOutWhatIsMissing) {
  io::MetricsText text;
  text.Family("absent", io::MetricType::kGauge, "Nothing.");
  text.Add({}, std::nullopt);
  text.Add({}, NAN);
  text.Family("a_total", io::MetricType::kCounter, "Two\nlines.");
  text.Add({{"empty", ""}, {"x", "a\"b\\c\nd"}, {"y", "1"}}, 1.5);
  text.Add({}, 2);
  EXPECT_EQ(
      text.Text(),
      "# HELP a_total Two\\nlines.\n# TYPE a_total counter\na_total{x=\"a\\\"b\\\\c\\nd\",y=\"1\"} 1.5\na_total 2\n");
}

TEST(TrackWindow, HoldsOnlyTheLastHourOfTwoWeeks) {
  constexpr int kEndS = 14 * 86400;
  TrackWindow window({{.index = 0}}, 3600);
  for (int second = 0; second < kEndS; ++second) window.Add(Reading(0, second, second < kEndS - 3901 ? 90 : 60));
  const telemetry::Track track = window.Digest(At(kEndS));
  EXPECT_GE(track.rounds.count, 3600U);
  EXPECT_LE(track.rounds.count, 3900U);
  EXPECT_EQ(track.devices.at(0).temp_histogram.Quantile(1), 60);
  EXPECT_TRUE(window.Digest(At(kEndS + 3601)).Empty());

  window.Add(Reading(0, 5, 60));  // the clock was set back
  EXPECT_EQ(window.Digest(At(5)).rounds.count, 1U);
}

TEST(ErrorWindow, AStormIsBoundedAndPushesOutNoOtherError) {
  ErrorWindow window("n1", 86400);
  faults::kernel::EntryParser parser;
  window.Add(parser.Parse("4,812,5140900,-;NVRM: Xid (PCI:0000:11:00): 48, pid=1, An uncorrectable error"), At(0));
  for (int i = 0; i < 100'000; ++i) window.AddXid("0000:10:00", 13, At(1 + i / 10));
  const faults::KernelLog log = window.Log(kStart, At(20'000), {{.index = 1, .pci = "0000:11:00"}});
  ASSERT_EQ(log.messages.size(), 1001U);
  EXPECT_EQ(log.messages.front().code, 48U);
  EXPECT_EQ(log.devices.at(log.messages.front().device).identity.index, 1);
  EXPECT_EQ(log.messages.back().count, 10U);
  EXPECT_TRUE(window.Log(kStart, At(100'000), {}).messages.empty());
}

TEST(NodeMetrics, GivesAPlantedExcessOnlyWhileReadingsAreCurrent) {
  NodeState state{.host = "n1"};
  for (int gpu = 0; gpu < 8; ++gpu) state.gpus.push_back({.index = gpu});
  TrackWindow window(state.gpus, 3600);
  for (int second = 0; second < 7200; ++second) {
    state.readings.clear();
    for (telemetry::DeviceId gpu = 0; gpu < 8; ++gpu) {
      state.readings.push_back({Reading(gpu, second, (gpu == 5 ? 75 : 60) + second % 2)});
      window.Add(state.readings.back().sample);
    }
  }
  const auto analysis = std::make_shared<NodeAnalysis>();
  analysis->evidence.fleet.push_back({"n1", window.Digest(At(7200)), {}});
  analysis->diagnosis = diagnose::Diagnose(analysis->evidence);
  state.analysis = analysis;

  const std::string series = R"(gputriage_gpu_excess_celsius{host="n1",gpu="5"} )";
  const std::string text = NodeMetrics(state);
  ASSERT_NE(text.find(series), std::string::npos) << text;
  EXPECT_NEAR(std::stod(text.substr(text.find(series) + series.size())), 15, 1);
  state.readings.clear();
  EXPECT_EQ(NodeMetrics(state).find("gputriage_gpu_"), std::string::npos);
}

}  // namespace
}  // namespace gputriage::live
