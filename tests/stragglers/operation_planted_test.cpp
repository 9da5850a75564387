// Jobs with planted faults. The true cost of a fault is known from generating the job without it.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "base/error.h"
#include "base/random.h"
#include "sources/operations/operation_files.h"
#include "stragglers/operations/analysis.h"
#include "support/property.h"
#include "support/scratch_dir.h"

namespace gputriage::stragglers {
namespace {

using enum OperationType;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;
using testing::UnorderedElementsAre;

// Changes an operation's cost; the row has all but its times.
using Fault = std::function<double(const Operation&, double cost_s)>;

// All forward passes and then all backward passes, with a clock for each worker and no dependency graph.
struct Plan {
  int dp_ranks = 4;
  int stages = 3;
  int microbatches = 6;
  int steps = 12;
  std::vector<Fault> faults;
  std::function<int(int dp_rank)> fewer_microbatches = [](int) { return 0; };
};

class Generator {
 public:
  explicit Generator(Plan plan) : plan_(std::move(plan)) {}

  OperationTrace Run() {
    for (step_ = 0; step_ < plan_.steps; ++step_) {
      clocks_s_.assign(plan_.dp_ranks * plan_.stages, 0);
      last_forward_s_.clear();
      for (int dp_rank = 0; dp_rank < plan_.dp_ranks; ++dp_rank) {
        Sweep(dp_rank, true);
        Sweep(dp_rank, false);
      }
      FinishStep();
    }
    return {"planted", {rows_}};
  }

 private:
  // Starts at `start_s` and works from `ready_s`. Returns the end.
  double Add(int worker, OperationType type, int seq_id, double start_s, double ready_s, double cost_s) {
    Operation row{.step = step_,
                  .start_s = start_s,
                  .dp_rank = worker / plan_.stages,
                  .rank = 2 * worker,
                  .seq_id = seq_id,
                  .stage = static_cast<std::int16_t>(worker % plan_.stages),
                  .type = type};
    cost_s *= random_.Uniform(0.99, 1.01);
    for (const Fault& fault : plan_.faults) cost_s = fault(row, cost_s);
    row.duration_s = ready_s + cost_s - start_s;
    rows_.push_back(row);
    return ready_s + cost_s;
  }

  void Sweep(int dp_rank, bool forward) {
    std::vector<double> sent_s(plan_.stages);
    for (int batch = 0; batch < plan_.microbatches - plan_.fewer_microbatches(dp_rank); ++batch) {
      for (int hop = 0, sender = 0; hop < plan_.stages; ++hop) {
        const int worker = dp_rank * plan_.stages + (forward ? hop : plan_.stages - 1 - hop);
        double& clock_s = clocks_s_[worker];
        if (hop > 0) {
          const double send_s = std::max(clocks_s_[sender], sent_s[hop]);
          const double receive_s = forward || batch > 0 ? clock_s : before_last_forward_s_[worker];
          const double both_s = std::max(send_s, receive_s);
          sent_s[hop] = Add(sender, forward ? kForwardSend : kBackwardSend, batch, send_s, both_s, 0.002);
          clock_s = Add(worker, forward ? kForwardReceive : kBackwardReceive, batch, receive_s, both_s, 0.002);
        }
        before_last_forward_s_[worker] = forward ? last_forward_s_[worker] : 0;
        clock_s = Add(worker, forward ? kForward : kBackward, batch, clock_s, clock_s, forward ? 0.1 : 0.2);
        last_forward_s_[worker] = clock_s;
        sender = worker;
      }
    }
  }

  void FinishStep() {
    const int workers = plan_.dp_ranks * plan_.stages;
    std::vector<double> ready_s(plan_.stages);
    for (int i = 0; i < workers; ++i) {
      clocks_s_[i] = Add(i, kGc, 0, clocks_s_[i], clocks_s_[i], 0);
      ready_s[i % plan_.stages] = std::max(ready_s[i % plan_.stages], clocks_s_[i]);
    }
    for (int i = 0; i < workers; ++i) {
      clocks_s_[i] = Add(i, kReduceScatter, 0, clocks_s_[i], ready_s[i % plan_.stages], 0.03);
    }
    const double all_s = std::ranges::max(clocks_s_);
    for (int i = 0; i < workers; ++i) {
      const double clipped_s = Add(i, kClip, 0, clocks_s_[i], all_s, 0.003);
      Add(i, kOptimizer, 0, clipped_s, clipped_s, 0.02);
    }
  }

