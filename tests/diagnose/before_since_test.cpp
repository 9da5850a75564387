#include <gmock/gmock.h>

#include "diagnose/site/answer.h"
#include "support/program.h"

namespace gputriage::test::site {
namespace {

// A day, of which the last quarter is asked about.
class BeforeSince : public testing::Test {
 protected:
  void Plant(const std::function<void(Slot&)>& plant, std::vector<Node> nodes = {Node{}}) {
    WriteSite({.nodes = std::move(nodes), .plant = plant}, dir);
  }
  Answer Ask() const { return Answer(dir, {"--since", since}); }
  int Status() const { return RunProgram({"diagnose", dir.Path(), "--since", since, "--fail-on", "warning"}).status; }

  ScratchDir dir;
  std::string since = IsoTime(18 * kHourS);
};

void LoseTheLastGpu(Slot& slot) {
  if (slot.Is(1, 3) && slot.time_s >= 10 * kHourS) slot.Vanish();
}

TEST_F(BeforeSince, AGpuThatVanishedIsStillMissingAndCostsOnlyThePeriod) {
  for (const std::vector<Node>& nodes : {std::vector{Node{}}, std::vector{Node{1}, Node{2}, Node{3}}}) {
    Plant(LoseTheLastGpu, nodes);
    const Answer answer = Ask();
    const nlohmann::json missing = answer.Only("missing_gpu");
    EXPECT_EQ(missing.at("gpu"), 3);
    EXPECT_EQ(missing.at("first_seen"), IsoTime(10 * kHourS));
    EXPECT_NEAR(missing.at("gpu_hours_lost").get<double>(), 6, 0.01);
    EXPECT_NEAR(answer.Hours("total"), 4 * 6 * static_cast<double>(nodes.size()), 0.01);
    EXPECT_EQ(Status(), 1);
  }
}

TEST_F(BeforeSince, AShardRemembersIt) {
  Plant(LoseTheLastGpu);
  const ScratchDir out;
  ASSERT_EQ(
      RunProgram({"summary", dir.Path(), "--since", since, "--shard", "1/1", "--out", out.Path("a.shard")}).status, 0);
  EXPECT_EQ(Answer(out, {"--since", since}).Only("missing_gpu").at("gpu"), 3);
}

TEST_F(BeforeSince, AGpuWhoseReadingsFrozeIsStillDown) {
  Plant(
      [](Slot& slot) {
        if (slot.index == 3 && slot.time_s >= 10 * kHourS) slot.Freeze();
      },
      {Node{.collector = Collector::kExporter}});
  EXPECT_NEAR(Ask().Hours("down"), 6, 0.2);
  EXPECT_EQ(Status(), 1);
}

TEST_F(BeforeSince, AReplacedCardIsNotMissing) {
  Plant([](Slot& slot) {
    if (slot.index == 3 && slot.time_s >= 10 * kHourS) slot.card = 999;
  });
  EXPECT_THAT(Ask().Alarms(), testing::IsEmpty());
  EXPECT_EQ(Status(), 0);
}

TEST_F(BeforeSince, AHostThatFellSilentBarsAnAllClear) {
  Plant(
      [](Slot& slot) {
        if (slot.node == 2 && slot.time_s >= 10 * kHourS) slot.GoUnlogged();
      },
      {Node{1}, Node{2}});
  EXPECT_THAT(Ask()["warnings"].dump(), testing::HasSubstr("gpu02: Its readings end before --since"));
  EXPECT_EQ(Status(), 4);
}

}  // namespace
}  // namespace gputriage::test::site
