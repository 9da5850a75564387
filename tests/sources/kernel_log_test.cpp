#include "sources/kernel/kernel_log.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "base/error.h"
#include "sources/kernel/needles.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage::sources {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Texts = std::vector<std::string>;

constexpr std::string_view kUuidA = "GPU-aaaaaaaa-1111-2222-3333-444444444444";
constexpr std::string_view kUuidB = "GPU-bbbbbbbb-1111-2222-3333-444444444444";

TimeNs At(std::string_view text) { return ParseTime(text).value_or(ParsedTime()).ns; }

std::string Xid(std::string_view prefix, int code = 31, std::string_view body = "pid=7, name=a, Ch 00000008") {
  return fmt::format("{}NVRM: Xid (PCI:0000:3b:00): {}, {}\n", prefix, code, body);
}
std::string Named(std::string_view prefix, std::string_view uuid) {
  return fmt::format("{}NVRM: GPU at PCI:0000:3b:00: {}\n", prefix, uuid);
}

std::size_t Total(const KernelLog& log) {
  std::size_t total = 0;
  for (const Event& message : log.messages) total += message.count;
  return total;
}

Texts Times(const KernelLog& log) {
  Texts times;
  for (const Event& message : log.messages) times.push_back(FormatIsoTime(message.time));
  return times;
}

struct KernelLogTest : testing::Test {
  KernelLog Read(const Texts& files) {
    std::vector<KernelLog> logs;
    for (const std::string& text : files) {
      io::Input input("log", scratch.Write("log", text), options);
      logs.push_back(ReadKernelLog(input, context));
      record = input.Record();
      warnings.assign(input.Warnings().begin(), input.Warnings().end());
      assumptions.assign(input.Assumptions().begin(), input.Assumptions().end());
    }
    return MergeKernelLogs(std::move(logs), {{"n1.example.org", "n1"}});
  }

  test::ScratchDir scratch;
  io::ReadOptions options;
  KernelLogContext context{.fallback_host = "n1", .file_time = At("2025-03-10"), .year = {}};
  InputRecord record;
  Texts assumptions;
  Texts warnings;
};

TEST_F(KernelLogTest, ReadsEveryDatedPrefix) {
  context.fallback_host = "file";
  const std::vector<std::pair<std::string, std::string>> cases{
      {"[Sun Mar  2 10:00:05 2025] ", "file"},
      {"2025-03-02T11:00:05,000000+01:00 ", "file"},
      {"kern  :warn  : 2025-03-02T10:00:05,000000+00:00 ", "file"},
      {"Mar  2 10:00:05 n2 kernel: ", "n2"},
      {"Mar 02 10:00:05 n2 kernel: [   12.500000] [ T1946] ", "n2"},
      {"Mar  2 10:00:05 n2 ", "n2"},
      {"Mar  2 10:00:05 kernel: ", "file"},
      {"<4>Mar  2 10:00:05 n2 kernel: ", "n2"},
      {"2025-03-02T11:00:05.000000+01:00 n2 kernel: ", "n2"},
      {"<4>1 2025-03-02T10:00:05Z n2 kernel - - - ", "n2"},
      {"<4>1 2025-03-02T10:00:05Z n2 kernel - - [meta a=\"b c\"] ", "n2"},
      {"2025-03-02T18:00:05+0800 n2 kernel: ", "n2"},
      {"Sun 2025-03-02 10:00:05 UTC n2 kernel: ", "n2"},
      {"1740909605.000000 n2 kernel: ", "n2"},
      {"\x1b[32mMar\u00A0 2 10:00:05\x1b[0m n2 kernel: \x1b[01;31m\x1b[K", "n2"},
      {"n2: [Sun Mar  2 10:00:05 2025] ", "n2"},
      {"/var/log/syslog.1:Mar  2 10:00:05 n2 kernel: ", "n2"}};
  for (const auto& [prefix, host] : cases) {
    SCOPED_TRACE(prefix);
    EXPECT_TRUE(IsKernelLog(Xid(prefix), {}));
    const KernelLog log = Read({Xid(prefix) + Xid(prefix)});
    ASSERT_THAT(Times(log), ElementsAre("2025-03-02T10:00:05Z", "2025-03-02T10:00:05Z"));
    EXPECT_EQ(log.devices.at(0).host, host);
    EXPECT_EQ(log.devices.at(0).identity.pci, "0000:3b:00");
  }
}

