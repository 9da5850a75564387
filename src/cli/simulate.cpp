#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "base/limits.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/input_flags.h"
#include "cli/output.h"
#include "energy/serving/profile_file.h"
#include "energy/simulation/study_config.h"
#include "ingest/workload_loader.h"
#include "views/simulate_view.h"

namespace gputriage::cli {
namespace {

using simulation::Policy;
using simulation::StudyConfig;
using simulation::StudyRequest;

// The names are in the order of the enumeration.
template <typename Enum>
Enum Named(const std::string& name, const std::vector<std::string>& names) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

StudyConfig ReadSiteAndProfile(const Arguments& arguments) {
  const auto cooling = arguments.Text("--cooling");
  const auto profile = arguments.Text("--profile");
  if (const auto path = arguments.Text("--config")) {
    StudyConfig config = simulation::ReadStudyConfig(*path, profile);
    if (cooling && (*cooling == "liquid") != config.request.site.liquid)
      throw UsageError(fmt::format("--cooling {0} disagrees with {1}. Put cooling = \"{0}\" at the top of that file.",
                                   *cooling, *path));
    return config;
  }
  StudyConfig config;
  config.request.site = cooling == "liquid" ? plant::LiquidSite() : plant::AirSite();
  if (profile) config.request.profile = serving::LoadProfile(*profile);
  return config;
}

double TargetS(const Arguments& arguments, const std::string& flag, double fallback_s) {
  const double target_s = arguments.PositiveDurationS(flag).value_or(fallback_s);
  if (target_s < 0.001 || target_s > kSecondsPerHour) throw UsageError(flag + " must lie between 1ms and 1h.");
  return target_s;
}

void ReadStudyFlags(const Arguments& arguments, StudyRequest& request) {
  request.targets = {TargetS(arguments, "--ttft-p99", request.targets.ttft_p99_s),
                     TargetS(arguments, "--tpot-p99", request.targets.tpot_p99_s)};
  for (const std::string& name : arguments.List("--policy"))
    request.policies.push_back(Named<Policy>(name, simulation::kPolicyNames));
  std::ranges::sort(request.policies);
  request.policies.erase(std::unique(request.policies.begin(), request.policies.end()), request.policies.end());
  if (std::ranges::binary_search(request.policies, Policy::kCurrent) && !request.current)
    throw UsageError(
        "--policy current needs today's fleet: describe it under [current] in the file given to --config.");
  request.servers = arguments.Integer("--servers", 1, kMaxGpus / plant::kGpusPerServer);
  request.scenario =
      Named<simulation::Scenario>(arguments.Text("--scenario").value_or("none"), simulation::kScenarioNames);
  request.objective =
      Named<simulation::Objective>(arguments.Text("--objective").value_or("energy"), simulation::kObjectiveNames);
  request.sensitivity = arguments.Has("--sensitivity");
  request.seed =
      static_cast<std::uint64_t>(arguments.Integer("--seed", 0, std::numeric_limits<std::int64_t>::max()).value_or(1));
}

int RunSimulate(const Arguments& arguments) {
  const Output output(arguments);
  StudyConfig config = ReadSiteAndProfile(arguments);
  StudyRequest& request = config.request;
  ReadStudyFlags(arguments, request);
  const double scale = arguments.Number("--scale", 0.0001, 10000).value_or(1);
  Provenance provenance;
  request.workload =
      ingest::LoadWorkload(FindInputs(arguments, {ingest::InputKind::kRequests}, provenance), provenance);
  request.workload.scale = scale;
  if (const auto past = arguments.Text("--past")) {
    request.past =
        ingest::LoadWorkload(ingest::FindInputs({*past}, {ingest::InputKind::kRequests}, {}, provenance), provenance);
    request.past->scale = scale;
    if (!request.past->rates.empty()) request.past->requests = request.workload.requests;
  }
  report::View view = views::SimulateView(simulation::RunStudy(request), config);
  view.provenance.Prepend(provenance);
  return output.Present(view);
}

}  // namespace

Command SimulateCommand() {
  FlagGroup traffic{
      "Traffic",
      {{"--scale", takes::Number(),
        "Overlay this many copies of a trace, shifted by 0, 1, 2... s, or multiply a rate series."},
       {"--past", takes::InputPath(), "The traffic of the days just before, from which joint_power_off starts."},
       {"--ttft-p99", takes::Duration(), "The target for the time to the first token. Default: 2s."},
       {"--tpot-p99", takes::Duration(), "The target for a request's mean time per output token. Default: 100ms."}}};
  FlagGroup site{
      "Site",
      {{"--config", takes::InputPath(), "A TOML file that describes the site and today's fleet."},
       {"--profile", takes::InputPath("NAME|FILE", serving::BuiltInProfileNames()),
        "The GPU and model: h100-llama70b (default), a100-llama70b, or a file from calibrate."},
       {"--cooling", takes::OneOf({"air", "liquid"}), "The built-in site to use. Default: air."},
       {"--servers", takes::Integer(), "The fleet, in 8-GPU servers. Default: the smallest that meets the targets."}}};
  FlagGroup study{
      "Study",
      {{"--policy", takes::SomeOf(simulation::kPolicyNames),
        "Run only these: " + Join(simulation::kPolicyNames, ", ") + "."},
       {"--objective", takes::OneOf(simulation::kObjectiveNames, "NAME"),
        "What the policies are ranked by: energy (default), carbon or cost."},
       {"--scenario", takes::OneOf(simulation::kScenarioNames, "NAME"),
        "A fault during the run: " + Join(simulation::kScenarioNames, ", ") + "."},
       {"--sensitivity", takes::Nothing(), "Also give the range of the saving as the assumed parameters vary."},
       {"--seed", takes::Integer(), "Seeds sensor noise, the plant's errors and random arrivals. Default: 1."}}};
  FlagGroup input = InputFlags();
  std::erase_if(input.flags, [](const Flag& flag) { return flag.name == "--host-pattern"; });
  return {"simulate",
          "What joint control of clocks, fleet size and cooling would save on a trace of inference requests.",
          "TRACE...",
          {"gputriage simulate requests.csv --scale 4 --html savings.html",
           "gputriage simulate rates.csv requests.csv --config site.toml --policy autoscale,joint"},
          {std::move(traffic), std::move(site), std::move(study), OutputFlags(false), std::move(input)},
          RunSimulate};
}

}  // namespace gputriage::cli
