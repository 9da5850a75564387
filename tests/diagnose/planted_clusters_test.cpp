#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "diagnose/cluster/files.h"
#include "support/program.h"

namespace gputriage::test::cluster {
namespace {

using nlohmann::json;

constexpr int kSeeds = 50;

struct Name {
  const char* kind;
  const char* cause;
};

// In the order of Trouble. A missing GPU has no cause to name.
constexpr std::array<Name, kTroubles> kNames = {{{"hot_gpu", "heat"},
                                                 {"thermal_throttle", "heat"},
                                                 {"slow_worker", "heat"},
                                                 {"slow_worker", "power_cap"},
                                                 {"slow_worker", "clock"},
                                                 {"slow_worker", "hardware"},
                                                 {"slow_worker", "host"},
                                                 {"hot_rack", "heat"},
                                                 {"gpu_fault", "hardware"},
                                                 {"missing_gpu", nullptr}}};

bool IsAt(const json& finding, const Problem& problem) {
  if (problem.trouble != Trouble::kHotRack) {
    return finding.at("host") == HostName(problem.gpu) && finding.at("gpu") == problem.gpu % kGpusPerHost;
  }
  return finding.at("kind") == "hot_rack" &&
         finding.at("message").get<std::string>().find(RackName(problem.gpu)) != std::string::npos;
}

bool Names(const json& finding, const Problem& problem) {
  const Name& name = kNames.at(static_cast<std::size_t>(problem.trouble));
  const json& jobs = finding.at("job_ids");
  // Without reasons, throttling shows only as a low clock. Its cause must still be heat.
  const bool is_inferred = problem.trouble == Trouble::kThrottledGpu && finding.at("kind") == "clock_deficit";
  return IsAt(finding, problem) && (finding.at("kind") == name.kind || is_inferred) &&
         (name.cause == nullptr || finding.at("cause") == name.cause) &&
         (problem.job < 0 || std::find(jobs.begin(), jobs.end(), JobId(problem.job)) != jobs.end());
}

struct Score {
  int planted = 0;
  int named = 0;
  int costed = 0;  // named, and with a true cost
  double worst_cost_error = 0;
  int healthy = 0;
  int healthy_warned = 0;
  int extra_warnings = 0;  // in clusters with problems: a second finding for one of them, or a false one
  std::string misses;

  void AddCost(const json& finding, double true_hours, const std::string& label) {
    const json& hours = finding.at("gpu_hours_lost");
    const double error = hours.is_number() ? std::abs(hours.get<double>() / true_hours - 1) : 1;
    ++costed;
    worst_cost_error = std::max(worst_cost_error, error);
    if (error > 0.15) misses += fmt::format("{}: costs {:.2f} GPU-hours, not {}\n", label, true_hours, hours.dump());
  }

  void Add(const Plan& plan, const json& report) {
    std::vector<json> warnings;
    for (const json& finding : report.at("findings")) {
      if (finding.at("severity") != "info") warnings.push_back(finding);
    }
    for (const Problem& problem : plan.problems) {
      const Name& name = kNames.at(static_cast<std::size_t>(problem.trouble));
      const std::string label = fmt::format("seed {}: {} ({}) on {} GPU {} from minute {}", plan.seed, name.kind,
                                            name.cause == nullptr ? "any cause" : name.cause, HostName(problem.gpu),
                                            problem.gpu % kGpusPerHost, problem.onset_minute);
      ++planted;
      const auto found = std::ranges::find_if(warnings, [&](const json& finding) { return Names(finding, problem); });
      if (found == warnings.end()) {
        misses += label + ": not named\n";
        continue;
      }
      ++named;
      if (problem.gpu_hours_lost) AddCost(*found, *problem.gpu_hours_lost, label);
      warnings.erase(found);
    }
    for (const json& finding : warnings) {
      misses += fmt::format("seed {}: unplanted {} {} {}\n", plan.seed, finding.at("kind").dump(),
                            finding.at("cause").dump(), finding.at("message").dump());
    }
    if (plan.problems.empty()) {
      ++healthy;
      healthy_warned += warnings.empty() ? 0 : 1;
    } else {
      extra_warnings += static_cast<int>(warnings.size());
    }
  }

  void Check(std::string_view counters) const {
    SCOPED_TRACE(counters);
    fmt::print("{}: named {} of {}; worst of {} costs off by {:.1f}%; {} other warnings; {} of {} healthy warned\n{}",
               counters, named, planted, costed, 100 * worst_cost_error, extra_warnings, healthy_warned, healthy,
               misses);
    EXPECT_GE(named, 0.95 * planted);
    EXPECT_LE(worst_cost_error, 0.15);
    EXPECT_LE(extra_warnings, 0.05 * planted);
    EXPECT_LE(healthy_warned, 1);
  }
};

// GPUTRIAGE_FIRST_SEED tries other clusters, and GPUTRIAGE_KEEP_CLUSTERS names a folder that gets a copy of each.
TEST(PlantedClusters, ProblemsAreNamedAndCostedAndHealthyClustersPass) {
  const char* first_seed = std::getenv("GPUTRIAGE_FIRST_SEED");
  const char* keep = std::getenv("GPUTRIAGE_KEEP_CLUSTERS");
  const std::uint64_t first = first_seed == nullptr ? 1 : std::stoull(first_seed);
  Score with_reasons;
  Score with_defaults;
  for (std::uint64_t seed = first; seed < first + kSeeds; ++seed) {
    Plan plan = MakePlan(seed);
    const std::vector<Sample> samples = Simulate(plan);
    const ScratchDir dir;
    WriteRecords(plan, dir);
    WriteTelemetry(samples, Counters::kWithReasons, dir);
    with_reasons.Add(plan, RunJson({"diagnose", dir.Path()}));
    WriteTelemetry(samples, Counters::kExporterDefaults, dir);
    with_defaults.Add(plan, RunJson({"diagnose", dir.Path()}));
    if (keep != nullptr) {
      std::filesystem::copy(dir.Path(), fmt::format("{}/{}", keep, seed), std::filesystem::copy_options::recursive);
    }
  }
  with_reasons.Check("With throttle reasons");
  with_defaults.Check("With default counters");
}

}  // namespace
}  // namespace gputriage::test::cluster
