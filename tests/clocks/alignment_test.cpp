#include <gmock/gmock.h>

#include <functional>

#include "clocks/site.h"

namespace gputriage::clocks {
namespace {

using enum Movable;
using Cause = Disagreement::Cause;

constexpr std::uint64_t kSeeds = 10;

void ExpectShift(const Alignment& alignment, Source source, const WallClock& truth, Interval period) {
  ASSERT_TRUE(alignment.shift);
  EXPECT_EQ(alignment.shift->source, source);
  TimeZone zone = alignment.shift->fit.zone;
  for (TimeNs time = period.from; time < period.until; time += 6 * kHour)
    ASSERT_EQ(zone.ToUtc(truth.Shows(time)), time) << zone.Name() << " at " << FormatIsoTime(time);
}

void ExpectUnsettled(const Alignment& alignment, Cause cause) {
  EXPECT_FALSE(alignment.shift);
  ASSERT_EQ(alignment.disagreements.size(), 1);
  EXPECT_EQ(alignment.disagreements[0].cause, cause);
}

// Plants a look-alike on agreeing clocks, on one host and on several.
void ExpectLeftAlone(const std::function<void(Site&, std::uint32_t, Random&)>& plant) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    Site site;
    for (std::uint64_t i = 0; i <= seed % 3 * 2; ++i) plant(site, site.AddHost(), random);
    const Alignment alignment = site.Align();
    EXPECT_FALSE(alignment.shift) << "seed " << seed;
    EXPECT_THAT(alignment.disagreements, testing::IsEmpty()) << "seed " << seed;
  }
}

// Every third job dies `delay_ns` after an error.
void PlantFailures(Site& site, std::uint32_t host, Random& random, TimeNs delay_ns) {
  std::size_t count = 0;
  for (const Interval& run : site.RandomRuns(random)) {
    const TimeNs error = run.until - delay_ns - FromSeconds(random.Uniform(0, 15));
    const bool fails = ++count % 3 == 0 && error > run.from;
    site.Job(host, run, fails ? "FAILED" : "COMPLETED");
    site.Work(host, {run.from, fails ? error : run.until});
    if (fails) site.Error(host, error);
  }
}

TEST(Shift, FindsTheZoneOfJobsFromTheLoad) {
  for (const int minutes : {-600, -360, -210, -60, 60, 120, 330, 345, 540, 780}) {
    Random random(static_cast<unsigned>(minutes));
    Site site{.job_clock = {minutes * kMinute}};
    site.AddWorkingHost(random);
    ExpectShift(site.Align(), Source::kJobs, site.job_clock, site.period);
  }
}

TEST(Shift, FollowsDaylightSavingOnEitherSide) {
  Random random(1);
  for (const WallClock& clock : {kChicago, kBerlin, kLondon}) {
    const Interval month{kMarch, kMarch + 31 * kNsPerDay};
    Site jobs_local{.job_clock = clock, .period = month};
    jobs_local.AddWorkingHost(random);
    ExpectShift(jobs_local.Align(), Source::kJobs, clock, month);
    // No zone of the jobs fits as well, so the telemetry moves although both may.
    Site telemetry_local{.telemetry_clock = clock, .period = month};
    telemetry_local.AddWorkingHost(random);
    ExpectShift(telemetry_local.Align(), Source::kTelemetry, clock, month);
  }
}

TEST(Shift, MovesOnlyWhatMayMoveAndOnlyAsAZoneWould) {
  Random random(2);
  Site site{.telemetry_clock = {2 * kHour}};
  site.AddWorkingHost(random);
  ExpectShift(site.Align(), Source::kJobs, {-2 * kHour}, site.period);
  ExpectShift(site.Align(kNone), Source::kTelemetry, {2 * kHour}, site.period);
  ExpectUnsettled(site.Align(kNone, kNone, kNone), Cause::kNothingMayMove);

  Site no_zone{.job_clock = {135 * kMinute}};
  no_zone.AddWorkingHost(random);
  ExpectUnsettled(no_zone.Align(), Cause::kNoClearZone);
}

TEST(Shift, AZonedThirdSourceSaysWhichSideIsWrong) {
  Random random(3);
  Site site{.telemetry_clock = {2 * kHour}};
  PlantFailures(site, site.AddHost(), random, 0);
  ExpectShift(site.Align(kAll, kNone, kAll), Source::kTelemetry, {2 * kHour}, site.period);
}

TEST(Shift, FindsTheZoneFromErrorsAndFailures) {
  for (const TimeNs delay_ns : {TimeNs{0}, 10 * kMinute}) {
    Random random(4);
    Site site{.job_clock = {-8 * kHour}};
    PlantFailures(site, site.AddHost(), random, delay_ns);
    site.loads.clear();
    ExpectShift(site.Align(), Source::kJobs, site.job_clock, site.period);
  }
}

