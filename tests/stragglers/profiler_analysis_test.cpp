#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "sources/pytorch/profiler_trace.h"
#include "stragglers/profiler/analysis.h"
#include "support/gpu_job.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::stragglers {
namespace {

using nlohmann::json;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr double kMissing = -1;
constexpr TimeNs kMs = 1'000'000;

std::vector<RankTrace> ReadFolder(const std::string& folder) {
  std::vector<RankTrace> traces;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    io::Input input(entry.path(), entry.path());
    traces.push_back(sources::ReadRankTrace(input, {}));
  }
  return traces;
}

struct Reference {
  JobAnalysis analysis;
  json expected;
};

Reference AnalyseReference(const std::string& root, const std::string& name) {
  return {AnalyseProfiles(ReadFolder(root + "/" + name), {}),
          json::parse(test::ReadFile(root + "/expected/" + name + ".json"))};
}

// The reference values are given to four decimals.
void ExpectReplay(const JobAnalysis& analysis, const json& expected) {
  const auto steps = static_cast<double>(analysis.steps.size());
  EXPECT_NEAR(analysis.replayed_step_s.value_or(kMissing) * steps * 1e6, expected.at("T"), 0.01);
  EXPECT_NEAR(analysis.slowdown.value_or(kMissing), expected.at("S"), 1e-4);
  ASSERT_EQ(analysis.workers.size(), expected.at("S_w").size());
  for (const Worker& worker : analysis.workers) {
    EXPECT_NEAR(worker.slowdown.value_or(kMissing), expected.at("S_w").at(worker.rank), 1e-4) << worker.rank;
  }
}

void ExpectWaits(const JobAnalysis& analysis, const json& expected) {
  const std::vector<int> last = expected.at("last_arriver");
  for (const Worker& worker : analysis.workers) {
    EXPECT_NEAR(worker.wait_s.value_or(kMissing) * 1e6, expected.at("wait_us").at(worker.rank), 0.01);
    EXPECT_EQ(worker.times_last, std::ranges::count(last, worker.rank));
  }
}

TEST(ProfilerReference, GlooJobWithASlowRank) {
  REFERENCE_OR_SKIP(root, "stragglers/data/kineto");
  const auto [analysis, expected] = AnalyseReference(root, "gloo-slow-rank2");
  ExpectReplay(analysis, expected["barrier"]["mean"]);
  ExpectWaits(analysis, expected);
  constexpr double kMeasured = 1.914;
  EXPECT_NEAR(analysis.slowdown_median_ideal.value_or(kMissing), expected["barrier"]["median"]["S"], 1e-4);
  EXPECT_NEAR(analysis.slowdown_median_ideal.value_or(kMissing), kMeasured, 0.05 * kMeasured);
  ASSERT_EQ(analysis.causes.size(), 1);
  EXPECT_EQ(analysis.causes[0].kind, CauseKind::kSlowWorker);
  EXPECT_THAT(analysis.causes[0].ranks, ElementsAre(2));
  EXPECT_NEAR(analysis.causes[0].speedup.value_or(kMissing), kMeasured, 0.05 * kMeasured);
}

TEST(ProfilerReference, EvenGlooJob) {
  REFERENCE_OR_SKIP(root, "stragglers/data/kineto");
  const auto [analysis, expected] = AnalyseReference(root, "gloo-even");
  ExpectReplay(analysis, expected["barrier"]["mean"]);
  ExpectWaits(analysis, expected);
  EXPECT_EQ(analysis.verdict, Verdict::kHealthy);
  EXPECT_THAT(analysis.causes, IsEmpty());
}

TEST(ProfilerReference, DlrmIsHeldUpByItsHostsAndNotByTheRankThatComesLast) {
  REFERENCE_OR_SKIP(root, "stragglers/data/kineto");
  const auto [analysis, expected] = AnalyseReference(root, "dlrm-8rank");
  ExpectReplay(analysis, expected["kernel_graph"]);
  ExpectWaits(analysis, expected);
  EXPECT_NEAR(analysis.traced_s * 1e6, expected["kernel_graph"]["T_actual"], 0.01);
  ASSERT_EQ(analysis.by_type.size(), 3);
  for (const Part& part : analysis.by_type)
    EXPECT_NEAR(part.slowdown, expected["kernel_graph"]["S_kind"][part.name], 1e-4);
  ASSERT_EQ(analysis.causes.size(), 1);
  EXPECT_EQ(analysis.causes[0].kind, CauseKind::kSlowHost);
  EXPECT_THAT(analysis.causes[0].ranks, testing::Not(Contains(7)));
}

