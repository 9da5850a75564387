#include <gmock/gmock.h>

#include "diagnose/diagnose.h"
#include "diagnose/jobs/story.h"
#include "report/findings/words.h"
#include "sources/operations/operation_files.h"
#include "stragglers/rank_map.h"
#include "support/scratch_dir.h"
#include "telemetry/track_builder.h"

namespace gputriage::diagnose {
namespace {

using testing::HasSubstr;

constexpr TimeNs kStart = 1772366400 * kNsPerSecond;

// Two hours of eight busy GPUs, of which `throttled` is held at three quarters of the clock by heat.
telemetry::HostDigest Host(const std::string& name, int throttled) {
  telemetry::TrackBuilder builder(telemetry::Clock::kUtc, 1024);
  std::vector<GpuIdentity> identities;
  identities.reserve(8);
  for (int gpu = 0; gpu < 8; ++gpu) identities.push_back({.index = static_cast<int>(builder.AddDevice())});
  for (int minute = 0; minute <= 120; ++minute) {
    for (int gpu = 0; gpu < 8; ++gpu) {
      Sample sample{.time = kStart + minute * kNsPerHour / 60, .reasons_known = reason::kAll};
      if (gpu == throttled) sample.reasons = reason::kSwThermal;
      sample.Set(Metric::kTempC, gpu == throttled ? 88 : 60);
      sample.Set(Metric::kPowerW, 500);
      sample.Set(Metric::kUtilPct, 100);
      sample.Set(Metric::kSmClockMhz, gpu == throttled ? 1500 : 2000);
      builder.Add(gpu, sample);
    }
  }
  return {.host = name, .gpus = std::move(builder).Finish(identities)};
}

// Job 77 ran on n1 and n2 for those two hours. Its undated trace names no host, and blames the worker of ranks 12
// to 15.
Evidence TracedJob() {
  Evidence evidence{.fleet = {Host("n1", -1), Host("n2.example.org", 6)}};
  evidence.traced_jobs = {{.name = "job-77",
                           .verdict = stragglers::Verdict::kStraggling,
                           .gpu_count = 16,
                           .gpus_per_worker = 4,
                           .traced_s = 36,
                           .slowdown = 1.2,
                           .causes = {{.ranks = {12}, .message = "Rank 12 is slow.", .speedup = 1.25}},
                           .workers = {{.rank = 12}}}};
  evidence.records.jobs = {{"n1", "n2"},
                           {{.id = "77",
                             .state = "COMPLETED",
                             .start = kStart,
                             .end = kStart + 2 * kNsPerHour,
                             .gpus = 16,
                             .nodes = {0, 1}}}};
  return evidence;
}

TEST(Join, TheNodeListAndTelemetryNarrowAWorkerDownToOneFinding) {
  const Evidence evidence = TracedJob();
  const Diagnosis diagnosis = Diagnose(evidence);
  ASSERT_EQ(diagnosis.findings.size(), 1);
  const Finding& finding = diagnosis.findings[0];
  EXPECT_EQ(finding.kind, Kind::kSlowWorker);
  EXPECT_EQ(finding.cause, Cause::kHeat);
  EXPECT_EQ(finding.host, "n2.example.org");
  EXPECT_EQ(finding.gpu.index, 6);
  EXPECT_THAT(report::WordsOf(finding).message, HasSubstr("consistent with"));
  EXPECT_THAT(report::WordsOf(finding).evidence, testing::Contains(HasSubstr("node list")));
  EXPECT_NEAR(finding.gpu_hours_lost.value_or(0), 16 * 2 * 0.2, 1e-6) << "the GPU's own lost clock is inside this";
  EXPECT_NEAR(finding.kwh_lost.value_or(0), 16 * 2 * 0.2 * 0.5, 1e-6);
  EXPECT_NEAR(std::get<SlowJob>(finding.symptom).traced_gpu_hours.value_or(0), 16 * 0.01 * 0.2, 1e-9);
}

TEST(Join, ARankTableWinsAndAnInnocentHostIsNotBlamedForHeat) {
  Evidence evidence = TracedJob();
  const test::ScratchDir dir;
  io::Input input("ranks.csv", dir.Write("ranks.csv", "Rank;Host;GPU\r\n12;n1;4\r\n"));
  PlaceWorkers(sources::ReadRankMap(input), evidence.traced_jobs[0]);
  const Diagnosis diagnosis = Diagnose(evidence);
  const auto slow = std::ranges::find(diagnosis.findings, Kind::kSlowWorker, &Finding::kind);
  ASSERT_NE(slow, diagnosis.findings.end());
  EXPECT_EQ(slow->host, "n1");
  EXPECT_EQ(slow->cause, Cause::kUnknown);
  EXPECT_THAT(report::WordsOf(*slow).evidence, testing::Contains(HasSubstr("table of ranks")));
  double total_h = 0;
  for (const Finding& finding : diagnosis.findings) total_h += finding.gpu_hours_lost.value_or(0);
  EXPECT_NEAR(total_h, 16 * 2 * 0.2, 1e-6);
}

// The finding and `--job` must agree on whose trace it is.
void ExpectTraceOfJob77(const Evidence& evidence, bool expected) {
  const std::string& name = evidence.traced_jobs[0].name;
  const Diagnosis diagnosis = Diagnose(evidence);
  const auto slow = std::ranges::find(diagnosis.findings, Kind::kSlowWorker, &Finding::kind);
  ASSERT_NE(slow, diagnosis.findings.end());
  EXPECT_EQ(slow->job_ids.at(0), expected ? "77" : name);
  EXPECT_EQ(FindJob(evidence, "77").trace != nullptr, expected) << name;
  EXPECT_EQ(FindJob(evidence, name).id, expected ? "77" : name);
}

TEST(Join, AJobsIdMustBeAWordOfTheTracesName) {
  Evidence evidence = TracedJob();
  for (const auto& [name, expected] :
       {std::pair("job77", true), std::pair("slurm-77.traces", true), std::pair("77_20260301", true),
        std::pair("77_2026-03-01", true), std::pair("gpt77", false), std::pair("llama-77b", false),
        std::pair("job-770", false), std::pair("job-77_2", false)}) {
    evidence.traced_jobs[0].name = name;
    ExpectTraceOfJob77(evidence, expected);
  }
}

TEST(Join, ADatedTraceMayBeATimeZoneFromItsJobButNotAMonth) {
  Evidence evidence = TracedJob();
  evidence.traced_jobs[0].start = kStart + 9 * kNsPerHour;
  ExpectTraceOfJob77(evidence, true);
  evidence.traced_jobs[0].start = kStart + 30 * kNsPerDay;
  ExpectTraceOfJob77(evidence, false);
}

TEST(Join, ATraceWithoutAnIdIsOfTheJobThatHeldItsHost) {
  Evidence evidence = TracedJob();
  evidence.traced_jobs[0].name = "traces";
  evidence.traced_jobs[0].start = kStart + kNsPerHour;
  evidence.traced_jobs[0].workers[0].host = "n2";
  ExpectTraceOfJob77(evidence, true);
}

}  // namespace
}  // namespace gputriage::diagnose
