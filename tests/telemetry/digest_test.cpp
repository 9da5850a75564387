#include <gtest/gtest.h>

#include "base/error.h"
#include "base/random.h"
#include "telemetry/digest_codec.h"
#include "telemetry/sample_sorter.h"
#include "telemetry/track_builder.h"
#include "telemetry/track_merge.h"

namespace gputriage::telemetry {
namespace {

constexpr std::size_t kSpans = 64;

Sample Reading(int second, double power_w, std::uint16_t reasons = 0) {
  Sample sample{.time = second * kNsPerSecond, .reasons = reasons, .reasons_known = reason::kAll};
  sample.Set(Metric::kPowerW, power_w);
  return sample;
}

// One GPU at 100 W and 1 Hz, with 700 W at second 777 and thermal throttling from second 2000 to 2999.
Track Build(int from_s, int until_s) {
  TrackBuilder builder(Clock::kUtc, kSpans);
  builder.AddDevice();
  for (int s = from_s; s < until_s; ++s)
    builder.Add(0, Reading(s, s == 777 ? 700 : 100, s / 1000 == 2 ? reason::kSwThermal : 0));
  return std::move(builder).Finish({GpuIdentity{.index = 0}});
}

void ExpectWholeLog(const Track& track) {
  const DeviceDigest& gpu = track.devices.at(0);
  EXPECT_DOUBLE_EQ(gpu[Metric::kPowerW].Covered().integral, 100 * 9999 + 600);
  EXPECT_DOUBLE_EQ(gpu.thermal.Covered().integral, 1000);
  EXPECT_EQ(gpu.hardware.Max(), 0);
  EXPECT_LE(track.spans.size(), kSpans);
  EXPECT_GT(track.spans.size(), kSpans / 2);
  double duration_s = 0;
  float peak_w = 0;
  for (std::size_t i = 0; i < track.spans.size(); ++i) {
    duration_s += track.spans[i].duration_s;
    peak_w = std::max(peak_w, gpu.buckets.at(i).max_power_w.Get());
  }
  EXPECT_EQ(duration_s, 9999);
  EXPECT_EQ(peak_w, 700);
}

TEST(Digest, StaysBoundedAndKeepsTotalsAndPeaks) { ExpectWholeLog(Build(0, 10000)); }

TEST(Digest, PartsMergeToTheWhole) {
  Track track = Build(0, 2500);
  AppendTrack(track, Build(2500, 2501), kSpans);
  AppendTrack(track, Build(2501, 10000), kSpans);
  ExpectWholeLog(track);
}

TEST(Digest, NothingIsIntegratedAcrossAGap) {
  Track track = Build(0, 101);
  AppendTrack(track, Build(700, 701), kSpans);
  EXPECT_DOUBLE_EQ(track.devices[0][Metric::kPowerW].Covered().integral, 100 * 100);
  EXPECT_EQ(track.rounds.Gaps().duration_s, 600);
  EXPECT_EQ(track.longest_pauses.at(0).from, 100 * kNsPerSecond);
}

TEST(Digest, AGpuThatMissedTheFirstRoundJoinsTheRightOne) {
  TrackBuilder builder(Clock::kUtc, kSpans);
  builder.AddDevice();
  builder.AddDevice();
  for (int s = 0; s < 5; ++s) {
    if (s > 0) builder.Add(0, Reading(s, s));
    builder.Add(1, Reading(s, s));
  }
  const Track track = std::move(builder).Finish({GpuIdentity{.index = 0}, GpuIdentity{.index = 1}});
  ASSERT_EQ(track.spans.size(), 5);
  EXPECT_EQ(track.devices[0].buckets[0].samples, 0);
  EXPECT_EQ(track.devices[0].buckets[3].power_w, 3);
  EXPECT_EQ(track.devices[1].buckets[3].power_w, 3);
}

std::vector<std::string> Blocks(const HostDigest& digest) {
  std::vector<std::string> blocks;
  EncodeDigest(digest, [&](std::string_view bytes) { blocks.emplace_back(bytes); });
  return blocks;
}

HostDigest Decode(const std::vector<std::string>& blocks) {
  std::size_t next = 0;
  return DecodeDigest([&] { return blocks.at(next++); });
}

TEST(DigestCodec, RoundTripsAndRefusesDamage) {
  const std::vector<std::string> blocks = Blocks({.host = "gpu07", .gpus = Build(0, 10000)});
  const HostDigest decoded = Decode(blocks);
  EXPECT_EQ(decoded.host, "gpu07");
  ExpectWholeLog(decoded.gpus);
  std::uint64_t rounds = 0;
  for (SampleLogReader log(decoded.gpus.log, decoded.gpus.devices.size()); log.Next();) ++rounds;
  EXPECT_EQ(rounds, decoded.gpus.rounds.count);
  const auto with = [&](std::size_t block, const std::string& bytes) {
    std::vector<std::string> changed = blocks;
    changed.at(block) = bytes;
    return changed;
  };
  for (std::size_t size = 0; size < blocks[0].size(); size += 97)
    EXPECT_THROW(Decode(with(0, blocks[0].substr(0, size))), InputError);
  EXPECT_THROW(Decode(with(0, "\x04" + blocks[0].substr(1))), InputError);
  EXPECT_THROW(Decode(with(1, blocks[1].substr(0, blocks[1].size() - 1))), InputError);
}

TEST(DigestCodec, RefusesWhatNoReaderCouldHaveBuilt) {
  const std::vector<std::function<void(Track&)>> forgeries = {
      [](Track& track) { track.devices[0].metrics[Index(Metric::kPowerW)].min = 1e9; },
      [](Track& track) { track.devices[0].buckets[0].power_w = INFINITY; },
      [](Track& track) { track.rounds.intervals[0].duration_s = NAN; },
      [](Track& track) { track.rounds.first_time = std::numeric_limits<TimeNs>::min(); },
      [](Track& track) { std::swap(track.spans.front(), track.spans.back()); },
  };
  for (const auto& forge : forgeries) {
    HostDigest digest{.host = "gpu07", .gpus = Build(0, 100)};
    forge(digest.gpus);
    EXPECT_THROW(Decode(Blocks(digest)), InputError);
  }
}

TEST(SampleSorter, SpilledRunsComeBackInStableOrder) {
  Random random(1);
  SampleSorter sorter(100'000);
  constexpr int kCount = 20000;
  for (int i = 0; i < kCount; ++i) {
    const Sample sample = Reading(static_cast<int>(random.Below(500)), i);
    sorter.Add({&sample, 1});
  }
  std::vector<std::pair<TimeNs, double>> order;
  std::move(sorter).Drain([&](std::span<const Sample> samples) {
    for (const Sample& sample : samples) order.emplace_back(sample.time, sample.Get(Metric::kPowerW));
  });
  EXPECT_EQ(order.size(), kCount);
  EXPECT_EQ(std::adjacent_find(order.begin(), order.end(), std::greater_equal<>()), order.end());
}

}  // namespace
}  // namespace gputriage::telemetry
