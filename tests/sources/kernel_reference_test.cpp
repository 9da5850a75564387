#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>
#include <string>

#include "sources/kernel/kernel_log.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::sources {
namespace {

using Counts = std::map<std::string, std::uint32_t>;
using nlohmann::json;

KernelLog Read(const std::vector<std::string>& paths) {
  std::vector<KernelLog> logs;
  for (const std::string& path : paths) {
    io::Input input(path, path, {.strict = true});
    EXPECT_TRUE(IsKernelLog(io::ReadUpTo(*input.OpenText(), io::kProbeBytes), {}));
    logs.push_back(ReadKernelLog(input, {.fallback_host = "file", .year = 2024}));
  }
  return MergeKernelLogs(std::move(logs), {});
}

struct Tally {
  std::uint32_t messages = 0;
  std::uint32_t switch_errors = 0;
  std::uint32_t off_the_bus = 0;
  Counts by_code;
  Counts by_address;
  Counts by_host;
  std::vector<Event> xids;
};

Tally Count(const KernelLog& log) {
  Tally tally;
  for (const Event& message : log.messages) {
    const LoggedDevice& device = log.devices[message.device];
    if (device.part == Part::kSwitch) {
      ++tally.switch_errors;
    } else if ((message.flags & Event::kWithoutXid) != 0) {
      ++tally.off_the_bus;
    } else {
      tally.messages += message.count;
      tally.by_code[std::to_string(message.code)] += message.count;
      tally.by_address[device.identity.pci] += message.count;
      tally.by_host[device.host] += message.count;
      tally.xids.push_back(message);
    }
  }
  return tally;
}

void ExpectTime(TimeNs time, const json& expected) {
  if (expected.is_number()) {
    EXPECT_NEAR(ToSeconds(time), expected.get<double>(), 1e-7);
  } else {
    EXPECT_EQ(FormatIsoTime(time).substr(0, 19), expected.get<std::string>().substr(0, 19));
  }
}

void ExpectClock(const std::vector<Event>& xids, const json& expected) {
  const std::map<std::string, LogClock> clocks{
      {"none", LogClock::kNone}, {"boot", LogClock::kUptime}, {"wall", LogClock::kUtc}, {"utc", LogClock::kUtc}};
  for (const Event& message : xids) EXPECT_EQ(message.clock, clocks.at(expected.at("clock")));
  if (!expected.contains("first_xid")) return;
  ASSERT_FALSE(xids.empty());
  ExpectTime(std::ranges::min(xids, {}, &Event::time).time, expected["first_xid"]);
  ExpectTime(std::ranges::max(xids, {}, &Event::time).time, expected["last_xid"]);
}

void ExpectCounts(const Tally& tally, const json& expected) {
  EXPECT_EQ(tally.xids.size(), expected["xid_lines"]);
  EXPECT_EQ(tally.messages, expected["xid_messages"]);
  EXPECT_EQ(tally.by_code, expected.value("messages_by_code", Counts()));
  EXPECT_EQ(tally.by_address, expected.value("messages_by_address", Counts()));
  const Counts unnamed = tally.messages == 0 ? Counts() : Counts{{"file", tally.messages}};
  EXPECT_EQ(tally.by_host, expected.value("messages_by_host", unnamed));
  EXPECT_EQ(tally.switch_errors, expected.value("sxid_headlines", 0U));
  const bool repeats_an_xid = tally.by_code.contains("79");
  EXPECT_EQ(tally.off_the_bus, repeats_an_xid ? 0 : expected["fallen_off_lines_without_xid"].get<unsigned>());
}

TEST(KernelReference, GivesTheExpectedValues) {
  REFERENCE_OR_SKIP(data, "faults/data");
  const json files = json::parse(test::ReadFile(data + "/expected.json"))["files"];
  const std::string folder = data + "/";
  int checked = 0;
  for (const auto& [name, expected] : files.items()) {
    SCOPED_TRACE(name);
    if (!name.starts_with("kernel-log/")) {
      EXPECT_FALSE(IsKernelLog(test::ReadFile(folder + name).substr(0, io::kProbeBytes), {}));
      continue;
    }
    const Tally tally = Count(Read({folder + name}));
    ExpectCounts(tally, expected);
    ExpectClock(tally.xids, expected);
    ++checked;
  }
  EXPECT_GE(checked, 20);
}

TEST(KernelReference, FiveRenderingsOfOneLogCountOnce) {
  REFERENCE_OR_SKIP(data, "faults/data/kernel-log");
  const KernelLog log =
      Read({data + "/rsyslog-rfc3164-new-year.log", data + "/journalctl.json", data + "/journalctl-short.log",
            data + "/rsyslog-rfc3339.log", data + "/journalctl-short-iso.log"});
  EXPECT_EQ(Count(log).messages, 15);
  EXPECT_EQ(Count(log).switch_errors, 4);
  EXPECT_EQ(log.hosts.size(), 3);
}

}  // namespace
}  // namespace gputriage::sources
