#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/text.h"
#include "sources/slurm/host_list.h"
#include "sources/slurm/job_fields.h"
#include "sources/slurm/node_events.h"
#include "sources/slurm/sacct.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::sources {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr TimeNs kMarchFirst = 1772323200 * kNsPerSecond;  // date -ud 2026-03-01 +%s

std::vector<std::string> Expand(std::string_view list, HostListStatus expected = HostListStatus::kExpanded) {
  std::vector<std::string> names;
  EXPECT_EQ(ExpandHostList(list, names), expected) << list;
  return names;
}

TEST(HostList, ExpandsRangesAndKeepsPadding) {
  EXPECT_THAT(Expand("a1,gpu[08-10,007]"), ElementsAre("a1", "gpu08", "gpu09", "gpu10", "gpu007"));
  EXPECT_THAT(Expand("r[1-2]-n[9-10]x"), ElementsAre("r1-n9x", "r1-n10x", "r2-n9x", "r2-n10x"));
  for (const char* list : {"a[1-", "a[3-1]", "a[]", "a]", "a[x]", "a,,b"}) Expand(list, HostListStatus::kMalformed);
}

TEST(HostList, StopsAtAMillionNames) {
  EXPECT_EQ(Expand("n[1-1000]x[1-1000]").size(), 1'000'000);
  for (const char* list : {"n[0-1000000]", "n[1-1001]x[1-1000]", "n[1-999999999999]", "a,n[1-1000000]"})
    Expand(list, HostListStatus::kTooLarge);
}

TEST(JobFields, AreReadAsSlurmWritesThem) {
  EXPECT_EQ(GpusInTres("cpu=2,gres/gpu:a100=8,gres/gpu=8,gres/gpumem=80G"), 8);
  EXPECT_EQ(GpusInTres("gres/gpu:a100=2,gres/gpu:h100=1,gres/gpuutil=90"), 3);
  EXPECT_EQ(GpusInTres("gres/gpu="), std::nullopt);
  EXPECT_EQ(GpusInGres("gpu:a100:4(S:0-1),nic:1"), 4);
  EXPECT_EQ(ParseElapsed("2-03:04:05"), 183845);
  EXPECT_EQ(ParseElapsed("INVALID"), std::nullopt);
  EXPECT_EQ(ParseJobState("OUT_OF_ME+"), "OUT_OF_MEMORY");
  EXPECT_EQ(ParseJobState("CANCELLED by 12"), "CANCELLED");
  EXPECT_EQ(ParseJobState("COMPL"), "");
}

class Sacct : public testing::Test {
 protected:
  SacctExport Export(const std::string& text, const io::ReadOptions& options = {}) {
    EXPECT_TRUE(IsSacct(text, options)) << text;
    io::Input input("jobs", scratch.Write("jobs", text), options);
    SacctExport jobs = ReadSacct(input);
    skipped_rows = input.Record().skipped;
    warning_text = Join({input.Warnings().begin(), input.Warnings().end()}, "\n");
    return jobs;
  }
  JobTable Read(const std::string& text, const io::ReadOptions& options = {}) {
    return MergeJobs({Export(text, options)}, {});
  }

  test::ScratchDir scratch;
  std::uint64_t skipped_rows = 0;
  std::string warning_text;
};

TEST_F(Sacct, ElapsedSettlesTheRepeatedHour) {
  // Oslo's clocks went back from 03:00 to 02:00 at 01:00 UTC.
  const std::string text =
      "JobID|State|Start|End|ElapsedRaw\n"
      "1|FAILED|2025-10-26T01:30:00|2025-10-26T02:30:00|3600\n"
      "2|FAILED|2025-10-26T01:30:00|2025-10-26T02:30:00|7200\n"
      "3|FAILED|2025-10-26T02:30:00|2025-10-26T03:30:00|3600\n"
      "4|FAILED|2025-10-26T02:50:00|2025-10-26T02:10:00|1200\n";
  io::ReadOptions options;
  options.zone = TimeZone::Named("Europe/Oslo");
  std::vector<std::string> runs;
  for (const Allocation& job : Read(text, options).jobs)
    runs.push_back(FormatIsoTime(job.start.value_or(0)).substr(11, 5) +
                   FormatIsoTime(job.end.value_or(0)).substr(10, 6));
  EXPECT_THAT(runs, ElementsAre("23:30T00:30", "23:30T01:30", "01:30T02:30", "00:50T01:10"));
  const Allocation without_zone = Read(text).jobs.at(3);
  EXPECT_EQ(without_zone.end.value_or(0) - without_zone.start.value_or(0), 1200 * kNsPerSecond);
}

