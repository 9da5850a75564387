#include "support/program.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>
#include <nlohmann/json.hpp>

#include "clocks/site.h"
#include "support/scratch_dir.h"

namespace gputriage::clocks {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

// Three synthetic days around Chicago's change of the clocks. An error kills one job.
class SiteFiles : public testing::Test {
 protected:
  // Without a clock, the file is in UTC and says so.
  using FileClock = std::optional<WallClock>;

  static std::string Stamp(TimeNs time, const FileClock& clock) {
    return clock ? FormatIsoTime(clock->Shows(time)).substr(0, 19) : FormatIsoTime(time).substr(0, 19) + "Z";
  }

  std::string Write(const FileClock& jobs, const FileClock& logs, const FileClock& telemetry) {
    const Site site{.period = {kMarch + 6 * kNsPerDay, kMarch + 9 * kNsPerDay}};
    Random random(1);
    const std::vector<Interval> runs = site.RandomRuns(random);
    const Interval& killed = runs.at(9);
    std::string sacct = "JobID|State|Start|End|NodeList|AllocTRES\n";
    for (const Interval& run : runs) {
      sacct += fmt::format("{}|{}|{}|{}|gpu01|gres/gpu=1\n", &run - runs.data() + 1,
                           run == killed ? "FAILED" : "COMPLETED", Stamp(run.from, jobs), Stamp(run.until, jobs));
    }
    std::string csv = "timestamp, index, temperature.gpu, power.draw [W], utilization.gpu [%]\n";
    for (TimeNs time = site.period.from; time < site.period.until; time += 2 * kMinute) {
      const bool busy = std::ranges::any_of(runs, [&](const Interval& run) { return run.Contains(time); });
      csv += Stamp(time, telemetry) + (busy ? ", 0, 60, 600 W, 99 %\n" : ", 0, 30, 70 W, 0 %\n");
    }
    dir_.Write("logs/sacct.txt", sacct);
    dir_.Write("logs/gpu01.csv", csv);
    dir_.Write("logs/syslog", Stamp(killed.until - 5 * kNsPerSecond, logs) +
                                  " gpu01 kernel: NVRM: Xid (PCI:0000:18:00): 48, pid=1, name=x, fault\n");
    return dir_.Path("logs");
  }

  static json Figures(const json& result) { return {result.at("jobs"), result.at("findings")}; }
  std::string Path(const std::string& name) const { return dir_.Path(name); }

 private:
  test::ScratchDir dir_;
};

TEST_F(SiteFiles, GiveWhatTheSameFilesGiveInUtc) {
  for (const std::vector<std::string>& flags :
       {std::vector<std::string>{}, {"--since", "2026-03-08T20:00Z", "--until", "2026-03-09T02:00Z"}}) {
    const auto diagnose = [&](const std::string& path) {
      std::vector<std::string> arguments{"diagnose", path};
      arguments.insert(arguments.end(), flags.begin(), flags.end());
      return test::RunJson(arguments);
    };
    const json truth = diagnose(Write({}, {}, {}));
    ASSERT_FALSE(truth.at("jobs").empty());
    // The log's one error is too little for a fit of its own, and enough to show whether it shares the jobs' zone.
    for (const auto& [jobs, logs, telemetry] : std::vector<std::array<FileClock, 3>>{
             {kChicago, {}, {}}, {kChicago, kChicago, {}}, {kChicago, WallClock(), {}}, {WallClock(), {}, kChicago}}) {
      const json result = diagnose(Write(jobs, logs, telemetry));
      EXPECT_EQ(Figures(result), Figures(truth));
      EXPECT_THAT(result["assumptions"].dump(), HasSubstr("America/Chicago and shifted 6 h later or 5 h later"));
      EXPECT_THAT(result["warnings"].dump(), Not(HasSubstr("disagree")));
    }
  }
}

// Jobs follow each other without a pause, and sacct's clock is five hours ahead.
json DiagnoseBusyNode(const std::function<std::string(std::size_t job)>& power_and_memory) {
  const test::ScratchDir dir;
  Random random(1);
  std::string sacct = "JobID|State|Start|End|NodeList|AllocTRES\n";
  std::string csv = "timestamp, index, utilization.gpu [%], power.draw [W], memory.used [MiB]\n";
  const auto local = [](TimeNs time) { return FormatIsoTime(time + 5 * kHour).substr(0, 19); };
  TimeNs time = kMarch;
  for (std::size_t job = 1; job <= 20; ++job) {
    const TimeNs end = time + static_cast<TimeNs>(random.Uniform(30, 150)) * 2 * kMinute;
    sacct += fmt::format("{}|COMPLETED|{}|{}|gpu01|gres/gpu=1\n", job, local(time), local(end));
    for (; time < end; time += 2 * kMinute) csv += FormatIsoTime(time) + ", 0, 99, " + power_and_memory(job) + "\n";
  }
  dir.Write("sacct.txt", sacct);
  dir.Write("gpu01.csv", csv);
  return test::RunJson({"diagnose", dir.Path()});
}

TEST(BusyNode, ShowsItsJobsInItsPowerOrMemory) {
  for (const json& result :
       {DiagnoseBusyNode([](std::size_t job) { return fmt::format("{}, 9000", 400 + job % 3 * 90); }),
        DiagnoseBusyNode([](std::size_t job) { return fmt::format("600, {}", 9000 << job % 3); })})
    EXPECT_THAT(result["assumptions"].dump(), HasSubstr("shifted 5 h earlier"));
}

TEST(BusyNode, ThatShowsNothingGetsAWarning) {
  EXPECT_THAT(DiagnoseBusyNode([](std::size_t) { return "600, 9000"; })["warnings"].dump(),
              HasSubstr("could not be compared"));
}

TEST_F(SiteFiles, AGivenZoneIsNeverOverruled) {
  const json result = test::RunJson({"diagnose", Write(WallClock{-6 * kHour}, {}, {}), "--timezone", "UTC"});
  EXPECT_THAT(result["assumptions"].dump(), Not(HasSubstr("shifted")));
  EXPECT_THAT(result["warnings"].dump(), HasSubstr("the telemetry 6 h ahead of the job records"));
}

TEST_F(SiteFiles, ShardsStayAndTheJobsMoveIfTheyMay) {
  Write(WallClock(), {}, WallClock{2 * kHour});
  ASSERT_EQ(test::RunProgram({"summary", Path("logs/gpu01.csv"), "--shard", "1/1", "--out", Path("a.shard")}).status,
            0);
  std::vector<std::string> arguments{"diagnose", Path("a.shard"), Path("logs/sacct.txt")};
  EXPECT_THAT(test::RunJson(arguments)["assumptions"].dump(), HasSubstr("shifted 2 h later"));
  Write({}, {}, {});
  EXPECT_THAT(test::RunJson(arguments)["warnings"].dump(), HasSubstr("disagree"));
}

}  // namespace
}  // namespace gputriage::clocks