TEST_F(KernelLogTest, ReadsUptimeAndMovesLaterBootsOn) {
  for (const auto* prefix : {"[   12.500000] ", "[   12.500000][ T19] ", "4,12,12500000,-;", "<4>[12.500000] "}) {
    const Event message = Read({Xid(prefix)}).messages.at(0);
    EXPECT_EQ(message.clock, LogClock::kUptime) << prefix;
    EXPECT_EQ(message.time, FromSeconds(12.5)) << prefix;
  }
  EXPECT_EQ(Read({Xid("kernel: ")}).messages.at(0).clock, LogClock::kNone);
  const KernelLog log = Read({Xid("[ 100.0] ") + "[ 500.0] eth0: up\n[ 0.0] start\n" + Xid("[ 20.0] ")});
  EXPECT_EQ(log.messages.at(1).time, FromSeconds(520));
  EXPECT_EQ(log.hosts.at(0).undated_s, 420);
  EXPECT_THAT(log.hosts[0].restarts, ElementsAre(std::pair(LogClock::kUptime, FromSeconds(500))));
}

TEST_F(KernelLogTest, ReadsJournalBytesAndBoots) {
  std::string bytes;
  for (const char c : Xid("")) bytes += fmt::format("{},", static_cast<int>(c));
  const std::string text =
      R"({"__REALTIME_TIMESTAMP":"1740909605000000","_HOSTNAME":"n2","_BOOT_ID":"a","MESSAGE":[)" + bytes + "32]}\n" +
      R"({"MESSAGE":"hello","_BOOT_ID":"b","_HOSTNAME":"n2","__REALTIME_TIMESTAMP":"1740909705000000"})";
  EXPECT_TRUE(IsKernelLog(text, {}));
  const KernelLog log = Read({text});
  EXPECT_THAT(Times(log), ElementsAre("2025-03-02T10:00:05Z"));
  EXPECT_THAT(log.hosts.at(0).restarts, ElementsAre(std::pair(LogClock::kUtc, At("2025-03-02 10:01:45"))));
}

TEST_F(KernelLogTest, TellsLogsFromOtherText) {
  EXPECT_TRUE(IsKernelLog("Mar  2 10:00:05 n2 sshd[4]: Accepted\n", {}));
  for (const auto* text :
       {"", "a,b\n1,2\n", "2025-03-02 10:00:05,123 INFO train: step 1\n", "{\"a\":1}\n", "[1.5]\n[2, 3]\n[4]\n",
        "2025/03/02 10:00:05.000, 0, 55\n", "NodeName|Reason\nn1|NVRM: Xid (PCI:0000:3b:00): 79, x\n"}) {
    EXPECT_FALSE(IsKernelLog(text, {})) << text;
  }
}

TEST_F(KernelLogTest, DecodesBodies) {
  const KernelLog log =
      Read({Xid("", 45, "Ch 00000001 caused by previous Xid 149") + Xid("", 95, "Uncontained: X. RST: Yes, D-RST: No") +
            Xid("", 149, "NETIR  Nonfatal XC0 i1 Link -1 (0x1)") +
            Xid("", 154, "GPU recovery action changed from 0x4 (Drain and Reset) to 0x1 (GPU Reset Required)") +
            Xid("", 999) + "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 1\n" +
            "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Severity 1 Engine instance 1\n" +
            "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 26006, SOE HALTED"});
  ASSERT_EQ(log.messages.size(), 7);
  EXPECT_EQ(log.messages[0].caused_by, 149);
  EXPECT_EQ(log.messages[1].flags, Event::kNeedsReset);
  EXPECT_EQ(log.messages[2].flags, Event::kNonFatal | Event::kInjected);
  EXPECT_EQ(log.messages[3].recovery_action, 1);
  EXPECT_EQ(log.messages[4].code, 999);
  EXPECT_EQ(log.messages[5].flags, Event::kFatal);
  EXPECT_TRUE(log.devices.at(log.messages[6].device).part == Part::kSwitch);
  EXPECT_EQ(log.texts.at(log.messages[6].text), "SOE HALTED");
  EXPECT_EQ(record.records, 8);
}