TEST_F(Sacct, AStrayDateFollowsFromElapsedOrIsUnknown) {
  const JobTable table = Read(
      "JobID|State|Start|End|ElapsedRaw\n"
      "1|FAILED|1970-01-01T00:00:00|2026-03-01T01:00:00|3600\n"
      "2|FAILED|2099-01-01T00:00:00|2026-03-01T01:00:00|3600\n"
      "3|FAILED|2026-03-01T00:00:00|2099-01-01T00:00:00|3600\n"
      "4|FAILED|2025-06-09T07:00:00|2026-03-01T01:00:00|3600\n"
      "5|FAILED|2012-01-01T00:00:00|2026-03-01T00:00:00|446860800\n"
      "6|FAILED|2020-05-01T00:00:00|2020-05-03T00:00:00|3600\n");
  ASSERT_EQ(table.jobs.size(), 6);
  for (std::size_t i = 0; i < 4; ++i) {
    EXPECT_EQ(table.jobs[i].start, kMarchFirst) << i;
    EXPECT_EQ(table.jobs[i].end, kMarchFirst + kNsPerHour) << i;
  }
  EXPECT_EQ(table.jobs[4].start, std::nullopt);
  EXPECT_EQ(table.jobs[4].elapsed_s, std::nullopt);
  EXPECT_EQ(FormatIsoTime(table.jobs[5].start.value_or(0)), "2020-05-01T00:00:00Z") << "old, and suspended for a while";
  EXPECT_THAT(warning_text, HasSubstr("set aside in 5 jobs"));
}

TEST_F(Sacct, EventsWithStrayDatesDoNotStretchTheHistory) {
  io::Input input("events", scratch.Write("events",
                                          "NodeName|TimeStart|TimeEnd|State|Reason\n"
                                          "g1|2023-05-01T00:00:00|Unknown|DRAIN|forgotten\n"
                                          "g2|2026-02-28T00:00:00|2026-03-01T00:00:00|DOWN|a\n"
                                          "g3|2026-02-28T00:00:00|2099-01-01T00:00:00|DOWN|a\n"
                                          "g4|1970-01-01T00:00:00|2026-02-28T00:00:00|DOWN|a\n"
                                          "g5|1970-01-01T00:00:00|Unknown|DOWN|a\n"));
  const std::vector<Outage> outages = ReadNodeEvents(input).outages;
  EXPECT_THAT(outages, ElementsAre(testing::Field(&Outage::host, "g1"), testing::Field(&Outage::host, "g2"),
                                   testing::Field(&Outage::start, kMarchFirst)));
  EXPECT_THAT(input.Warnings(), ElementsAre(HasSubstr("set aside in 3 events")));
}

TEST_F(Sacct, EveryDelimiterGivesTheSameJob) {
  const std::vector<std::string> header = {"JobID", "JobName", "State", "Start", "End", "NodeList", "AllocTRES"};
  for (const std::string delimiter : {"|", ",", ";", "\t", "|#", "@", "^^^"}) {
    for (const std::string& ending : {std::string("\n"), delimiter + "\n"}) {
      SCOPED_TRACE(ending + delimiter);
      const std::string name = Join({"lr", "3e-4"}, delimiter);
      const std::string row =
          Join({"7", name, "FAILED", "2026-03-01T00:00:00", "2026-03-01T01:00:00", "g[1,3]", "cpu=2,gres/gpu=8,node=2"},
               delimiter) +
          ending;
      for (const JobTable& table :
           {Read(Join(header, delimiter).append(ending).append(row)), Read(row, {.columns = header})}) {
        ASSERT_EQ(table.jobs.size(), 1);
        EXPECT_EQ(table.jobs[0].name, name);
        EXPECT_EQ(table.jobs[0].start, kMarchFirst);
        EXPECT_EQ(table.jobs[0].elapsed_s, 3600);
        EXPECT_EQ(table.jobs[0].gpus, 8);
        EXPECT_THAT(table.hosts, ElementsAre("g1", "g3"));
      }
    }
  }
}

TEST_F(Sacct, ReadsWhatASpreadsheetSaved) {
  const JobTable table = Read(
      "JobID,State,Start,NodeList,AllocTRES\r\n1,FAILED,01/03/2026 "
      "00:00,\"a1,b2\",\"cpu=1,gres/gpu=2\"\r\n2,FAILED,13/03/2026 00:00,a1,cpu=1\r\n");
  ASSERT_EQ(table.jobs.size(), 2);
  EXPECT_EQ(table.jobs[0].start, kMarchFirst);
  EXPECT_EQ(table.jobs[0].gpus, 2);
  EXPECT_EQ(table.jobs[1].gpus, 0);
  EXPECT_THAT(table.hosts, ElementsAre("a1", "b2"));
}