  Plan plan_;
  Random random_{1};
  int step_ = 0;
  std::vector<double> clocks_s_;
  std::map<int, double> last_forward_s_, before_last_forward_s_;
  std::vector<Operation> rows_;
};

OperationTrace Generate(const Plan& plan) { return Generator(plan).Run(); }
JobAnalysis Analyse(const OperationTrace& trace) { return AnalyseOperations(trace, std::nullopt, {}); }

double RecordedStepS(const Plan& plan) {
  const OperationTrace trace = Generate(plan);
  std::vector<double> ends_s(plan.steps);
  for (const Operation& row : trace.blocks[0])
    ends_s[row.step] = std::max(ends_s[row.step], row.start_s + row.duration_s);
  double sum_s = 0;
  for (const double end_s : ends_s) sum_s += end_s;
  return sum_s / plan.steps;
}

double TrueSpeedup(const Plan& plan, std::vector<Fault> remaining = {}) {
  Plan cured = plan;
  cured.faults = std::move(remaining);
  return RecordedStepS(plan) / RecordedStepS(cured);
}

Fault Scale(TypeSet types, double factor, const std::function<bool(const Operation&)>& where) {
  return [=](const Operation& row, double cost_s) {
    return Has(types, row.type) && where(row) ? factor * cost_s : cost_s;
  };
}
Fault SlowRank(int rank, double factor) {
  return Scale(kPasses, factor, [=](const Operation& row) { return row.rank == rank; });
}
Fault HeavyStage(int stage, double factor) {
  return Scale(kPasses, factor, [=](const Operation& row) { return row.stage == stage; });
}
double Luck(const Operation& row, int salt) {
  return Random(((row.step * 100 + row.dp_rank) * 100 + row.seq_id) * 100 + salt).Uniform();
}

TEST(OperationReplay, WithRecordedCostsIsExactForAnyJob) {
  test::CheckProperty(
      [] {
        const auto up_to = [](int most) { return *rc::gen::resize(100, rc::gen::inRange(1, most + 1)); };
        Plan plan{.dp_ranks = 1 + up_to(3), .stages = up_to(4), .microbatches = up_to(5), .steps = up_to(4)};
        plan.faults = {[random = Random(up_to(1000))](const Operation& row, double cost_s) mutable {
          return Has(kComputation, row.type) ? cost_s * random.Uniform(0.2, 5) : cost_s;
        }};
        const double replayed_s = Analyse(Generate(plan)).replayed_step_s.value_or(0);
        RC_ASSERT(std::abs(replayed_s / RecordedStepS(plan) - 1) < 1e-9);
      },
      60);
}

void ExpectOnlyCause(const Plan& plan, CauseKind kind, const std::vector<int>& ranks, double speedup) {
  const JobAnalysis job = Analyse(Generate(plan));
  EXPECT_LT(job.discrepancy.value_or(1), 1e-9);
  ASSERT_EQ(job.verdict, Verdict::kStraggling) << job.why_inconclusive;
  ASSERT_EQ(job.causes.size(), 1);
  EXPECT_EQ(job.causes[0].kind, kind) << job.causes[0].message;
  EXPECT_THAT(job.causes[0].ranks, testing::UnorderedElementsAreArray(ranks));
  EXPECT_NEAR(job.causes[0].speedup.value_or(0), speedup, 0.02 * speedup);
}

TEST(OperationCauses, AnEvenJobIsHealthy) {
  const JobAnalysis job = Analyse(Generate({}));
  EXPECT_EQ(job.verdict, Verdict::kHealthy);
  EXPECT_NEAR(job.slowdown.value_or(0), 1, 0.01);
  EXPECT_THAT(job.causes, IsEmpty());
  EXPECT_EQ(job.gpu_count, 24);
  EXPECT_THAT(job.assumptions, Contains(HasSubstr("2 GPUs")));
  for (const Step& step : job.steps) EXPECT_FALSE(step.slowest_rank);
}

TEST(OperationCauses, SlowWorkerOnAnyStage) {
  for (const int rank : {6, 8, 10}) {
    const Plan plan{.faults = {SlowRank(rank, 1.6)}};
    const double truth = TrueSpeedup(plan);
    ExpectOnlyCause(plan, CauseKind::kSlowWorker, {rank}, truth);
    const JobAnalysis job = Analyse(Generate(plan));
    EXPECT_NEAR(job.slowdown_median_ideal.value_or(0), truth, 0.01 * truth);
    EXPECT_NEAR(job.workers[rank / 2].speedup_if_replaced.value_or(0), truth, 0.01 * truth);
    EXPECT_THAT(job.causes.at(0).evidence, Contains(HasSubstr("every step")));
    for (const Step& step : job.steps) EXPECT_EQ(step.slowest_rank, rank);
  }
}

TEST(OperationCauses, TwoSlowWorkersHideEachOtherFromThePapersShare) {
  const Plan plan{.faults = {SlowRank(0, 1.6), SlowRank(14, 1.6)}};
  EXPECT_LT(Analyse(Generate(plan)).worker_share, 0.5);
  ExpectOnlyCause(plan, CauseKind::kSlowWorker, {0, 14}, TrueSpeedup(plan));
}

TEST(OperationCauses, OneOfTwoWorkersIsNotItsOwnStandard) {
  const Plan plan{.dp_ranks = 2, .stages = 1, .faults = {SlowRank(2, 1.18)}};
  ExpectOnlyCause(plan, CauseKind::kSlowWorker, {2}, TrueSpeedup(plan));
}

TEST(OperationCauses, HeavyLastStageGainsWhatMovingItsLayersWould) {
  for (const int dp_ranks : {1, 4}) {
    const Plan plan{.dp_ranks = dp_ranks, .faults = {HeavyStage(2, 1.6)}};
    const double truth = TrueSpeedup(plan, {HeavyStage(0, 1.2), HeavyStage(1, 1.2), HeavyStage(2, 1.2)});
    ExpectOnlyCause(plan, CauseKind::kLastStage, {}, truth);
  }
}

TEST(OperationCauses, HeavyMiddleStageBlamesNobody) {
  const JobAnalysis job = Analyse(Generate({.faults = {HeavyStage(1, 1.6)}}));
  EXPECT_EQ(job.verdict, Verdict::kStraggling);
  EXPECT_THAT(job.causes, IsEmpty());
  EXPECT_THAT(job.warnings, Contains(HasSubstr("on stage 1")));
}

TEST(OperationCauses, SequenceLengths) {
  const Plan plan{.steps = 60, .faults = {[](const Operation& row, double cost_s) {
                                 return Has(kPasses, row.type) ? cost_s * (0.2 + 1.6 * Luck(row, 0)) : cost_s;
                               }}};
  ExpectOnlyCause(plan, CauseKind::kSequenceLength, {}, TrueSpeedup(plan));
}

TEST(OperationCauses, GarbageCollection) {
  for (const OperationType paused : {kForward, kGc}) {
    const Plan plan{.faults = {[=](const Operation& row, double cost_s) {
                      return row.type == paused && Luck(row, row.stage) < (paused == kGc ? 0.2 : 0.03) ? cost_s + 0.6
                                                                                                       : cost_s;
                    }}};
    ExpectOnlyCause(plan, CauseKind::kGc, {}, TrueSpeedup(plan));
  }
}

TEST(OperationCauses, SlowLinkNamesBothEnds) {
  const Plan plan{.faults = {Scale(kForwardTransfers, 60, [](const Operation& row) {
                    return row.rank == (row.type == kForwardSend ? 6 : 8);
                  })}};
  ExpectOnlyCause(plan, CauseKind::kSlowLink, {6, 8}, TrueSpeedup(plan));
}

TEST(OperationCauses, SlowCollectiveNamesNoRank) {
  const Plan plan{.faults = {Scale(SetOf(kReduceScatter), 30, [](const Operation& row) { return row.stage == 0; })}};
  ExpectOnlyCause(plan, CauseKind::kSlowLink, {}, TrueSpeedup(plan));
}

// One replay stands in for all ideal DP ranks of a schedule; --fix replays them all.
TEST(OperationReplay, DpRanksMayHaveSchedulesOfTheirOwn) {
  const OperationTrace trace =
      Generate({.faults = {SlowRank(8, 1.5)}, .fewer_microbatches = [](int dp_rank) { return std::min(dp_rank, 2); }});
  const JobAnalysis job = Analyse(trace);
  EXPECT_LT(job.discrepancy.value_or(1), 1e-9);
  ASSERT_EQ(job.workers.size(), 12);
  for (const Worker& kept : job.workers) {
    AnalysisOptions options;
    for (const Worker& other : job.workers) {
      if (&other != &kept) options.fix.ranks.push_back(other.rank);
    }
    const double step_s = AnalyseOperations(trace, std::nullopt, options).fix.value_or(FixResult()).step_s;
    EXPECT_NEAR(kept.slowdown.value_or(0), step_s / job.ideal_step_s.value_or(0), 1e-12);
  }
}

TEST(OperationReplay, FixesWhatTheUserChooses) {
  const Plan plan{.faults = {SlowRank(8, 1.6)}};
  const auto speedup = [trace = Generate(plan)](const FixRequest& fix) {
    return AnalyseOperations(trace, std::nullopt, {.fix = fix}).fix.value_or(FixResult{0, 0, 0}).speedup_median_ideal;
  };
  const double truth = TrueSpeedup(plan);
  EXPECT_NEAR(speedup({.ranks = {8}}), truth, 0.02);
  EXPECT_NEAR(speedup({.dp_ranks = {1}}), truth, 0.02);
  EXPECT_NEAR(speedup({.stages = {1}}), truth, 0.02);
  EXPECT_NEAR(speedup({.types = {"forward-compute", "backward-compute"}}), truth, 0.02);
  EXPECT_NEAR(speedup({.stages = {0}, .types = {"forward-pp-comm"}}), 1, 0.02);
  EXPECT_THAT([&] { speedup({.ranks = {99}}); }, ThrowsMessage<UsageError>(HasSubstr("nearest is rank 22")));
  EXPECT_THAT([&] { speedup({.stages = {3}}); }, ThrowsMessage<UsageError>(HasSubstr("0 to 2")));
  EXPECT_THAT([&] { speedup({.types = {"gpu"}}); }, ThrowsMessage<UsageError>(HasSubstr("forward-compute")));
}

TEST(OperationReplay, TimelinesLayStepsEndToEnd) {
  const Plan plan{.faults = {SlowRank(8, 1.6)}};
  const OperationTrace trace = Generate(plan);
  std::array<double, 2> ends_s{};
  std::size_t events = 0;
  const auto draw = [&](const TimelineEvent& event) {
    ++events;
    ends_s[event.ideal] = std::max(ends_s[event.ideal], event.start_s + event.duration_s);
    if (event.name == "forward-recv") {
      EXPECT_NEAR(event.duration_s, 0.002, 1e-4);
    }
  };
  const JobAnalysis job = AnalyseOperations(trace, std::nullopt, {.timeline = draw});
  EXPECT_EQ(events, 2 * trace.blocks[0].size());
  EXPECT_NEAR(ends_s[0], plan.steps * RecordedStepS(plan), 1e-6);
  EXPECT_NEAR(ends_s[1], plan.steps * job.ideal_step_s.value_or(0), 1e-6);
}

TEST(OperationReplay, AnyMissingOrRepeatedRowDropsItsStep) {
  const OperationTrace whole = Generate({.dp_ranks = 2, .microbatches = 2, .steps = 3});
  for (std::size_t i = 0; whole.blocks[0][i].step == 0; ++i) {
    OperationTrace less = whole, more = whole;
    less.blocks[0].erase(less.blocks[0].begin() + i);
    more.blocks[0].push_back(whole.blocks[0][i]);
    for (const JobAnalysis& job : {Analyse(less), Analyse(more)}) {
      EXPECT_EQ(job.steps.size(), 2) << i;
      EXPECT_THAT(job.warnings, ElementsAre(HasSubstr("Dropped 1 of 3 steps")));
    }
  }
}

TEST(OperationReplay, AStrayTransferDelaysNothing) {
  const Plan plan{.steps = 1};
  OperationTrace trace = Generate(plan);
  trace.blocks[0].push_back(
      {.start_s = 2, .duration_s = 0.1, .rank = 2, .seq_id = 6, .stage = 1, .type = kForwardReceive});
  EXPECT_NEAR(Analyse(trace).replayed_step_s.value_or(0), RecordedStepS(plan), 1e-9);
}

TEST(OperationReplay, WhatCannotBeReplayedIsInconclusive) {
  const auto why = [](const std::function<void(Operation&)>& damage) {
    OperationTrace trace = Generate({.faults = {SlowRank(8, 1.6)}});
    std::ranges::for_each(trace.blocks[0], damage);
    const JobAnalysis job = Analyse(trace);
    EXPECT_EQ(job.verdict, Verdict::kInconclusive);
    EXPECT_THAT(job.causes, IsEmpty());
    return job.why_inconclusive;
  };
  EXPECT_THAT(why([](Operation& row) { row.start_s += row.type == kOptimizer ? 1 : 0; }),
              HasSubstr("before optimizer"));
  EXPECT_THAT(why([](Operation& row) { row.start_s -= row.type == kBackward && row.seq_id == 5 ? 9 : 0; }),
              HasSubstr("No step can be replayed"));
  EXPECT_THAT(
      why([](Operation& row) { row.start_s += row.stage == 2 && row.type == kForward && row.seq_id == 0 ? 0.25 : 0; }),
      HasSubstr("cycle"));
  EXPECT_THAT(why([](Operation& row) { row.start_s = row.duration_s = 0; }), testing::Not(IsEmpty()));
  EXPECT_THAT(Analyse({}).why_inconclusive, HasSubstr("no operations"));
  EXPECT_THAT(Analyse(Generate({.dp_ranks = 1, .stages = 1})).why_inconclusive, HasSubstr("one worker"));
}

TEST(OperationReplay, ChecksTheDescriptionAgainstTheTrace) {
  const OperationTrace trace = Generate({});
  EXPECT_THROW(AnalyseOperations(trace, JobDescription{.dp_size = 2}, {}), InputError);
  EXPECT_THAT(AnalyseOperations(trace, JobDescription{.pp_size = 4}, {}).why_inconclusive,
              HasSubstr("3 of the job's 4"));
  const JobAnalysis job = AnalyseOperations(trace, JobDescription{.dp_size = 8, .tp_size = 4}, {});
  EXPECT_EQ(job.gpu_count, 96);
  EXPECT_THAT(job.warnings, Contains(HasSubstr("4 of the job's 8")));
}

class OperationFiles : public testing::Test {
 protected:
  io::Input File(std::string_view text, io::ReadOptions options = {}) const {
    return {"t.csv", scratch.Write("t.csv", text), std::move(options)};
  }

