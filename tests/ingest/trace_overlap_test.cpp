// All requests here are synthetic.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "ingest/workload_loader.h"
#include "support/scratch_dir.h"

namespace gputriage::ingest {
namespace {

class TraceOverlap : public testing::Test {
 protected:
  // Request n arrives after n seconds, and has 100 + n tokens in its prompt.
  static std::string Export(int from, int until, int origin_s, int output_tokens = 9) {
    std::string text;
    for (int n = from; n < until; ++n) {
      text += fmt::format(R"({{"ts": {}, "prompt_tokens": {}, "output_tokens": {}}})", origin_s + n, 100 + n,
                          output_tokens) +
              "\n";
    }
    return text;
  }

  std::vector<serving::Request> Requests(const std::vector<std::string>& texts) {
    std::vector<std::string> paths;
    paths.reserve(texts.size());
    for (const std::string& text : texts) paths.push_back(scratch.Write(std::to_string(paths.size()), text));
    provenance = {};
    return LoadWorkload(FindInputs(paths, {InputKind::kRequests}, {}, provenance), provenance).requests;
  }

  static constexpr int kEpochS = 1772323200;
  test::ScratchDir scratch;
  Provenance provenance;
};

TEST_F(TraceOverlap, SharedRequestsCountOnceWithOrWithoutDates) {
  for (const int origin_s : {kEpochS, 0}) {
    const auto requests = Requests(
        {Export(70, 100, origin_s), Export(0, 50, origin_s), Export(30, 80, origin_s), Export(10, 20, origin_s)});
    ASSERT_EQ(requests.size(), 100);
    for (int n = 0; n < 100; ++n) EXPECT_THAT(requests[n], testing::FieldsAre(n, 100 + n, 9));
  }
}

TEST_F(TraceOverlap, OtherTrafficIsAdded) {
  EXPECT_EQ(Requests({Export(0, 50, kEpochS), Export(30, 80, kEpochS, 10)}).size(), 100);
  EXPECT_EQ(Requests({Export(0, 50, kEpochS), Export(0, 50, kEpochS + 20)}).size(), 100);
  EXPECT_THAT(provenance.warnings, testing::IsEmpty());
}

TEST_F(TraceOverlap, WithinOneFileItIsNamed) {
  Requests({Export(0, 50, kEpochS) + Export(30, 80, kEpochS)});
  EXPECT_THAT(provenance.warnings, testing::ElementsAre(testing::HasSubstr("20 requests count twice")));
}

}  // namespace
}  // namespace gputriage::ingest