TEST_F(KernelLogTest, ALineAfterAPauseKeepsItsOwnText) {
  std::string text;
  for (int minute = 0; minute < 9; ++minute)
    text += Xid(fmt::format("2025-03-01T08:0{}:00+0000 gpu01 kernel: ", minute), 119, fmt::format("pid={}", minute));
  const KernelLog log = Read({text});
  ASSERT_EQ(log.messages.size(), 9);
  for (std::size_t i = 0; i < 9; ++i) EXPECT_EQ(log.texts.at(log.messages[i].text), fmt::format("pid={}", i));
}

TEST_F(KernelLogTest, CountsOffTheBusOnce) {
  const std::string alone = "[ 9.1] NVRM: GPU 0000:3b:00.0: GPU has fallen off the bus.\n";
  EXPECT_EQ(Total(Read({Xid("[ 9.0] ", 79) + alone})), 1);
  for (const std::string& text :
       Texts{alone, "NVRM: GPU at 0000:3b:00.0 has fallen off the bus.\n",
             "4,1,9,-;NVRM: The NVIDIA GPU 0000:3b:00.0\\x0aNVRM: (PCI ID: 1) has\\x0aNVRM: fallen off the bus and\n",
             "Mar  2 10:00:05 n2 kernel: NVRM: The NVIDIA GPU 0000:3b:00.0\n  NVRM: has\n  NVRM: fallen off the bus "
             "and\n"}) {
    const KernelLog log = Read({text});
    ASSERT_EQ(log.messages.size(), 1) << text;
    EXPECT_EQ(log.messages[0].code, 79);
    EXPECT_EQ(log.messages[0].flags, Event::kWithoutXid);
    EXPECT_EQ(log.hosts.size(), 1);
  }
}

TEST_F(KernelLogTest, RepeatsOnlyTheSameHostsLastLine) {
  const std::string start = Xid("Mar  2 10:00:05 n1 kernel: ") + "Mar  2 10:00:06 n2 cron: a\n";
  const std::string repeat = "Mar  2 10:00:09 n1 last message repeated 3 times\n";
  EXPECT_EQ(Total(Read({start + repeat + repeat})), 7);
  EXPECT_EQ(Total(Read({start + "Mar  2 10:00:07 n1 cron: a\n" + repeat + repeat})), 1);
}

TEST_F(KernelLogTest, SuppliesYearAndZone) {
  const std::string text =
      Xid("Dec 31 23:59:58 n1 kernel: ") + Xid("Jan  1 00:00:01 n1 kernel: ") + Xid("Dec 31 23:59:59 n2 kernel: ");
  EXPECT_THAT(Times(Read({text})), ElementsAre("2024-12-31T23:59:58Z", "2025-01-01T00:00:01Z", "2024-12-31T23:59:59Z"));
  EXPECT_THAT(assumptions, testing::Contains(HasSubstr("start in 2024")));
  EXPECT_THAT(Times(Read({Xid("Feb  1 00:00:00 n1 kernel: ") + Xid("Jun  1 00:00:00 n1 kernel: ")})),
              ElementsAre("2024-02-01T00:00:00Z", "2024-06-01T00:00:00Z"));
  EXPECT_THAT(Times(Read({Xid("Feb 29 00:00:00 n1 kernel: ")})), ElementsAre("2024-02-29T00:00:00Z"));
  context.year = 2020;
  options.zone = TimeZone::Named("+02:00");
  options.window.since = At("2020-12-31 22:00:00");
  const KernelLog log = Read({text});
  EXPECT_THAT(Times(log), ElementsAre("2020-12-31T22:00:01Z"));
  EXPECT_EQ(log.hosts.size(), 1);
  EXPECT_THAT(assumptions, testing::IsEmpty());
}

