// Files as Windows, spreadsheets and terminals save them give the clean file's figure, or name the cause.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage {
namespace {

using std::string_literals::operator""s;
using testing::HasSubstr;

// A synthetic file, and a figure of it that was worked out by hand.
struct Reader {
  std::string name;
  std::string text;
  std::vector<std::string> command;  // the file comes last
  std::string figure;
  double value = 0;

  bool IsTable() const { return !text.starts_with('{') && !text.starts_with('[') && !text.starts_with('#'); }
};

const std::vector<Reader>& Readers() {
  static const std::vector<Reader> readers = {
      {"nvidia-smi",
       "timestamp, index, power.draw [W]\n2026/03/14 12:00:00.000, 0, 300.5 W\n2026/03/14 12:00:10.000, 0, 400.5 W\n",
       {"summary"},
       "/runs/0/mean_gpu_power_w",
       350.5},
      {"dmon",
       "# gpu    pwr  gtemp\n# Idx      W      C\n    0    300     60\n    0    400     61\n",
       {"summary"},
       "/runs/0/mean_gpu_power_w",
       350},
      {"series",
       "timestamp,metric_name,gpu,value\n2026-03-14 12:00:00,DCGM_FI_DEV_POWER_USAGE,0,300\n"
       "2026-03-14 12:00:10,DCGM_FI_DEV_POWER_USAGE,0,400\n",
       {"summary"},
       "/runs/0/mean_gpu_power_w",
       350},
      {"trainer",
       "{\n  \"train_runtime\": 120.5,\n  \"train_samples_per_second\": 4,\n  \"train_steps_per_second\": 1\n}\n",
       {"summary"},
       "/runs/0/duration_s",
       120.5},
      {"runs",
       "name,cooling,duration_s\na,air,200\nb,liquid,100\n",
       {"compare", "--by", "cooling", "--baseline", "air", "--runs"},
       "/pairs/0/duration_reduction_pct",
       50},
      {"sacct",
       "JobID|State|Start|End|AllocTRES\n1|FAILED|2026-03-14T12:00:05|2026-03-14T13:00:05|cpu=1,gres/gpu=2,node=1\n"
       "2|COMPLETED|2026-03-14T12:00:05|2026-03-14T14:00:05|cpu=1,gres/gpu=4,node=1\n",
       {"faults"},
       "/jobs/gpu_hours",
       10},
      {"events",
       "NodeName|TimeStart|TimeEnd|State|Reason\nn1|2026-03-14T12:00:00|2026-03-14T13:00:00|DOWN|fan\n"
       "n2|2026-03-15T12:00:00|2026-03-15T13:00:00|DOWN|fan\n",
       {"faults"},
       "/nodes/faults",
       2},
      {"history", "node,start_days,end_days\ngpu01,1,2\ngpu02,3,4\n", {"faults"}, "/nodes/faults", 2},
      {"lifetimes", "serial,lifetime_days,died\nA1,412,1\nA2,730,0\n", {"faults"}, "/survival/groups/0/units", 2},
      {"dmesg",
       "[  100.000001] NVRM: Xid (PCI:0000:3b:00): 31, pid=7\n[  200.000002] NVRM: Xid (PCI:0000:3b:00): 79, pid=7\n"
       "[  300.000003] NVRM: Xid (PCI:0000:4b:00): 79, pid=7\n",
       {"faults"},
       "/xid_messages",
       3},
      {"requests",
       "arrival_s,prompt_tokens,output_tokens\n0,900,20\n2,700,30\n",
       {"simulate", "--policy", "static", "--servers", "1"},
       "/prompt_tokens",
       1600},
  };
  return readers;
}

const Reader& Named(std::string_view name) { return *std::ranges::find(Readers(), name, &Reader::name); }

std::string Replaced(std::string_view text, char old_text, std::string_view new_text) {
  const auto parts = Split(text, old_text);
  return Join({parts.begin(), parts.end()}, new_text);
}

std::string Utf16(std::string_view ascii) {
  std::string wide;
  for (const char c : ascii) wide += {c, '\0'};
  return wide;
}

std::size_t LastLine(const std::string& text) { return text.rfind('\n', text.size() - 2) + 1; }
std::string Header(const std::string& text) { return text.substr(0, text.find('\n') + 1); }

struct SavedFiles : testing::Test {
  test::Outcome Run(std::vector<std::string> command, const std::string& text) const {
    command.insert(command.end(), {dir.Write("gpu07.txt", text), "--json"});
    return test::RunProgram(command);
  }