TEST(Shift, FindsTheZoneFromErrorsRestartsAndOutagesAgainstSilence) {
  Random random(5);
  Site logs{.log_clock = {9 * kHour}};
  Site events{.job_clock = {9 * kHour}};
  for (int i = 0; i < 4; ++i) {
    const TimeNs death = kMarch + FromSeconds(random.Uniform(1, 4) * kSecondsPerDay);
    const Interval silence{death, death + FromSeconds(random.Uniform(1800, 9000))};
    const std::uint32_t host = logs.AddHost();
    logs.Silence(host, silence);
    if (i % 2 == 0) logs.Error(host, death);
    logs.records.log.hosts[host].restarts.emplace_back(LogClock::kUtc, logs.log_clock.Shows(silence.until - kMinute));
    events.Silence(events.AddHost(), silence);
    events.records.history.outages.push_back(
        {.host = events.records.jobs.hosts.back(), .start = events.job_clock.Shows(death + 5 * kMinute)});
  }
  ExpectShift(logs.Align(kNone, kAll, kNone), Source::kLogs, logs.log_clock, logs.period);
  ExpectShift(events.Align(kAll, kNone, kNone), Source::kJobs, events.job_clock, events.period);
}

TEST(Shift, IsFoundAmongIdleJobsAndOthersWork) {
  for (std::uint64_t seed = 0; seed < kSeeds; ++seed) {
    Random random(seed);
    Site site{.job_clock = {-5 * kHour}};
    for (int i = 0; i < 3; ++i) {
      const std::uint32_t host = site.AddHost();
      for (const Interval& run : site.RandomRuns(random)) {
        if (random.Uniform() < 0.7) site.Job(host, run);
        if (random.Uniform() < 0.8) site.Work(host, {run.from + FromSeconds(random.Exponential(300)), run.until});
      }
    }
    ExpectShift(site.Align(), Source::kJobs, site.job_clock, site.period);
  }
}

