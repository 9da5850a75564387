#include "ingest/fault_loader.h"

#include <gmock/gmock.h>

#include "base/error.h"
#include "sources/tables/inventory.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::ingest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

constexpr TimeNs kHourNs = 3600 * kNsPerSecond;

class FaultLoader : public testing::Test {
 protected:
  FaultRecords LoadPath(const std::string& path) {
    return LoadFaultRecords(FindInputs({path}, {InputKind::kFaults}, {}, provenance), std::nullopt, provenance);
  }
  FaultRecords Load(std::string_view text) { return LoadPath(scratch.Write("table.csv", text)); }
  std::string Refusal(std::string_view text) {
    try {
      Load(text);
    } catch (const InputError& error) {
      return error.what();
    }
    return "";
  }

  test::ScratchDir scratch;
  Provenance provenance;
};

TEST_F(FaultLoader, TablesAndTelemetryAreToldApart) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"node,gpus,model,memory_gb,power_limit_w\ng1,8,H100,80,700\n", "inventory"},
      {"host,index,uuid,name,pci.bus_id,memory.total [MiB]\ng1,0,GPU-1,H100,0000:01:00.0,81559\n", "inventory"},
      {"node,start,end,reason\ng1,2026-03-01,2026-03-02,NVRM: Xid (PCI:0000:01:00): 79\n", "fault-history-csv"},
      {"node,time,event\ng1,2026-03-01,down\ng1,2026-03-02,up\n", "fault-history-csv"},
      {"node,time_days,event\ng1,100,1\n", "lifetimes"},
      {"serial,days,died,mean_temp_c\nA,100,1,70\n", "lifetimes"},
      {"host,gpu,temp_c\ng1,0,70\n", "telemetry"},
      {"time,node,gpu,status,power_w\n2026-03-01T00:00:00,g1,0,ok,300\n", "telemetry"},
      {"timestamp,host,gpu,jobid,state,power_w\n2026-03-01T00:00:00,g1,0,7,RUNNING,300\n", "telemetry"}};
  for (const auto& [text, expected] : cases) {
    const auto files =
        FindInputs({scratch.Write("t.csv", text)}, {InputKind::kFaults, InputKind::kTelemetry}, {}, provenance);
    EXPECT_EQ(files[0].format->kind == InputKind::kTelemetry ? "telemetry" : files[0].format->name, expected) << text;
  }
}

TEST_F(FaultLoader, AMachineHasOneNameInAllSources) {
  scratch.Write(
      "kern.log",
      "2026-03-01T00:00:10+00:00 g1.example.org kernel: NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.\n");
  scratch.Write("jobs.txt", "JobID|State|NodeList\n1|FAILED|g1\n");
  scratch.Write("nodes.csv", "node,gpus\nG1.example.org,8\n");
  scratch.Write("outages.csv", "node,start,end\ng1.example.org,2026-03-01,\n");
  scratch.Write("later.csv", "node,start,end\ng1,2026-03-01,2026-03-02\n");
  const auto records = LoadPath(scratch.Path());
  EXPECT_EQ(records.log.devices.at(0).host, "g1");
  EXPECT_THAT(records.jobs.hosts, ElementsAre("g1"));
  EXPECT_EQ(records.inventory.at(0).host, "g1");
  ASSERT_EQ(records.history.outages.size(), 1);
  EXPECT_EQ(records.history.outages[0].end, records.history.outages[0].start + 24 * kHourNs);
}

TEST_F(FaultLoader, PairsEventsOfTheSameKind) {
  const auto history = Load(
                           "node,time_h,event,reason\ng1,1,start,fan\ng1,2,start,ecc\ng1,3,end,ecc\ng1,5,end,fan\ng2,6,"
                           "end,fan\ng3,7,start,fan\n")
                           .history;
  EXPECT_FALSE(history.dated);
  ASSERT_EQ(history.outages.size(), 3);
  EXPECT_EQ(history.outages[0].end, 5 * kHourNs);
  EXPECT_EQ(history.outages[1].end, 3 * kHourNs);
  EXPECT_EQ(history.outages[2].end, std::nullopt);
  EXPECT_THAT(provenance.warnings, ElementsAre(HasSubstr("1 end of a fault")));
}

TEST_F(FaultLoader, ReadsAJsonHistory) {
  const auto history =
      Load(
          R"([{"node_id":"a","event_time":0.5,"event_type":"fault_start","fault_type":{"Level":"Hardware","Class":"GPU","Desc":"ECC"}},
      {"node_id":"a","event_time":1,"event_type":"fault_end","fault_type":{"Level":"Hardware","Class":"GPU","Desc":"ECC"}}])")
          .history;
  ASSERT_EQ(history.outages.size(), 1);
  EXPECT_EQ(history.outages[0].start, 12 * kHourNs);
  EXPECT_EQ(history.outages[0].end, 24 * kHourNs);
  EXPECT_EQ(history.outages[0].reason, "GPU: ECC");
}

