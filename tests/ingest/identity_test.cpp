// Which files are of one host. All the data here is synthetic.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "base/random.h"
#include "ingest/fault_loader.h"
#include "ingest/host_names.h"
#include "ingest/telemetry_loader.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::ingest {
namespace {

using testing::ElementsAre;

class Identity : public testing::Test {
 protected:
  // An hour of the given cards, in slots from 0 on.
  void Put(const std::string& path, int hour, const std::vector<int>& cards, const std::string& host = "") {
    std::string text = "time,host,gpu,uuid,power_w\n";
    for (int minute = 0; minute < 60; ++minute) {
      for (std::size_t slot = 0; slot < cards.size(); ++slot)
        text += fmt::format("{},{},{},GPU-a{},300\n", 1772366400 + hour * 3600 + minute * 60, host, slot, cards[slot]);
    }
    dir.Write("site/" + path, text);
  }

  std::vector<InputFile> Files() {
    return FindInputs({dir.Path("site")}, {InputKind::kTelemetry, InputKind::kFaults}, options, provenance);
  }
  telemetry::Fleet Load() { return LoadRun(OfKind(Files(), InputKind::kTelemetry), provenance).hosts; }

  // "gpu01:4" for a host with four cards. Also checks that shards give the same.
  std::vector<std::string> Hosts() {
    const auto describe = [](const telemetry::Fleet& fleet, std::vector<std::string>& hosts) {
      for (const auto& host : fleet) hosts.push_back(fmt::format("{}:{}", host.host, host.gpus.devices.size()));
    };
    std::vector<std::string> whole;
    describe(Load(), whole);
    std::vector<std::string> sharded;
    for (std::uint32_t number = 1; number <= 5; ++number)
      describe(LoadShard(OfKind(Files(), InputKind::kTelemetry), {number, 5}, {}).hosts, sharded);
    EXPECT_THAT(sharded, testing::UnorderedElementsAreArray(whole));
    return whole;
  }

