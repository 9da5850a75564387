// Names and log lines stay text in every output of every command that reads files.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/text.h"
#include "io/table.h"
#include "support/program.h"
#include "support/scratch_dir.h"

namespace gputriage {
namespace {

using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

// A formula, markup, shell syntax, a line that looks like advice, and codes that drive or reorder a terminal.
const std::string kName = "=EVIL(\"a\") <img src=x> `id`'\n$ EVIL\n\x1b[2J\xc2\x9b\r\u202E!\u202C";

std::string CsvCell(std::string_view text) {
  const auto parts = Split(text, '"');
  return '"' + Join({parts.begin(), parts.end()}, "\"\"") + '"';
}

// Synthetic, with a fault in each file so that there are findings and advice.
struct UserText : testing::Test {
  std::string Telemetry(const std::string& host) const {
    std::string text =
        fmt::format("time,host,gpu,model,temp_c,power_w,util_pct,sm_clock_mhz,throttle_reasons,{}\n", cell);
    for (int row = 0; row < 400; ++row) {
      const bool hot = row % 4 == 3;
      text += fmt::format("{},{},{},{},{},600,100,{},{},1\n", 1773489600 + row / 4 * 10, CsvCell(host), row % 4, cell,
                          (hot ? 88 : 60) + row / 4 % 2, hot ? 1400 : 1980, hot ? 32 : 0);
    }
    return text + cell + "\n";
  }

  std::string Trace(int rank) const {
    Words events;
    for (int step = 0; step < 6; ++step) {
      const int start = step * 1000;
      const int work = rank == 2 ? 800 : 400;
      const auto add = [&](std::string_view name, int from, int until) {
        events.push_back(
            fmt::format(R"({{"ph":"X","cat":"user_annotation","name":"{}","pid":1,"tid":1,"ts":{}000,"dur":{}000}})",
                        name, 1000 + start + from, until - from));
      };
      add(fmt::format("ProfilerStep#{}", step), 0, 1000);
      add("gloo:all_reduce", work, 900);
    }
    return fmt::format(
        R"({{"distributedInfo":{{"backend":"gloo","rank":{},"world_size":4}},"host_name":{},"traceEvents":[{}]}})",
        rank, json, Join(events, ",\n"));
  }

  // Every file lies in a folder of that name too.
  std::string Write(const std::string& name, const std::string& text) const {
    return dir.Write(kName + "/" + name, text);
  }

  std::vector<Words> Commands() const {
    const std::string log = Write(kName + ".csv", Telemetry(kName));
    const std::string other = Write("other.csv", Telemetry("n2"));
    const std::string runs =
        Write("runs.csv",
              fmt::format("name,side,duration_s,mean_spread_c\n{0},{0},10,1\nb,{0},11,2\nc,x,12,4\nd,x,14,6\n", cell));
    const std::string history = Write(
        "faults/history.csv",
        fmt::format("node,start,end,reason,category\nn1,2026-03-14,2026-03-15,{0},{0}\n{0},2026-03-16,2026-03-17,a,b\n",
                    cell));
    Write(
        "faults/journal.json",
        fmt::format(R"({{"__REALTIME_TIMESTAMP":"1773489700000000","_HOSTNAME":{},"_TRANSPORT":"kernel","MESSAGE":{}}})"
                    "\n",
                    json, nlohmann::json("NVRM: Xid (PCI:0000:3b:00): 79, " + kName).dump()));
    Write("faults/jobs.txt",
          "JobID|State|Start|End|NodeList|AllocTRES|JobName\n"
          "1|FAILED|2026-03-14T12:00:00|2026-03-14T12:10:05|n2|gres/gpu=4|" +
              kName + "\n");
    Write("faults/lifetimes.csv", fmt::format("lifetime_days,died,batch\n4,1,{0}\n5,0,{0}\n6,1,b\n7,0,b\n", cell));
    for (int rank = 0; rank < 4; ++rank) Write(fmt::format("{}/rank{}.json", kName, rank), Trace(rank));
    const std::string requests = dir.Write(kName + "r", "arrival_s,prompt_tokens,output_tokens\n0,9,2\n" + cell + "\n");
    const std::string sweep = dir.Write(kName + "s",
                                        "clock_mhz,batch_tokens,time_ms,energy_j\n900,1,20,4\n900,512,60,18\n"
                                        "1400,1,18,5\n1400,512,42,19\n" +
                                            cell + "\n");
    const std::string folder = dir.Path(kName);
    return {{"summary", log, other},
            {"thermal", log},
            {"thermal", "--runs", runs, "--factors", "side"},
            {"compare", log, other},
            {"compare", "--runs", runs, "--by", "side", "--baseline", "x"},
            {"faults", folder + "/faults", "--by", "batch"},
            {"spares", history, "--fleet-nodes", "8"},
            {"stragglers", folder + "/" + kName},
            {"diagnose", log, other, folder + "/faults", folder + "/" + kName},
            {"usage", log, other, folder + "/faults", "--by", "model"},
            {"simulate", requests, "--policy", "static", "--servers", "1"},
            {"calibrate", sweep}};
  }

