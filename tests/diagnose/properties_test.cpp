#include <gmock/gmock.h>

#include "base/random.h"
#include "diagnose/site/answer.h"
#include "diagnose/site/history.h"
#include "support/program.h"

namespace gputriage::test::site {
namespace {

// What was found on these nodes and what it cost, without the sentences, which may speak of the log or the fleet.
nlohmann::json Verdicts(const Answer& answer, const std::vector<Node>& nodes) {
  nlohmann::json verdicts = nlohmann::json::object();
  for (const Node& node : nodes) {
    for (const nlohmann::json& alarm : answer.Alarms(node.name)) {
      for (const char* key : {"kind", "severity", "state", "cause", "host", "gpu", "gpu_uuid", "first_seen",
                              "last_seen", "job_ids", "gpu_hours_lost", "basis"}) {
        verdicts[alarm.at("id").get<std::string>()][key] = alarm.at(key);
      }
    }
  }
  return verdicts;
}

class AnyCluster : public testing::TestWithParam<int> {
 protected:
  static constexpr int kDays = 12;

  void SetUp() override { WriteSite(site, dir); }

  void ExpectTheSameAnswer(const Answer& answer) const {
    const Answer plain(dir);
    ASSERT_GE(plain.Alarms().size(), 6);
    for (const char* key : {"findings", "ledger", "loss", "do_first", "jobs", "job_totals"}) {
      ExpectAlike(answer[key], plain[key], key);
    }
  }

