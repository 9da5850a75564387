// The authors' published results, their program's output on three synthetic traces, and an independent implementation.
#include <gmock/gmock.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "sources/operations/operation_files.h"
#include "stragglers/operations/analysis.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::stragglers {
namespace {

using Json = nlohmann::json;

void ExpectClose(std::optional<double> ours, const Json& theirs, const std::string& what) {
  const double expected = theirs.get<double>();
  EXPECT_NEAR(ours.value_or(NAN), expected, 1e-4 * std::abs(expected) + 1e-9) << what;
}

class OperationReference : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    REFERENCE_OR_SKIP(folder, GetParam().size() == 2 ? "stragglers/data/whatif" : "stragglers/data/whatif-synthetic");
    prefix = folder + "/";
    io::Input trace_file("trace", Path("trace", ".csv.gz"));
    io::Input description_file("meta", Path("meta", ".yaml"));
    trace = sources::ReadOperationTrace(trace_file);
    records = trace_file.Record().records;
    description = sources::ReadJobDescription(description_file);
    job = AnalyseOperations(trace, description, {});
  }

  std::string Path(const std::string& kind, const std::string& ending) const {
    return prefix + kind + "-" + GetParam() + ending;
  }
  Json Load(const std::string& kind) const { return Json::parse(test::ReadFile(Path(kind, ".json"))); }

  double FixedStepS(const FixRequest& fix) const {
    return AnalyseOperations(trace, description, {.fix = fix}).fix.value_or(FixResult()).step_s;
  }

  void ExpectParts(const std::vector<Part>& parts, const Json& result, const std::string& key) const {
    Json whole = result.at(key);
    if (whole.is_null()) {
      EXPECT_THAT(parts, testing::IsEmpty()) << key;
      return;
    }
    // With one stage the authors' program lists a type that has no operations.
    if (key == "blocking_decompose_by_optype") whole.erase("first-op");
    EXPECT_EQ(parts.size(), whole.size()) << key;
    for (const Part& part : parts) {
      SCOPED_TRACE(part.name);
      ExpectClose(part.slowdown, whole.at(part.name), key);
      for (std::size_t i = 0; i < job.steps.size(); ++i) {
        const Json& step = result.at(key + "_per_step").at(std::to_string(job.steps[i].number));
        ExpectClose(part.step_slowdowns.at(i), step.at(part.name), key);
      }
    }
  }

  // `chosen` tells the workers of the share's set.
  void ExpectShare(const Json& published, std::optional<double> share,
                   const std::function<bool(const Worker&)>& chosen) const {
    FixRequest inside, outside;
    for (const Worker& worker : job.workers) (chosen(worker) ? inside : outside).ranks.push_back(worker.rank);
    const double replayed_s = job.replayed_step_s.value_or(NAN);
    const double ideal_s = job.ideal_step_s.value_or(NAN);
    const double kept_s = outside.Empty() ? replayed_s : FixedStepS(outside);
    ExpectClose(replayed_s, published.at("tori"), "tori");
    ExpectClose(ideal_s, published.at("tideal"), "tideal");
    ExpectClose(FixedStepS(inside), published.at("trem"), "trem");
    ExpectClose(kept_s, published.at("tadd"), "tadd");
    const double added = published.at("add");
    EXPECT_NEAR((kept_s - ideal_s) / (replayed_s - ideal_s), added, 1e-3 * std::abs(added));
    if (outside.Empty()) {
      EXPECT_EQ(share, 0) << "the paper's value for one stage; its program gives 1";
    } else {
      ExpectClose(share, published.at("rem"), "rem");
    }
  }

  std::string prefix;
  OperationTrace trace;
  std::uint64_t records = 0;
  JobDescription description;
  JobAnalysis job;
};

