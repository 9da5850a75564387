#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <poll.h>

#include <array>
#include <cmath>
#include <thread>

#include "devices/http_server.h"
#include "faults/analysis/study.h"
#include "io/descriptor.h"
#include "io/metrics_text.h"
#include "live/serve/driver_findings.h"
#include "live/serve/error_window.h"
#include "live/serve/incident_counter.h"
#include "live/serve/node_state.h"
#include "live/serve/track_window.h"

namespace gputriage::live {
namespace {

constexpr TimeNs kStart = 1'800'000'000 * kNsPerSecond;

TimeNs At(int second) { return kStart + second * kNsPerSecond; }

Sample Reading(DeviceId gpu, int second, double temp_c) {
  Sample sample{.time = At(second), .device = gpu, .time_kind = TimeKind::kUtc, .values = {}};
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
  std::size_t first_day_heap_bytes = 0;
  for (int second = 0; second < kEndS; ++second) {
    window.Add(Reading(0, second, second < kEndS - 3901 ? 90 : 60));
    if (second == 86400 - 1) first_day_heap_bytes = mallinfo2().uordblks;
  }
  EXPECT_LE(mallinfo2().uordblks, first_day_heap_bytes + 50'000);  // under a byte for 20 readings
  const telemetry::Track track = window.Digest(At(kEndS));
  EXPECT_GE(track.rounds.count, 3600U);
  EXPECT_LE(track.rounds.count, 3900U);
  EXPECT_LE(track.spans.size(), 12U * 128);
  EXPECT_EQ(track.devices.at(0).temp_histogram.Quantile(1), 60);
  EXPECT_TRUE(window.Digest(At(kEndS + 3601)).Empty());

  window.Add(Reading(0, 5, 60));  // the clock was set back
  EXPECT_EQ(window.Digest(At(5)).rounds.count, 1U);
}

TEST(ErrorWindow, AStormIsBoundedAndPushesOutNoOtherError) {
  ErrorWindow window("n1", 86400);
  sources::kernel::EntryParser parser;
  window.Add(parser.Parse("4,812,5140900,-;NVRM: Xid (PCI:0000:11:00): 48, pid=1, An uncorrectable error"), At(0));
  for (int i = 0; i < 100'000; ++i) window.AddXid("0000:10:00", 13, At(1 + i / 10));
  const KernelLog log = window.Log(kStart, At(20'000), {{.index = 1, .pci = "0000:11:00"}});
  ASSERT_EQ(log.messages.size(), 1001U);
  EXPECT_EQ(log.messages.front().code, 48U);
  EXPECT_EQ(log.devices.at(log.messages.front().device).identity.index, 1);
  EXPECT_EQ(log.messages.back().count, 10U);
  EXPECT_TRUE(window.Log(kStart, At(100'000), {}).messages.empty());
}

// The agent's handling of errors, on a clock that the test moves.
struct ErrorWatch {
  void Line(const std::string& pci, const std::string& rest, TimeNs time) {
    const std::string line = "NVRM: Xid (PCI:" + pci + "): " + rest;
    window.Add(parser.Parse(line), time);
  }

  // Returns how many messages are held.
  std::size_t Analyse(TimeNs now) {
    const FaultRecords records{.log = window.Log(0, now, {{.index = 0, .pci = "0000:10:00"}})};
    counts = counter.Count(faults::StudyFaults(records, {}).incidents, records.log, now);
    return records.log.messages.size();
  }

  ErrorWindow window{"n1", 3600};
  IncidentCounter counter{kStart};
  sources::kernel::EntryParser parser;
  IncidentCounts counts;
};

TEST(IncidentCounter, ThreeWeeksOfStormAreOneIncidentInBoundedMemory) {
  constexpr int kDayS = 86400;
  ErrorWatch watch;
  for (int second = 1; second <= 21 * kDayS; ++second) {
    watch.window.AddXid("0000:10:00", 13, At(second));
    if (second % kDayS == 5000) watch.Line("0000:11:00", "48, pid=1, An uncorrectable error", At(second));
    if (second % 900 == 0) {
      ASSERT_LE(watch.Analyse(At(second)), 1001U);
    }
  }
  EXPECT_EQ(watch.counts, (IncidentCounts{{{"hardware", "48", ""}, 21}, {{"user", "13", "0"}, 1}}));
  EXPECT_EQ(watch.Analyse(At(22 * kDayS)), 0U);
}

TEST(IncidentCounter, CountsOnceInTheShortestWindow) {
  ErrorWatch watch{.window = {"n1", 15}};
  for (int second = 1; second <= 1000; ++second) {
    watch.window.AddXid("0000:10:00", 13, At(second));
    if (second % 101 == 0) watch.window.AddXid("0000:11:00", 48, At(second));
    if (second % 5 == 0) watch.Analyse(At(second) + 1);
  }
  EXPECT_EQ(watch.counts, (IncidentCounts{{{"hardware", "48", ""}, 9}, {{"user", "13", "0"}, 1}}));
}

TEST(IncidentCounter, CountsAStormWhoseVariantsTakeTurns) {
  ErrorWatch watch;
  for (int second = 1; second <= 30; ++second) {
    for (int i = 0; i < 600; ++i)
      watch.Line("0000:10:00", i % 2 == 0 ? "95, Uncontained: RST: Yes" : "95, Uncontained: RST: No", At(second) + i);
    if (second % 5 == 0) watch.Analyse(At(second + 1));
  }
  EXPECT_EQ(watch.counts, (IncidentCounts{{{"hardware", "95", "0"}, 1}}));
}

TEST(IncidentCounter, NeitherLosesNorRepeatsAnIncidentWhenTheClockIsSet) {
  for (const int step_s : {-8 * 3600, -30, 8 * 3600}) {
    ErrorWatch watch;
    watch.window.AddXid("0000:10:00", 79, At(10));
    watch.Analyse(At(20));
    watch.window.Shift(step_s * kNsPerSecond);
    watch.counter.Shift(step_s * kNsPerSecond);
    watch.window.AddXid("0000:11:00", 48, At(25 + step_s));
    EXPECT_EQ(watch.Analyse(At(100 + step_s)), 2U);
    EXPECT_EQ(watch.counts, (IncidentCounts{{{"hardware", "48", ""}, 1}, {{"hardware", "79", "0"}, 1}}));
  }
}

TEST(IncidentCounter, CountsAHardwareErrorThatJoinsAProgramsStorm) {
  ErrorWatch watch;
  for (int second = 1; second <= 2 * 3600; ++second) {
    watch.window.AddXid("0000:10:00", 13, At(second));
    if (second == 100) watch.window.AddXid("0000:10:00", 48, At(second));
    if (second % 5 == 0) watch.Analyse(At(second));
  }
  EXPECT_EQ(watch.counts, (IncidentCounts{{{"hardware", "48", "0"}, 1}, {{"user", "13", "0"}, 1}}));
}

TEST(ErrorWindow, TakesFromTheDriverOnlyTheXidsThatTheLogLacks) {
  ErrorWatch watch;
  watch.Line("0000:10:00", "94, logged before the reading", At(10));
  for (const std::uint32_t code : {94U, 63U}) watch.window.ExpectXid("0000:10:00", code, At(5), At(65));
  watch.window.ExpectXid("0000:11:00", 79, At(5), At(65));
  EXPECT_EQ(watch.Analyse(At(66)), 1U);
  watch.Line("0000:10:00", "63, logged after the reading", At(67));
  EXPECT_EQ(watch.Analyse(At(71)), 3U);
  EXPECT_EQ(watch.Analyse(At(76)), 3U);
  EXPECT_EQ((watch.counts[{"hardware", "79", ""}]), 1U);
}

TEST(ErrorWindow, ALogOfEverNewCodesIsBounded) {
  ErrorWindow window("n1", 3600);
  for (std::uint32_t i = 0; i < 10'000; ++i) window.AddXid("0000:10:00", 1000 + i, At(1));
  EXPECT_EQ(window.Log(kStart, At(2), {}).messages.size(), 256U);
}

TEST(DriverFindings, ALostGpuHasOneFindingOfHardwareThatIsCurrent) {
  const GpuIdentity gpu{.index = 3};
  const NodeState state{.host = "n1", .gpus = {gpu}, .readings = {{.lost = true}}, .sample_age_s = 1};
  const auto after = [&](Kind kind, Cause cause, const Symptom& symptom) {
    std::vector<Finding> findings{{.kind = kind,
                                   .severity = Severity::kCritical,
                                   .cause = cause,
                                   .gpu = gpu,
                                   .last_seen = At(0),
                                   .symptom = symptom}};
    AddDriverFindings(state, false, At(100), findings);
    LowerWhatNeedsNoAction(findings);
    EXPECT_EQ(findings.back().cause, Cause::kHardware);
    EXPECT_EQ(findings.back().last_seen, At(99));
    return findings.size();
  };
  EXPECT_EQ(after(Kind::kGpuFault, Cause::kHardware, DeviceFault()), 1U);
  EXPECT_EQ(after(Kind::kMissingGpu, Cause::kNone, Absence()), 1U);
  EXPECT_EQ(after(Kind::kThermalThrottle, Cause::kHeat, Throttling()), 2U);
}

class SlowClient : public testing::Test {
 protected:
  static constexpr std::size_t kReplyBytes = std::size_t{32} << 20;  // more than the sockets hold

  void SetUp() override {
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<std::uint16_t>(server.Port())),
                              .sin_addr = {htonl(INADDR_LOOPBACK)},
                              .sin_zero = {}};
    ASSERT_EQ(connect(client.Get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  }

  void Send(std::string_view text) const { send(client.Get(), text.data(), text.size(), MSG_NOSIGNAL); }

  std::string ReadToTheEnd() const {
    std::string reply;
    std::array<char, 65536> buffer{};
    for (ssize_t count = 0; (count = read(client.Get(), buffer.data(), buffer.size())) > 0;)
      reply.append(buffer.data(), static_cast<std::size_t>(count));
    return reply;
  }

  devices::HttpServer server{{.timeout_s = 0.2},
                             {{"/", [] { return devices::HttpReply{.body = std::string(kReplyBytes, 'x')}; }}}};
  io::Descriptor client{socket(AF_INET, SOCK_STREAM, 0)};
};

TEST_F(SlowClient, IsDroppedThoughItKeepsSending) {
  Send("GET / HTTP/1.1\r\nX-Slow: ");
  pollfd closed{client.Get(), POLLRDHUP, 0};
  for (int bytes = 0; bytes < 1000 && poll(&closed, 1, 20) == 0; ++bytes) Send("x");
  ASSERT_NE(closed.revents, 0);
  EXPECT_EQ(ReadToTheEnd(), "");
}

TEST_F(SlowClient, IsDroppedWhenItDoesNotTakeTheReply) {
  Send("GET / HTTP/1.1\r\n\r\n");
  pollfd answered{client.Get(), POLLIN, 0};
  ASSERT_EQ(poll(&answered, 1, 20'000), 1);
  std::this_thread::sleep_for(std::chrono::seconds(1));
  const std::string reply = ReadToTheEnd();
  EXPECT_TRUE(reply.starts_with("HTTP/1.1 200"));
  EXPECT_LT(reply.size(), kReplyBytes);
}

TEST(NodeMetrics, GivesAPlantedExcessOnlyWhileReadingsAreCurrent) {
  NodeState state{.host = "n1"};
  for (int gpu = 0; gpu < 8; ++gpu) state.gpus.push_back({.index = gpu});
  TrackWindow window(state.gpus, 3600);
  for (int second = 0; second < 7200; ++second) {
    state.readings.clear();
    for (DeviceId gpu = 0; gpu < 8; ++gpu) {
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