  // Returns the warnings.
  std::string Expect(const Reader& reader, const std::string& text) const {
    const test::Outcome outcome = Run(reader.command, text);
    EXPECT_EQ(outcome.status, 0) << reader.name << ": " << outcome.err;
    if (outcome.status != 0) return outcome.err;
    const auto result = nlohmann::json::parse(outcome.out);
    EXPECT_EQ(result.value(nlohmann::json::json_pointer(reader.figure), nlohmann::json()), reader.value) << reader.name;
    return outcome.err;
  }

  void ExpectRefusal(const Reader& reader, const std::string& text, const std::string& cause) const {
    const test::Outcome outcome = Run(reader.command, text);
    EXPECT_EQ(outcome.status, 2) << reader.name;
    EXPECT_THAT(outcome.err, HasSubstr(cause)) << reader.name;
  }

  test::ScratchDir dir;
};

TEST_F(SavedFiles, WindowsAndTerminalsChangeNothing) {
  for (const Reader& reader : Readers()) {
    const std::string& text = reader.text;
    const std::string start = text.substr(0, LastLine(text));
    const std::string end = text.substr(start.size());
    const std::vector<std::string> saved = {
        text,
        "\xff\xfe" + Utf16(Replaced(text, '\n', "\r\n")),
        start + Utf16(end),
        "\u200B" + Replaced(text, ' ', "\u00A0") + "\x1a",
        "\x1b]0;title\a\x1b[?2004l\r\x1b[32m" + Replaced(text, '\n', "\x1b[0m\x1b[K\n\x1b[32m"),
    };
    for (const std::string& form : saved) {
      SCOPED_TRACE(Quoted(form));
      EXPECT_THAT(Expect(reader, form), testing::Not(HasSubstr("skipped")));
    }
  }
}

TEST_F(SavedFiles, ArchivesAndDocumentsAreNamedEvenWhereTheirLinesShow) {
  for (const std::string_view name : {"dmesg", "runs"}) {
    const Reader& reader = Named(name);
    ExpectRefusal(reader, "PK\3\4[Content_Types].xml\n" + reader.text, "workbook");
    ExpectRefusal(reader, "\xd0\xcf\x11\xe0\n" + reader.text, "Excel");
    ExpectRefusal(reader, std::string(257, '\0') + "ustar  \0\n"s + reader.text, "archive");
    ExpectRefusal(reader, "{\\rtf1\\ansi\n" + reader.text, "rich text");
    ExpectRefusal(reader, "<!DOCTYPE html>\n" + reader.text, "web page");
    ExpectRefusal(reader, "\xff\xfe" + Utf16("\0"s + Utf16(reader.text)), "UTF-32");
  }
}

TEST_F(SavedFiles, JoinedTablesMustKeepTheirColumns) {
  for (const Reader& reader : Readers()) {
    if (!reader.IsTable()) continue;
    const std::string header = Header(reader.text);
    const auto joined = [&](const std::string& second) {
      return std::string(reader.text).insert(LastLine(reader.text), second);
    };
    EXPECT_THAT(Expect(reader, joined("\uFEFF" + header)), testing::Not(testing::ContainsRegex("skipped|overlap")));
    const char delimiter = Contains(header, "|") ? '|' : ',';
    const auto parts = Split(Trim(header), delimiter);
    std::vector<std::string> names(parts.begin(), parts.end());
    std::swap(names.back(), names[names.size() - 2]);
    ExpectRefusal(reader, joined(Join(names, {&delimiter, 1}) + "\n"), ":3: the columns change here");
  }
}

TEST_F(SavedFiles, OverlappingExportsCountOnceOrSaySo) {
  for (const std::string_view name : {"nvidia-smi", "series", "sacct", "events", "dmesg", "history"})
    Expect(Named(name), Named(name).text + Named(name).text);
  for (const std::string_view name : {"runs", "lifetimes", "requests"}) {
    const Reader& reader = Named(name);
    EXPECT_THAT(Run(reader.command, reader.text + reader.text).err,
                HasSubstr("2 rows may count twice, first at line 5"));
  }
}

TEST_F(SavedFiles, JoinedExportsOfOutagesCountEachOnce) {
  const auto event = [](int day, const std::string& type) {
    return R"({"node_id": "n1", "event_time": )" + std::to_string(day) + R"(, "event_type": "fault_)" + type +
           R"(", "fault_type": {"Level": "Hardware", "Class": "GPU"}})";
  };
  const std::string shared = event(3, "start");
  Expect({"json", "", {"faults"}, "/nodes/faults", 2}, "[" + Join({event(1, "start"), event(2, "end"), shared}, ",") +
                                                           "]\n[" + shared + "," + event(4, "end") + "]\n");
  Expect({"csv", "", {"faults"}, "/nodes/faults", 2},
         "node,time,event\nn1,2026-03-01,down\nn1,2026-03-02,up\nn1,2026-03-03,down\n"
         "node,time,event\nn1,2026-03-03,down\nn1,2026-03-04,up\n");
}

