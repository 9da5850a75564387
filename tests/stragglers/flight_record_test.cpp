#include "stragglers/flight/flight_record.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <random>

#include "base/error.h"
#include "sources/pytorch/flight_recorder.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::stragglers {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

FlightRecord ReadPath(const std::string& path) {
  io::Input input(path, path);
  EXPECT_TRUE(sources::IsFlightRecord(io::ReadUpTo(*input.OpenText(), io::kProbeBytes), {})) << path;
  return sources::ReadFlightRecord(input);
}

FlightRecord Read(const std::string& content, const std::string& name = "fr_1") {
  const test::ScratchDir dir;
  return ReadPath(dir.Write(name, content));
}

std::string Text(const std::string& text) {
  return fmt::format("X{}{}{}", static_cast<char>(text.size()), std::string(3, '\0'), text);
}

std::string PickleWith(const std::string& more) {
  return "\x80\x02}(" + Text("version") + Text("2.10") + Text("pg_status") + more + Text("entries") + "](}q\x07(" +
         Text("process_group") + Text("0") + Text("default_pg") + "\x86" + Text("profiling_name") +
         Text("nccl:all_reduce") + Text("collective_seq_id") + "M\x01\x02" + Text("time_created_ns") +
         "\x8a\x05\x01\x01\x01\x01\x01" + Text("duration_ms") + "G\x3f\xf8" + std::string(6, '\0') + "uh\x07" + "eu.";
}

constexpr const char* kJson = R"({"entries": [{"process_group": ["0", "default_pg"], "collective_seq_id": 4,
    "profiling_name": "nccl:send 0->1", "state": "started", "time_discovered_completed_ns": 0}],
    "pg_config": {"0": {"desc": "default_pg", "ranks": "[0, 1, 2, 3]"}}, "version": "2.10"})";

TEST(FlightRecord, ReadsPickleAndJson) {
  const FlightEntry entry = Read(PickleWith("N")).entries.at(1);
  EXPECT_EQ(std::tie(entry.operation, entry.sequence, entry.created, entry.duration_ms),
            std::tuple("all_reduce", 513, 0x0101010101, 1.5));
  const FlightRecord json = Read(kJson);
  EXPECT_THAT(json.groups.at("0").ranks, ElementsAre(0, 1, 2, 3));
  EXPECT_TRUE(json.entries.at(0).is_point_to_point);
  EXPECT_EQ(json.entries.at(0).completed, std::nullopt);
}

TEST(FlightRecord, TakesRankFromTheName) {
  EXPECT_EQ(Read(kJson, "gpu07.cluster1_3.json").rank, 3);
  EXPECT_EQ(Read(kJson, "rank_2_gpu07").rank, 2);
  EXPECT_THAT([] { Read(kJson, "gpu07.json"); }, ThrowsMessage<InputError>(HasSubstr("not in its group")));
  EXPECT_THROW(Read(kJson, "dump.json"), InputError);
}

TEST(FlightRecord, RefusesAllButWholePlainData) {
  EXPECT_THAT([] { Read(PickleWith("ccollections\nOrderedDict\n")); }, ThrowsMessage<InputError>(HasSubstr("GLOBAL")));
  EXPECT_THAT([] { Read(PickleWith(std::string(300, '('))); }, ThrowsMessage<InputError>(HasSubstr("nested")));
  EXPECT_THROW(Read(PickleWith("h\x09")), InputError);
  const std::string whole = PickleWith("N");
  for (std::size_t size = 50; size < whole.size(); ++size) EXPECT_THROW(Read(whole.substr(0, size)), InputError);
  EXPECT_THROW(Read(std::string(kJson).substr(0, 180)), InputError);
}

TEST(FlightRecord, DoesNotExpandSharedValues) {
  std::string doubled = "]";
  for (int level = 0; level < 100; ++level) doubled += "q\x01h\x01\x86";
  EXPECT_EQ(Read(PickleWith(doubled)).entries.size(), 2U);
}