TEST_F(KernelLogTest, CountsAnEventInTwoLogsOnceAndKeepsTrueRepeats) {
  const std::string coarse =
      Xid("Mar  2 10:00:05 n1 kernel: ") + Xid("Mar  2 10:00:05 n1 kernel: ") + Xid("Mar  2 10:00:25 n1 kernel: ");
  const std::string fine = Xid("2025-03-02T10:00:05.1Z n1.example.org kernel: [ 5.1] ") +
                           Xid("2025-03-02T10:00:05.9Z n1.example.org kernel: [ 5.9] ") +
                           Xid("2025-03-02T10:00:25.5Z n1.example.org kernel: [ 25.5] ");
  const std::string summed =
      Xid("Mar  2 10:00:05 n1 kernel: ") +
      Xid("Mar  2 10:00:25 n1 kernel: message repeated 2 times: [ ", 31, "pid=7, name=a, Ch 00000008]");
  const std::string dmesg = Xid("[ 5.1] ") + Xid("[ 5.9] ") + Xid("[ 25.5] ");
  const std::string drifted =
      Xid("[Sun Mar  2 10:01:05 2025] ") + Xid("[Sun Mar  2 10:01:05 2025] ") + Xid("[Sun Mar  2 10:01:25 2025] ");
  const Texts logs{coarse, fine, summed, dmesg, drifted};
  for (const std::string& first : logs) {
    for (const std::string& second : logs) EXPECT_EQ(Total(Read({first, second})), 3) << first << second;
  }
  EXPECT_EQ(Total(Read(logs)), 3);
  EXPECT_EQ(Total(Read({coarse + coarse})), 3);
  EXPECT_EQ(Read({dmesg, coarse}).messages.at(0).clock, LogClock::kUtc);
  EXPECT_EQ(Total(Read({fine, Xid("[ 99.0] ")})), 4);
  EXPECT_EQ(Total(Read({coarse, Xid("Mar  2 10:00:26 n1 kernel: ")})), 4) << "a storm that goes on after a rotation";
  EXPECT_EQ(Total(Read({coarse, Xid("Mar  2 10:00:05 n2 kernel: ")})), 4);
}

TEST_F(KernelLogTest, CountsQuotedLinesOnce) {
  const std::string quotes = Xid("Mar  2 10:05:00 n1 nhc[4]: ERROR: nhc: found [ 3606.8] ") +
                             Xid("Mar  2 10:10:00 n1 nhc[5]: ERROR: nhc: found [ 3606.8] ");
  EXPECT_THAT(Times(Read({quotes})), ElementsAre("2025-03-02T10:05:00Z"));
  EXPECT_EQ(Total(Read({Xid("Mar  2 10:00:05 n1 kernel: ") + quotes})), 1);
  EXPECT_EQ(Total(Read({quotes, Xid("[ 3606.832] ")})), 1);
  EXPECT_EQ(Total(Read({quotes, Xid("[ 17.0] ")})), 2);
  options.window.since = At("2025-03-02 10:01:00");
  EXPECT_EQ(Total(Read({Xid("Mar  2 10:00:05 n1 kernel: ") + quotes})), 0);
}

TEST_F(KernelLogTest, FollowsCardsAcrossFilesAndSwaps) {
  const std::string older = Named("Mar  1 10:00:00 n1 kernel: ", kUuidA) + Xid("Mar  1 10:00:00 n1 kernel: ");
  const std::string newer = Xid("Mar  3 10:00:00 n1 kernel: ") + Named("Mar  5 10:00:00 n1 kernel: ", kUuidB) +
                            Xid("Mar  5 10:00:00 n1 kernel: ");
  const KernelLog log = Read({newer, older});
  Texts uuids;
  for (const Event& message : log.messages) uuids.push_back(log.devices[message.device].identity.uuid);
  EXPECT_THAT(uuids, ElementsAre(kUuidA, kUuidA, kUuidB));
  EXPECT_EQ(log.devices.size(), 2);
}