TEST_F(SavedFiles, ASecondDumpOfDmesgIsNoRestart) {
  const Reader& dmesg = Named("dmesg");
  const auto worst = [&](const std::string& text) {
    return nlohmann::json::parse(Run(dmesg.command, text).out)["findings"][0]["severity"];
  };
  EXPECT_EQ(worst(dmesg.text + dmesg.text + "[  400.000004] eth0: link up\n"), "critical");
  EXPECT_EQ(worst(dmesg.text + "[    5.000004] eth0: link up\n"), "warning");
}

TEST_F(SavedFiles, TotalsAreNoHostOrRun) {
  EXPECT_THAT(Expect(Named("history"), Named("history").text + "Total,4,6\n"), HasSubstr("a row of totals"));
  EXPECT_THAT(Expect(Named("runs"), Named("runs").text + "SUM:,,300\n"), HasSubstr("a row of totals"));
  EXPECT_THAT(Expect(Named("lifetimes"), Named("lifetimes").text + "Average,571,1\n"), HasSubstr("a row of totals"));
}

TEST_F(SavedFiles, TotalsAreFoundInAnyColumn) {
  Expect({"untimed", "", {"summary"}, "/runs/0/gpu_count", 2}, "host,gpu,power_w\nn1,0,300\nn1,1,300\nTotal,,600\n");
  const Reader inventory{
      "inventory", "", {"faults", dir.Write("outages.csv", Named("history").text)}, "/nodes/node_count", 8};
  for (const std::string_view totals : {",Total,64\n", "Total GPUs,all,64\n"})
    Expect(inventory, fmt::format("rack,node,gpus\nr1,gpu[01-04],8\nr2,gpu[05-08],8\n{}", totals));
}

TEST_F(SavedFiles, ACellTooManyShiftsNoColumn) {
  const Reader& smi = Named("nvidia-smi");
  ExpectRefusal(smi, "time,gpu,temp_c,power_w\n2026-03-14 12:00:00,0,60,95,5\n2026-03-14 12:00:10,0,60,95,5\n",
                "wrong number of cells");
  EXPECT_THAT(Expect(smi, "time,gpu,power_w\n2026-03-14 12:00:00,250,0,300.5\n2026-03-14 12:00:10,250,0,400.5\n"),
              HasSubstr("milliseconds"));
}

TEST_F(SavedFiles, NumberedRowsAreNoComments) {
  Expect(Named("history"), "ticket,node,start_days,end_days\n#1021,gpu01,1,2\n# left out,gpu03,1,2\nINC7,gpu02,3,4\n");
}