TEST_F(Sacct, FixedWidthGuessesNothingFromCutCells) {
  const JobTable table = Read(
      "JobID       Partition      State NodeList  AllocTRES\n"
      "---------- ---------- ---------- -------- ----------\n"
      "1234567_10        gpu OUT_OF_ME+ g[01-02+ gres/gpu=+\n"
      "1234567_1+            CANCELLED+      g01 gres/gpu=1\n");
  ASSERT_EQ(table.jobs.size(), 1);
  EXPECT_EQ(table.jobs[0].state, "OUT_OF_MEMORY");
  EXPECT_THAT(table.jobs[0].nodes, IsEmpty());
  EXPECT_EQ(table.jobs[0].gpus, std::nullopt);
  EXPECT_THAT(warning_text, HasSubstr("NodeList cells are cut short"));
}

TEST_F(Sacct, JoinsBrokenFieldsButNotDamagedRows) {
  const JobTable table = Read(
      "JobID|SubmitLine|State|NodeList\n1|sbatch a \\\n\n b|FAILED|g1\n2|sbatch "
      "cut\n3|x|TIMEOUT|g2\nJobID|SubmitLine|State|NodeList\n");
  ASSERT_EQ(table.jobs.size(), 2);
  EXPECT_EQ(table.jobs[0].state, "FAILED");
  EXPECT_EQ(table.jobs[1].id, "3");
  EXPECT_EQ(skipped_rows, 1);
  EXPECT_EQ(Read("JobID|State|NodeList|SubmitLine\n1|FAILED|g1|sbatch\n --wrap x\n").jobs.size(), 1);
  EXPECT_EQ(skipped_rows, 0);
}

TEST_F(Sacct, AStepsDeathGoesToItsOwnRun) {
  const JobTable table = Read(
      "JobID|State|ExitCode|Start|End|FailedNode\n"
      "8|NODE_FAIL|0:0|2026-03-01T00:00:00|2026-03-01T00:01:00|g2\n"
      "8|COMPLETED|0:0|2026-03-01T00:02:00|2026-03-01T00:03:00|\n"
      "8.extern|CANCELLED|0:0|2026-03-01T00:02:00|2026-03-01T00:03:00|\n"
      "8.0|FAILED|6:0|2026-03-01T00:00:10|2026-03-01T00:00:30|\n");
  ASSERT_EQ(table.jobs.size(), 2);
  EXPECT_EQ(table.jobs[0].step_died, kMarchFirst + 30 * kNsPerSecond);
  EXPECT_EQ(table.jobs[0].failed_node, 0);
  EXPECT_EQ(table.jobs[1].step_died, std::nullopt);
}

TEST_F(Sacct, OverlappingExportsCountARunOnce) {
  const std::string header = "JobID|State|Submit|Start|End|NodeList\n";
  const SacctExport early = Export(
      header + "1|RUNNING|1772323200|1772323200|Unknown|g1.site\n2|PENDING|1772323200|Unknown|Unknown|None assigned\n");
  const SacctExport late = Export(header +
                                  "1|FAILED|1772323200|1772323200|1772323260|g1\n2|RUNNING|1772323200|1772323260|"
                                  "Unknown|g1\n1|RUNNING|1772323260|1772323300|Unknown|g1\n");
  for (const JobTable& table :
       {MergeJobs({early, late}, {{"g1.site", "g1"}}), MergeJobs({late, early}, {{"g1.site", "g1"}})}) {
    ASSERT_EQ(table.jobs.size(), 3);
    EXPECT_EQ(table.jobs[0].state, "FAILED");
    EXPECT_EQ(table.jobs[1].state, "RUNNING");
    EXPECT_THAT(table.hosts, ElementsAre("g1"));
  }
}

TEST_F(Sacct, ARevokedSiblingDoesNotReplaceItsJob) {
  const JobTable table = Read(
      "JobID|State|Submit|Start|End\n5|REVOKED|1772323200|None|1772323260\n5|RUNNING|1772323200|1772323260|Unknown\n");
  ASSERT_EQ(table.jobs.size(), 1);
  EXPECT_EQ(table.jobs[0].state, "RUNNING");
}