TEST(Shift, IsFoundInALargeFleet) {
  Random random(6);
  Site site{.job_clock = {kHour}};
  while (site.loads.size() < 2048) site.AddWorkingHost(random);
  ASSERT_GT(site.records.jobs.jobs.size(), 50'000);
  ExpectShift(site.Align(), Source::kJobs, site.job_clock, site.period);
}

TEST(Unsettled, RegularLoadOrFewJobsCannotSayByHowMuch) {
  for (const TimeNs every_ns : {kHour, kNsPerDay}) {
    Site site{.job_clock = {330 * kMinute}, .period = {kMarch + 10 * kNsPerDay, kMarch + 20 * kNsPerDay}};
    const std::uint32_t host = site.AddHost();
    for (TimeNs time = site.period.from + 5 * kMinute; time < site.period.until; time += every_ns) {
      site.Job(host, {time, time + 20 * kMinute});
      site.Work(host, {time, time + 20 * kMinute});
    }
    ExpectUnsettled(site.Align(), Cause::kNoClearZone);
  }
  Random random(7);
  Site site{.job_clock = {-6 * kHour}};
  const std::uint32_t host = site.AddHost();
  std::vector<Interval> runs = site.RandomRuns(random);
  runs.resize(3);
  for (const Interval& run : runs) {
    site.Job(host, run);
    site.Work(host, run);
  }
  ExpectUnsettled(site.Align(), Cause::kNoClearZone);
}

TEST(Unsettled, HostsInDifferentZones) {
  Random random(8);
  Site site;
  for (int i = 0; i < 4; ++i) site.AddWorkingHost(random);
  site.telemetry_clock = {-7 * kHour};
  site.AddWorkingHost(random);
  ExpectUnsettled(site.Align(), Cause::kSomeHostsOnly);
  ExpectShift(site.Align(kAll, kNone, kSome), Source::kTelemetry, {-7 * kHour}, site.period);
}

TEST(Unsettled, AnHourLongHangNeedsTheTelemetryToTell) {
  Random random(9);
  Site site;
  PlantFailures(site, site.AddHost(), random, kHour);
  EXPECT_FALSE(site.Align().shift);
  EXPECT_THAT(site.Align(kAll, kNone, kNone).disagreements, testing::IsEmpty());
  site.loads.clear();
  ExpectUnsettled(site.Align(), Cause::kMayBeHangs);
}

TEST(Unsettled, JobsLessThanAnHourOff) {
  for (const int minutes : {-45, -30, -11, 12, 23, 30}) {
    Random random(static_cast<unsigned>(minutes));
    Site site{.job_clock = {minutes * kMinute}};
    site.AddWorkingHost(random);
    const Alignment alignment = site.Align();
    ExpectUnsettled(alignment, Cause::kNoClearZone);
    EXPECT_NEAR(60 * alignment.disagreements.at(0).second_ahead_h, -minutes, 2);
  }
}

TEST(Unsettled, JobsThatFailHalfAnHourBeforeTheirErrors) {
  Random random(10);
  Site site{.job_clock = {-30 * kMinute}};
  PlantFailures(site, site.AddHost(), random, 0);
  site.loads.clear();
  ExpectUnsettled(site.Align(), Cause::kNoClearZone);
}

TEST(Unsettled, FailingNodesShowThatTheJobsHung) {
  Random random(11);
  Site site{.job_clock = {9 * kHour}};
  for (int i = 0; i < 2; ++i) PlantFailures(site, site.AddHost(), random, 30 * kMinute);
  site.loads.clear();
  const Alignment unaided = site.Align();
  EXPECT_TRUE(unaided.shift && unaided.shift->may_include_hang);
  for (const TimeNs error : {kMarch + 31 * kHour, kMarch + 77 * kHour}) {
    const std::uint32_t host = site.AddHost();
    site.Job(host, {error - kHour, error + 5 * kMinute}, "NODE_FAIL");
    site.Error(host, error);
  }
  site.loads.clear();
  const Alignment alignment = site.Align();
  ExpectUnsettled(alignment, Cause::kNoClearZone);
  EXPECT_EQ(alignment.disagreements.at(0).second_ahead_h, 9);
}

TEST(LookAlike, OrdinaryJobs) {
  ExpectLeftAlone([](Site& site, std::uint32_t host, Random& random) { PlantFailures(site, host, random, 0); });
}

TEST(LookAlike, PeriodicLoad) {
  for (const TimeNs every_ns : {kHour, 2 * kHour, kNsPerDay}) {
    // Jobs that work throughout, and jobs that follow each other and pause in their middle.
    for (const bool pausing : {false, true}) {
      ExpectLeftAlone([&](Site& site, std::uint32_t host, Random& random) {
        for (TimeNs time = kMarch + FromSeconds(random.Uniform(0, 3600)); time < site.period.until; time += every_ns) {
          const Interval run{time, time + (pausing ? every_ns : every_ns / 3)};
          site.Job(host, run);
          site.Work(host, pausing ? Interval{time + every_ns / 2 + kMinute, time + 3 * every_ns / 2 - kMinute} : run);
        }
      });
    }
  }
}

TEST(LookAlike, HalfHourCollectiveTimeout) {
  for (const bool with_telemetry : {true, false}) {
    ExpectLeftAlone([&](Site& site, std::uint32_t host, Random& random) {
      PlantFailures(site, host, random, 30 * kMinute);
      if (!with_telemetry) site.loads[host].observed.clear();
    });
  }
}

TEST(LookAlike, JobsThatIdleAtFirst) {
  for (const int minutes : {15, 30, 60, 120}) {
    for (const double last_idle_s : {0, 1800}) {
      ExpectLeftAlone([&](Site& site, std::uint32_t host, Random& random) {
        for (const Interval& run : site.RandomRuns(random)) {
          site.Job(host, run);
          site.Work(host, {run.from + minutes * kMinute, run.until - FromSeconds(random.Uniform(0, last_idle_s))});
        }
      });
    }
  }
}

TEST(LookAlike, ANodeThatIsAlwaysBusy) {
  ExpectLeftAlone([](Site& site, std::uint32_t host, Random& random) {
    for (const Interval& run : site.RandomRuns(random)) site.Job(host, run);
    site.Work(host, site.period);
  });
}

TEST(LookAlike, IdleJobsBesideWorkThatIsNotRecorded) {
  for (const std::size_t most_jobs : {2, 3, 100}) {
    for (const TimeNs round_ns : {TimeNs{1}, kHour}) {
      ExpectLeftAlone([&](Site& site, std::uint32_t host, Random& random) {
        std::size_t jobs = 0;
        for (const Interval& exact : site.RandomRuns(random)) {
          const Interval run{exact.from / round_ns * round_ns, exact.until / round_ns * round_ns};
          if (run.Empty()) continue;
          random.Uniform() < 0.5 && jobs++ < most_jobs ? site.Job(host, run) : site.Work(host, run);
        }
      });
    }
  }
}

TEST(LookAlike, SomeIdleJobsInAQueueOfEqualOnes) {
  ExpectLeftAlone([](Site& site, std::uint32_t host, Random& random) {
    for (TimeNs time = kMarch + FromSeconds(random.Uniform(0, 3600)); time < site.period.until; time += 122 * kMinute) {
      site.Job(host, {time, time + 2 * kHour});
      if (random.Uniform() < 0.5) site.Work(host, {time, time + 2 * kHour});
    }
  });
}

}  // namespace
}  // namespace gputriage::clocks
