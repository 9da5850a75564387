#include <gmock/gmock.h>

#include <numeric>
#include <stdexcept>

#include "base/parallel.h"
#include "base/text.h"
#include "model/finding.h"
#include "model/gpu_identity.h"

namespace gputriage {
namespace {

using testing::ElementsAre;

TEST(Text, SplitsAndJoins) {
  EXPECT_THAT(Split("a,,b,", ','), ElementsAre("a", "", "b", ""));
  EXPECT_THAT(SplitWords("  a \t b\r\n"), ElementsAre("a", "b"));
  EXPECT_EQ(ListSome({"a", "b"}), "a and b");
  EXPECT_EQ(ListSome({"a", "b", "c", "d"}), "a, b, c and d");
  EXPECT_EQ(ListSome({"a", "b", "c", "d", "e"}), "a, b, c and 2 more");
}

TEST(Text, WritesNumbers) {
  EXPECT_EQ(Count(1, "GPU"), "1 GPU");
  EXPECT_EQ(Count(1024, "GPU"), "1,024 GPUs");
  EXPECT_EQ(WithThousands(-123456.78, 1), "-123,456.8");
  EXPECT_EQ(WithThousands(999.6), "1,000");
  EXPECT_EQ(WithThousands(-0.01, 1), "0.0");
}

TEST(Text, OrdersAndSuggestsNames) {
  EXPECT_TRUE(NaturalLess("gpu2", "gpu10"));
  EXPECT_FALSE(NaturalLess("gpu10", "gpu2"));
  EXPECT_NE(NaturalLess("gpu02", "gpu2"), NaturalLess("gpu2", "gpu02"));
  EXPECT_EQ(NearestWord("sumary", {"diagnose", "summary"}), "summary");
  EXPECT_EQ(NearestWord("xyz", {"diagnose", "summary"}), "");
}

TEST(Text, KeepsUsersTextHarmless) {
  EXPECT_EQ(Printable("65 °C\t\x1b[2J\xff"), "65 °C \uFFFD[2J\uFFFD");
  EXPECT_EQ(Quoted(std::string(101, 'x')), '"' + std::string(100, 'x') + "...\"");
  EXPECT_EQ(ShellQuote("logs/a.csv"), "logs/a.csv");
  EXPECT_EQ(ShellQuote("it's $HOME"), R"('it'\''s $HOME')");
}

TEST(GpuIdentity, NormalizesSpellings) {
  for (const std::string_view pci : {"00000000:9B:00.0", "PCI:0000:9b:00", "9b:00.0", "0000:9b"}) {
    EXPECT_EQ(NormalizePci(pci), "0000:9b:00") << pci;
  }
  EXPECT_EQ(NormalizePci("[N/A]"), "");
  EXPECT_EQ(NormalizeUuid(" gpu-AB12-cd "), "GPU-ab12-cd");
  EXPECT_EQ(NormalizeUuid("GPU-0000-0000"), "");
  EXPECT_EQ(ShortHostName("GPU07.example.org"), "gpu07");
  EXPECT_EQ(ShortHostName("192.0.2.7"), "192.0.2.7");
}

TEST(GpuIdentity, ComparesByTheStrongestSharedPart) {
  GpuIdentity gpu{.index = 0, .uuid = "GPU-a"};
  EXPECT_TRUE(gpu.SameGpu({.index = 3, .uuid = "GPU-a"}));
  EXPECT_FALSE(gpu.SameGpu({.index = 0, .uuid = "GPU-b"}));
  EXPECT_TRUE(gpu.SameGpu({.index = 0}));
  EXPECT_FALSE(gpu.SameGpu({.pci = "0000:9b:00"}));
  gpu.Complete({.index = 3, .pci = "0000:9b:00"});
  EXPECT_EQ(gpu.Label(), "GPU 0");
  EXPECT_EQ(gpu.pci, "0000:9b:00");
}

TEST(Finding, RanksBySeverityThenCost) {
  std::vector<Finding> findings{
      {.subject = "note", .gpu_hours_lost = 99},
      {.severity = Severity::kWarning, .subject = "over", .resolution = Resolution::kRanWell, .gpu_hours_lost = 50},
      {.severity = Severity::kWarning, .subject = "cheap", .gpu_hours_lost = 1},
      {.severity = Severity::kWarning, .subject = "dear", .gpu_hours_lost = 5},
      {.kind = Kind::kHotGpu, .severity = Severity::kCritical, .host = "GPU07.example.org", .gpu = {.index = 5}}};
  RankFindings(findings);
  std::vector<std::string> ids(findings.size());
  std::ranges::transform(findings, ids.begin(), &Finding::Id);
  EXPECT_THAT(ids,
              ElementsAre("slowdown/gpu07.example.org/5", "fault/dear", "fault/cheap", "fault/over", "fault/note"));
}

TEST(Parallel, RunsEveryItemAndPassesOnTheFirstFailure) {
  std::vector<int> visits(100);
  const auto body = [&](std::size_t index) {
    ++visits[index];
    if (index % 10 == 7) throw std::runtime_error(std::to_string(index));
  };
  EXPECT_THAT([&] { ParallelFor(visits.size(), body); },
              testing::ThrowsMessage<std::runtime_error>(testing::StrEq("7")));
  EXPECT_THAT(visits, testing::Each(1));
}

TEST(Parallel, PipelineDrainsInInputOrder) {
  std::vector<int> slots(4);
  std::vector<int> drained;
  int next = 0;
  const auto fill = [&](std::size_t slot) {
    slots[slot] = next++;
    return next <= 1000;
  };
  OrderedPipeline(
      slots.size(), fill, [&](std::size_t slot) { slots[slot] += 5; },
      [&](std::size_t slot) { drained.push_back(slots[slot]); });
  std::vector<int> expected(1000);
  std::iota(expected.begin(), expected.end(), 5);
  EXPECT_EQ(drained, expected);
}

}  // namespace
}  // namespace gputriage