TEST_F(SavedFiles, HostsThatWouldMergeOrSplitAreNamed) {
  const Reader& smi = Named("nvidia-smi");
  ExpectRefusal(smi, "n1: timestamp, index, power.draw [W]\nn1: 2026/03/14 12:00:00.250, 0, 300 W\n",
                "starts with the name of a host");
  const auto warnings = [&](const Reader& reader, const std::string& text) { return Run(reader.command, text).err; };
  EXPECT_THAT(warnings(smi, smi.text + smi.text), HasSubstr("give each its own file"));
  EXPECT_THAT(warnings(smi, smi.text + Header(smi.text) + "2026/03/14 12:00:20.000, 0, 1 W\n"),
              testing::Not(HasSubstr("own file")));
  EXPECT_THAT(warnings(smi, "time,host,gpu,power_w\n1,n1,0,300\n1,,1,300\n"), HasSubstr("merged cells"));
  const std::string xid = "[Sat Mar 14 12:00:00 2026] NVRM: Xid (PCI:0000:91:00): 79, pid=1\n";
  for (const std::string& text :
       {fmt::format("n1/dmesg.txt:{0}n2/dmesg.txt:{0}", xid), fmt::format("==> n1 <==\n{0}==> n2 <==\n{0}", xid)})
    EXPECT_THAT(warnings(Named("dmesg"), text), HasSubstr("several files or hosts"));
  EXPECT_THAT(warnings(Named("dmesg"), fmt::format("dmesg.0:{0}dmesg.1:{0}", xid)), testing::Not(HasSubstr("several")));
}

TEST_F(SavedFiles, CopiesOfAFileAreTheSameHost) {
  std::string text = Named("nvidia-smi").text;
  for (const std::string name :
       {"gpu07.csv", "gpu07 (1).csv", "gpu07 - Copy.csv", "Copy of gpu07.csv", "gpu07.csv~", "gpu07.csv.bak"})
    dir.Write("logs/" + name, text += "\n");
  EXPECT_EQ(test::RunJson({"summary", dir.Path("logs")})["runs"][0]["gpu_count"], 1);
}

TEST_F(SavedFiles, PastedKernelLinesKeepTheirHostAndDate) {
  const std::string xid = " gpu01 kernel: NVRM: Xid (PCI:0000:91:00): 79, pid=1\n";
  for (const std::string before : {"2026-03-14 12:00:00 UTC", "2026-03-14 13:00:00 +0100", "2026-03-14 12:00:00 CET",
                                   "kern.log:123:2026-03-14T12:00:00Z", "> > 2026-03-14T12:00:00Z"}) {
    const auto finding = nlohmann::json::parse(Run({"faults"}, before + xid).out)["findings"][0];
    EXPECT_EQ(finding["host"], "gpu01") << before;
    EXPECT_EQ(finding["first_seen"], "2026-03-14T12:00:00Z") << before;
  }
  EXPECT_THAT(Run({"faults"}, "mars 14 12:00:00" + xid).err, HasSubstr("LC_ALL=C"));
}

TEST_F(SavedFiles, DatesMeanWhatTheirColumnSaysOrTheReadingIsSaid) {
  EXPECT_THAT(Run({"summary"}, "time,gpu,power_w\n26/03/14 12:00:00,0,300\n26/03/15 12:00:00,0,300\n").out,
              HasSubstr("26/03/14 is read as 2014-03-26"));
  const auto quarter_hours =
      Run({"summary"}, "time,gpu,power_w\n46095.5,0,300\n46095.51042,0,300\n46095.52083,0,300\n");
  EXPECT_NEAR(nlohmann::json::parse(quarter_hours.out)["runs"][0]["duration_s"], 1800, 1);
  EXPECT_THAT(Run({"faults", "--timezone", "America/Chicago"},
                  "node,start (UTC),end (UTC)\nn1,2026-03-14 13:00,2026-03-14 14:00\n")
                  .out,
              HasSubstr("2026-03-14T13:00:00Z"));
  ExpectRefusal(Named("history"),
                "Node,Start Date,Start Time,End Date,End Time\nn1,2026-03-14,13:00,2026-03-14,14:00\n",
                "separate columns");
  ExpectRefusal(Named("requests"), "timestamp,prompt_tokens,output_tokens\n1.77349E+09,9,2\n1.77349E+09,9,2\n",
                "rounded a long number");
  ExpectRefusal(Named("requests"), "timestamp,prompt_tokens,output_tokens\n46095.5,9,2\n46095.50035,9,2\n",
                "day numbers");
}