Texts Cards(const KernelLog& log) {
  Texts cards;
  for (const Event& message : log.messages) {
    const GpuIdentity& card = log.devices[message.device].identity;
    cards.push_back(card.uuid.substr(0, 5) + "/" + card.serial.substr(card.serial.empty() ? 0 : 6));
  }
  return cards;
}

TEST_F(KernelLogTest, ACardsNameDoesNotCrossARebootAfterWhichAnotherIsNamed) {
  const auto on = [](int day) { return fmt::format("Mar  {} 10:00:00 n1 kernel: ", day); };
  const auto card = [&](int day, std::string_view uuid, std::string_view serial) {
    return Named(on(day), uuid) + fmt::format("{}NVRM: GPU Board Serial Number: 000000{}\n", on(day), serial);
  };
  const auto boot = [&](int day) { return on(day) + "Linux version 6.8\n"; };
  const std::string start = card(1, kUuidA, "11") + Xid(on(1)) + Xid(on(2)) + boot(3) + Xid(on(4));
  EXPECT_THAT(Cards(Read({start})), ElementsAre("GPU-a/11", "GPU-a/11", "GPU-a/11"));
  EXPECT_THAT(Cards(Read({start + card(5, kUuidB, "22")})), ElementsAre("GPU-a/11", "GPU-a/11", "GPU-b/22"));
  EXPECT_THAT(Cards(Read({card(5, kUuidB, "0"), start})), ElementsAre("GPU-a/11", "GPU-a/11", "GPU-b/"));
  EXPECT_THAT(Cards(Read({start + boot(5) + card(6, kUuidB, "22")})), ElementsAre("GPU-a/11", "GPU-a/11", "/"));
  EXPECT_THAT(Cards(Read({start + boot(5) + card(6, kUuidA, "11")})), ElementsAre("GPU-a/11", "GPU-a/11", "GPU-a/11"));
  constexpr std::string_view kBlank = "GPU-00000000-0000-0000-0000-000000000000";
  EXPECT_THAT(Cards(Read({card(1, kBlank, "11") + Xid(on(1)) + boot(2) + card(3, kBlank, "22") + Xid(on(3))})),
              ElementsAre("/11", "/22"));
}

// A line an hour on one day, written by `date` such as "Mar  2 " or "2025-03-02T".
std::string Routine(std::string_view date, int from_hour, int until_hour) {
  std::string text;
  for (int hour = from_hour; hour < until_hour; ++hour)
    text += fmt::format("{}{:02}:00:00 n1 cron[1]: run\n", date, hour);
  return text;
}

TEST_F(KernelLogTest, AStrayDateChangesNothingElseAndLosesNoError) {
  struct Case {
    std::string date, iso, stray;
  };
  for (const auto& [date, iso, stray] : std::vector<Case>{{"2025-03-02T", "2025-03-02T", "2099-01-01T00:00:00"},
                                                          {"2025-03-02T", "2025-03-02T", "1970-01-01T00:00:09"},
                                                          {"2025-03-02T", "2025-03-02T", "2012-01-01T00:00:09"},
                                                          {"Mar  2 ", "2025-03-02T", "Jan  1 00:00:09"},
                                                          {"Jun  7 ", "2024-06-07T", "Jan  1 00:00:09"},
                                                          {"Dec  7 ", "2024-12-07T", "Jan  1 12:34:56"},
                                                          {"Dec  7 ", "2024-12-07T", "Dec 31 19:00:09"}}) {
    for (const int hour : {0, 5, 12}) {
      SCOPED_TRACE(fmt::format("{} in {} at {}", stray, date, hour));
      const std::string text = Routine(date, 0, hour) + Xid(stray + " n1 kernel: ") + Routine(date, hour, 12);
      const KernelLog log = Read({text});
      EXPECT_THAT(Times(log), ElementsAre(fmt::format("{}{:02}:00:00Z", iso, std::max(hour - 1, 0))));
      EXPECT_THAT(log.hosts.at(0).covered, ElementsAre(Interval{At(iso + "00:00:00"), At(iso + "11:00:00")}));
      EXPECT_THAT(warnings, ElementsAre(HasSubstr("stray date was set aside on 1 line")));
    }
  }
}

