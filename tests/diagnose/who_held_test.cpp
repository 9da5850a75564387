#include <gmock/gmock.h>

#include "diagnose/site/answer.h"
#include "diagnose/site/busy_cluster.h"
#include "support/program.h"

namespace gputriage::test::site {
namespace {

class BusyCluster : public testing::TestWithParam<int> {
 protected:
  ScratchDir dir;
  BusyTruth truth = WriteBusyCluster(GetParam(), dir);

  nlohmann::json Groups(const std::string& by) const { return RunJson({"usage", dir.Path(), "--by", by}).at("groups"); }

  // Of the three owners who wasted most.
  void ExpectTheWorstWithinATenth(const std::string& by, std::map<std::string, Books>& owners) const {
    std::multimap<double, std::string, std::greater<>> worst;
    for (auto& [name, books] : owners) worst.emplace(books.gpu_hours["idle"] + books.gpu_hours["hung"], name);
    std::map<std::string, double> found;
    for (const nlohmann::json& group : Groups(by)) {
      if (group.at("name").is_null()) continue;
      const nlohmann::json& hours = group.at("gpu_hours");
      found[group.at("name")] = hours.at("idle").get<double>() + hours.at("hung").get<double>();
    }
    worst.erase(std::next(worst.begin(), 3), worst.end());
    for (const auto& [hours, name] : worst) EXPECT_NEAR(found[name], hours, 0.1 * hours) << name;
  }
};

TEST_P(BusyCluster, HasItsLinesWithinATwentiethAndItsWorstOwnersWithinATenth) {
  const Answer answer(dir);
  for (const char* line : {"idle", "hung", "down", "unallocated", "working"})
    EXPECT_NEAR(answer.Hours(line), truth.whole.gpu_hours[line], 0.05 * truth.whole.gpu_hours[line]) << line;
  ExpectTheWorstWithinATenth("user", truth.by_user);
  ExpectTheWorstWithinATenth("namespace", truth.by_namespace);
}

// Neighbouring jobs draw different powers, so a job's energy is right only if its GPUs are.
TEST_P(BusyCluster, HasNineteenOfTwentyHoursAssignedToTheRightJob) {
  double held_hours = 0;
  double right_hours = 0;
  for (auto& [id, books] : truth.by_job) held_hours += books.gpu_hours["held"];
  for (const nlohmann::json& group : Groups("job")) {
    if (group.at("name").is_null() || !truth.by_job.contains(group.at("name")) || group.at("kwh").is_null()) continue;
    Books& books = truth.by_job.at(group.at("name"));
    const double error_kwh = std::abs(group.at("kwh").at("total").get<double>() - books.kwh["held"]);
    if (error_kwh < 0.01 * books.kwh["held"] + 0.02) right_hours += books.gpu_hours["held"];
  }
  RecordProperty("right_share", std::to_string(right_hours / held_hours));
  EXPECT_GE(right_hours / held_hours, 0.95);
}

INSTANTIATE_TEST_SUITE_P(Seeds, BusyCluster, testing::Range(1, 4));

}  // namespace
}  // namespace gputriage::test::site