TEST_F(SavedFiles, SheetsThatWouldMiscountSaySo) {
  const std::vector<std::string> command = {"faults", dir.Write("outages.csv", Named("history").text)};
  EXPECT_THAT(Run(command, "node,GPU,model\ngpu[01-08],8,H100\n").err, HasSubstr("name it gpus"));
  EXPECT_THAT(Run(command, "node,gpus,model\ngpu[01-08],8,H100\ngpu04,8,H200\n").err, HasSubstr("two models"));
  EXPECT_THAT(Expect(Named("history"), Named("history").text + "all,1,2\nN/A,1,2\nn3/n4,1,2\nn5 and n6,1,2\n"),
              HasSubstr("skipped 4"));
  Expect(Named("sacct"),
         "JobID;State;ElapsedRaw;AllocTRES\n4101;FAILED;3600;gres/gpu=10\n4101,1;FAILED;3600;gres/gpu=10\n");
  ExpectRefusal(Named("nvidia-smi"), "==============NVSMI LOG==============\n", "holds no data");
}

TEST_F(SavedFiles, TheCsvOfSummaryIsARunTable) {
  const Reader& smi = Named("nvidia-smi");
  const std::string csv = test::RunProgram({"summary", dir.Write("a.csv", smi.text), "--csv"}).out;
  const std::string row = csv.substr(Header(csv).size());
  Reader runs = Named("runs");
  runs.value = 0;
  Expect(runs, "cooling," + Header(csv) + "air," + row + "liquid," + row);
}

TEST_F(SavedFiles, WhatASpreadsheetDestroyedIsNamed) {
  const Reader& smi = Named("nvidia-smi");
  for (const auto& [time, cause] : {std::pair{"00:10.0", "minutes and seconds"},
                                    {"########", "wrote ####"},
                                    {"1.77349E+09", "rounded a long number"},
                                    {"\"1,773,489,600\"", "thousands marks"}}) {
    ExpectRefusal(smi, fmt::format("timestamp,gpu,power_w\n{0},0,300\n{0},0,400\n", time), cause);
  }
  ExpectRefusal(smi, "timestamp,gpu,hotspot\n1.77349E+09,0,60\n1.77349E+09,0,61\n", "rounded a long number");
  ExpectRefusal(smi, "time,power_w,mem_used;;\n1,300,5;;\n2,400,5;;\n", "without splitting");
  ExpectRefusal(smi, "\"time,power_w\"\n\"1,300\"\n", "without splitting");
  ExpectRefusal(smi, "time;power_w;sm_clock\n1;300,5;1.980\n", "without thousands marks");
  ExpectRefusal(Named("sacct"), "JobID,State,Start\n4.10100E+11,FAILED,Unknown\n", "rounded a long number");
  ExpectRefusal(Named("sacct"), "JobID,State,Start\n1,FAILED,46095.5\n", "day numbers");
  EXPECT_THAT(Run(smi.command, "time,power_w,power_w\n1,300,7\n").err, HasSubstr("Two columns are named \"power_w\""));
}

TEST_F(SavedFiles, WhatCameWithPastedTextIsNamed) {
  const Reader& trainer = Named("trainer");
  ExpectRefusal(trainer, "ann@login1:~$ cat train_results.json\n" + trainer.text, "a prompt");
  ExpectRefusal(trainer, "```json\n" + trainer.text + "```\n", "a code fence");
  ExpectRefusal(trainer, Replaced(trainer.text, '"', "\u201D"), "curly quotes");
  const Reader config{.name = "site", .command = {"simulate", dir.Write("r.csv", Named("requests").text), "--config"}};
  ExpectRefusal(config, "cooling = \u201Cair\u201D\n", "curly quotes");
}