TEST_F(Sacct, AJobOnAShareOfAGpuIsNoCpuJob) {
  const JobTable table = Read(
      "JobID|State|AllocTRES\n1|FAILED|cpu=1,gres/shard=2\n2|FAILED|cpu=1,gres/mps=50\n3|FAILED|gres/"
      "gpu:1g.10gb=1,gres/gpu=1\n4|FAILED|cpu=1\n");
  std::vector<std::optional<int>> gpus;
  for (const Allocation& job : table.jobs) gpus.push_back(job.gpus);
  EXPECT_THAT(gpus, ElementsAre(std::nullopt, std::nullopt, 1, 0));
  EXPECT_THAT(warning_text, HasSubstr("shards"));
  EXPECT_DOUBLE_EQ(table.jobs[2].card_share, 1.0 / 7);
  EXPECT_DOUBLE_EQ(CardShareInTres("gres/gpu:nvidia_a100_3g.20gb=1,gres/gpu:a100=1,gres/gpu=2"), 5.0 / 7);
  EXPECT_EQ(CardShareInTres("gres/gpu:2g.12gb=2"), 0.5);
  EXPECT_EQ(CardShareInTres("gres/gpu:a100_80gb=1,mem=1.5G"), 1);
}

TEST_F(Sacct, WarnsWhenARequeueIsHidden) {
  const std::string last_runs = "JobID|State|Submit|ElapsedRaw\n9|FAILED|1772323200|5\n8|COMPLETED|1772323900|5\n";
  Read(last_runs);
  EXPECT_THAT(warning_text, HasSubstr("sacct -D"));
  Read(last_runs + "8|NODE_FAIL|1772323100|5\n");
  EXPECT_THAT(warning_text, testing::Not(HasSubstr("sacct -D")));
}

TEST_F(Sacct, FollowsTheZoneThroughTheRepeatedHour) {
  const JobTable table = Read("JobID|State|Start|End\n1|FAILED|2026-10-25T02:50:00|2026-10-25T02:10:00\n",
                              {.zone = TimeZone::Named("Europe/Oslo")});
  ASSERT_EQ(table.jobs.size(), 1);
  EXPECT_EQ(FormatIsoTime(table.jobs[0].start.value_or(0)), "2026-10-25T00:50:00Z");
  EXPECT_EQ(table.jobs[0].elapsed_s, 1200);
}

TEST_F(Sacct, RefusesAHugeHostList) { EXPECT_THROW(Read("JobID|State|NodeList\n1|FAILED|g[1-9999999]\n"), InputError); }

TEST(NodeEvents, KeepsOnlyFaults) {
  const test::ScratchDir dir;
  io::Input input("events", dir.Write("events",
                                      "NodeName|TimeStart|TimeEnd|State|Reason|User\n"
                                      "|2026-03-01T00:00:00|Unknown||Cluster Registered TRES|\n"
                                      "g1|2026-03-01T00:00:00|2026-03-01T00:00:05|UNK|cold-start|root(0)\n"
                                      "g2|2026-03-01T00:00:00|Unknown|DOWN*|a | b|root(0)\n"
                                      "g2|2026-03-01T00:00:00|2026-03-01T00:01:00|DOWN*|a | b|root(0)\n"));
  const OutageHistory history = ReadNodeEvents(input);
  ASSERT_EQ(history.outages.size(), 1);
  EXPECT_EQ(history.outages[0].reason, "a | b");
  EXPECT_EQ(history.outages[0].category, "DOWN");
  EXPECT_EQ(history.outages[0].end, kMarchFirst + 60 * kNsPerSecond);
}

TEST(NodeEvents, TellsFaultsFromWhatSlurmDoesOnPurpose) {
  using enum Outage::Kind;
  const std::vector<std::pair<std::string, Outage::Kind>> cases = {
      {"IDLE~|Powered down after SuspendTimeout", kPowerSaving},
      {"IDLE%|Powered down", kPowerSaving},
      {"DOWN~|ResumeTimeout reached", kUnplanned},
      {"DRAIN~|bad DIMM", kUnplanned},
      {"FUTR|First Registration", kNotYetInService},
      {"DOWN|First Registration", kUnplanned},
      {"BOOT^|Reboot ASAP : reboot issued", kPlanned},
      {"DRAIN@|new kernel", kPlanned},
      {"BOOT^|Xid 79 : reboot issued", kUnplanned},
      {"DOWN*|Reboot ASAP : reboot timed out", kUnplanned},
      {"DOWN|Node unexpectedly rebooted", kUnplanned},
      {"DOWN$|Not responding", kPlanned},
      {"DOWN*|Not responding", kUnplanned}};
  const test::ScratchDir dir;
  for (const auto& [cells, kind] : cases) {
    io::Input input("events", dir.Write("events",
                                        "NodeName|TimeStart|TimeEnd|State|Reason\n"
                                        "g1|2026-03-01T00:00:00|Unknown|" +
                                            cells + "\n"));
    EXPECT_EQ(ReadNodeEvents(input).outages.at(0).kind, kind) << cells;
  }
}