TEST_F(KernelLogTest, AStrayErrorCountsOnceInTwoLogsAndAloneHasNoDate) {
  const std::string stray = Xid("1970-01-01T00:00:09 n1 kernel: ");
  EXPECT_EQ(Total(Read({Routine("2025-03-02T", 0, 9) + stray, Routine("2025-03-02T", 0, 2) + stray})), 1);
  const KernelLog log = Read({Xid("2025-03-02T10:00:00 n1 kernel: "), stray});
  ASSERT_EQ(log.messages.size(), 2);
  EXPECT_EQ(log.messages[0].clock, LogClock::kNone);
}

TEST_F(KernelLogTest, ABootWithAResetClockFollowsTheErrorBeforeIt) {
  const KernelLog log = Read({Xid("Jun  7 10:00:00 n1 kernel: ") + "Jan  1 00:00:09 n1 kernel: Linux version 6.8\n" +
                              Routine("Jun  9 ", 1, 2)});
  EXPECT_THAT(Times(log), ElementsAre("2024-06-07T10:00:00Z"));
  EXPECT_THAT(log.hosts.at(0).boots, ElementsAre(At("2024-06-09 01:00:00")));
}

TEST_F(KernelLogTest, ASparseLogKeepsItsDates) {
  const auto xids = [](const Texts& dates) {
    std::string text;
    for (const std::string& date : dates) text += Xid(date + " n1 kernel: ");
    return text;
  };
  const Texts years{"2019-01-01T00:00:00Z", "2021-06-01T10:00:00Z", "2025-03-01T10:00:00Z"};
  EXPECT_EQ(Times(Read({xids(years)})), years);
  EXPECT_EQ(Times(Read({xids(years) + xids(years)})), years);
  EXPECT_THAT(Times(Read({xids({years[1]}) + Routine("2025-03-02T", 0, 24)})), ElementsAre(years[1]));
  EXPECT_THAT(Times(Read({xids({"Nov 20 10:00:00", "Jan  1 00:00:09", "Mar  1 10:00:00"})})),
              ElementsAre("2024-11-20T10:00:00Z", "2025-01-01T00:00:09Z", "2025-03-01T10:00:00Z"));
  EXPECT_THAT(warnings, testing::IsEmpty());
}

TEST_F(KernelLogTest, DatesDmesgFromTheLastBootWhereThatFits) {
  const std::string boot = "2025-02-01T01:00:00 n1 kernel: Linux version 6.8\n";
  const std::string old_xid = Xid("2025-02-01T00:10:00 n1 kernel: ", 79);
  const std::string syslog = old_xid + boot + Routine("2025-02-01T", 2, 24);
  const std::string dmesg = "[ 0.0] Linux version 6.8\n" + Xid("[864000.0] ", 79);
  const KernelLog log = Read({syslog, dmesg, dmesg});
  EXPECT_THAT(Times(log), ElementsAre("2025-02-01T00:10:00Z", "2025-02-11T01:00:00Z"));
  EXPECT_EQ(log.hosts.at(0).restarts.back(), std::pair(LogClock::kUtc, At("2025-02-01 01:00:00")));
  EXPECT_EQ(log.hosts[0].covered.back().until, At("2025-02-11 01:00:00"));
  EXPECT_EQ(Total(Read({syslog + Xid("2025-02-11T00:59:10 n1 kernel: ", 79), dmesg})), 2) << "both have the new one";
  EXPECT_EQ(Total(Read({"2025-01-22T00:10:30 n1 kernel: Linux version 6.8\n" + syslog, dmesg})), 1)
      << "the boot before";
  EXPECT_EQ(Total(Read({syslog, Xid("[7200.0] ", 79)})), 1) << "the syslog would have shown it";
  EXPECT_EQ(Total(Read({"2025-02-01T00:00:00 n1 kernel: Linux version 6.8\n" + syslog, Xid("[7200.0] ", 79)})), 2);
  context.file_time = At("2025-02-02");
  EXPECT_EQ(Total(Read({syslog, dmesg})), 1) << "saved before ten days had passed";
}