TEST_F(SavedFiles, DroppedSecondsGetAWarningWhereTheyMatter) {
  const auto warns = [&](std::string_view name, const std::string& text) {
    const test::Outcome outcome = Run(Named(name).command, text);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Contains(outcome.err, "The times have no seconds");
  };
  EXPECT_TRUE(warns("nvidia-smi", "time,gpu,power_w\n3/14/2026 12:00,0,300\n3/14/2026 12:00,0,400\n"));
  EXPECT_FALSE(
      warns("nvidia-smi", "time,gpu,power_w\n3/14/2026 12:00,0,3\n3/14/2026 12:00,1,4\n3/14/2026 12:01,0,5\n"));
  EXPECT_TRUE(warns("requests", "time,prompt_tokens,output_tokens\n3/14/2026 12:00,9,2\n3/14/2026 12:00,7,3\n"));
  EXPECT_TRUE(warns("sacct", "JobID,State,Start,End\n1,FAILED,3/14/2026 12:00,3/14/2026 13:00\n"));
  EXPECT_FALSE(warns("sacct", "JobID,State,Start,End\n1,FAILED,2026-03-14T12:00:00,2026-03-14T13:00:00\n"));
}

TEST_F(SavedFiles, SacctSurvivesASpreadsheet) {
  const Reader& sacct = Named("sacct");
  // Opened without splitting at the bars, so that the commas of AllocTRES made columns.
  Expect(sacct,
         "JobID|State|AllocTRES|ElapsedRaw,,\n1|FAILED|gres/gpu=2|3600,,\n2|FAILED|cpu=1,gres/gpu=4,node=1|7200\n");
  Expect(sacct, "Job ID;State;Elapsed Raw;Alloc TRES\n1;FAILED;3.600;gres/gpu=2\n2;FAILED;7.200;gres/gpu=4\n");
  // The step 2.0 has become 2, and job 1 was requeued.
  Expect(sacct,
         "JobID,State,Start,End,AllocTRES\n"
         "1,REQUEUED,2026-03-14T12:00:05,2026-03-14T12:30:05,gres/gpu=2\n"
         "1,FAILED,2026-03-14T12:30:05,2026-03-14T13:00:05,gres/gpu=2\n"
         "2,COMPLETED,2026-03-14T12:00:05,2026-03-14T14:00:05,gres/gpu=4\n"
         "2,COMPLETED,2026-03-14T12:00:07,2026-03-14T14:00:05,gres/gpu=4\n");
}

TEST_F(SavedFiles, TypedListsAndLabelsMeanWhatTheySay) {
  for (const std::string_view list : {"gpu01 gpu02", "gpu01; gpu02", "\"gpu01\nlogin\"", "\"gpu01, gpu02\""})
    Expect(Named("history"), fmt::format("node,start_days,end_days\n{},1,2\n", list));
  Expect(Named("history"), "node,start_days,end_days\nDGX 1,1,2\nrack1 node2,1,2\n");
  const Reader batches{"lifetimes", "", {"faults", "--by", "batch"}, "/survival/groups/0/units", 2};
  Expect(batches, "lifetime_days,died,batch\n4,1,new\n5,0,New\n6,1,old\n7,0,OLD\n");
}

TEST_F(SavedFiles, AJournalIsReadIndentedAndRefusedAsAList) {
  const std::string record = R"x({"__REALTIME_TIMESTAMP":"1773489600000000","_HOSTNAME":"n1","_TRANSPORT":"kernel",)x"
                             R"x("MESSAGE":"NVRM: Xid (PCI:0000:3b:00): 79, pid=7"})x";
  EXPECT_EQ(nlohmann::json::parse(Run({"faults"}, "    " + record + "\n").out)["findings"][0]["host"], "n1");
  ExpectRefusal(Named("dmesg"), "[\n" + record + "\n]\n", "journalctl -o json");
}

}  // namespace
}  // namespace gputriage