TEST(ProfilerReference, ThinnedTracesAreRefused) {
  REFERENCE_OR_SKIP(root, "stragglers/data/kineto");
  const JobAnalysis analysis = AnalyseReference(root, "sampled-2of128").analysis;
  EXPECT_EQ(analysis.verdict, Verdict::kInconclusive);
  EXPECT_THAT(analysis.why_inconclusive, HasSubstr("impossible"));
  EXPECT_THAT(analysis.warnings, Contains(HasSubstr("2 of 128 ranks")));
  EXPECT_FALSE(analysis.slowdown);
}

// A synthetic CPU job: in each step a rank works for its time, then all join an all-reduce that takes 10 ms.
std::vector<RankTrace> CpuJob(const std::vector<int>& work_ms, int first_step = 1) {
  const TimeNs step_ns = (std::ranges::max(work_ms) + 10) * kMs;
  std::vector<RankTrace> traces;
  for (const int work : work_ms) {
    RankTrace trace{.rank = static_cast<int>(traces.size()), .world_size = static_cast<int>(work_ms.size())};
    trace.names.emplace_back("gloo:all_reduce");
    for (int step = first_step; step < first_step + 6; ++step) {
      trace.steps.push_back({step, step * step_ns, (step + 1) * step_ns});
      trace.gloo_collectives.push_back({.start = step * step_ns + work * kMs, .end = (step + 1) * step_ns, .name = 1});
    }
    traces.push_back(std::move(trace));
  }
  return traces;
}

TEST(ProfilerAnalysis, CostsASlowRank) {
  const JobAnalysis analysis = AnalyseProfiles(CpuJob({90, 190, 90, 90}), {});
  EXPECT_NEAR(analysis.slowdown.value_or(kMissing), 200.0 / 125, 1e-9);
  EXPECT_NEAR(analysis.workers.at(1).speedup_if_replaced.value_or(kMissing), 2, 1e-9);
  EXPECT_NEAR(analysis.workers.at(0).speedup_if_replaced.value_or(kMissing), 1, 1e-9);
  EXPECT_NEAR(analysis.workers.at(0).wait_s.value_or(kMissing), 0.6, 1e-9);
  EXPECT_THAT(analysis.causes.at(0).ranks, ElementsAre(1));
  EXPECT_THAT(analysis.steps,
              testing::AllOf(testing::SizeIs(5), testing::Each(testing::Field(&Step::slowest_rank, 1))));
}

TEST(ProfilerAnalysis, OfTwoRanksTheFasterIsTheMedian) {
  const JobAnalysis analysis = AnalyseProfiles(CpuJob({105, 90}), {});
  EXPECT_EQ(analysis.verdict, Verdict::kStraggling);
  EXPECT_NEAR(analysis.slowdown_median_ideal.value_or(kMissing), 1.15, 1e-9);
}

TEST(ProfilerAnalysis, NamesBothOfTwoSlowRanksThatHideEachOther) {
  const JobAnalysis analysis = AnalyseProfiles(CpuJob({90, 190, 90, 90, 190}), {});
  EXPECT_THAT(analysis.causes.at(0).ranks, testing::UnorderedElementsAre(1, 4));
  EXPECT_NEAR(analysis.causes.at(0).speedup.value_or(kMissing), 2, 1e-9);
}

TEST(ProfilerAnalysis, AClockThatRunsAheadIsNotAStraggler) {
  std::vector<RankTrace> traces = CpuJob({90, 90, 90});
  for (RankTrace& trace : traces) trace.host = "localhost";
  for (GlooCollective& collective : traces[2].gloo_collectives) {
    collective.start += 50 * kMs;
    collective.end += 50 * kMs;
  }
  const JobAnalysis analysis = AnalyseProfiles(traces, {});
  EXPECT_EQ(analysis.verdict, Verdict::kHealthy);
  EXPECT_EQ(analysis.workers.at(0).wait_s, 0);
}

TEST(ProfilerAnalysis, AddsUpWindowsAndLeavesOutAPartialOne) {
  std::vector<RankTrace> traces = CpuJob({90, 190, 90}, 20);
  for (const RankTrace& trace : CpuJob({90, 90, 90}, 100)) traces.push_back(trace);
  traces.push_back(CpuJob({90, 90, 90}, 200).front());
  const JobAnalysis analysis = AnalyseProfiles(traces, {});
  EXPECT_EQ(analysis.steps.size(), 10);
  EXPECT_NEAR(analysis.slowdown_median_ideal.value_or(kMissing), 1.5, 1e-9);
  EXPECT_THAT(analysis.warnings, ElementsAre(HasSubstr("1 profiling window")));
}

