#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "ingest/workload_loader.h"
#include "support/locations.h"
#include "support/scratch_dir.h"

namespace gputriage::serving {
namespace {

using ::testing::Contains;
using ::testing::DoubleNear;
using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class TraceFiles : public ::testing::Test {
 protected:
  Workload Load(const std::vector<std::string>& paths) {
    provenance = {};
    return ingest::LoadWorkload(ingest::FindInputs(paths, {ingest::InputKind::kRequests}, options, provenance),
                                provenance);
  }
  Workload Read(std::string_view text) { return Load({dir.Write("trace", text)}); }

  test::ScratchDir dir;
  ingest::IngestOptions options;
  Provenance provenance;
};

TEST_F(TraceFiles, EveryFormatGivesTheSameRequests) {
  for (const char* text : {
           "TIMESTAMP,ContextTokens,GeneratedTokens\r\n2026-03-01 10:00:00.2500000,70,9\r\n2026-03-01 "
           "10:00:01.7500000,800,30\r\n",
           "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n5,A,70,9,79,API "
           "log\n6.5,A,800,30,830,API log\n",
           "output_tokens;prompt_tokens;Arrival (ms)\n30;800;1500,5\n9;70;0,5\n",
           "time,input_tokens,completion_tokens,temperature\n1772359200000,70,9,0.7\n1772359201500,800,30,1\n",
           R"({"timestamp": 100, "input_length": 70, "output_length": 9, "hash_ids": [0]})"
           "\n"
           R"({"timestamp": 1600, "input_length": 800, "output_length": 30, "hash_ids": [0, 1]})",
           R"({"ts": 1772359200.25, "prompt_tokens": 70, "output_tokens": 9})"
           "\n"
           R"({"ts": 1772359201.75, "prompt_tokens": 800, "output_tokens": 30})",
       }) {
    EXPECT_THAT(Read(text).requests, ElementsAre(FieldsAre(0, 70, 9), FieldsAre(DoubleNear(1.5, 1e-6), 800, 30)))
        << text;
  }
}

TEST_F(TraceFiles, ReadsThousandsPointsAndQuotedNumbers) {
  for (const char* text : {"time_s;isl;osl\n0,5;1.200;9\n", R"({"time_s": "0.5", "isl": "1200", "osl": "9"})"})
    EXPECT_THAT(Read(text).requests, ElementsAre(FieldsAre(0, 1200, 9))) << text;
}

TEST_F(TraceFiles, CountsDamageApartFromFailedRequests) {
  EXPECT_EQ(
      Read("arrival_s,prompt_tokens,output_tokens\n0,5,5\n1,5,0\n2,-5,5\nsoon,5,5\n3,5,\n4,5,5\n").requests.size(), 2U);
  EXPECT_EQ(provenance.inputs[0].skipped, 3U);
  EXPECT_THAT(provenance.warnings, Contains(HasSubstr("Left out 1 request with")));
}

TEST_F(TraceFiles, OverlaysByDateWithinTheWindow) {
  options.read.window.since = 1772359201 * kNsPerSecond;
  const Workload workload = Load({dir.Write("a", "time,isl,osl\n1772359200,1,1\n1772359203,2,2\n1772359209,4,4\n"),
                                  dir.Write("b", "time,isl,osl\n1772359205,3,3\n")});
  EXPECT_EQ(workload.start, 1772359203 * kNsPerSecond);
  EXPECT_THAT(workload.requests, ElementsAre(FieldsAre(0, 2, 2), FieldsAre(2, 3, 3), FieldsAre(6, 4, 4)));
}

TEST_F(TraceFiles, AStrayTimeIsNotSimulatedInSilence) {
  EXPECT_THAT([&] { Read("time,isl,osl\n1970-01-01 00:00:00,1,1\n2026-03-01 10:00:00,1,1\n"); },
              ThrowsMessage<InputError>(HasSubstr("stray time")));
  Read("time_s,isl,osl\n0,1,1\n1,1,1\n90000,1,1\n");
  EXPECT_THAT(provenance.warnings, Contains(HasSubstr("No request arrives")));
}

TEST_F(TraceFiles, BridgesZerosOnlyInABusySeries) {
  const Workload busy = Read("t_s,rps\n0,5\n60,6\n120,0\n180,8\n240,7\n");
  EXPECT_THAT(busy.rates,
              ElementsAre(FieldsAre(0, 5), FieldsAre(60, 6), FieldsAre(180, 8), FieldsAre(240, 7), FieldsAre(300, 7)));
  EXPECT_THAT(provenance.warnings, Contains(HasSubstr("Bridged 1 row ")));
  EXPECT_THAT(provenance.assumptions, Contains(HasSubstr("synthetic")));
  EXPECT_EQ(Read("t_s,requests_per_min\n0,5\n60,6\n120,0\n180,3\n240,7\n").rates.at(2).requests_per_s, 0);
}

TEST_F(TraceFiles, ATraceBesideASeriesSuppliesLengths) {
  const Workload workload = Load({dir.Write("a", "t_s,rps\n0,5\n60,6\n"), dir.Write("b", "t_s,isl,osl\n0,33,44\n")});
  EXPECT_THAT(workload.requests, ElementsAre(FieldsAre(0, 33, 44)));
  EXPECT_EQ(workload.rates.size(), 3U);
}

TEST_F(TraceFiles, MatchesThePublishedTraces) {
  REFERENCE_OR_SKIP(folder, "control/data/traces/");
  const auto all = nlohmann::json::parse(test::ReadFile(folder + "expected.json"));
  for (const auto& [name, expected] : all.items()) {
    const Workload workload = Load({folder + name});
    std::uint64_t prompt_tokens = 0;
    std::uint64_t output_tokens = 0;
    for (const Request& request : workload.requests) {
      prompt_tokens += request.prompt_tokens;
      output_tokens += request.output_tokens;
    }
    EXPECT_EQ(workload.requests.size(), expected["requests"]) << name;
    EXPECT_EQ(prompt_tokens, expected["prompt_tokens"]) << name;
    EXPECT_EQ(output_tokens, expected["output_tokens"]) << name;
    EXPECT_NEAR(workload.requests.back().arrival_s, expected["duration_s"], 1e-4) << name;
  }
}

TEST_F(TraceFiles, MatchesThePublishedSeries) {
  REFERENCE_OR_SKIP(folder, "control/data/demand/");
  const auto all = nlohmann::json::parse(test::ReadFile(folder + "expected.json"));
  for (const auto& [name, expected] : all.items()) {
    std::vector<RatePoint> rates = Load({folder + name}).rates;
    const int rows = expected["rows"];
    EXPECT_EQ(rates.back().time_s, rows * expected["step_s"].get<int>());
    rates.pop_back();
    EXPECT_EQ(rates.size(), rows - expected["zero_rows"].get<int>());
    double sum = 0;
    for (const RatePoint& point : rates) sum += point.requests_per_s;
    EXPECT_NEAR(sum / rows, expected["rps_mean"], 1e-3);
  }
}

}  // namespace
}  // namespace gputriage::serving