nlohmann::json Figures(const JobTable& table) {
  std::map<std::string, int> by_state;
  std::set<std::string> ids;
  std::map<std::string, double> sums;
  std::size_t largest = 0;
  std::size_t cut_ids = 0;
  for (const Allocation& job : table.jobs) {
    ++by_state[job.state];
    job.id.ends_with('+') ? void(++cut_ids) : void(ids.insert(job.id));
    sums["allocations_without_end"] += job.end ? 0 : 1;
    sums["allocations_without_start"] += job.start ? 0 : 1;
    sums["gpu_allocations"] += job.gpus > 0 ? 1 : 0;
    sums["gpu_seconds"] += job.gpus.value_or(0) * job.elapsed_s.value_or(0);
    largest = std::max(largest, job.nodes.size());
  }
  nlohmann::json figures = sums;
  figures.update({{"allocations", table.jobs.size()},
                  {"distinct_job_ids", ids.size() + cut_ids},
                  {"by_state", by_state},
                  {"gpu_hours", std::round(sums["gpu_seconds"] / 0.36) / 1e4},
                  {"distinct_nodes", table.hosts.size()},
                  {"largest_nodelist", largest}});
  return figures;
}

TEST(SlurmReference, JobsMatch) {
  REFERENCE_OR_SKIP(folder, "faults/data");
  const auto files = nlohmann::json::parse(test::ReadFile(folder + "/expected.json")).at("files");
  int checked = 0;
  for (const auto& [name, expected] : files.items()) {
    if (!name.starts_with("sacct/")) continue;
    SCOPED_TRACE(name);
    io::ReadOptions options{.strict = true};
    const std::string columns = expected.value("columns", "");
    for (const std::string_view column : Split(columns, ',')) {
      if (!column.empty()) options.columns.emplace_back(column);
    }
    io::Input input(name, Join({folder, name}, "/"), options);
    const SacctExport jobs = ReadSacct(input);
    EXPECT_EQ(input.Record().records, expected.at("records"));
    EXPECT_EQ(FindHiddenRequeue(jobs).has_value(), name == "sacct/toy-no-duplicates.psv");
    const nlohmann::json figures = Figures(MergeJobs({jobs}, {}));
    for (const auto& [key, value] : figures.items()) EXPECT_EQ(value, expected.value(key, value)) << key;
    if (expected.at("records") == expected.at("distinct_records")) {
      EXPECT_EQ(input.Record().records - jobs.table.jobs.size(), expected.at("steps"));
    }
    ++checked;
  }
  EXPECT_EQ(checked, 8);
}

TEST(SlurmReference, NodeEventsMatch) {
  REFERENCE_OR_SKIP(folder, "faults/data");
  const auto files = nlohmann::json::parse(test::ReadFile(folder + "/expected.json")).at("files");
  for (const std::string name : {"node-events/toy-events.psv", "node-events/toy-events-fixed-width.txt"}) {
    const nlohmann::json& expected = files.at(name);
    io::Input input(name, Join({folder, name}, "/"), {.strict = true});
    const OutageHistory history = ReadNodeEvents(input);
    std::map<std::string, int> by_state;
    std::vector<std::string> reasons;
    double down_s = 0;
    int open = 0;
    for (const Outage& outage : history.outages) {
      ++by_state[outage.category];
      reasons.push_back(outage.reason);
      down_s += ToSeconds(outage.end.value_or(outage.start) - outage.start);
      open += outage.end ? 0 : 1;
    }
    EXPECT_EQ(input.Record().records, expected.at("rows"));
    EXPECT_EQ(history.outages.size(), expected.at("node_events"));
    EXPECT_EQ(nlohmann::json(by_state), expected.at("by_state"));
    EXPECT_EQ(open, expected.at("open_events"));
    EXPECT_EQ(down_s, expected.at("closed_down_seconds"));
    EXPECT_THAT(reasons, testing::UnorderedElementsAreArray(expected.at("reasons").get<std::vector<std::string>>()));
  }
}

}  // namespace
}  // namespace gputriage::sources
