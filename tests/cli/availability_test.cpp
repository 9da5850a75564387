#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>

#include "support/locations.h"
#include "support/program.h"

namespace gputriage::test {
namespace {

TEST(AvailabilityReference, InfiniteHbd) {
  REFERENCE_OR_SKIP(trace, "faults/data/fault-history/infinitehbd-fault_trace.json");
  const auto nodes = RunJson({"faults", trace, "--fleet-nodes", "400"})["nodes"];
  const std::map<std::string, double> expected = {{"/faults", 584},
                                                  {"/nodes_with_faults", 231},
                                                  {"/node_mtbf_h", 5736.6542},
                                                  {"/system_mtbf_h", 14.3416},
                                                  {"/down_p50", 7},
                                                  {"/down_p99", 31},
                                                  {"/down_max", 35},
                                                  {"/down_p99_if_independent", 17},
                                                  {"/repair/mean_h", 132.8402},
                                                  {"/repair/median_h", 20.388},
                                                  {"/repair/p90_h", 312.18},
                                                  {"/repair/p99_h", 2041.7256},
                                                  {"/worst/0/faults", 14}};
  for (const auto& [key, value] : expected)
    EXPECT_NEAR(nodes.at(nlohmann::json::json_pointer(key)), value, 1e-3) << key;
  EXPECT_NEAR(nodes["availability"], 0.976852, 1e-6);
  EXPECT_TRUE(RunJson({"faults", trace})["nodes"]["availability"].is_null());
}

// The expected values are those of R's survival package.
TEST(AvailabilityReference, TitansHigherCagesDieSooner) {
  REFERENCE_OR_SKIP(table, "faults/data/fault-history/titan-gc_summary_loc.csv");
  const auto survival = RunJson({"faults", table, "--by", "batch,cage"})["survival"];
  std::map<std::string, nlohmann::json> at_three_years;
  int deaths = 0;
  for (const auto& group : survival["groups"]) {
    at_three_years[group["name"]] = group["at"][2];
    deaths += group["deaths"].get<int>();
  }
  EXPECT_EQ(deaths, 5089);
  EXPECT_NEAR(at_three_years["batch=old cage=0"]["survival"], 0.986796, 1e-6);
  EXPECT_NEAR(at_three_years["batch=old cage=1"]["survival"], 0.903495, 1e-6);
  EXPECT_NEAR(at_three_years["batch=old cage=2"]["survival"], 0.723026, 1e-6);
  EXPECT_EQ(at_three_years["batch=old cage=2"]["at_risk"], 2590);
  EXPECT_LT(survival["log_rank"]["p"], 1e-6);
}

}  // namespace
}  // namespace gputriage::test