TEST(ProfilerAnalysis, LeavesOutTheStepsThatACutOffTraceLacks) {
  std::vector<RankTrace> traces = CpuJob({90, 90, 90});
  traces[1].gloo_collectives.resize(4);
  const JobAnalysis analysis = AnalyseProfiles(traces, {});
  EXPECT_EQ(analysis.verdict, Verdict::kHealthy);
  EXPECT_THAT(analysis.warnings, ElementsAre(HasSubstr("2 of 6 steps")));
}

TEST(ProfilerAnalysis, AnUntracedStragglerDoesNotPassForHealth) {
  std::vector<RankTrace> traces = CpuJob({90, 90, 90, 190});
  traces.pop_back();
  const JobAnalysis analysis = AnalyseProfiles(traces, {});
  EXPECT_EQ(analysis.verdict, Verdict::kInconclusive);
  EXPECT_THAT(analysis.why_inconclusive, HasSubstr("not traced"));
  EXPECT_THAT(analysis.warnings, Contains(HasSubstr("3 of 4 ranks")));
}

TEST(ProfilerAnalysis, SaysWhyItCannotTell) {
  const auto reason = [](const auto& spoil) {
    std::vector<RankTrace> traces = CpuJob({90, 190, 90});
    spoil(traces);
    const JobAnalysis analysis = AnalyseProfiles(traces, {});
    EXPECT_EQ(analysis.verdict, Verdict::kInconclusive);
    return analysis.why_inconclusive;
  };
  using Traces = std::vector<RankTrace>;
  EXPECT_THAT(reason([](Traces& t) { t.resize(1); }), HasSubstr("Only rank 0"));
  EXPECT_THAT(reason([](Traces& t) { t = {RankTrace{.rank = 0}, RankTrace{.rank = 1}}; }), HasSubstr("no collectives"));
  EXPECT_THAT(reason([](Traces& t) { t = {RankTrace{}}; }), HasSubstr("which rank"));
  EXPECT_THAT(reason([](Traces& t) { t[0].world_size = 8; }), HasSubstr("jobs of 3 and of 8"));
  EXPECT_THAT(reason([](Traces& t) { t[0].gloo_collectives[2].end -= 50 * kMs; }), HasSubstr("impossible"));
  EXPECT_THAT(reason([](Traces& t) {
                for (RankTrace& trace : t) trace.names[1] = "gloo:broadcast";
              }),
              HasSubstr("only 0 collectives"));
}

TEST(ProfilerAnalysis, MatchesBySequenceNumberWhereTheOrderDiffers) {
  std::vector<RankTrace> traces = CpuJob({90, 190, 90});
  for (RankTrace& trace : traces) {
    for (GlooCollective& collective : trace.gloo_collectives) {
      collective.arguments = static_cast<int>(trace.arguments.size());
      trace.arguments.push_back({.sequence = 700 + collective.arguments});
    }
  }
  // Rank 1 marks a step just before a collective that the others count in the step before.
  traces[1].steps[3].start -= 20 * kMs;
  const JobAnalysis analysis = AnalyseProfiles(traces, {});
  EXPECT_THAT(analysis.warnings, IsEmpty());
  EXPECT_EQ(analysis.workers.at(1).times_last, 6);
}

TEST(ProfilerAnalysis, AnswersTheUsersOwnWhatIf) {
  const auto fix = [](const FixRequest& request) {
    return AnalyseProfiles(CpuJob({90, 190, 90, 90}), {.fix = request}).fix.value_or(FixResult{.speedup = kMissing});
  };
  EXPECT_NEAR(fix({.ranks = {1}}).step_s, 0.125, 1e-9);
  EXPECT_NEAR(fix({.types = {"host"}}).speedup_median_ideal, 2, 1e-9);
  EXPECT_NEAR(fix({.ranks = {0}}).speedup, 1, 1e-9);
  EXPECT_THROW(fix({.ranks = {4}}), UsageError);
  EXPECT_THROW(fix({.stages = {0}}), UsageError);
  EXPECT_THROW(fix({.types = {"gc"}}), UsageError);
}

TEST(ProfilerAnalysis, DrawsTransfersWithoutTheirWaiting) {
  std::map<bool, double> end_s;
  AnalyseProfiles(CpuJob({90, 190, 90, 90}), {.timeline = [&](const TimelineEvent& event) {
                    EXPECT_NEAR(event.duration_s, 0.01, 1e-9);
                    end_s[event.ideal] = std::max(end_s[event.ideal], event.start_s + event.duration_s);
                  }});
  EXPECT_NEAR(end_s[false], 5 * 0.2, 1e-9);
  EXPECT_NEAR(end_s[true], 5 * 0.125, 1e-9);
}

std::vector<RankTrace> Simulated(const test::GpuJob& job) {
  const test::ScratchDir dir;
  test::WriteGpuJob(job, dir.Path("job"));
  return ReadFolder(dir.Path("job"));
}