TEST_F(KernelLogTest, SplitsCoverageAtSilence) {
  std::string text;
  for (const int day : {1, 8}) {
    for (int hour = 0; hour < 24; ++hour) text += fmt::format("Mar  {} {:02}:00:00 n1 cron[1]: run\n", day, hour);
  }
  EXPECT_THAT(Read({text}).hosts.at(0).covered, ElementsAre(Interval{At("2025-03-01"), At("2025-03-01 23:00:00")},
                                                            Interval{At("2025-03-08"), At("2025-03-08 23:00:00")}));
}

TEST_F(KernelLogTest, SkipsAMessageCutInItsCode) {
  const std::string text = Xid("[ 1.0] ") + "[ 2.0] NVRM: Xid (PCI:0000:3b:00): 11";
  EXPECT_EQ(Total(Read({text})), 1);
  EXPECT_EQ(record.skipped, 1);
  options.strict = true;
  EXPECT_THAT([&] { Read({text}); }, testing::ThrowsMessage<InputError>(HasSubstr("log:2:")));
}

TEST_F(KernelLogTest, FindsEveryErrorInASampledFile) {
  constexpr int kLines = 160'000;
  std::string text;
  std::size_t planted = 0;
  for (int line = 0; line < kLines; ++line) {
    const std::string start = fmt::format("{}.000000 n{} ", 1'740'000'000 + line, line % 4);
    if (line == kLines / 2) text.append(600'000, '\0');
    if (line % 37 == 0) {
      text += Xid(start + "kernel: ");
      ++planted;
    } else if (line % 37 == 4) {
      text += start + "last message repeated 2 times\n";
      planted += 2;
    } else {
      text += start + "app: " + std::string(static_cast<std::size_t>(line % 251), '.') + "\n";
    }
  }
  const std::string plain = scratch.Write("big", text);
  ASSERT_EQ(test::RunShell("gzip -1k " + plain).status, 0);
  for (const std::string& path : {plain, plain + ".gz"}) {
    io::Input input(path, path);
    const KernelLog log = ReadKernelLog(input, context);
    EXPECT_EQ(Total(log), planted) << path;
    EXPECT_EQ(input.Record().records, kLines);
    EXPECT_THAT(input.Assumptions(), ElementsAre(HasSubstr("sample")));
    ASSERT_EQ(log.hosts.size(), 4);
    for (const HostLog& host : log.hosts) {
      ASSERT_EQ(host.covered.size(), 1);
      EXPECT_NEAR(host.covered[0].DurationS(), kLines, 200);
    }
  }
}

TEST(Needles, EveryProcessorFindsEachAtAnyPlaceAndNoNearMiss) {
  constexpr std::size_t kStride = kernel::kStrideBytes;
  for (const auto find : {kernel::FindNeedleStride, kernel::FindNeedleStridePortably}) {
    for (const std::string_view needle : {"VRM:", "Xid ", "x ve", "ge r", "86,8"}) {
      for (std::size_t at = 0; at < 2 * kStride; ++at) {
        std::string text(3 * kStride + 3, '\x80');
        text.replace(at, needle.size(), needle);
        ASSERT_EQ(find(text, 0), at / kStride * kStride) << needle;
        for (const std::size_t byte : {0, 2, 3}) {
          std::string near_miss = text;
          near_miss[at + byte] = static_cast<char>(needle[byte] ^ 1 << at % 8);
          ASSERT_EQ(find(near_miss, 0), 3 * kStride) << near_miss.substr(at, 4);
        }
      }
    }
  }
}

}  // namespace
}  // namespace gputriage::sources