// Four ranks that finish an all-reduce every second. `delay_ms` is added to each enqueue time.
std::vector<FlightRecord> Job(const std::function<int(int rank, int sequence)>& delay_ms = [](int, int) { return 0; }) {
  std::vector<FlightRecord> records(4);
  for (int rank = 0; FlightRecord & record : records) {
    record.rank = rank++;
    record.groups["0"] = {"default_pg", {0, 1, 2, 3}};
    for (int sequence = 1 + record.rank; sequence <= 60; ++sequence) {  // the rings start at different places
      FlightEntry& entry = record.entries.emplace_back();
      entry.group = "0";
      entry.operation = "all_reduce";
      entry.sequence = sequence;
      entry.state = FlightState::kCompleted;
      entry.created = (sequence + 100) * kNsPerSecond + TimeNs{delay_ms(record.rank, sequence)} * 1'000'000;
    }
  }
  return records;
}

void ForEachEntry(std::vector<FlightRecord>& records, const std::function<void(int, FlightEntry&)>& change) {
  for (FlightRecord& record : records) {
    for (FlightEntry& entry : record.entries) change(record.rank, entry);
  }
}

void Enqueue(FlightRecord& record, const std::string& group = "0", FlightState state = FlightState::kScheduled) {
  FlightEntry entry = record.entries.back();
  entry.group = group;
  entry.sequence = 61;
  entry.state = state;
  record.entries.push_back(entry);
}

std::vector<int> Blamed(const std::vector<FlightRecord>& records) {
  const JobAnalysis analysis = AnalyseFlightRecords(records, {});
  EXPECT_EQ(analysis.verdict == Verdict::kStraggling, !analysis.causes.empty());
  return analysis.causes.empty() ? std::vector<int>() : analysis.causes[0].ranks;
}

int MostlyLate(int rank, int sequence) { return rank == 2 && sequence % 5 != 0 ? 300 : 0; }
int AlwaysLate(int rank, int /*sequence*/) { return rank == 2 ? 300 : 0; }

TEST(FlightAnalysis, NamesALateRankButNotFromBroadcasts) {
  auto records = Job(MostlyLate);
  EXPECT_THAT(Blamed(records), ElementsAre(2));
  ForEachEntry(records, [](int, FlightEntry& entry) { entry.operation = "broadcast"; });
  EXPECT_THAT(Blamed(records), ElementsAre());
}

TEST(FlightAnalysis, NeverBlamesAClock) {
  EXPECT_THAT(AnalyseFlightRecords(Job(AlwaysLate), {}).why_inconclusive, HasSubstr("clocks"));
  for (unsigned seed = 0; seed < 100; ++seed) {
    std::mt19937 random(seed);
    const auto skewed = [&](int rank, int) {
      return (rank == 2 ? 300 : 0) + static_cast<int>(random() % (1 + seed * 6));
    };
    EXPECT_THAT(Blamed(Job(skewed)), ElementsAre()) << seed;
  }
}

TEST(FlightAnalysis, TellsLatenessFromSkewByCompletions) {
  auto records = Job(AlwaysLate);
  ForEachEntry(records, [](int, FlightEntry& entry) { entry.completed = (entry.sequence + 101) * kNsPerSecond; });
  EXPECT_THAT(Blamed(records), ElementsAre(2));
  ForEachEntry(records, [](int, FlightEntry& entry) { entry.completed = entry.created; });
  EXPECT_THAT(Blamed(records), ElementsAre());
}

TEST(FlightAnalysis, PrefersDurationsAndNeedsThemToCallAGpuJobHealthy) {
  EXPECT_EQ(AnalyseFlightRecords(Job(), {}).verdict, Verdict::kInconclusive);
  auto records = Job(AlwaysLate);
  ForEachEntry(records, [](int rank, FlightEntry& entry) { entry.duration_ms = rank == 1 ? 5 : 205; });
  EXPECT_THAT(Blamed(records), ElementsAre(1));
  ForEachEntry(records, [](int, FlightEntry& entry) { entry.duration_ms = 5; });
  EXPECT_EQ(AnalyseFlightRecords(records, {}).verdict, Verdict::kHealthy);
}