TEST(ProfilerAnalysis, PlacesRanksByTheirProcessGroups) {
  const JobAnalysis analysis = AnalyseProfiles(
      Simulated(
          {.data_parallel = 4, .stages = 3, .fault = test::JobFault::kSlowGpu, .faulty_rank = 9, .fault_factor = 1.7}),
      {});
  EXPECT_EQ(analysis.workers.at(9).dp_rank, 1);
  EXPECT_EQ(analysis.workers.at(9).stage, 2);
  EXPECT_EQ(std::ranges::max(analysis.by_dp_rank, {}, &Part::slowdown).name, "1");
  EXPECT_EQ(std::ranges::max(analysis.by_stage, {}, &Part::slowdown).name, "2");
  ASSERT_EQ(analysis.causes.size(), 1);
  EXPECT_THAT(analysis.causes[0].ranks, ElementsAre(9));
}

TEST(ProfilerAnalysis, AnAlwaysSlowLinkIsFoundBesideSiblingGroupsAndElseHintedAt) {
  test::GpuJob job{.overlap = false, .fault = test::JobFault::kSlowLink, .faulty_rank = 6, .fault_factor = 5};
  EXPECT_THAT(AnalyseProfiles(Simulated(job), {}).warnings, ElementsAre(HasSubstr("slow in every step")));
  job.data_parallel = 4;
  job.stages = 3;
  const JobAnalysis analysis = AnalyseProfiles(Simulated(job), {});
  EXPECT_EQ(analysis.causes.at(0).kind, CauseKind::kSlowLink);
  EXPECT_THAT(analysis.causes.at(0).ranks, testing::AllOf(Contains(6), testing::SizeIs(testing::Le(4))));
}

// With one rank a stage, slow kernels on the last rank are all that a heavy last stage looks like.
TEST(ProfilerAnalysis, APurePipelineHasNoPeersButShowsAHeavyLastStage) {
  const JobAnalysis analysis = AnalyseProfiles(
      Simulated(
          {.data_parallel = 1, .stages = 3, .fault = test::JobFault::kSlowGpu, .faulty_rank = 2, .fault_factor = 2}),
      {});
  EXPECT_EQ(analysis.verdict, Verdict::kInconclusive);
  EXPECT_THAT(analysis.why_inconclusive, HasSubstr("same work"));
  EXPECT_GT(analysis.last_stage_share.value_or(kMissing), 0.5);
  EXPECT_THAT(analysis.warnings, Contains(HasSubstr("last pipeline stage")));
}

// The expected figures were measured when the traces were recorded, and are in the data's SOURCES.md.
TEST(ProfilerReference, TellsLoadersPairsAndSingleStallsApart) {
  REFERENCE_OR_SKIP(root, "stragglers/data/kineto");
  const auto analyse = [&](const std::string& name) { return AnalyseProfiles(ReadFolder(root + "/gloo-" + name), {}); };
  const JobAnalysis all_loaders = analyse("all-loaders-slow");
  EXPECT_EQ(all_loaders.causes.at(0).kind, CauseKind::kDataLoader);
  EXPECT_NEAR(1 - 1 / all_loaders.StatedSlowdown().value_or(1), 0.63, 0.02);
  EXPECT_THAT(analyse("slow-loader-rank1").causes.at(0).message, HasSubstr("data loader of rank 1"));
  EXPECT_NEAR(analyse("slow-ranks1-2").StatedSlowdown().value_or(0), 1.91, 0.06 * 1.91);
  const JobAnalysis stall = analyse("one-stall-rank1");
  EXPECT_EQ(stall.causes.at(0).kind, CauseKind::kSingleStall);
  EXPECT_THAT(stall.causes.at(0).ranks, ElementsAre(1));
}

TEST(PlantedCpuJob, TwoSlowRanksOfFourCostWhatOneDoes) {
  EXPECT_NEAR(AnalyseProfiles(CpuJob({100, 200, 200, 100}), {}).StatedSlowdown().value_or(0), 210.0 / 110, 0.01);
}

TEST(PlantedCpuJob, ALoaderThatIsSlowOnEveryRankIsNoHealth) {
  std::vector<RankTrace> traces = CpuJob({90, 90, 90, 90});
  for (RankTrace& trace : traces) {
    for (const ProfilerStep& step : trace.steps) trace.loader_calls.push_back({step.start, step.start + 60 * kMs});
  }
  EXPECT_NEAR(AnalyseProfiles(traces, {}).StatedSlowdown().value_or(0), 2.5, 0.01);
}

}  // namespace
}  // namespace gputriage::stragglers
