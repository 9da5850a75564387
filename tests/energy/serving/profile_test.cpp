#include <gmock/gmock.h>

#include "base/error.h"
#include "energy/serving/calibration/calibration.h"
#include "energy/serving/calibration/measurement_table.h"
#include "energy/serving/profile_file.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::serving {
namespace {

using testing::HasSubstr;
using testing::Optional;

// The ML.ENERGY leaderboard's Llama-3.1-70B on four H100s, with 500 tokens of context a sequence assumed.
TEST(BuiltInProfile, H100MatchesPublishedLargeBatches) {
  const Profile profile = LoadProfile("h100-llama70b");
  for (const auto& [sequences, gap_s] : {std::pair{8.0, 0.0166}, {32, 0.0200}, {64, 0.0224}})
    EXPECT_NEAR(profile.Iteration(4, 1830, {sequences, 500 * sequences, sequences}).time_s, gap_s, 0.05 * gap_s);
  const Cost cost = profile.Iteration(4, 1830, {8, 4000, 8});
  EXPECT_NEAR(cost.energy_j / cost.time_s, 1765, 0.03 * 1765);
}

TEST(BuiltInProfile, H100MatchesItsServingTable) {
  REFERENCE_OR_SKIP(path, "control/data/profiles/serve_h100_llama70b.csv");
  io::Input input(path, path);
  auto points = ReadMeasurementTable(input);
  ASSERT_EQ(points.size(), 77);
  for (Measurement& point : points) point.pp = 1;
  const Accuracy accuracy = Assess(Profile(), points);
  EXPECT_LT(accuracy.Time().mean_pct.value(), 12);
  EXPECT_LT(accuracy.Energy().mean_pct.value(), 3);
}

TEST(BuiltInProfile, A100MatchesItsSweep) {
  REFERENCE_OR_SKIP(path, "control/data/profiles/iter_a100sxm_llama70b_tp4_pp2.csv");
  io::Input input(path, path);
  auto points = ReadMeasurementTable(input);
  for (Measurement& point : points) std::tie(point.tp, point.pp) = std::pair{4, 2};
  const Accuracy accuracy = Assess(LoadProfile("a100-llama70b"), points);
  EXPECT_LT(accuracy.Time().mean_pct.value(), 5);
  EXPECT_LT(accuracy.Energy().mean_pct.value(), 5);
}

TEST(Profile, AHigherClockIsNeverSlowerNorOverThePowerLimit) {
  for (const char* name : {"h100-llama70b", "a100-llama70b"}) {
    Profile profile = LoadProfile(name);
    profile.power_limit_w *= 0.7;
    for (const double tokens : {1, 70, 512, 2048}) {
      double before_s = 1e9;
      for (int clock_mhz = 500; clock_mhz <= 2000; clock_mhz += 15) {
        const Cost cost = profile.Iteration(4, clock_mhz, {tokens, 5000, 1});
        EXPECT_LE(cost.time_s, before_s * (1 + 1e-5)) << name << " " << tokens << " " << clock_mhz;
        EXPECT_LE(cost.energy_j / cost.time_s, 4.001 * profile.power_limit_w);
        before_s = cost.time_s;
      }
    }
  }
}

TEST(Profile, CorrectionsRunStraightBetweenSizesAndLevelBeyond) {
  const Profile plain;
  Profile corrected;
  corrected.corrections = {{10, 1.2, 0.8}, {20, 1.4, 1}};
  for (const auto& [tokens, time, energy] : {Correction{1, 1.2, 0.8}, {15, 1.3, 0.9}, {99, 1.4, 1}}) {
    EXPECT_NEAR(corrected.Iteration(4, 1200, {tokens}).time_s / plain.Iteration(4, 1200, {tokens}).time_s, time, 1e-9);
    EXPECT_NEAR(corrected.Iteration(4, 1200, {tokens}).energy_j / plain.Iteration(4, 1200, {tokens}).energy_j, energy,
                1e-9);
  }
}

TEST(Profile, SlowerByScalesTimeAndEnergy) {
  const Batch batch{300, 20000, 40};
  const Cost before = Profile().Iteration(4, 1200, batch);
  const Cost after = Profile().SlowerBy(1.2, 0.9).Iteration(4, 1200, batch);
  EXPECT_NEAR(after.time_s / before.time_s, 1.2, 1e-9);
  EXPECT_NEAR(after.energy_j / before.energy_j, 0.9, 1e-9);
}

TEST(Profile, SaysWhatLeavesTheMeasuredRange) {
  const Profile profile = LoadProfile("a100-llama70b");
  EXPECT_FALSE(profile.LeavesMeasuredRange(510, {512, 40000, 60}));
  EXPECT_THAT(profile.LeavesMeasuredRange(300, {}), Optional(HasSubstr("300 MHz")));
  EXPECT_THAT(profile.LeavesMeasuredRange(900, {2048, 0, 0}), Optional(HasSubstr("2,048 tokens in an iteration")));
}

TEST(ProfileFile, KeepsAProfile) {
  const test::ScratchDir dir;
  const Profile saved = LoadProfile("a100-llama70b");
  const Profile loaded = LoadProfile(dir.Write("mine.toml", ProfileFileText(saved, {})));
  EXPECT_EQ(loaded.name, "mine");
  EXPECT_EQ(loaded.sizes, saved.sizes);
  EXPECT_EQ(ProfileFileText(loaded, {}), ProfileFileText(saved, {}));
  EXPECT_EQ(loaded.Iteration(2, 900, {70, 9000, 30}).energy_j, saved.Iteration(2, 900, {70, 9000, 30}).energy_j);
}

TEST(ProfileFile, NamesWhatIsWrong) {
  const test::ScratchDir dir;
  const auto refuses = [](const char* words) { return testing::ThrowsMessage<InputError>(HasSubstr(words)); };
  const auto edited = [&](const std::string& from, const std::string& to) {
    std::string text = ProfileFileText(LoadProfile("a100-llama70b"), {});
    const std::string path = dir.Write("edited.toml", text.replace(text.find(from), from.size(), to));
    return [path] { LoadProfile(path); };
  };
  EXPECT_THAT(edited("version = 1", "version = 2"), refuses("Update gputriage"));
  EXPECT_THAT(edited("knee", "kne"), refuses("knee"));
  EXPECT_THAT(edited("\nweights_ms", "\n#"), refuses("weights_ms is missing"));
  EXPECT_THAT(edited("[2, 4]", "[1]"), refuses("KV cache"));
  EXPECT_THAT(edited("[1, 16,", "[16, 1,"), refuses("must rise"));
  EXPECT_THAT([] { LoadProfile("h100"); }, refuses("h100-llama70b"));
}

}  // namespace
}  // namespace gputriage::serving