TEST(FlightAnalysis, NamesTheRankThatNeverJoinedEvenWithoutItsDump) {
  auto records = Job();
  for (std::size_t rank = 0; rank < 3; ++rank) Enqueue(records[rank]);
  const Hang hang = AnalyseFlightRecords(records, {}).hang.value_or(Hang());
  EXPECT_EQ(hang.collective, "all_reduce 61 of group default_pg");
  EXPECT_THAT(hang.absent_ranks, ElementsAre(3));
  EXPECT_THAT(hang.waiting_ranks, ElementsAre(0, 1, 2));
  records.pop_back();
  EXPECT_THAT(Blamed(records), ElementsAre(3));
  records.resize(1);
  EXPECT_THAT(Blamed(records), ElementsAre());
}

TEST(FlightAnalysis, FollowsAHangThroughGroups) {
  auto records = Job();
  Enqueue(records[0]);
  Enqueue(records[1]);
  records[2].groups["7"] = {"TP", {2, 3}};
  Enqueue(records[2], "7");
  EXPECT_THAT(Blamed(records), ElementsAre(3));
  records[2].entries.back().is_point_to_point = true;
  records[2].entries.back().operation = "recv 0<-1";
  EXPECT_THAT(Blamed(records), ElementsAre(3));
}

TEST(FlightAnalysis, NamesAGpuThatNeverStartedButNobodyWhenAllDid) {
  auto records = Job();
  for (FlightRecord& record : records) Enqueue(record, "0", FlightState::kStarted);
  EXPECT_THAT(Blamed(records), ElementsAre());
  records[1].entries.back().state = FlightState::kScheduled;
  EXPECT_THAT(Blamed(records), ElementsAre(1));
}

TEST(FlightAnalysis, DoesNotBlameAnEarlierDump) {
  auto records = Job();
  for (std::size_t rank = 0; rank < 3; ++rank) Enqueue(records[rank]);
  records[3].entries.resize(20);
  EXPECT_THAT(AnalyseFlightRecords(records, {}).why_inconclusive, HasSubstr("rank 3 ends before"));
  records[3].rank = 2;
  EXPECT_THAT(AnalyseFlightRecords(records, {}).why_inconclusive, HasSubstr("different dumps of one rank"));
}

TEST(FlightAnalysis, NamesTheSlowRankOfARealJobGivenTwice) {
  REFERENCE_OR_SKIP(folder, "stragglers/data/flight-recorder/gloo-slow-rank2");
  std::vector<FlightRecord> records;
  for (int rank = 0; rank < 4; ++rank) {
    for (const char* ending : {"", ".json"})
      records.push_back(ReadPath(fmt::format("{}/fr_{}{}", folder, rank, ending)));
  }
  const JobAnalysis analysis = AnalyseFlightRecords(records, {});
  EXPECT_THAT(Blamed(records), ElementsAre(2));
  EXPECT_EQ(analysis.workers.size(), 4U);
  EXPECT_EQ(analysis.workers.at(2).times_last, 10);
  EXPECT_FALSE(analysis.hang);
}

// The authors of NVIDIA's resiliency extension injected faults into these ranks.
TEST(RealHangs, NameTheInjectedRanks) {
  REFERENCE_OR_SKIP(folder, "stragglers/data/flight-recorder");
  for (const auto& [name, first] : {std::pair("megatron-gpu-error", 12), std::pair("megatron-gil-lock", 9)}) {
    std::vector<FlightRecord> records;
    records.reserve(16);
    for (int rank = 0; rank < 16; ++rank)
      records.push_back(ReadPath(fmt::format("{}/{}/_dump_{}", folder, name, rank)));
    EXPECT_THAT(AnalyseFlightRecords(records, {}).hang.value_or(Hang()).absent_ranks, ElementsAre(first, 14)) << name;
  }
}

}  // namespace
}  // namespace gputriage::stragglers