TEST_P(OperationReference, MatchesEveryPublishedResult) {
  const Json result = Load("result");
  EXPECT_EQ(job.name, result.at("job_meta").at("trial_name"));
  EXPECT_THAT(job.warnings, testing::IsEmpty());
  ASSERT_EQ(job.steps.size(), result.at("step_t_base").size()) << job.why_inconclusive;
  ExpectClose(job.slowdown, result.at("blocking_slowdown"), "S");
  ExpectClose(job.actual_step_s.value_or(0) / job.replayed_step_s.value_or(0), result.at("launch_slowdown"), "gap");
  for (const Step& step : job.steps) {
    const std::string number = std::to_string(step.number);
    ExpectClose(step.actual_s, result.at("step_t_base").at(number), number);
    ExpectClose(step.replayed_s, result.at("step_t_nodelay").at(number), number);
    ExpectClose(step.ideal_s, result.at("step_t_noblk").at(number), number);
    ExpectClose(step.replayed_s / step.ideal_s, result.at("blocking_step_slowdown").at(number), number);
    ExpectClose(step.actual_s.value_or(0) / step.replayed_s, result.at("launch_step_slowdown").at(number), number);
  }
  ExpectParts(job.by_type, result, "blocking_decompose_by_optype");
  ExpectParts(job.by_dp_rank, result, "blocking_decompose_by_dp_rank");
  ExpectParts(job.by_stage, result, "blocking_decompose_by_stage");
  ExpectParts(job.launch_by_type, result, "launch_decompose_by_optype");
  ExpectParts(job.launch_by_dp_rank, result, "launch_decompose_by_dp_rank");
  ExpectParts(job.launch_by_stage, result, "launch_decompose_by_stage");
}

TEST_P(OperationReference, MatchesThePublishedShares) {
  const Json derived = Load("derived");
  const Json& worst = derived.at("W_dp_stage");
  const int last_stage = derived.at("P").get<int>() - 1;
  ExpectShare(Load("ms"), job.last_stage_share, [&](const Worker& worker) { return worker.stage == last_stage; });
  ExpectShare(Load("mw"), job.worker_share, [&](const Worker& worker) {
    const Json place = Json::array({worker.dp_rank.value_or(-1), worker.stage.value_or(-1)});
    return std::find(worst.begin(), worst.end(), place) != worst.end();
  });
}

TEST_P(OperationReference, MatchesTheDerivedValues) {
  const Json derived = Load("derived");
  EXPECT_EQ(records, derived.at("ops"));
  EXPECT_EQ(job.gpu_count, description.world_size);
  ExpectClose(job.actual_step_s, derived.at("T_actual"), "T_actual");
  ExpectClose(job.discrepancy, derived.at("discrepancy"), "discrepancy");
  ASSERT_EQ(job.ideal_cost_s.size(), derived.at("ideal_cost").size());
  for (const auto& [type, cost_s] : job.ideal_cost_s) ExpectClose(cost_s, derived.at("ideal_cost").at(type), type);
  ASSERT_EQ(job.correlation_by_stage.size(), derived.at("P"));
  for (std::size_t stage = 0; stage < job.correlation_by_stage.size(); ++stage) {
    ExpectClose(job.correlation_by_stage[stage], derived.at("fb_correlation_by_stage").at(stage), "r");
  }
  ASSERT_EQ(job.workers.size(), derived.at("D").get<int>() * derived.at("P").get<int>());
  for (const Worker& worker : job.workers) {
    const auto cell = [&](const char* key) {
      return derived.at(key).at(worker.stage.value_or(-1)).at(worker.dp_rank.value_or(-1));
    };
    ExpectClose(worker.slowdown, cell("S_w_exact_stage_by_dp"), "exact");
    ExpectClose(worker.approximate_slowdown, cell("S_w_approx_stage_by_dp"), "approximate");
  }
  const JobAnalysis undescribed = AnalyseOperations(trace, std::nullopt, {});
  ExpectClose(undescribed.slowdown, derived.at("S"), "S without the description");
}

INSTANTIATE_TEST_SUITE_P(Traces, OperationReference, testing::Values("ST", "SE", "AR", "VPP", "DPONLY", "PPONLY"),
                         [](const auto& trace) { return trace.param; });

using OperationKnownCause = OperationReference;

TEST_P(OperationKnownCause, ComesFirst) {
  const std::map<std::string, CauseKind> known{
      {"ST", CauseKind::kLastStage}, {"SE", CauseKind::kSequenceLength}, {"AR", CauseKind::kSlowWorker}};
  EXPECT_EQ(job.verdict, Verdict::kStraggling);
  ASSERT_FALSE(job.causes.empty());
  EXPECT_EQ(job.causes[0].kind, known.at(GetParam()));
  std::vector<int> blamed;
  for (const Cause& cause : job.causes) blamed.insert(blamed.end(), cause.ranks.begin(), cause.ranks.end());
  EXPECT_EQ(blamed, GetParam() == "AR" ? std::vector{0} : std::vector<int>());
}

INSTANTIATE_TEST_SUITE_P(Traces, OperationKnownCause, testing::Values("ST", "SE", "AR"),
                         [](const auto& trace) { return trace.param; });

}  // namespace
}  // namespace gputriage::stragglers