TEST_F(FaultLoader, ReadsInventoriesOfNodesAndOfGpus) {
  const auto nodes =
      Load("Node;GPUs;Model;Cooling\ng[01-02];4;NVIDIA A100-SXM4-40GB;liquid\ng01;4;NVIDIA A100-SXM4-40GB;liquid\n")
          .inventory;
  ASSERT_EQ(nodes.size(), 2);
  EXPECT_EQ(nodes[1].host, "g02");
  EXPECT_EQ(nodes[1].gpus, 4);
  EXPECT_EQ(nodes[1].memory_gb, 40);
  EXPECT_THAT(nodes[1].groups, ElementsAre(Pair("cooling", "liquid"), Pair("model", "NVIDIA A100-SXM4-40GB")));
  const auto gpus =
      Load("host,index,pci,gpu_memory\ng1,0,00000000:9B:00.0,81559 MiB\ng1,1,00000000:9C:00.0,\n").inventory;
  ASSERT_EQ(gpus.size(), 2);
  EXPECT_EQ(gpus[0].gpu.pci, "0000:9b:00");
  EXPECT_EQ(gpus[0].memory_gb, 80);
  EXPECT_EQ(gpus[1].memory_gb, std::nullopt);
  EXPECT_EQ(sources::MemoryOfModel("H100 NVL"), 94);
  EXPECT_EQ(sources::MemoryOfModel("A100"), std::nullopt);
}

TEST_F(FaultLoader, ReadsLifetimes) {
  const auto table =
      Load("serial,duration,censored,batch,cause\nA,2d,no,old,ecc\nB,36h,yes,old,\nC,1d,yes,new,\nTotal,108h,no,,\n")
          .lifetimes;
  EXPECT_THAT(table.group_columns, ElementsAre("batch"));
  ASSERT_EQ(table.rows.size(), 3);
  EXPECT_TRUE(table.rows[0].died);
  EXPECT_FALSE(table.rows[1].died);
  EXPECT_EQ(table.rows[1].duration_s, 129600);
}

TEST_F(FaultLoader, RefusesToGuess) {
  EXPECT_THAT(Refusal("duration,died\n100,1\n"), HasSubstr("no unit"));
  EXPECT_THAT(Refusal("days,status\n100,1\n50,2\n"), HasSubstr("1 for died"));
  EXPECT_THAT(Refusal("node,start,end\ng1,1.5,2\n"), HasSubstr("start_days"));
  EXPECT_THAT(Refusal("node,start,end\ng1,01/02/2026,03/02/2026\n"), HasSubstr("--date-order"));
  EXPECT_THAT(Refusal("JobID,State,NodeList\n1.0,FAILED,g1\n"), HasSubstr("only steps"));
  EXPECT_THAT(Refusal("node,rack\ng1,r1\n"), HasSubstr("how many GPUs"));
}

// The figures are those of the reference data's expected.json.
TEST_F(FaultLoader, ReadsInfiniteHbd) {
  REFERENCE_OR_SKIP(path, "faults/data/fault-history/infinitehbd-fault_trace.json");
  const auto outages = LoadPath(path).history.outages;
  ASSERT_EQ(outages.size(), 584);
  double total_h = 0;
  for (const Outage& outage : outages) total_h += ToSeconds(outage.end.value_or(0) - outage.start) / 3600;
  EXPECT_NEAR(total_h / 584, 132.8402, 1e-4);
  EXPECT_EQ(std::ranges::count(outages, "Hardware Failure", &Outage::category), 298);
}

TEST_F(FaultLoader, ReadsTitan) {
  REFERENCE_OR_SKIP(path, "faults/data/fault-history/titan-gc_summary_loc.csv");
  const auto table = LoadPath(path).lifetimes;
  EXPECT_EQ(table.rows.size(), 30207);
  EXPECT_EQ(std::ranges::count(table.rows, true, &Lifetime::died), 5089);
  EXPECT_THAT(table.group_columns, ElementsAre("col", "row", "cage", "slot", "node", "batch"));
  double years = 0;
  for (const Lifetime& row : table.rows) years += row.duration_s / (365.25 * 86400);
  EXPECT_NEAR(years, 100889.46, 0.01);
}

}  // namespace
}  // namespace gputriage::ingest