  const History history = MakeHistory(100 + GetParam(), kDays);
  const Site& site = history.site;
  const ScratchDir dir;
  Random random{static_cast<std::uint64_t>(GetParam())};
};

TEST_P(AnyCluster, IsTheSameInPiecesGivenInAnyOrder) {
  const ScratchDir pieces;
  WriteRecords(site, pieces);
  std::vector<std::string> paths{pieces.Path("sacct.txt"), pieces.Path("syslog")};
  for (const Node& node : site.nodes) {
    Books unused;
    const Table whole = Observe(site, node, unused);
    Table piece{whole.header, {}};
    for (const std::string& row : whole.rows) {
      piece.rows.push_back(row);
      if (&row != &whole.rows.back() && random.Below(whole.rows.size() / 6) != 0) continue;  // even within a round
      paths.push_back(pieces.Write("piece-" + std::to_string(random.Next()) + ".csv", piece.Text()));
      piece.rows.clear();
    }
  }
  for (std::size_t i = paths.size(); i > 1; --i) std::swap(paths[i - 1], paths[random.Below(i)]);
  ExpectTheSameAnswer(Answer(paths));
}

TEST_P(AnyCluster, IsTheSameWithItsRowsShuffledAcrossHosts) {
  std::map<std::string, Table> by_header;
  for (const Node& node : site.nodes) {
    Books unused;
    const Table table = Observe(site, node, unused);
    Table& all = by_header[table.header];
    all.header = table.header;
    all.rows.insert(all.rows.end(), table.rows.begin(), table.rows.end());
  }
  const ScratchDir shuffled;
  WriteRecords(site, shuffled);
  for (auto& [header, all] : by_header) {
    for (std::size_t i = all.rows.size(); i > 1; --i) all.rows[i - 1].swap(all.rows[random.Below(i)]);
    shuffled.Write("export-" + std::to_string(header.size()) + ".csv", all.Text());
  }
  ExpectTheSameAnswer(Answer(shuffled));
}

TEST_P(AnyCluster, IsTheSameFromShards) {
  const ScratchDir shards;
  for (const std::string share : {"1", "2", "3"}) {
    const Outcome outcome =
        RunProgram({"diagnose", dir.Path(), "--shard", share + "/3", "--out", shards.Path(share + ".shard")});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
  }
  ExpectTheSameAnswer(Answer(shards, {dir.Path("sacct.txt"), dir.Path("syslog")}));
}

TEST_P(AnyCluster, IsTheSameOnOneThread) { ExpectTheSameAnswer(Answer(dir, {"--threads", "1"})); }

TEST_P(AnyCluster, KeepsItsProblemsInALogFourTimesAsLong) {
  Site longer = site;
  longer.since_s = -3 * kDays * kDayS;
  for (const Node& node : site.nodes) longer.jobs.push_back({node.number, node, longer.since_s, 0});
  const Answer answer(longer);
  const Answer plain(dir);
  ExpectAlike(Verdicts(answer, site.nodes), Verdicts(plain, site.nodes));
  for (const std::string line : kLedgerLines) {
    const double added = line == "working" ? 3 * plain.Hours("total") : 0;
    EXPECT_NEAR(answer.Hours(line), plain.Hours(line) + added, 0.01) << line;
  }
}

TEST_P(AnyCluster, KeepsItsProblemsAmongOtherHosts) {
  Site others{.nodes = {}, .until_s = site.until_s};
  for (int number = 20; number < 32; ++number) others.nodes.push_back({.number = number, .gpus = 2});
  const Answer plain(dir);
  WriteSite(others, dir);
  const Answer answer(dir);
  ExpectAlike(Verdicts(answer, site.nodes), Verdicts(plain, site.nodes));
  EXPECT_EQ(answer.Alarms().size(), plain.Alarms().size()) << answer.Listing();
  for (const std::string line : kLedgerLines) {
    const double added = line == "working" ? 12 * 2 * 24 * kDays : 0;
    EXPECT_NEAR(answer.Hours(line), plain.Hours(line) + added, 0.01) << line;
  }
}

TEST_P(AnyCluster, HasEachSecondBookedOnce) {
  const Answer answer(dir, {"--price-per-gpu-hour", "2.5", "--price-per-kwh", "0.2"});
  const nlohmann::json& ledger = answer["ledger"];
  for (const char* unit : {"gpu_hours", "kwh", "cost"}) {
    double sum = 0;
    for (const char* line : kLedgerLines) {
      const double value = ledger.at(unit).at(line);
      EXPECT_GE(value, 0) << unit << " " << line;
      sum += value;
    }
    EXPECT_NEAR(sum, ledger.at(unit).at("total").get<double>(), 1e-5 * sum) << unit;
  }
  int slots = 0;
  for (const Node& node : site.nodes) slots += node.gpus;
  EXPECT_EQ(ledger.at("since"), IsoTime(0));
  EXPECT_EQ(ledger.at("until"), IsoTime(site.until_s));
  EXPECT_NEAR(answer.Hours("total"), slots * 24 * kDays, 0.01);
  EXPECT_NEAR(ledger.at("cost").at("total").get<double>(), 2.5 * answer.Hours("total") + 0.2 * answer.Kwh("total"),
              0.1);

  // The findings claim the ledger's time, so together they cannot exceed it.
  double claimed = 0;
  for (const nlohmann::json& alarm : answer.Alarms()) {
    if (alarm.at("gpu_hours_lost").is_number()) claimed += alarm.at("gpu_hours_lost").get<double>();
  }
  EXPECT_NEAR(claimed, answer.Hours("down") + answer.Hours("lost") + answer.Hours("slowed"), 0.01);
  EXPECT_NEAR(answer["loss"].at("gpu_hours").get<double>(), claimed, 0.01);
}

TEST_P(AnyCluster, IsTheSumOfItsPeriods) {
  const Answer whole(dir);
  // Once anywhere, and once in the midst of the problems that last to the end.
  for (const int earliest_s : {kDayS, site.until_s - 2 * kDayS}) {
    const int rounds = (site.until_s - kDayS - earliest_s) / site.step_s;
    const int cut_s = earliest_s + site.step_s * static_cast<int>(random.Below(rounds));
    const std::string cut = IsoTime(cut_s);
    const Answer before(dir, {"--until", cut});
    const Answer after(dir, {"--since", cut});
    EXPECT_EQ(before["ledger"].at("until"), cut);
    EXPECT_EQ(after["ledger"].at("since"), cut);
    EXPECT_NEAR(before.Kwh("total") + after.Kwh("total"), whole.Kwh("total"), 0.01) << cut;
    // A card that has gone, and a job's rhythm, show only in what came before. The later period may miss those losses.
    const auto needs_the_past = [&](const Planted& problem) {
      return (problem.mishap == Mishap::kVanishedCard || problem.mishap == Mishap::kLowClock) &&
             problem.since_s < cut_s && cut_s < problem.until_s;
    };
    if (std::ranges::any_of(history.problems, needs_the_past)) {
      for (const char* line : {"down", "slowed"})
        EXPECT_LE(before.Hours(line) + after.Hours(line), whole.Hours(line) + 0.01);
      continue;
    }
    EXPECT_NEAR(before.Hours("total") + after.Hours("total"), whole.Hours("total"), 0.01) << cut;
    for (const char* line : kLedgerLines) {
      EXPECT_NEAR(before.Hours(line) + after.Hours(line), whole.Hours(line), 0.01) << line << " at " << cut;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, AnyCluster, testing::Range(1, 3));

}  // namespace
}  // namespace gputriage::test::site