  test::ScratchDir dir;
  IngestOptions options;
  Provenance provenance;
};

TEST_F(Identity, PiecesTakeTheNameOfTheirFolder) {
  for (int hour = 0; hour < 12; ++hour) {
    Put(fmt::format("gpu01/part{:03}.csv", hour), hour, {1, 2, 3, hour < 6 ? 4 : 9});
    Put(fmt::format("gpu02/part{:03}.csv", hour), hour, {5, hour < 6 ? 6 : 8});
    Put(fmt::format("gpu03/trace{}.csv", hour), hour, {10, 11});
    Put(fmt::format("gpu04/{}.csv", hour), hour, {12});
  }
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:5", "gpu02:3", "gpu03:2", "gpu04:1"));
}

TEST_F(Identity, TheSameCardsUnderTwoNamesAreOneHost) {
  Put("gpu01.csv", 0, {1, 2});
  Put("gpu01_old.csv", 1, {1, 2});
  Put("saved.csv", 2, {1, 2});
  Put("a.csv", 0, {3, 4}, "old-name");
  Put("b.csv", 1, {3, 4}, "new-name");
  Put("c.csv", 2, {3, 4}, "10.0.0.7");
  Put("gpu03.csv", 0, {5, 6}, "91b72265b1f5");
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:2", "gpu03:2", "new-name:2"));
}

TEST_F(Identity, ASerialIsEnough) {
  for (const int n : {0, 1}) {
    dir.Write(n == 0 ? "site/gpu01.csv" : "site/saved.csv",
              fmt::format("time,gpu,serial,power_w\n{0},0,1654123000100,70\n{0},1,1654123000101,70\n", 1772366400 + n));
  }
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:2"));
}

TEST_F(Identity, ACardThatMovedUnitesNothing) {
  Put("gpu01.csv", 0, {1, 2});
  Put("gpu02.csv", 1, {3, 2});  // to the same slot
  Put("gpu03.csv", 0, {4});
  Put("gpu04.csv", 1, {4});
  Put("gpu05.csv", 0, {5, 6});
  Put("gpu06.csv", 1, {6, 5});
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:2", "gpu02:2", "gpu03:1", "gpu04:1", "gpu05:2", "gpu06:2"));
}

TEST_F(Identity, SwappedBoardsUniteNothing) {
  Put("gpu01-2026-03-01.csv", 0, {1, 2});
  Put("gpu02-2026-03-01.csv", 0, {3, 4});
  Put("gpu01-2026-03-02.csv", 24, {3, 4});
  Put("gpu02-2026-03-02.csv", 24, {1, 2});
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:4", "gpu02:4"));
}

TEST_F(Identity, ABoardMovedWhereBothNamesWereInUseTogether) {
  Put("a.csv", 0, {1, 2}, "gpu01");
  Put("b.csv", 6, {1, 2}, "gpu09");
  const auto log = [&](int new_name_from_hour) {
    std::string text;
    for (int hour = 12; hour < 20; ++hour) {
      if (hour < 17) text += fmt::format("2026-03-01T{}:00:00+00:00 gpu01 kernel: eth0: up\n", hour);
      if (hour >= new_name_from_hour) text += fmt::format("2026-03-01T{}:00:00+00:00 gpu09 kernel: eth0: up\n", hour);
    }
    dir.Write("site/syslog", text);
  };
  log(12);
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:2", "gpu09:2"));
  log(17);
  EXPECT_THAT(Hosts(), ElementsAre("gpu09:2"));
  dir.Write("site/sacct.txt",
            "JobID|State|Start|End|NodeList\n"
            "1|COMPLETED|2026-03-01T12:00:00|2026-03-01T15:00:00|gpu01\n"
            "2|COMPLETED|2026-03-01T13:00:00|2026-03-01T14:00:00|gpu09\n");
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:2", "gpu09:2"));
}

TEST_F(Identity, AStatedPatternStands) {
  Put("gpu01.csv", 0, {1, 2});
  Put("gpu02.csv", 1, {1, 2});
  options.host_pattern = R"((gpu\d+)\.csv)";
  EXPECT_THAT(Hosts(), ElementsAre("gpu01:2", "gpu02:2"));
}

TEST_F(Identity, TelemetryAndLogsShareOneUnitingAndKeepTheFullName) {
  Put("a.csv", 0, {1}, "gpu01");
  Put("b.csv", 1, {1}, "gpu01.east");
  Put("c.csv", 0, {2}, "gpu02");
  Put("d.csv", 0, {3}, "gpu03.example.org");
  EXPECT_EQ(Load().at(0).host, "gpu01");
  EXPECT_EQ(Load().at(0).full_name, "gpu01.east");

  std::string log;
  for (const char* host : {"gpu01.west", "gpu02.example.org", "gpu03"})
    log += fmt::format("2026-03-01T12:00:00+00:00 {} kernel: NVRM: Xid (PCI:0000:18:00): 48, pid=1, DBE\n", host);
  dir.Write("site/syslog", log);
  telemetry::Fleet fleet = Load();
  const FaultRecords records = LoadFaultRecords(Files(), std::nullopt, provenance, &fleet);
  std::vector<std::string> names;
  for (const auto& host : fleet) names.push_back(host.host + "=" + host.full_name);
  EXPECT_THAT(names, ElementsAre("gpu01.east=gpu01.east", "gpu02=gpu02.example.org", "gpu03=gpu03.example.org"));
  names.clear();
  for (const auto& host : records.log.hosts) names.push_back(host.host);
  EXPECT_THAT(names, ElementsAre("gpu01.west", "gpu02", "gpu03"));
}

TEST(UnitedNames, ADomainMayBeSpelledInPartOrInCapitals) {
  const auto names = UniteHostNames({"a", "a.east", "A.East.example.org", "a.west"});
  EXPECT_EQ(names.at("A.East.example.org"), "a.east");
  EXPECT_EQ(names.at("a.west"), "a.west");
  EXPECT_EQ(names.at("a"), "a");
}

TEST(Detection, DoesNotDependOnTheOrderOfTheList) {
  Random random(1);
  for (const KnownFormat& expected : Formats()) {
    int recognised = 0;
    const std::string folder = test::SourcePath("tests/fuzz/seeds/" + std::string(expected.name));
    for (const auto& seed : std::filesystem::directory_iterator(folder)) {
      const std::string files = test::ReadFile(seed.path());
      const std::string head = files.substr(0, std::min(files.find("--next--"), io::kProbeBytes));
      std::vector<KnownFormat> formats = Formats();
      const KnownFormat* found = DetectFormat(Formats(), head, {});
      if (found == nullptr) continue;
      recognised += found->name == expected.name ? 1 : 0;
      for (const KnownFormat& other : formats) {
        EXPECT_FALSE(other.name != found->name && other.specificity == found->specificity && other.detect(head, {}))
            << other.name << " and " << found->name << " have equal claims to " << seed.path();
      }
      for (int round = 0; round < 5; ++round) {
        for (std::size_t i = 1; i < formats.size(); ++i) std::swap(formats[i], formats[random.Below(i + 1)]);
        EXPECT_EQ(DetectFormat(formats, head, {})->name, found->name) << seed.path();
      }
    }
    EXPECT_GT(recognised, 0) << expected.name;
  }
}

}  // namespace
}  // namespace gputriage::ingest