  test::ScratchDir dir;
  std::string cell = CsvCell(kName);
  std::string json = nlohmann::json(kName).dump();
};

void ExpectInertOnATerminal(const std::string& text) {
  for (const std::string_view line : Split(text, '\n')) EXPECT_EQ(Printable(line), line);
}

void ExpectNoFormula(const std::string& csv) {
  ExpectInertOnATerminal(csv);
  for (io::RowScanner rows(csv, {}); rows.Next();) {
    for (const std::string_view text : rows.Cells()) EXPECT_FALSE(text.starts_with('=')) << text;
  }
}

TEST_F(UserText, StaysTextInEveryOutput) {
  for (const Words& command : Commands()) {
    SCOPED_TRACE(command[0] + " " + Printable(command[1]));
    const auto run = [&](const Words& flags) {
      Words words = command;
      words.insert(words.end(), flags.begin(), flags.end());
      const test::Outcome outcome = test::RunProgram(words);
      EXPECT_EQ(outcome.status, 0) << outcome.err;
      ExpectInertOnATerminal(outcome.out + outcome.err);
      return outcome.out;
    };
    const std::string text = run({"--html", dir.Path("page.html")});
    for (const std::string_view line : Split(text, '\n')) EXPECT_NE(Trim(line), "$ EVIL");
    const std::string page = test::ReadFile(dir.Path("page.html"));
    EXPECT_THAT(page,
                testing::AllOf(HasSubstr("EVIL"), Not(HasSubstr("<img src=x")), Not(HasSubstr("\"command\":\"EVIL"))));
    ExpectNoFormula(run({"--csv"}));
    // JSON keeps a name as it is.
    EXPECT_THAT(nlohmann::json::parse(run({"--json"}))["inputs"][0].value("path", ""), HasSubstr(kName));
  }
  ExpectNoFormula(test::RunProgram({"convert", Write("log.csv", Telemetry(kName))}).out);
}

TEST_F(UserText, StaysTextInErrors) {
  const std::string junk = Write("junk", kName);
  for (const Words& command : std::vector<Words>{{kName},
                                                 {"summary", junk},
                                                 {"summary", junk + "x"},
                                                 {"summary", junk, "--" + kName.substr(1)},
                                                 {"summary", junk, "--timezone", kName},
                                                 {"thermal", "--runs", junk},
                                                 {"control", "--config", junk}}) {
    const test::Outcome outcome = test::RunProgram(command);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr("EVIL"));
    ExpectInertOnATerminal(outcome.err);
    for (const std::string_view line : Split(Trim(outcome.err), '\n'))
      EXPECT_TRUE(line.starts_with("gputriage: ")) << line;
  }
}

TEST_F(UserText, ADrainLineNamesOneNodeOrIsLeftOut) {
  const auto action = [&](const std::string& host) {
    return test::RunJson({"diagnose", dir.Write("log.csv", Telemetry(host))})["findings"][0].value("action", "");
  };
  EXPECT_THAT(action("gpu07.example.org"), HasSubstr("\n$ scontrol update NodeName=gpu07 State=DRAIN"));
  for (const std::string host : {"gpu01 gpu02", "gpu[01-08]", "all.example.org", "ALL", "a;reboot", "/etc/hosts"})
    EXPECT_THAT(action(host), testing::AllOf(HasSubstr("rain"), Not(HasSubstr("scontrol")))) << host;
}

}  // namespace
}  // namespace gputriage