  test::ScratchDir scratch;
  const std::string header = "dp_rank,stage,step,optype,start_ts,duration,seq_id\n";
};

TEST_F(OperationFiles, ReadsManyBlocksInAnyOrderAndCountsDamage) {
  const Plan plan{.steps = 60, .faults = {SlowRank(8, 1.6)}};
  std::vector<Operation> rows = Generate(plan).blocks[0];
  std::ranges::reverse(rows);
  std::string text = "A title\n" + header;
  for (const Operation& row : rows) {
    text += fmt::format("{},{},{},{},{},{},{}\r\n", row.dp_rank, row.stage, row.step, Name(row.type),
                        1.7e9 + 10 * row.step + row.start_s, row.duration_s, row.seq_id);
  }
  text += header + "0,0,0,gc,0,-1,0\n0,0\n-1,0,0,gc,0,0,0\n";
  ASSERT_TRUE(sources::IsOperationTrace(text.substr(0, io::kProbeBytes), {}));
  io::Input input = File(text);
  const JobAnalysis job = Analyse(sources::ReadOperationTrace(input));
  EXPECT_EQ(input.Record().records, rows.size());
  EXPECT_THAT(input.FirstSkipped(), HasSubstr(fmt::format("line {}:", rows.size() + 4)));
  EXPECT_NEAR(job.replayed_step_s.value_or(0), RecordedStepS(plan), 1e-4);
  EXPECT_THAT(job.causes.at(0).ranks, UnorderedElementsAre(5)) << "stage 1 x 4 DP ranks + DP rank 1";
  EXPECT_EQ(job.start, 1'700'000'000'000'000'000);
  io::Input strict = File(text, {.strict = true});
  EXPECT_THROW(sources::ReadOperationTrace(strict), InputError);
}

TEST_F(OperationFiles, NamesWhatIsWrong) {
  const auto read = [&](const std::string& text) {
    return [this, text] {
      io::Input input = File(text);
      sources::ReadOperationTrace(input);
    };
  };
  EXPECT_THAT(read(header + "0,0,0,forward-compte,0,1,0\n"),
              ThrowsMessage<InputError>(testing::AllOf(HasSubstr("t.csv:2"), HasSubstr("mean forward-compute"))));
  EXPECT_THAT(read("dp_rank,optype\n0,gc\n"), ThrowsMessage<InputError>(HasSubstr("no column stage")));
  EXPECT_THAT(read(header), ThrowsMessage<InputError>(HasSubstr("no usable row")));
  EXPECT_FALSE(sources::IsOperationTrace("timestamp,index,temperature.gpu\n", {}));
}

TEST_F(OperationFiles, ReadsADescription) {
  const std::string text = "---\n# a job\ntrial_name: \"a #1\"\r\ndp_size: 4  # ranks\npp_size: '2'\ntp_size: null\n";
  ASSERT_TRUE(sources::IsJobDescription(text, {}));
  io::Input input = File(text);
  const JobDescription description = sources::ReadJobDescription(input);
  EXPECT_EQ(description.name, "a #1");
  EXPECT_EQ(description.dp_size, 4);
  EXPECT_EQ(description.pp_size, 2);
  EXPECT_FALSE(description.tp_size);
  io::Input bad = File("dp_size: 0\npp_size: 1\n");
  EXPECT_THAT([&] { sources::ReadJobDescription(bad); }, ThrowsMessage<InputError>(HasSubstr("t.csv:1: dp_size")));
  EXPECT_FALSE(sources::IsJobDescription("name: a\n", {}));
}

}  // namespace
}  // namespace gputriage::stragglers
